//! Moves a suspending function's linear frame from the linker's stack to the goroutine's segments,
//! as its [`Shape`] directs.

use anyhow::{Result, bail};
use wasm_encoder::Instruction;
use wasmparser::Operator;

use super::Lowerer;
use super::operands::Temp;
use crate::analysis::stack::{Action, Shape};
use crate::ir::{Alloca, EntryStack, Op};
use crate::symbols::{Global, Support};

impl<'c> Lowerer<'_, 'c> {
    fn shape(&self) -> Option<&'c Shape> {
        let cx = self.cx;
        cx.survey(self.func).stack.as_ref().filter(|_| cx.plan(self.func).effects.suspends)
    }

    /// After a move to another segment the function's own epilogue would compute the wrong value,
    /// so every way out puts back what was there at entry.
    pub(super) fn note_entry_stack(&mut self) -> Result<()> {
        let Some(shape) = self.shape() else { return Ok(()) };
        if let Some(reason) = shape.unrecognised {
            bail!(
                "it may be suspended, and {reason}, so its frame cannot move to a goroutine's stack"
            );
        }
        let ty = self.cx.runtime().memory.word.ty();
        let [pointer, limit] = [Global::StackPointer, Global::StackLimit].map(|global| {
            let local = self.function.new_local(ty);
            self.compute(self.symbols.get(global), 0, ty);
            self.set(local);
            local
        });
        self.function.entry_stack = Some(EntryStack { pointer, limit });
        Ok(())
    }

    /// For a way out that is not [`Op::Return`].
    pub(super) fn restore_entry_stack(&mut self) {
        let Some(EntryStack { pointer, limit }) = self.function.entry_stack else { return };
        for (local, global) in [(pointer, Global::StackPointer), (limit, Global::StackLimit)] {
            self.get(local);
            self.consume(self.symbols.set(global), 1);
        }
    }

    /// Lowers the operator if it has to do with the stack pointer.
    pub(super) fn lower_stack_operator(&mut self, operator: &Operator) -> bool {
        let Some(shape) = self.shape() else { return false };
        let (runtime, symbols) = (self.cx.runtime(), self.symbols);
        let (word, ty) = (runtime.memory.word, runtime.memory.word.ty());
        match (shape.actions.get(&self.offset), operator) {
            (Some(&Action::Frame { bytes, publish }), _) => {
                self.emit(Op::StackRoom(bytes));
                self.push_results(&[ty]);
                if publish {
                    self.compute(symbols.get(Global::StackPointer), 0, ty);
                    self.compute(word.constant(bytes), 0, ty);
                    self.compute(word.sub(), 2, ty);
                    self.consume(symbols.set(Global::StackPointer), 1);
                }
            }
            (Some(&Action::Take { size, slack }), _) => {
                let amount = self.temp(Temp::Scratch(0), ty);
                // A constant may have been added as its negative.
                if let Some(size) = size {
                    self.consume(Instruction::Drop, 1);
                    self.compute(word.constant(size), 0, ty);
                }
                self.tee(amount);
                self.pop(2);
                self.emit(Op::Alloca(Alloca { size, slack, may_move: false }));
                self.push_results(&[ty]);
                self.get(amount);
                self.compute(word.sub(), 2, ty);
            }
            (Some(Action::Restore), _) => {
                self.compute(word.constant(0), 0, ty);
                self.compute(symbols.call(Support::GrowStack), 2, ty);
                self.consume(Instruction::Drop, 1);
            }
            (Some(Action::Discard), _) => self.consume(Instruction::Drop, 1),
            (None, &Operator::GlobalGet { global_index })
                if Some(global_index) == runtime.stack_pointer =>
            {
                self.emit(Op::StackRoom(0));
                self.push_results(&[ty]);
            }
            (None, &Operator::GlobalSet { global_index })
                if Some(global_index) == runtime.stack_pointer =>
            {
                self.consume(symbols.set(Global::StackPointer), 1);
            }
            (None, _) => return false,
        }
        true
    }
}
