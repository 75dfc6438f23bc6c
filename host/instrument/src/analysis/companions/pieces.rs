//! What an instruction does to a pointer that an optimiser has cut into bytes.
//!
//! Where one variant of a tagged union has a pointer and another has small fields, LLVM may move the
//! whole value as pieces: bytes 1 to 4, 5 to 6 and 7, say, each in a local. The pointer then exists
//! nowhere. A piece comes of a load that is narrow or not aligned, or of a shift or a mask by whole
//! bytes. Its companion is the aligned word that the load ended in, or the value that was cut.
//!
//! The last word is enough. Each piece but a pointer's last ends inside the pointer, and a pointer
//! that is whole in a wider local, or on the linear stack, is found by reading those at every byte.

use wasm_encoder::Instruction::{self, *};
use wasm_encoder::ValType::{self, I32, I64};
use wasm_encoder::{FuncType, MemArg};

use crate::context::Context;
use crate::input::Func;
use crate::ir::{Function, Local, Op};
use crate::word::{Memory, Word};

pub enum Effect {
    /// It loads part of a word, and if it is `wide` perhaps a whole one too.
    Load { wide: bool },
    /// Its result has bytes of its first operand, of this type, and lacks or has moved others.
    Cut { of: ValType, operands: usize },
    /// Its result has all that matters of its operands.
    Join { of: ValType, operands: usize },
}

/// `constant` is the last operand, if that is one.
pub fn effect(instruction: &Instruction, constant: Option<i64>, memory: Memory) -> Option<Effect> {
    if let Some((at, bytes)) = load(instruction) {
        let word = memory.word.bytes() as u64;
        let is_whole = bytes >= word && 1 << at.align >= word;
        return (at.memory_index == memory.index && !is_whole)
            .then_some(Effect::Load { wide: bytes >= word });
    }
    let by_bytes = constant.is_some_and(|bits| bits % 8 == 0);
    let of_bytes =
        constant.is_some_and(|mask| mask.to_le_bytes().iter().all(|byte| matches!(byte, 0 | 0xff)));
    Some(match instruction {
        I32Shl | I32ShrU | I32ShrS | I32Rotl | I32Rotr if by_bytes => {
            Effect::Cut { of: I32, operands: 2 }
        }
        I64Shl | I64ShrU | I64ShrS | I64Rotl | I64Rotr if by_bytes => {
            Effect::Cut { of: I64, operands: 2 }
        }
        I32And if of_bytes => Effect::Cut { of: I32, operands: 2 },
        I64And if of_bytes => Effect::Cut { of: I64, operands: 2 },
        I32Extend8S | I32Extend16S => Effect::Cut { of: I32, operands: 1 },
        I64Extend8S | I64Extend16S | I64Extend32S => Effect::Cut { of: I64, operands: 1 },
        I32WrapI64 if memory.word == Word::W64 => Effect::Cut { of: I64, operands: 1 },
        I32WrapI64 => Effect::Join { of: I64, operands: 1 },
        I64ExtendI32U | I64ExtendI32S => Effect::Join { of: I32, operands: 1 },
        I32Or => Effect::Join { of: I32, operands: 2 },
        I64Or => Effect::Join { of: I64, operands: 2 },
        _ => return None,
    })
}

/// Whether a whole pointer may come to lie at an odd place in the function's locals or linear frame:
/// it loads a word or more that is not aligned, or has a frame and moves memory.
pub fn may_misalign(cx: &Context, func: Func, function: &Function) -> bool {
    let (word, has_frame) = (cx.runtime().memory.word, function.entry_stack.is_some());
    let is_odd = |at: &MemArg| 1 << at.align < word.bytes();
    let moves_oddly = function.ops.iter().any(|(op, _)| match op {
        Op::Plain(I64Load(at) | F64Load(at) | V128Load(at), ..) => is_odd(at),
        Op::Plain(I32Load(at), ..) => has_frame && is_odd(at),
        Op::Plain(I32Store(at) | I64Store(at) | V128Store(at), ..) => has_frame && is_odd(at),
        Op::Plain(MemoryCopy { .. }, ..) => has_frame,
        _ => false,
    });
    // Names may have been stripped, so this goes by the type of `memcpy`.
    let copy = FuncType::new([word.ty(); 3], [word.ty()]);
    let copies = |callee| *cx.module.signature(callee) == copy && cx.survey(callee).stack.is_none();
    moves_oddly || has_frame && cx.survey(func).calls.iter().any(|call| copies(call.callee))
}

/// Whether it may compute a whole pointer, which may then be cut.
pub fn may_give_pointer(instruction: &Instruction) -> bool {
    matches!(
        instruction,
        I32Add | I32Sub | I32And | I64Add | I64Sub | I64And | I64Load32U(_) | I64Load32S(_)
    )
}

/// Where an integer load reads, and how many bytes.
fn load(instruction: &Instruction) -> Option<(MemArg, u64)> {
    Some(match *instruction {
        I32Load8U(at) | I32Load8S(at) | I64Load8U(at) | I64Load8S(at) => (at, 1),
        I32Load16U(at) | I32Load16S(at) | I64Load16U(at) | I64Load16S(at) => (at, 2),
        I32Load(at) | I64Load32U(at) | I64Load32S(at) => (at, 4),
        I64Load(at) => (at, 8),
        _ => return None,
    })
}

/// The ops that go before a load, and put the word that it ends in into `temp`. They trap only if
/// the load would.
pub fn read_last_word(of: &Op, memory: Memory, temp: Local) -> Option<Vec<Op<'static>>> {
    let Op::Plain(instruction, ..) = of else { return None };
    let (at, bytes) = load(instruction)?;
    let word = memory.word;
    let and = if word == Word::W64 { I64And } else { I32And };
    Some(vec![
        Op::Tee(temp),
        Op::Get(temp),
        Op::Plain(word.constant(at.offset.wrapping_add(bytes - 1)), 0, 1),
        Op::Plain(word.add(), 2, 1),
        Op::Plain(word.constant(!(word.bytes() as u64 - 1)), 0, 1),
        Op::Plain(and, 2, 1),
        Op::Plain(memory.load(word.ty(), 0), 1, 1),
        Op::Set(temp),
    ])
}
