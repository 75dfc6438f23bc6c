//! Moves a suspending function's linear frame from the linker's stack to the goroutine's segments,
//! as its [`Shape`] directs.
//!
//! After a move to another segment the function's own epilogue would compute the wrong value, so
//! every way out puts back the pointer and the limit that were there at entry.

use anyhow::{Result, bail};
use wasm_encoder::Instruction::{GlobalGet, GlobalSet, I32Or};
use wasm_encoder::ValType::I32;

use crate::analysis::stack::{Action, Shape};
use crate::context::Context;
use crate::ir::{
    BlockId, Builder, Callee, Exit, Function, Inst, Op, Place, Transfer, Value, Variable,
};
use crate::symbols::Global::{self, StackLimit, StackPointer};
use crate::symbols::{Func, Support};
use crate::word::Word;

const STACK: [Global; 2] = [StackPointer, StackLimit];

struct Mover<'m> {
    shape: &'m Shape,
    word: Word,
    stack_pointer: Option<u32>,
    /// The pointer and the limit at entry.
    entry: [Variable; 2],
    /// The limit of the frame's own segment, where there is one frame.
    frame_limit: Variable,
    epilogue: BlockId,
    blocks_left: usize,
}

pub fn lower(cx: &Context, func: Func, function: &mut Function) -> Result<()> {
    let suspends = cx.plan(func).effects.suspends;
    let Some(shape) = cx.survey(func).stack.as_ref().filter(|_| suspends) else { return Ok(()) };
    if let Some(reason) = shape.unrecognised {
        bail!("it may be suspended, and {reason}, so its frame cannot move to a goroutine's stack");
    }
    let (word, blocks_left, types) = (cx.word(), function.blocks.len(), function.results.clone());
    let mut b = Builder::new(function);
    let results = b.new_values(&types);
    let mut mover = Mover {
        shape,
        word,
        stack_pointer: cx.runtime().stack_pointer,
        entry: STACK.map(|_| b.declare(word.ty())),
        frame_limit: b.declare(word.ty()),
        epilogue: b.new_block(&results),
        blocks_left,
    };
    b.rewrite(&mut mover, Mover::inst, Mover::exit);
    Ok(())
}

