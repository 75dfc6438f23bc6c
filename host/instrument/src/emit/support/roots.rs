//! Roots that only the pass can show to the collector.

use wasm_encoder::{Instruction::*, ValType};

use super::Writer;
use crate::ir::Hint;
use crate::symbols::Global::HasRetained;
use crate::word::{PAGE_SHIFT, Word};

impl Writer<'_, '_> {
    /// `(to, from, bytes)`: if a copy would move memory onto itself by part of a word, retains what each
    /// word of the source points to. The call may be of some other function, so nothing is trusted.
    pub(super) fn retain_shifted(&mut self) {
        let (memory, word, (to, from, bytes)) = (self.memory(), self.word, (0, 1, 2));
        let (done, next, size) = (self.code.label(), self.code.label(), word.bytes() as u64);
        let distance = |one, other| [LocalGet(one), LocalGet(other), word.sub()];
        let code = &mut self.code;
        code.ops(distance(to, from)).ops([word.constant(size - 1), word.and(), word.eqz()]);
        code.branch(done, true, Hint::None);
        code.ops(distance(to, from)).ops([LocalGet(bytes), word.lt_u()]);
        code.ops(distance(from, to)).ops([LocalGet(bytes), word.lt_u(), I32Or]);
        code.branch(done, false, Hint::None);
        // From here on `to` is the last byte of the source, and goes down.
        code.ops([
            LocalGet(from),
            LocalGet(bytes),
            word.add(),
            word.constant(1),
            word.sub(),
            LocalTee(to),
        ]);
        code.ops([
            word.constant(PAGE_SHIFT as u64),
            word.shr_u(),
            MemorySize(memory.index),
            word.lt_u(),
        ]);
        code.ops([LocalGet(to), LocalGet(from), word.lt_u(), I32Eqz, I32And]).branch(
            done,
            false,
            Hint::None,
        );
        code.op(&I32Const(1)).set(HasRetained).loop_(next);
        code.ops([LocalGet(to), word.constant(size.wrapping_neg()), word.and(), LocalTee(to)]);
        // A word of 0 has another meaning.
        code.ops([memory.load(word.ty(), 0), LocalTee(bytes), word.eqz(), I32Eqz]).if_(Hint::None);
        code.op(&LocalGet(bytes)).call(self.cx.runtime().hooks.retain).end();
        code.ops([LocalGet(to), LocalGet(from), word.gt_u()]);
        code.ops([LocalGet(to), word.constant(1), word.sub(), LocalSet(to)]);
        code.br_if(next, Hint::None).end().place(done);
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
