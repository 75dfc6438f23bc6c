//! The side tables, which hold the references of saved frames.

use std::mem::offset_of;

use cowrt_abi::frame::{FUNCTION_BITS, Header};
use wasm_encoder::{Instruction::*, RefType, ValType};

use super::{Frames, Writer};
use crate::emit::code::Code;
use crate::ir::Hint;
use crate::symbols::Global::{self, *};
use crate::symbols::{Support, Symbol, numbered};
use crate::word::zero;

/// Clears the globals through which references have passed, so that they keep nothing alive.
pub fn forget(code: &mut Code, types: &[ValType], global: fn(ValType, u32) -> Global) {
    for (ty, n) in numbered(types).into_iter().filter(|(ty, _)| ty.is_reference()) {
        code.op(&zero(ty)).set(global(ty, n));
    }
}

impl Writer<'_, '_> {
    /// `(reference) -> handle`: puts a reference in a free entry of its side table. The handle is the
    /// entry's index plus 1, or 0 for null. At most half the table is in use, so the search is short.
    pub(super) fn stash(&mut self, ty: RefType) {
        let (table, next, count) = (|| Symbol::SideTable(ty), SideNext(ty), SideCount(ty));
        let (search, code) = (self.code.label(), &mut self.code);
        code.ops([LocalGet(0), RefIsNull]).get(Thrown).op(&I32Or);
        code.if_(Hint::None).ops([I32Const(0), Return]).end();
        code.get(count).ops([I32Const(1), I32Add]).set(count);
        code.get(count).ops([I32Const(1), I32Shl]).with(TableSize(0), table()).op(&I32GtU);
        code.if_(Hint::None).op(&RefNull(ty.heap_type));
        code.get(count).ops([I32Const(1), I32Shl]).with(TableGrow(0), table());
        code.ops([I32Const(-1), I32Eq]).if_(Hint::None).op(&Unreachable).end().end();
        code.loop_(search).get(next).ops([I32Const(1), I32Add]);
        code.with(TableSize(0), table()).op(&I32RemU).set(next);
        code.get(next)
            .with(TableGet(0), table())
            .ops([RefIsNull, I32Eqz])
            .br_if(search, Hint::None)
            .end();
        code.get(next).op(&LocalGet(0)).with(TableSet(0), table());
        code.get(next).ops([I32Const(1), I32Add]);
    }

    /// `(handle) -> reference`: takes it out again.
    pub(super) fn unstash(&mut self, ty: RefType) {
        let (table, count, null) = (|| Symbol::SideTable(ty), SideCount(ty), RefNull(ty.heap_type));
        self.code.ops([LocalGet(0), I32Eqz]).if_(Hint::None).ops([null.clone(), Return]).end();
        self.code.get(count).ops([I32Const(1), I32Sub]).set(count);
        self.code.ops([LocalGet(0), I32Const(1), I32Sub, LocalTee(0)]).with(TableGet(0), table());
        self.code.ops([LocalGet(0), null]).with(TableSet(0), table());
    }

    /// `(frame)`: takes out all that a frame has put in, and drops it.
    pub(super) fn discard(&mut self, frames: &Frames) {
        let memory = self.memory();
        let field = |offset: u64| [LocalGet(0), memory.load(ValType::I32, offset)];
        let holders = frames.functions.partition_point(|(_, each)| !each.handles.is_empty());
        self.code.ops(field(offset_of!(Header, function_and_numbers) as u64));
        self.code.ops([I32Const(FUNCTION_BITS as i32), I32And]).switch(
            holders + 1,
            |code, case| {
                for &(ty, offset) in
                    frames.functions[..holders].get(case).iter().flat_map(|it| &it.1.handles)
                {
                    code.ops(field(offset.into())).support(Support::Unstash(ty)).op(&Drop);
                }
                code.op(&Return);
            },
        );
    }
}