impl Mover<'_> {
    fn read(&self, b: &mut Builder, global: Global) -> Value {
        b.op(Op::GetGlobal(global), &[], self.word.ty())
    }

    /// The usual case, in which the read that takes the frame also sees the stack as it was at entry.
    fn has_prologue(&self) -> bool {
        self.shape.only_read.is_some_and(|read| read.0 == 0)
    }

    fn note_entry(&self, b: &mut Builder, stack: [Value; 2]) {
        for (variable, value) in self.entry.into_iter().zip(stack) {
            b.set(variable, value);
        }
    }

    fn begin(&self, b: &mut Builder) {
        if !self.has_prologue() {
            let stack = STACK.map(|global| self.read(b, global));
            self.note_entry(b, stack);
        }
    }

    fn inst<'a>(&mut self, b: &mut Builder<'_, 'a>, place: Place, inst: Inst<'a>) {
        if place == (0, 0) {
            self.begin(b);
        }
        let is_pointer = |global: u32| Some(global) == self.stack_pointer;
        match (self.shape.actions.get(&place), &inst.op) {
            (Some(&Action::Frame { bytes, publish }), _) => {
                self.read_pointer(b, bytes, inst.results[0]);
                if publish {
                    let bottom = b.with_constant(self.word.sub(), inst.results[0], bytes as i64);
                    b.set_global(StackPointer, bottom);
                }
            }
            (Some(&Action::Take { size, slack, may_move }), _) => {
                // A constant may have been added as its negative.
                let size = size.map_or(inst.args[1], |size| b.integer(self.word.ty(), size as i64));
                let base = self.make_room(b, inst.args[0], size, slack, may_move);
                b.define(Op::Wasm(self.word.sub()), &[base, size], &inst.results);
            }
            (Some(Action::Restore), _) => {
                let none = b.zero(self.word.ty());
                b.call(
                    Callee::Support(Support::GrowStack),
                    &[inst.args[0], none],
                    &[self.word.ty()],
                );
            }
            (Some(Action::Discard), _) => {}
            (None, &Op::Wasm(GlobalGet(global))) if is_pointer(global) => {
                self.read_pointer(b, 0, inst.results[0])
            }
            (None, &Op::Wasm(GlobalSet(global))) if is_pointer(global) => {
                b.set_global(StackPointer, inst.args[0])
            }
            (None, _) => b.push(inst),
        }
    }

    /// Reads the pointer, after moving to another segment if `bytes` do not fit below it.
    fn read_pointer(&self, b: &mut Builder, bytes: u64, result: Value) {
        let (word, ty) = (self.word, self.word.ty());
        // Even with no frame, a function takes the first segment of a goroutine that has none.
        let bytes = bytes.saturating_add(self.shape.room).max(1) as i64;
        let stack @ [pointer, limit] = STACK.map(|global| self.read(b, global));
        if self.has_prologue() {
            self.note_entry(b, stack);
        }
        let free = b.wasm(word.sub(), &[pointer, limit], ty);
        let needed = b.integer(ty, bytes);
        let is_short = b.wasm(word.lt_u(), &[free, needed], I32);
        b.seldom(is_short, |b| {
            let entry = b.call(Callee::Support(Support::GrowForFrame), &[needed], &[ty, ty]);
            if self.has_prologue() {
                self.note_entry(b, [entry[0], entry[1]]);
            }
        });
        let limit = self.read(b, StackLimit);
        b.set(self.frame_limit, limit);
        b.define(Op::GetGlobal(StackPointer), &[], &[result]);
    }

    /// Gives a base below which `size` and `slack` fit. While the limit is that of the frame's
    /// segment, nothing has moved, and `base` is in that segment.
    fn make_room(
        &self,
        b: &mut Builder,
        base: Value,
        size: Value,
        slack: u64,
        moves: bool,
    ) -> Value {
        let (word, ty) = (self.word, self.word.ty());
        let needed =
            if slack == 0 { size } else { b.with_constant(word.add(), size, slack as i64) };
        let grow = Callee::Support(if moves { Support::GrowStack } else { Support::CheckStack });
        if self.shape.only_read.is_none() {
            return b.call(grow, &[base, needed], &[ty])[0];
        }
        let (result, frame_limit) = (b.declare(ty), b.get(self.frame_limit));
        b.set(result, base);
        let limit = self.read(b, StackLimit);
        let has_moved = b.wasm(word.ne(), &[limit, frame_limit], I32);
        let free = b.wasm(word.sub(), &[base, limit], ty);
        let is_short = b.wasm(word.lt_u(), &[free, needed], I32);
        let must_ask = b.wasm(I32Or, &[has_moved, is_short], I32);
        b.seldom(must_ask, |b| {
            let moved = b.call(grow, &[base, needed], &[ty])[0];
            b.set(result, moved);
        });
        b.get(result)
    }

    fn restore_entry(&self, b: &mut Builder) {
        for (global, variable) in STACK.into_iter().zip(self.entry) {
            let value = b.get(variable);
            b.set_global(global, value);
        }
    }

    fn exit(&mut self, b: &mut Builder, exit: Exit) {
        if b.current() == 0 && b.function.blocks[0].insts.is_empty() {
            self.begin(b);
        }
        match exit.transfer {
            Transfer::Return => b.jump(self.epilogue, &exit.args),
            Transfer::TailCall { .. } => {
                self.restore_entry(b);
                b.end_with(exit);
            }
            _ => b.end_with(exit),
        }
        self.blocks_left -= 1;
        if self.blocks_left == 0 {
            b.start(self.epilogue);
            self.restore_entry(b);
            let results = b.function.blocks[self.epilogue].params.clone();
            b.end(Transfer::Return, &results, Vec::new());
        }
    }
}
