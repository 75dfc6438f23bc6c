//! The driver's ways into a goroutine.

use std::mem::offset_of;

use cowrt_abi::frame::{self, Header};
use wasm_encoder::ValType::I32;
use wasm_encoder::{FuncType, Instruction::*};

use super::Writer;
use crate::fuel::{self, DEPTH_MASK};
use crate::ir::Hint;
use crate::symbols::Global::*;
use crate::symbols::Support;

impl Writer<'_, '_> {
    /// Turns a budget on the stack into the high field of fuel.
    pub(super) fn polls_to_fuel(&mut self) {
        self.code.ops([I32Const(1), I32Sub, I32Const(fuel::POLL_SHIFT), I32Shl]);
    }

    pub(super) fn start(&mut self) {
        self.code.op(&LocalGet(0)).set(UnwindBuffer).op(&LocalGet(0)).set(Cursor).op(&LocalGet(1));
        self.polls_to_fuel();
        self.code.set(SavedFuel).op(&I32Const(0)).set(Thrown);
    }

    /// Pushes the saved budget with the depth of a goroutine that has no frames.
    fn begin_driving(&mut self) {
        if let Some(shared) =
            self.cx.runtime().stack_pointer.filter(|_| self.cx.planning.has_exceptions)
        {
            self.code.op(&GlobalGet(shared)).set(SharedStack);
        }
        self.code.get(SavedFuel).ops([I32Const(!DEPTH_MASK), I32And]).get(BaseDepth).op(&I32Or);
    }

    /// Takes the fuel that a goroutine came back with, and gives the driver its answer.
    fn end_driving(&mut self) {
        let (fuel, none) = (self.local(I32), self.word.constant(0));
        self.code.op(&LocalTee(fuel)).if_(Hint::None);
        self.code.op(&LocalGet(fuel)).set(SavedFuel).ops([none.clone(), Return]).end();
        if self.cx.planning.has_exceptions {
            self.code.get(Thrown).if_(Hint::None).ops([none, Return]).end();
        }
        self.code.get(Cursor).get(UnwindBuffer).set(Cursor);
    }

    pub(super) fn enter(&mut self) {
        let table = self.cx.runtime().table;
        self.begin_driving();
        self.code.set(Fuel).ops([LocalGet(1), LocalGet(0)]);
        self.code.ops(self.word.convert_to(self.cx.module.tables[table as usize].0));
        self.code.call_indirect(&FuncType::new([self.word.ty()], []), table, false).get(Fuel);
        self.end_driving();
    }

    pub(super) fn enter_export(&mut self) {
        self.begin_driving();
        self.code.set(Fuel);
        self.call_chosen_export();
        self.end_driving();
    }

    pub(super) fn enter_callback(&mut self) {
        let kept = [Fuel, SavedFuel, UnwindBuffer, Cursor]
            .map(|global| (global, self.local(global.ty(self.word))));
        kept.iter().for_each(|&(global, local)| _ = self.code.get(global).op(&LocalSet(local)));
        self.code.op(&LocalGet(2)).set(UnwindBuffer).op(&LocalGet(2)).set(Cursor);
        self.code.op(&I32Const(fuel::PLENTY)).set(SavedFuel);
        self.code.ops([LocalGet(0), LocalGet(1)]).support(Support::Enter);
        kept.iter().for_each(|&(global, local)| _ = self.code.op(&LocalGet(local)).set(global));
    }

    pub(super) fn resume(&mut self) {
        let flags =
            [LocalGet(0), self.memory().load(I32, offset_of!(Header, size_and_flags) as u64)];
        if self.cx.planning.has_exceptions {
            self.code.get(Thrown).if_(Hint::Unlikely);
            self.code.ops(flags.clone()).ops([
                I32Const(frame::ATTENDS_THROWS as i32),
                I32And,
                I32Eqz,
            ]);
            self.code.if_(Hint::None).ops([self.word.constant(0), Return]).end().end();
        }
        self.begin_driving();
        self.code
            .ops(flags)
            .ops([I32Const(frame::DEPTH_SHIFT as i32), I32ShrU, I32Add])
            .set(SavedFuel);
        self.code.op(&LocalGet(0)).support(Support::Dispatch(0));
        self.end_driving();
    }
}
