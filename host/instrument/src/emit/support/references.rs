//! The side tables, which hold the references of saved frames.

use wasm_encoder::{Instruction::*, RefType};

use super::Writer;
use crate::ir::Hint;
use crate::symbols::Global::*;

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
}
