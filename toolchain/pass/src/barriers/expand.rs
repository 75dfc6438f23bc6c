//! Writes the [inserted barrier](cowrt_abi::barrier#the-inserted-barrier) after each store that needs
//! it, and after each call by which WASI fills a buffer.

use cowrt_abi::barrier::{BLOCK_SHIFT, FILTER_BITS, FILTER_OFFSET_WORDS};
use wasm_encoder::Instruction::{I32Eqz, I32Load8U, I32Shl, I32ShrU};
use wasm_encoder::{MemArg, ValType::I32};

use crate::context::Context;
use crate::ir::{Builder, Callee, Function, Inst, Value, Written};
use crate::provenance::call_below_frame;
use crate::symbols::Func;
use crate::word::Word;

pub fn expand<'a>(cx: &Context<'a>, func: Func, function: &mut Function<'a>) {
    let reads = |inst: &Inst| cx.module.readers.get(&inst.call()?.function()?).copied();
    if !function.insts().any(|inst| inst.written != Written::Nothing || reads(inst).is_some()) {
        return;
    }
    let (word, hooks) = (cx.word(), cx.runtime().hooks);
    Builder::new(function).rewrite_insts(|b, _, inst| {
        let (written, reader) = (inst.written, reads(&inst));
        let (args, results) = (inst.args.clone(), inst.results.clone());
        b.push(inst);
        let (start, bytes) = match (written, reader) {
            (Written::Bytes { offset: 0, bytes }, _) => {
                (args[0], b.integer(word.ty(), bytes.into()))
            }
            (Written::Bytes { offset, bytes }, _) => {
                (b.with_constant(word.add(), args[0], offset), b.integer(word.ty(), bytes.into()))
            }
            (Written::Copy, _) => (args[0], converted(b, args[2], word)),
            (Written::Nothing, Some(count)) => {
                let succeeded = b.wasm(I32Eqz, &results, I32);
                let (callee, args) = (Callee::Function(hooks.received), [args[1], args[count]]);
                return b.seldom(succeeded, |b| call_below_frame(cx, func, b, callee, &args));
            }
            (Written::Nothing, None) => return,
        };
        let is_guarded = filter_entry(cx, b, start);
        let callee = Callee::Function(hooks.stored);
        b.seldom(is_guarded, |b| call_below_frame(cx, func, b, callee, &[start, bytes]));
    });
    cx.check(func, function);
}

fn converted(b: &mut Builder, value: Value, to: Word) -> Value {
    let conversion = Word::new(b.ty(value) != I32).convert_to(to);
    conversion.map_or(value, |conversion| b.wasm(conversion, &[value], to.ty()))
}

fn filter_entry(cx: &Context, b: &mut Builder, address: Value) -> Value {
    // Two shifts are shorter than a shift and a mask.
    let low = converted(b, address, Word::W32);
    let high = b.with_constant(I32Shl, low, (u32::BITS - BLOCK_SHIFT - FILTER_BITS).into());
    let index = b.with_constant(I32ShrU, high, (u32::BITS - FILTER_BITS).into());
    let (memory, runs) = (cx.runtime().memory, cx.runtime().record.runs());
    let offset = runs + (FILTER_OFFSET_WORDS * memory.word.bytes()) as u64;
    let index = converted(b, index, memory.word);
    b.wasm(I32Load8U(MemArg { offset, align: 0, memory_index: memory.index }), &[index], I32)
}
