//! Writes a new function, or rewrites one in place.

use std::mem::take;

use wasm_encoder::{Instruction, ValType};

use super::variables::Variables;
use super::*;
use crate::word::zero;

pub struct Builder<'f, 'a> {
    pub function: &'f mut Function<'a>,
    /// The offset in the input that new instructions get.
    pub offset: u32,
    block: BlockId,
    /// The number of blocks that the function had.
    old_blocks: usize,
    /// The blocks that have been started, which is the order that they will have.
    order: Vec<BlockId>,
    variables: Variables,
}

impl<'a> Function<'a> {
    /// A function with one empty block.
    pub fn new(params: &[ValType], results: &[ValType]) -> Self {
        let mut function = Function { results: results.into(), ..Function::default() };
        let params = params.iter().map(|&ty| function.types.push(ty)).collect();
        function.blocks.push(Block { params, ..Block::default() });
        function
    }
}

impl<'f, 'a> Builder<'f, 'a> {
    /// Starts in the first block.
    pub fn new(function: &'f mut Function<'a>) -> Self {
        let (old_blocks, variables) = (function.blocks.len(), Variables::default());
        Builder { function, offset: 0, block: 0, old_blocks, order: vec![0], variables }
    }

    /// Builds each block again: `inst` is given its instructions in turn, with the block and their
    /// numbers, and `exit` its exit. They push whatever is to take their place, in any number of
    /// blocks. Both have `state`.
    pub fn rewrite<S>(
        mut self,
        state: &mut S,
        mut inst: impl FnMut(&mut S, &mut Self, Place, Inst<'a>),
        mut exit: impl FnMut(&mut S, &mut Self, Exit),
    ) {
        for id in 0..self.old_blocks {
            if id != 0 {
                self.start(id);
            }
            let Block { insts, exit: old_exit, .. } = &mut self.function.blocks[id];
            let room = Vec::with_capacity(insts.len());
            let (insts, old_exit) = (std::mem::replace(insts, room), take(old_exit));
            for (number, old) in insts.into_iter().enumerate() {
                self.offset = old.offset;
                inst(state, &mut self, (id, number), old);
            }
            self.offset = old_exit.offset;
            exit(state, &mut self, old_exit);
        }
        self.finish();
    }

    /// As [`Self::rewrite`], with every exit kept.
    pub fn rewrite_insts(self, mut inst: impl FnMut(&mut Self, Place, Inst<'a>)) {
        self.rewrite(&mut (), |(), b, at, old| inst(b, at, old), |(), b, exit| b.end_with(exit));
    }

    /// Puts the blocks in order, drops those that cannot be reached, and resolves the variables.
    pub fn finish(self) {
        let moved = self.function.reorder(&self.order);
        self.variables.resolve(self.function, &moved);
    }

    pub fn current(&self) -> BlockId {
        self.block
    }

    pub fn ty(&self, value: Value) -> ValType {
        self.function.types[value]
    }

    pub fn new_values(&mut self, types: &[ValType]) -> Values {
        types.iter().map(|&ty| self.function.types.push(ty)).collect()
    }

    /// A block that has no place in the order until it is started.
    pub fn new_block(&mut self, params: &[Value]) -> BlockId {
        self.function.blocks.push(Block { params: params.into(), ..Block::default() });
        self.function.blocks.len() - 1
    }

    pub fn start(&mut self, block: BlockId) {
        self.block = block;
        self.order.push(block);
    }

    pub fn declare(&mut self, ty: ValType) -> Variable {
        self.variables.declare(ty)
    }

    pub fn get(&mut self, variable: Variable) -> Value {
        self.variables.get(variable, self.block, self.function)
    }

    pub fn set(&mut self, variable: Variable, value: Value) {
        self.variables.set(variable, self.block, value);
    }

    pub fn push(&mut self, inst: Inst<'a>) {
        self.function.blocks[self.block].insts.push(inst);
    }

    /// Adds an instruction whose results already have their names.
    pub fn define(&mut self, op: Op<'a>, args: &[Value], results: &[Value]) {
        self.push(Inst::new(op, args, results, self.offset));
    }

    pub fn op(&mut self, op: Op<'a>, args: &[Value], ty: ValType) -> Value {
        let result = self.function.types.push(ty);
        self.define(op, args, &[result]);
        result
    }

    pub fn wasm(&mut self, instruction: Instruction<'a>, args: &[Value], ty: ValType) -> Value {
        self.op(Op::Wasm(instruction), args, ty)
    }

    /// An instruction with no result.
    pub fn effect(&mut self, instruction: Instruction<'a>, args: &[Value]) {
        self.define(Op::Wasm(instruction), args, &[]);
    }

    /// An instruction on a value and a constant, whose result has the value's type.
    pub fn with_constant(
        &mut self,
        instruction: Instruction<'a>,
        left: Value,
        right: i64,
    ) -> Value {
        let right = self.integer(self.ty(left), right);
        self.wasm(instruction, &[left, right], self.ty(left))
    }

    /// A load that cannot trap, and goes if nothing uses it.
    pub fn peek(&mut self, load: Instruction<'a>, address: Value, ty: ValType) -> Value {
        let result = self.function.types.push(ty);
        let inst = Inst::new(Op::Wasm(load), &[address], &[result], self.offset);
        self.push(Inst { optional: true, ..inst });
        result
    }

    pub fn integer(&mut self, ty: ValType, number: i64) -> Value {
        let constant = match ty {
            ValType::I64 => Instruction::I64Const(number),
            _ => Instruction::I32Const(number as i32),
        };
        self.wasm(constant, &[], ty)
    }

    pub fn zero(&mut self, ty: ValType) -> Value {
        self.wasm(zero(ty), &[], ty)
    }

    pub fn copy(&mut self, value: Value) -> Value {
        self.op(Op::Copy, &[value], self.ty(value))
    }

    pub fn set_global(&mut self, global: Global, value: Value) {
        self.define(Op::SetGlobal(global), &[value], &[]);
    }

    /// A call that cannot unwind.
    pub fn call(&mut self, callee: Callee, args: &[Value], results: &[ValType]) -> Values {
        let results = self.new_values(results);
        self.define(Op::Call(Call::new(callee)), args, &results);
        results
    }

    pub fn end_with(&mut self, exit: Exit) {
        self.function.blocks[self.block].exit = exit;
    }

    pub fn end(&mut self, transfer: Transfer, args: &[Value], edges: Vec<Edge>) {
        self.end_with(Exit { transfer, args: args.into(), edges, offset: self.offset });
    }

    pub fn jump(&mut self, target: BlockId, args: &[Value]) {
        self.end(Transfer::Jump, &[], vec![Edge::to(target, args)]);
    }

    /// Takes the edge if the condition holds, and else goes on in a new block.
    pub fn branch_if(&mut self, condition: Value, edge: Edge, hint: Hint) {
        let next = self.new_block(&[]);
        self.end(Transfer::Branch(hint), &[condition], vec![edge, Edge::to(next, &[])]);
        self.start(next);
    }

    /// Runs what `then` builds if the condition holds, which is seldom.
    pub fn seldom(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        let (cold, join) = (self.new_block(&[]), self.new_block(&[]));
        let edges = vec![Edge::to(cold, &[]), Edge::to(join, &[])];
        self.end(Transfer::Branch(Hint::Unlikely), &[condition], edges);
        self.start(cold);
        then(self);
        self.jump(join, &[]);
        self.start(join);
    }
}
