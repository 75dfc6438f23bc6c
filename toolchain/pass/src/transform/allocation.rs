//! The allocator's [fast paths](cowrt_abi::alloc), inlined.
//!
//! The pass does this, and not the header, because a compiler could move the load and the store of
//! the cursor to either side of a place where a poll is later inserted.

use cowrt_abi::alloc::{self, InlineKind};
use wasm_encoder::ValType::I32;
use wasm_encoder::{FuncType, Instruction};

use crate::context::Context;
use crate::ir::{BlockId, Builder, Edge, Hint, Inst, Value};
use crate::planning::Allocator;
use crate::symbols::Func;
use crate::word::{Memory, Word};

#[derive(Clone, Copy)]
pub enum FastPath {
    Slot(InlineKind, usize),
    /// For a size whose padding takes a granule of its own. While padding is off, the slot is that
    /// much smaller, and comes from the run before.
    PaddedSlot(InlineKind, usize),
    Struct,
}

/// The path for a call with this constant argument, if it is to an allocator that has one.
pub fn fast_path(cx: &Context, callee: Func, size: Option<i64>) -> Option<FastPath> {
    let (param, path) = match cx.plan(callee).allocates? {
        Allocator::Sized(kind, padding) => {
            let asked = usize::try_from(size?).ok()?;
            let size = asked.checked_add(padding)?;
            if !(1..=alloc::MAX_INLINE_BYTES).contains(&size) {
                return None;
            }
            let fits = alloc::slot_bytes(asked.max(1)) == alloc::slot_bytes(size);
            let path = if fits { FastPath::Slot } else { FastPath::PaddedSlot };
            (cx.word().ty(), path(kind, size))
        }
        Allocator::Struct => (I32, FastPath::Struct),
    };
    (*cx.module.signature(callee) == FuncType::new([param], [cx.word().ty()])).then_some(path)
}

impl FastPath {
    /// `push` is given the call, which becomes the slow path.
    pub fn inline<'a>(
        self,
        cx: &Context,
        b: &mut Builder<'_, 'a>,
        mut call: Inst<'a>,
        push: impl FnOnce(&mut Builder<'_, 'a>, Inst<'a>),
    ) {
        let (done, slow) = (b.new_block(&call.results), b.new_block(&[]));
        let (memory, runs) = (cx.runtime().memory, cx.runtime().record.runs());
        let mut writer = Writer { b, memory, word: memory.word, runs, slow };
        let object = match self {
            FastPath::Slot(kind, size) => writer.take_slot(kind, size),
            FastPath::PaddedSlot(kind, size) => writer.take_padded_slot(kind, size),
            FastPath::Struct => writer.take_struct(call.args[0]),
        };
        b.jump(done, &[object]);
        b.start(slow);
        call.results = b.new_values(&[memory.word.ty()]);
        let object = call.results[0];
        push(b, call);
        b.jump(done, &[object]);
        b.start(done);
    }
}

struct Writer<'w, 'f, 'a> {
    b: &'w mut Builder<'f, 'a>,
    memory: Memory,
    word: Word,
    runs: u64,
    slow: BlockId,
}

impl<'a> Writer<'_, '_, 'a> {
    /// The address of the word this far into the table of runs.
    fn address(&self, words: usize) -> u64 {
        self.runs + (words * self.word.bytes()) as u64
    }

    fn constant(&mut self, number: u64) -> Value {
        self.b.integer(self.word.ty(), number as i64)
    }

    fn load(&mut self, base: Value, offset: u64) -> Value {
        self.b.peek(self.memory.load(self.word.ty(), offset), base, self.word.ty())
    }

    fn compute(&mut self, instruction: Instruction<'a>, left: Value, right: Value) -> Value {
        self.b.wasm(instruction, &[left, right], self.word.ty())
    }

    fn give_up_if(&mut self, comparison: Instruction<'a>, left: Value, right: Value) {
        let condition = self.b.wasm(comparison, &[left, right], I32);
        self.b.branch_if(condition, Edge::to(self.slow, &[]), Hint::Unlikely);
    }

    /// Takes a slot from the run at `base + offset`. `bytes` gives its size.
    fn bump(&mut self, base: Value, offset: u64, bytes: impl FnOnce(&mut Self) -> Value) -> Value {
        let (object, bytes) = (self.load(base, offset), bytes(self));
        let next = self.compute(self.word.add(), object, bytes);
        let limit = self.load(base, offset + self.word.bytes() as u64);
        self.give_up_if(self.word.gt_u(), next, limit);
        self.b.effect(self.memory.store(self.word.ty(), offset), &[base, next]);
        object
    }

    fn take_slot(&mut self, kind: InlineKind, size: usize) -> Value {
        let (origin, run) = (self.constant(0), self.address(2 * alloc::run_index(kind, size)));
        self.bump(origin, run, |this| this.constant(alloc::slot_bytes(size) as u64))
    }

    fn take_padded_slot(&mut self, kind: InlineKind, size: usize) -> Value {
        let origin = self.constant(0);
        let mut run = self.constant(self.address(2 * alloc::run_index(kind, size)));
        let saved = self.load(origin, self.address(alloc::UNPADDED_OFFSET_WORDS));
        // A run is as long as a granule on wasm32, and as two on wasm64.
        for _ in 0..2 * self.word.bytes() / alloc::GRANULE_BYTES {
            run = self.compute(self.word.sub(), run, saved);
        }
        self.bump(run, 0, |this| {
            let padded = this.constant(alloc::slot_bytes(size) as u64);
            this.compute(this.word.sub(), padded, saved)
        })
    }

    fn take_struct(&mut self, layout: Value) -> Value {
        let count = self.b.integer(I32, alloc::STRUCT_RUNS as i64);
        self.give_up_if(Instruction::I32GeU, layout, count);
        let run_bytes = (alloc::STRUCT_RUN_WORDS * self.word.bytes()) as i64;
        let mut run = self.b.with_constant(Instruction::I32Mul, layout, run_bytes);
        if let Some(widen) = Word::W32.convert_to(self.word) {
            run = self.b.wasm(widen, &[run], self.word.ty());
        }
        let [cursor, limit, bytes] =
            [0, 1, 2].map(|field| self.address(alloc::STRUCT_RUNS_OFFSET_WORDS + field));
        let (object, limit) = (self.load(run, cursor), self.load(run, limit));
        self.give_up_if(self.word.eq(), object, limit);
        let bytes = self.load(run, bytes);
        let next = self.compute(self.word.add(), object, bytes);
        self.b.effect(self.memory.store(self.word.ty(), cursor), &[run, next]);
        object
    }
}
