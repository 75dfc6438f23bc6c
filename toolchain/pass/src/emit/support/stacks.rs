//! The slow paths of the linear stack.

use wasm_encoder::Instruction::*;

use super::Writer;
use crate::ir::Hint;
use crate::symbols::Global::*;
use crate::symbols::Support;

impl Writer<'_, '_> {
    /// `(base, bytes) -> base`: as the runtime's hook, and sets the stack pointer too.
    pub(super) fn grow_stack(&mut self) {
        self.code.ops([LocalGet(0), LocalGet(1)]).call(self.cx.runtime().hooks.grow_stack);
        self.code.set(StackPointer).get(StackPointer);
    }

    /// `(bytes) -> (pointer, limit)`: makes room at the stack pointer, and gives what the caller is to
    /// put back when it returns. A goroutine stays in its first segment, or it would ask at every call.
    pub(super) fn grow_for_frame(&mut self) {
        self.code.get(StackPointer).get(StackLimit);
        self.code.get(StackPointer).op(&self.word.eqz());
        self.code.get(StackPointer).op(&LocalGet(0)).support(Support::GrowStack).op(&Drop);
        self.code.if_(Hint::None).get(StackPointer).get(StackLimit).op(&Return).end();
    }

    /// As [`Self::grow_stack`], but what would have to move is asked for again as more than any stack.
    pub(super) fn check_stack(&mut self) {
        self.code.ops([LocalGet(0), LocalGet(1)]).support(Support::GrowStack);
        self.code.ops([LocalGet(0), self.word.eq()]);
        self.code.if_(Hint::Likely).ops([LocalGet(0), Return]).end();
        self.code.ops([LocalGet(0), self.word.constant(u64::MAX)]).support(Support::GrowStack);
    }
}
