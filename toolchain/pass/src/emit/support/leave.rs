//! The end of every save, and the two ends of a staged frame.

use std::mem::offset_of;

use cowrt_abi::frame::{self, Header};
use cowrt_abi::poll::SUSPEND;
use wasm_encoder::Instruction::*;
use wasm_encoder::ValType::{self, I32};

use super::{Frames, Writer};
use crate::emit::code::Code;
use crate::emit::frame::STAGED_CELLS;
use crate::fuel::{self, DEPTH_MASK};
use crate::ir::Hint;
use crate::symbols::{Global::*, Support};
use crate::word::Word;

/// The parameters of [`Support::Leave`] and [`Support::Pause`]. Fuel is 0 if a callee began the
/// unwinding; if not, this frame's own test failed.
const SITE: u32 = 0;
const FUEL: u32 = 1;
const FUNCTION: u32 = 2;
const SIZE_AND_FLAGS: u32 = 3;

impl Writer<'_, '_> {
    /// Finishes the frame at the cursor, and says whether it is to be resumed at once.
    pub(super) fn leave(&mut self, frames: &Frames) {
        let (memory, word) = (self.memory(), self.word);
        let (end, answer) = (self.local(word.ty()), self.local(I32));
        if self.cx.planning.stages {
            self.code.ops([LocalGet(SIZE_AND_FLAGS), I32Const(frame::STAGED as i32), I32And]);
            self.code.if_(Hint::None).op(&LocalGet(SIZE_AND_FLAGS)).support(Support::Flush).end();
        }
        if frames.tears {
            let torn = frame::TORN as i32;
            self.code.ops([I32Const(frame::AT_POLL as i32), I32Const(0), LocalGet(FUEL), Select]);
            self.code.ops([LocalGet(SITE), I32Const(torn), I32And, I32Or]);
            self.code.ops([LocalGet(SIZE_AND_FLAGS), I32Or, LocalSet(SIZE_AND_FLAGS)]);
            self.code.ops([LocalGet(SITE), I32Const(!torn), I32And, LocalSet(SITE)]);
        }
        let header = [
            (SITE, offset_of!(Header, site)),
            (FUNCTION, offset_of!(Header, function_and_numbers)),
            (SIZE_AND_FLAGS, offset_of!(Header, size_and_flags)),
        ];
        for (local, offset) in header {
            self.code.get(Cursor).ops([LocalGet(local), memory.store(I32, offset as u64)]);
        }
        self.code.get(Cursor).ops([
            LocalGet(SIZE_AND_FLAGS),
            I32Const(frame::SIZE_BITS as i32),
            I32And,
        ]);
        self.code.ops(Word::W32.convert_to(word)).ops([word.add(), LocalSet(end)]).boundary();

        let (take_back, keep) = (self.code.label(), self.code.label());
        if self.cx.planning.has_exceptions {
            self.code.get(Thrown).branch(take_back, true, Hint::None);
        }
        self.code.op(&LocalGet(FUEL)).branch(keep, false, Hint::None);
        self.code.ops([LocalGet(FUEL), I32Const(0), I32LtS]).if_(Hint::None);
        self.code.call(self.cx.runtime().hooks.slow_path).op(&LocalTee(answer));
        self.polls_to_fuel();
        self.code.ops([LocalGet(FUEL), I32Const(DEPTH_MASK), I32And, I32Or, LocalSet(FUEL)]).end();
        self.code.op(&LocalGet(FUEL)).set(SavedFuel);
        self.code.ops([LocalGet(answer), I32Const(SUSPEND as i32), I32And]);
        self.code.ops([LocalGet(FUEL), I32Const(fuel::DEEP), I32And, I32Or]).branch(
            take_back,
            false,
            Hint::None,
        );
        self.code.place(keep).op(&LocalGet(end)).set(Cursor).ops([I32Const(0), Return]);

        // The frame moves to the scratch room, since the unwind buffer must be zero for the next save.
        self.code
            .place(take_back)
            .get(Cursor)
            .ops([word.constant(frames.scratch), word.add()])
            .set(Frame);
        let next = self.code.label();
        self.code.loop_(next).ops([LocalGet(end), word.constant(4), word.sub(), LocalTee(end)]);
        self.code.ops([LocalGet(end), memory.load(I32, 0), memory.store(I32, frames.scratch)]);
        self.code.ops([LocalGet(end), I32Const(0), memory.store(I32, 0)]);
        self.code.op(&LocalGet(end)).get(Cursor).op(&word.gt_u()).br_if(next, Hint::None).end();
        self.code.get(Thrown).op(&I32Eqz);
    }

    /// Gives what a function that polls is to return. The depth of the calls that go on with it counts
    /// until they return.
    pub(super) fn pause(&mut self, results: &[ValType], fuel_in_global: bool) {
        let (fuel, depth) = (self.local(I32), self.local(I32));
        self.code.ops((0..self.params).map(LocalGet)).support(Support::Leave).if_(Hint::None);
        self.code.ops([LocalGet(SIZE_AND_FLAGS), I32Const(frame::DEPTH_SHIFT as i32), I32ShrU]);
        self.code.ops([I32Const(fuel::PAUSE_CHARGE), I32Add, LocalTee(depth)]);
        self.code.get(SavedFuel).op(&I32Add).set(SavedFuel);
        self.code.get(Frame).support(Support::Dispatch(0)).ops([
            LocalTee(fuel),
            LocalGet(depth),
            I32Sub,
        ]);
        self.code.ops([I32Const(0), LocalGet(fuel), Select, LocalSet(fuel)]).end();
        self.push_results(results);
        self.code.op(&LocalGet(fuel));
        if fuel_in_global {
            self.code.set(Fuel);
        }
    }

    /// Runs `copy` for each staged cell of the frame whose size and flags are in local 0, with its offset.
    fn for_staged_cells(&mut self, copy: impl Fn(&mut Code, u32, u64)) {
        let header = size_of::<Header>() as u32;
        self.code.ops([LocalGet(0), I32Const(frame::SIZE_BITS as i32), I32And]);
        self.code.ops([I32Const(header as i32), I32Sub, I32Const(2), I32ShrU]);
        // The last cell's code comes first, and each falls into the one below.
        let labels: Vec<_> = (0..=STAGED_CELLS).map(|_| self.code.label()).collect();
        self.code.br_table(&labels);
        for cell in (0..STAGED_CELLS).rev() {
            copy(self.code.place(labels[cell as usize + 1]), cell, (header + 4 * cell).into());
        }
        self.code.place(labels[0]);
    }

    /// A cell may instead hold part of a value that was stored directly, and then its global is 0.
    pub(super) fn flush(&mut self) {
        let memory = self.memory();
        self.for_staged_cells(|code, cell, offset| {
            code.get(Cursor).get(Cursor).op(&memory.load(I32, offset));
            code.get(Saving(cell)).ops([I32Or, memory.store(I32, offset)]);
            code.op(&I32Const(0)).set(Saving(cell));
        });
    }

    pub(super) fn stage(&mut self) {
        let memory = self.memory();
        self.for_staged_cells(|code, cell, offset| {
            code.get(Frame).op(&memory.load(I32, offset)).set(Restoring(cell));
        });
    }
}
