//! The side tables, which hold the references of saved frames.

use std::mem::offset_of;

use cowrt_abi::frame::Header;
use wasm_encoder::{Instruction, Instruction::*, RefType, ValType};

use super::Writer;
use crate::ir::Hint;
use crate::symbols::Global::{self, *};
use crate::symbols::{Support, Symbols, numbered};
use crate::word::zero;

/// Clears the globals through which references have passed, so that they keep nothing alive.
pub fn forget(
    symbols: &Symbols,
    types: &[ValType],
    global: fn(ValType, u32) -> Global,
) -> Vec<Instruction<'static>> {
    let references = numbered(types).into_iter().filter(|(ty, _)| ty.is_reference());
    references.flat_map(|(ty, n)| [zero(ty), symbols.set(global(ty, n))]).collect()
}

impl Writer<'_, '_> {
    /// `(reference) -> handle`: puts a reference in a free entry of its side table. The handle is the
    /// entry's index plus 1, or 0 for null. At most half the table is in use, so the search is short.
    pub(super) fn stash(&mut self, ty: RefType) {
        let (table, next, count) =
            (self.symbols.side_tables.index(&ty), SideNext(ty), SideCount(ty));
        self.code.ops([LocalGet(0), RefIsNull, self.get(Thrown), I32Or]);
        self.code.if_(Hint::None).ops([I32Const(0), Return]).end();
        self.code.ops([self.get(count), I32Const(1), I32Add, self.set(count)]);
        self.code
            .ops([self.get(count), I32Const(1), I32Shl, TableSize(table), I32GtU])
            .if_(Hint::None);
        self.code.ops([
            RefNull(ty.heap_type),
            self.get(count),
            I32Const(1),
            I32Shl,
            TableGrow(table),
        ]);
        self.code.ops([I32Const(-1), I32Eq]).if_(Hint::None).op(&Unreachable).end().end();
        let search = self.code.new_loop();
        self.code.ops([
            self.get(next),
            I32Const(1),
            I32Add,
            TableSize(table),
            I32RemU,
            self.set(next),
        ]);
        self.code
            .ops([self.get(next), TableGet(table), RefIsNull, I32Eqz])
            .br_if(search, Hint::None)
            .end();
        self.code.ops([
            self.get(next),
            LocalGet(0),
            TableSet(table),
            self.get(next),
            I32Const(1),
            I32Add,
        ]);
    }

    /// `(handle) -> reference`: takes it out again.
    pub(super) fn unstash(&mut self, ty: RefType) {
        let (table, count, null) =
            (self.symbols.side_tables.index(&ty), SideCount(ty), RefNull(ty.heap_type));
        self.code.ops([LocalGet(0), I32Eqz]).if_(Hint::None).ops([null.clone(), Return]).end();
        self.code.ops([self.get(count), I32Const(1), I32Sub, self.set(count)]);
        self.code.ops([LocalGet(0), I32Const(1), I32Sub, LocalTee(0), TableGet(table)]);
        self.code.ops([LocalGet(0), null, TableSet(table)]);
    }

    /// `(frame)`: takes out all that a frame has put in, and drops it.
    pub(super) fn discard(&mut self, handles: &[Vec<(RefType, u32)>]) {
        let (cx, symbols, number) = (self.cx, self.symbols, self.local(ValType::I32));
        let (memory, resumable) = (cx.runtime().memory, &symbols.resumable.added);
        let holders = resumable.partition_point(|&func| cx.survey(func).holds_references());
        let field = |offset: u64| [LocalGet(0), memory.load(ValType::I32, offset)];
        self.code.ops(field(offset_of!(Header, function) as u64));
        self.code.ops([LocalTee(number), I32Const(holders as i32), I32GeU]);
        self.code.if_(Hint::None).op(&Return).end();
        self.code.switch(number, holders, |code, case| {
            for &(ty, offset) in &handles[(resumable[case] - cx.module.defined().start) as usize] {
                code.ops(field(offset.into())).ops([symbols.call(Support::Unstash(ty)), Drop]);
            }
            code.op(&Return);
        });
    }
}
