//! The end of every save, and the two ends of a staged frame.

use std::mem::offset_of;

use cowrt_abi::frame::{Header, SCAN_BITS};
use cowrt_abi::poll::SUSPEND;
use wasm_encoder::ValType::I32;
use wasm_encoder::{BlockType, Instruction::*};

use super::Writer;
use crate::analysis::frame::STAGED_CELLS;
use crate::emit::code::Code;
use crate::fuel::{self, DEPTH_MASK};
use crate::ir::Hint;
use crate::symbols::{Global::*, Support};
use crate::word::Word;

impl Writer<'_, '_> {
    /// `(site, fuel, function, size_and_flags) -> go_on`: finishes the frame at the cursor. Fuel is
    /// 0 if a callee began the unwinding; if not, this frame's own test failed.
    pub(super) fn leave(&mut self, scratch: u64) {
        let (runtime, (site, fuel, function, size)) = (self.cx.runtime(), (0, 1, 2, 3));
        let (memory, word) = (runtime.memory, runtime.memory.word);
        let (end, answer) = (self.local(word.ty()), self.local(I32));
        let header = [
            (site, offset_of!(Header, site)),
            (function, offset_of!(Header, function)),
            (size, offset_of!(Header, size_and_flags)),
        ];
        for (local, offset) in header {
            self.code.ops([self.get(Cursor), LocalGet(local), memory.store(I32, offset as u64)]);
        }
        self.code.ops([self.get(Cursor), LocalGet(size), I32Const(!SCAN_BITS as i32), I32And]);
        self.code.ops(Word::W32.convert_to(word)).ops([word.add(), LocalSet(end)]);

        let (take_back, keep) =
            (self.code.new_block(BlockType::Empty), self.code.new_block(BlockType::Empty));
        if self.cx.planning.has_exceptions {
            self.code.op(&self.get(Thrown)).br_if(take_back, Hint::None);
        }
        self.code.ops([LocalGet(fuel), I32Eqz]).br_if(keep, Hint::None);
        self.code.ops([LocalGet(fuel), I32Const(0), I32LtS]).if_(Hint::None);
        self.code.ops([Call(self.symbols.function(runtime.hooks.slow_path)), LocalTee(answer)]);
        self.polls_to_fuel();
        self.code.ops([LocalGet(fuel), I32Const(DEPTH_MASK), I32And, I32Or, LocalSet(fuel)]).end();
        self.code.ops([LocalGet(fuel), self.set(SavedFuel)]);
        self.code.ops([LocalGet(answer), I32Const(SUSPEND as i32), I32And]);
        self.code
            .ops([LocalGet(fuel), I32Const(fuel::DEEP), I32And, I32Or, I32Eqz])
            .br_if(take_back, Hint::None);
        self.code.end();
        self.code.ops([LocalGet(end), self.set(Cursor), I32Const(0), Return]).end();

        // The frame moves to the scratch room, since the reserve must be zero for the next save.
        self.code.ops([self.get(Cursor), word.constant(scratch), word.add(), self.set(Frame)]);
        let next = self.code.new_loop();
        self.code.ops([LocalGet(end), word.constant(4), word.sub(), LocalTee(end)]);
        self.code.ops([LocalGet(end), memory.load(I32, 0), memory.store(I32, scratch)]);
        self.code.ops([LocalGet(end), I32Const(0), memory.store(I32, 0)]);
        self.code.ops([LocalGet(end), self.get(Cursor), word.gt_u()]).br_if(next, Hint::None).end();
        self.code.ops([self.get(Thrown), I32Eqz]);
    }

    /// Runs `copy` for each staged cell of a frame whose size is on the stack, with its offset.
    fn for_staged_cells(&mut self, copy: impl Fn(&mut Code, u32, u64)) {
        let (header, cells) = (size_of::<Header>() as u32, self.local(I32));
        self.code.ops([I32Const(header as i32), I32Sub, I32Const(2), I32ShrU, LocalSet(cells)]);
        // The last cell's code comes first, and each falls into the one below.
        let labels: Vec<_> =
            (0..=STAGED_CELLS).map(|_| self.code.new_block(BlockType::Empty)).collect();
        self.code.op(&LocalGet(cells)).br_table(&labels).end();
        for cell in (0..STAGED_CELLS).rev() {
            copy(&mut self.code, cell, (header + 4 * cell).into());
            self.code.end();
        }
    }

    /// As [`Self::leave`], for a staged frame. A cell may instead hold part of a value that was
    /// stored directly, and then its global is 0.
    pub(super) fn leave_staged(&mut self) {
        let (memory, symbols, size) = (self.cx.runtime().memory, self.symbols, 3);
        self.code.op(&LocalGet(size));
        self.for_staged_cells(|code, cell, offset| {
            code.ops([symbols.get(Cursor), symbols.get(Cursor), memory.load(I32, offset)]);
            code.ops([symbols.get(Saving(cell)), I32Or, memory.store(I32, offset)]);
            code.ops([I32Const(0), symbols.set(Saving(cell))]);
        });
        self.code.ops((0..self.params).map(LocalGet)).op(&symbols.call(Support::Leave));
    }

    /// Loads the globals from the staged frame being resumed.
    pub(super) fn stage(&mut self) {
        let (memory, symbols) = (self.cx.runtime().memory, self.symbols);
        let field = |offset: usize| [symbols.get(Frame), memory.load(I32, offset as u64)];
        self.code.ops(field(offset_of!(Header, site))).op(&symbols.set(Site));
        self.code.ops(field(offset_of!(Header, size_and_flags)));
        self.for_staged_cells(|code, cell, offset| {
            code.ops(field(offset as usize)).op(&symbols.set(Restoring(cell)));
        });
    }
}
