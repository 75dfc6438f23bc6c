//! The allocator's [fast paths](cowrt_abi::alloc), inlined.
//!
//! The pass does this, and not the header, because a compiler could move the load and the store of
//! the cursor to either side of a place where a poll is later inserted.

use cowrt_abi::alloc::{self, InlineKind};
use wasm_encoder::ValType::I32;
use wasm_encoder::{FuncType, Instruction};

use super::Lowerer;
use super::operands::{Temp, Until};
use crate::input::Func;
use crate::ir::{Hint, Kind, Label, Local, Op};
use crate::planning::Allocator;
use crate::word::Word;

impl Lowerer<'_, '_> {
    /// Lowers a call, if it is to an allocator and has an inline path.
    pub(super) fn inline_allocation(&mut self, callee: Func) -> bool {
        let Some(allocator) = self.cx.plan(callee).allocates else { return false };
        let ty = self.cx.runtime().memory.word.ty();
        let size = self.top_constant().map(|size| size as usize);
        let (param, sized) = match allocator {
            Allocator::Sized(kind, padding) => {
                match size.map(|size| size.saturating_add(padding)) {
                    Some(size @ 1..=alloc::MAX_INLINE_BYTES) => (ty, Some((kind, size, padding))),
                    _ => return false,
                }
            }
            Allocator::Struct => (I32, None),
        };
        if *self.cx.module.signature(callee) != FuncType::new([param], [ty]) {
            return false;
        }
        let (floor, object) = (self.floor(), self.temp(Temp::Scratch(0), ty));
        self.park(floor, Until::NextOperator);
        let top = self.operands.len() - 1;
        let argument = self.operands[top].clone();
        let (done, slow) = (self.new_block(), self.new_block());
        match sized {
            Some((kind, size, padding)) => {
                self.pop(1);
                if alloc::slot_bytes((size - padding).max(1)) == alloc::slot_bytes(size) {
                    self.take_slot(kind, size, object, slow);
                } else {
                    self.take_padded_slot(kind, size, object, slow);
                }
            }
            None => {
                self.unpark(top);
                self.take_struct(object, slow);
            }
        }
        self.emit(Op::Br(done));
        self.emit(Op::End(slow));
        self.operands.push(argument);
        self.unpark(top);
        let site = self.function.new_site(Kind::Call(self.direct(callee)));
        self.emit(Op::Site(site));
        self.set(object);
        self.emit(Op::End(done));
        self.unpark(floor);
        self.get(object);
        true
    }

    fn take_slot(&mut self, kind: InlineKind, size: usize, object: Local, slow: Label) {
        let runtime = self.cx.runtime();
        let (memory, word, ty) = (runtime.memory, runtime.memory.word, runtime.memory.word.ty());
        let cursor =
            runtime.record.runs() + (alloc::run_index(kind, size) * 2 * word.bytes()) as u64;
        let next = self.temp(Temp::Scratch(1), ty);
        self.compute(word.constant(0), 0, ty);
        self.compute(memory.load(ty, cursor), 1, ty);
        self.tee(object);
        self.compute(word.constant(alloc::slot_bytes(size) as u64), 0, ty);
        self.compute(word.add(), 2, ty);
        self.tee(next);
        self.compute(word.constant(0), 0, ty);
        self.compute(memory.load(ty, cursor + word.bytes() as u64), 1, ty);
        self.compute(word.gt_u(), 2, I32);
        self.branch_if(slow, Hint::Unlikely);
        self.compute(word.constant(0), 0, ty);
        self.get(next);
        self.consume(memory.store(ty, cursor), 2);
    }

    /// For a size whose padding takes a granule of its own. While padding is off, the slot is that
    /// much smaller, and comes from the run before.
    fn take_padded_slot(&mut self, kind: InlineKind, size: usize, object: Local, slow: Label) {
        let runtime = self.cx.runtime();
        let (memory, word, ty) = (runtime.memory, runtime.memory.word, runtime.memory.word.ty());
        let address = |words: usize| runtime.record.runs() + (words * word.bytes()) as u64;
        let [next, run, saved] = [1, 2, 3].map(|n| self.temp(Temp::Scratch(n), ty));
        self.compute(word.constant(address(2 * alloc::run_index(kind, size))), 0, ty);
        self.compute(word.constant(0), 0, ty);
        self.compute(memory.load(ty, address(alloc::UNPADDED_OFFSET_WORDS)), 1, ty);
        self.tee(saved);
        self.compute(word.sub(), 2, ty);
        // A run is as long as a granule on wasm32, and as two on wasm64.
        if 2 * word.bytes() > alloc::GRANULE_BYTES {
            self.get(saved);
            self.compute(word.sub(), 2, ty);
        }
        self.tee(run);
        self.compute(memory.load(ty, 0), 1, ty);
        self.tee(object);
        self.compute(word.constant(alloc::slot_bytes(size) as u64), 0, ty);
        self.get(saved);
        self.compute(word.sub(), 2, ty);
        self.compute(word.add(), 2, ty);
        self.tee(next);
        self.get(run);
        self.compute(memory.load(ty, word.bytes() as u64), 1, ty);
        self.compute(word.gt_u(), 2, I32);
        self.branch_if(slow, Hint::Unlikely);
        self.get(run);
        self.get(next);
        self.consume(memory.store(ty, 0), 2);
    }

    /// With the layout on the stack.
    fn take_struct(&mut self, object: Local, slow: Label) {
        let runtime = self.cx.runtime();
        let (memory, word, ty) = (runtime.memory, runtime.memory.word, runtime.memory.word.ty());
        let field = |n: usize| {
            runtime.record.runs() + ((alloc::STRUCT_RUNS_OFFSET_WORDS + n) * word.bytes()) as u64
        };
        let (layout, run) = (self.temp(Temp::Scratch(2), I32), self.temp(Temp::Scratch(1), ty));
        self.tee(layout);
        self.compute(Instruction::I32Const(alloc::STRUCT_RUNS as i32), 0, I32);
        self.compute(Instruction::I32GeU, 2, I32);
        self.branch_if(slow, Hint::Unlikely);
        self.get(layout);
        self.compute(
            Instruction::I32Const((alloc::STRUCT_RUN_WORDS * word.bytes()) as i32),
            0,
            I32,
        );
        self.compute(Instruction::I32Mul, 2, I32);
        if let Some(widen) = Word::W32.convert_to(word) {
            self.compute(widen, 1, ty);
        }
        self.tee(run);
        self.compute(memory.load(ty, field(0)), 1, ty);
        self.tee(object);
        self.get(run);
        self.compute(memory.load(ty, field(1)), 1, ty);
        self.compute(word.eq(), 2, I32);
        self.branch_if(slow, Hint::Unlikely);
        self.get(run);
        self.get(object);
        self.get(run);
        self.compute(memory.load(ty, field(2)), 1, ty);
        self.compute(word.add(), 2, ty);
        self.consume(memory.store(ty, field(0)), 2);
    }
}
