//! Writes the [inserted barrier](cowrt_abi::barrier#the-inserted-barrier) after each store that needs
//! it, and after each call by which WASI fills a buffer.

use cowrt_abi::barrier::{BLOCK_SHIFT, FILTER_BITS, FILTER_OFFSET_WORDS, HORIZON_SHIFT};
use wasm_encoder::Instruction::{I32And, I32Eqz, I32Load8U, I32LtU, I32Or, I32Shl, I32ShrU};
use wasm_encoder::{MemArg, ValType::I32};

use crate::bulk::Bulk;
use crate::context::Context;
use crate::input::Reader;
use crate::ir::{Builder, Callee, Exit, Function, Inst, Transfer, Value, Written};
use crate::provenance::{Words, call_below_frame};
use crate::symbols::Func;
use crate::word::{Word, access};

struct Expander<'e, 'a> {
    cx: &'e Context<'a>,
    func: Func,
    words: Words,
}

pub fn expand<'a>(cx: &Context<'a>, func: Func, function: &mut Function<'a>) {
    let expander = Expander { cx, func, words: Words::of(cx) };
    if let (Some(Bulk::Copy), &[target, _, bytes]) = (Bulk::of(cx, func), function.params()) {
        let at_exit = |(): &mut (), b: &mut Builder, exit: Exit| {
            if matches!(exit.transfer, Transfer::Return) {
                expander.copy(b, target, bytes);
            }
            b.end_with(exit);
        };
        return Builder::new(function).rewrite(&mut (), |(), b, _, inst| b.push(inst), at_exit);
    }
    let reads = |inst: &Inst| cx.module.readers.get(&inst.call()?.function()?).copied();
    if !function.insts().any(|inst| inst.written != Written::Nothing || reads(inst).is_some()) {
        return;
    }
    Builder::new(function).rewrite_insts(|b, _, inst| {
        let (written, reader, store) = (inst.written, reads(&inst), inst.wasm().and_then(access));
        let (args, results) = (inst.args.clone(), inst.results.clone());
        b.push(inst);
        match (written, reader, store) {
            (Written::Bytes { offset, bytes }, ..) => expander.bytes(b, args[0], offset, bytes),
            (Written::Sum { offset }, ..) => expander.sum(b, args[0], offset, args[1]),
            (Written::Copy, ..) => expander.copy(b, args[0], args[2]),
            (Written::Number, _, Some(store)) => {
                let words = expander.words.split(b, args[1]).into_iter();
                for (offset, word) in
                    (store.at.offset as i64..).step_by(4).zip(words.take(store.bytes as usize / 4))
                {
                    expander.number(b, args[0], offset, word);
                }
            }
            (_, Some(reader), _) => {
                let (succeeded, hooks) = (b.wasm(I32Eqz, &results, I32), cx.runtime().hooks);
                match reader {
                    Reader::Buffers { count } => {
                        expander.call_if(b, succeeded, hooks.received, &[args[1], args[count]])
                    }
                    Reader::List => expander.call_if(b, succeeded, hooks.received_list, &args[..1]),
                    Reader::Events => b.seldom(succeeded, |b| {
                        const EVENT_SHIFT: i64 = 5;
                        let count = b.wasm(cx.runtime().memory.load(I32, 0), &[args[3]], I32);
                        let bytes = b.with_constant(I32Shl, count, EVENT_SHIFT);
                        expander.copy(b, args[1], bytes);
                    }),
                }
            }
            _ => {}
        }
    });
    cx.check(func, function);
}

impl Expander<'_, '_> {
    fn bytes(&self, b: &mut Builder, base: Value, offset: i64, bytes: u8) {
        let start = self.words.offset(b, base, offset);
        let (is_guarded, hooks, word) =
            (self.entry(b, start, 0), self.cx.runtime().hooks, self.cx.word());
        if usize::from(bytes) == word.bytes() {
            return self.call_if(b, is_guarded, hooks.stored_word, &[start]);
        }
        let bytes = b.integer(word.ty(), bytes.into());
        self.call_if(b, is_guarded, hooks.stored, &[start, bytes]);
    }

    /// An aligned word that is below the heap needs no call.
    fn sum(&self, b: &mut Builder, base: Value, offset: i64, sum: Value) {
        let (start, word) = (self.words.offset(b, base, offset), self.cx.word());
        let is_guarded = self.entry(b, start, 0);
        b.seldom(is_guarded, |b| {
            let (floor, low) =
                (b.integer(word.ty(), self.words.heap_floor), converted(b, start, Word::W32));
            let tests = [
                b.wasm(word.gt_u(), &[sum, floor], I32),
                b.with_constant(I32And, low, word.bytes() as i64 - 1),
            ];
            let either = b.wasm(I32Or, &tests, I32);
            self.call_if(b, either, self.cx.runtime().hooks.stored_word, &[start]);
        });
    }

    fn copy(&self, b: &mut Builder, start: Value, bytes: Value) {
        let word = self.cx.word();
        let (bytes, block) = (converted(b, bytes, word), b.integer(word.ty(), 1 << BLOCK_SHIFT));
        let tests = [b.wasm(word.gt_u(), &[bytes, block], I32), self.entry(b, start, 0)];
        let either = b.wasm(I32Or, &tests, I32);
        self.call_if(b, either, self.cx.runtime().hooks.stored, &[start, bytes]);
    }

    fn number(&self, b: &mut Builder, base: Value, offset: i64, number: Value) {
        let slot = self.words.offset(b, base, offset);
        let horizon = self.entry(b, slot, 1 << FILTER_BITS);
        let above = self.words.offset(b, number, -self.words.heap_floor);
        let distance = b.with_constant(I32ShrU, above, HORIZON_SHIFT.into());
        let is_near = b.wasm(I32LtU, &[distance, horizon], I32);
        self.call_if(b, is_near, self.cx.runtime().hooks.stored_number, &[slot]);
    }

    fn call_if(&self, b: &mut Builder, condition: Value, hook: Func, args: &[Value]) {
        b.seldom(condition, |b| {
            call_below_frame(self.cx, self.func, b, Callee::Function(hook), args)
        });
    }

    /// The entry for an address in the table that starts this far after the filter.
    fn entry(&self, b: &mut Builder, address: Value, table: u64) -> Value {
        // Two shifts are shorter than a shift and a mask.
        let low = converted(b, address, Word::W32);
        let high = b.with_constant(I32Shl, low, (u32::BITS - BLOCK_SHIFT - FILTER_BITS).into());
        let index = b.with_constant(I32ShrU, high, (u32::BITS - FILTER_BITS).into());
        let (memory, runs) = (self.cx.runtime().memory, self.cx.runtime().record.runs());
        let offset = runs + (FILTER_OFFSET_WORDS * memory.word.bytes()) as u64 + table;
        let index = converted(b, index, memory.word);
        b.wasm(I32Load8U(MemArg { offset, align: 0, memory_index: memory.index }), &[index], I32)
    }
}

fn converted(b: &mut Builder, value: Value, to: Word) -> Value {
    let conversion = Word::new(b.ty(value) != I32).convert_to(to);
    conversion.map_or(value, |conversion| b.wasm(conversion, &[value], to.ty()))
}
