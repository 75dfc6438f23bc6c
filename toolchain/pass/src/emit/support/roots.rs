//! Roots that only the pass can show to the collector.

use wasm_encoder::{Instruction::*, ValType};

use super::Writer;
use crate::emit::code::Code;
use crate::ir::Hint;
use crate::symbols::Global::HasRetained;
use crate::word::{PAGE_SHIFT, Word};

impl Writer<'_, '_> {
    /// `(to, from, bytes)`: retains what the words that a copy cuts point to. Those are all its source's if
    /// it moves memory onto itself by part of a word, and else those at the two ends. The call may be of
    /// some other function, so nothing is trusted.
    pub(super) fn guard_copy(&mut self) {
        let (memory, word, (to, from, bytes)) = (self.memory(), self.word, (0, 1, 2));
        let (last, held, size) =
            (self.local(word.ty()), self.local(word.ty()), word.bytes() as u64);
        let (code, hook) = (&mut self.code, self.cx.runtime().hooks.retain);
        let (done, ends, next) = (code.label(), code.label(), code.label());
        let distance = |one, other| [LocalGet(one), LocalGet(other), word.sub()];
        let is_aligned = [word.constant(size - 1), word.and(), word.eqz()];
        let retain = |code: &mut Code, byte| {
            code.ops([LocalGet(byte), word.constant(size.wrapping_neg()), word.and()]);
            // A word of 0 has another meaning.
            code.ops([memory.load(word.ty(), 0), LocalTee(held), word.eqz(), I32Eqz])
                .if_(Hint::None);
            code.op(&LocalGet(held)).call(hook).op(&I32Const(1)).set(HasRetained).end();
        };
        code.ops([
            LocalGet(from),
            LocalGet(bytes),
            word.add(),
            word.constant(1),
            word.sub(),
            LocalTee(last),
        ]);
        code.ops([
            word.constant(PAGE_SHIFT as u64),
            word.shr_u(),
            MemorySize(memory.index),
            word.lt_u(),
        ]);
        code.ops([LocalGet(last), LocalGet(from), word.lt_u(), I32Eqz, I32And]).branch(
            done,
            false,
            Hint::None,
        );
        code.ops(distance(to, from)).ops(is_aligned.clone()).branch(ends, true, Hint::None);
        code.ops(distance(to, from)).ops([LocalGet(bytes), word.lt_u()]);
        code.ops(distance(from, to)).ops([LocalGet(bytes), word.lt_u(), I32Or]);
        code.branch(ends, false, Hint::None);
        retain(code.loop_(next), last);
        code.ops(distance(last, from)).ops([word.constant(size - 1), word.gt_u()]);
        code.ops([LocalGet(last), word.constant(size), word.sub(), LocalSet(last)]);
        code.br_if(next, Hint::None).end();
        retain(code, from);
        code.br(done).place(ends);
        code.op(&LocalGet(from)).ops(is_aligned.clone()).op(&I32Eqz).if_(Hint::None);
        retain(code, from);
        code.end().ops([LocalGet(last), word.constant(1), word.add()]).ops(is_aligned).op(&I32Eqz);
        retain(code.if_(Hint::None), last);
        code.end().place(done);
    }

    /// `(number) -> word`: a word of static data that the pass knows something of.
    pub(super) fn static_word(&mut self) {
        let (words, word) = (&self.cx.numbers.static_words, self.word);
        self.code.op(&LocalGet(0)).switch(words.len(), |code, case| {
            code.ops([word.constant(words[case]), Return]);
        });
    }

    /// `(number) -> word`: a word of one of the module's mutable globals.
    pub(super) fn global_word(&mut self) {
        let (words, word) = (&self.cx.runtime().global_words, self.word);
        self.code.op(&LocalGet(0)).switch(words.len(), |code, case| {
            let (global, ty, number) = words[case];
            code.op(&GlobalGet(global))
                .ops(matches!(ty, ValType::F64).then_some(I64ReinterpretF64));
            match (ty, word) {
                (ValType::V128, Word::W32) => code.op(&I32x4ExtractLane(number)),
                (ValType::V128, Word::W64) => code.op(&I64x2ExtractLane(number)),
                (ValType::F32, _) => code.op(&I32ReinterpretF32),
                (ValType::I64 | ValType::F64, Word::W32) => {
                    code.ops([I64Const(32 * i64::from(number)), I64ShrU, I32WrapI64])
                }
                _ => code,
            }
            .op(&Return);
        });
    }
}
