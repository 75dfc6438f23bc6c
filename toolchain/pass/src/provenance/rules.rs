//! What each operation does to a pointer among its operands.
//!
//! A pointer is followed by the lowest bit of each of its bytes. It can serve as an address only if
//! its third byte is in place, since no program or compiler knows that byte of a heap address. So
//! `i << 2` is no pointer whatever `i` was, but `(p >> 8) << 8 | low` is.
//!
//! An operation that has no rule here may put any part of any operand anywhere in its result.

use std::ops::{BitAnd, BitOr};

use smallvec::{SmallVec, smallvec};
use wasm_encoder::Instruction::{self, *};
use wasm_encoder::ValType;

use crate::ir::{Definitions, Inst, Op, Trace};
use crate::numbers::gives_a_count;
use crate::word::{Word, access, cells};

/// The bit positions in a value at which a byte of a pointer may start, by the pointer's state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bits {
    /// All of it is there, perhaps with something added.
    pub whole: u128,
    /// It has been subtracted. `end - begin` is no pointer to `begin`, unless it is subtracted too.
    pub negated: u128,
    /// Other parts of it may be elsewhere.
    pub piece: u128,
}

/// The lowest bit of each of the first `count` bytes.
pub fn bytes(count: u64) -> u128 {
    (u128::MAX / 0xff) & low_bits(8 * count as u32)
}

/// Where the third byte of each whole word is, in a value of this many bytes.
pub fn words(count: u64, word: Word) -> u128 {
    let starts = (0..count / word.bytes() as u64).map(|n| n * 8 * word.bytes() as u64);
    starts.fold(0, |all, start| all | 1 << (start + 16))
}

pub fn size_of(ty: ValType) -> u64 {
    if ty.is_reference() { 0 } else { 4 * u64::from(cells(ty)) }
}

fn low_bits(count: u32) -> u128 {
    1u128.checked_shl(count).map_or(u128::MAX, |bit| bit - 1)
}

impl Bits {
    /// What a use takes for a pointer at these positions, however that was put together.
    pub fn used(positions: u128) -> Self {
        Bits { whole: positions, negated: 0, piece: positions }
    }

    pub fn is_empty(self) -> bool {
        self == Bits::default()
    }

    fn all(positions: u128) -> Self {
        Bits { whole: positions, negated: positions, piece: positions }
    }

    pub fn pieces(piece: u128) -> Self {
        Bits { piece, ..Bits::default() }
    }

    fn map(self, change: impl Fn(u128) -> u128) -> Self {
        Bits { whole: change(self.whole), negated: change(self.negated), piece: change(self.piece) }
    }
}

impl BitOr for Bits {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        let Bits { whole, negated, piece } = other;
        Bits {
            whole: self.whole | whole,
            negated: self.negated | negated,
            piece: self.piece | piece,
        }
    }
}

impl BitAnd for Bits {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        let Bits { whole, negated, piece } = other;
        Bits {
            whole: self.whole & whole,
            negated: self.negated & negated,
            piece: self.piece & piece,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// The result is the operand itself, or another such.
    Choice,
    Keep,
    Negate,
    Cut,
    OnlyPieces,
}

/// How one operand shows in a result.
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    pub change: Change,
    /// How far up its bits move. With none, each may go anywhere.
    shift: Option<i8>,
    /// The result's bits that can come from it.
    mask: u128,
}

impl Rule {
    pub const CHOICE: Rule = Rule::new(Change::Choice);
    const KEEP: Rule = Rule::new(Change::Keep);
    const NEGATE: Rule = Rule::new(Change::Negate);
    const SCATTER: Rule = Rule { shift: None, ..Rule::new(Change::Cut) };

    const fn new(change: Change) -> Self {
        Rule { change, shift: Some(0), mask: u128::MAX }
    }

    fn shifted(bits: i64) -> Self {
        if bits == 0 {
            Rule::KEEP
        } else {
            Rule { shift: Some(bits as i8), ..Rule::new(Change::Cut) }
        }
    }

    fn masked(mask: u128) -> Self {
        Rule { mask, ..Rule::new(Change::Cut) }
    }

    fn shift(&self, bits: u128, is_forward: bool) -> u128 {
        match self.shift {
            None if bits == 0 => 0,
            None => u128::MAX,
            Some(by) if (by > 0) == is_forward => bits << by.unsigned_abs(),
            Some(by) => bits >> by.unsigned_abs(),
        }
    }

    /// What the result has, given what the operand has.
    pub fn forward(&self, operand: Bits) -> Bits {
        let Bits { whole, negated, piece } = operand.map(|it| self.shift(it, true) & self.mask);
        match self.change {
            Change::Choice | Change::Keep => Bits { whole, negated, piece },
            Change::Negate => Bits { whole: negated, negated: whole, piece },
            Change::Cut => Bits::pieces(whole | negated | piece),
            Change::OnlyPieces => Bits::pieces(piece),
        }
    }

    /// What matters of the operand, given what matters of the result.
    pub fn backward(&self, result: Bits) -> Bits {
        let Bits { whole, negated, piece } = result.map(|it| self.shift(it & self.mask, false));
        match self.change {
            Change::Choice | Change::Keep => Bits { whole, negated, piece },
            Change::Negate => Bits { whole: negated, negated: whole, piece },
            Change::Cut => Bits::all(piece),
            Change::OnlyPieces => Bits::pieces(piece),
        }
    }
}

/// The number of each operand that may show in an instruction's results, and how.
pub type Rules = SmallVec<[(usize, Rule); 3]>;

pub fn of(inst: &Inst, definitions: &Definitions, word: Word) -> Rules {
    let Some(&result) = inst.results.first() else { return Rules::new() };
    let width = 8 * size_of(definitions.function.types[result]) as u32;
    let mut rules = match &inst.op {
        Op::Copy => smallvec![(0, Rule::CHOICE)],
        Op::Also(traces) => {
            [Rule::CHOICE].into_iter().chain(traces.iter().map(of_trace)).enumerate().collect()
        }
        Op::Wasm(instruction) => {
            let constant = |operand: usize| definitions.integer(*inst.args.get(operand)?);
            // The operand that varies, and the other's value.
            let constant = constant(1).map(|it| (0, it)).or_else(|| Some((1, constant(0)?)));
            of_wasm(instruction, inst.args.len(), constant, width, word)
        }
        // Their results are origins.
        _ => Rules::new(),
    };
    rules.iter_mut().for_each(|(_, rule)| rule.mask &= low_bits(width));
    rules
}

fn of_trace(trace: &Trace) -> Rule {
    match *trace {
        Trace::Moved { bytes, only_pieces } => {
            let change = if only_pieces { Change::OnlyPieces } else { Change::Keep };
            Rule { shift: Some(8 * bytes), ..Rule::new(change) }
        }
        Trace::Cut { bytes } => {
            let mask = (0..16).filter(|n| bytes >> n & 1 != 0).fold(0, |all, n| all | 1 << (8 * n));
            Rule { mask, ..Rule::SCATTER }
        }
        Trace::Pieces => Rule { change: Change::OnlyPieces, ..Rule::SCATTER },
    }
}

fn of_wasm(
    instruction: &Instruction,
    operands: usize,
    constant: Option<(usize, i64)>,
    width: u32,
    word: Word,
) -> Rules {
    let both = |rule| smallvec![(0, rule), (1, rule)];
    let count = |bits: i64| bits & i64::from(width - 1);
    match (instruction, constant) {
        _ if ends_pointers(instruction) => Rules::new(),
        // What a load gives does not come from its address.
        _ if access(instruction).is_some() => (1..operands).map(|it| (it, Rule::SCATTER)).collect(),
        (Select | TypedSelect(_), _) => both(Rule::CHOICE),
        (I32Xor | I64Xor, Some((operand, -1))) => smallvec![(operand, Rule::NEGATE)],
        (I32And | I64And, Some((operand, mask))) => {
            // Clearing low bits rounds an address or strips a tag, and leaves it whole.
            let rule = if mask >> 8 == -1 { Rule::KEEP } else { Rule::masked(mask as u128) };
            smallvec![(operand, rule)]
        }
        (I32Mul | I64Mul, Some((operand, factor))) => scaled(operand, factor, width, word),
        (I32Add | I64Add | I32And | I64And | I32Or | I64Or | I32Xor | I64Xor, _) => {
            both(Rule::KEEP)
        }
        // One factor may be 0 or 1.
        (I32Mul | I64Mul, _) => both(Rule::KEEP),
        (I32x4Add | I64x2Add | V128Or | V128Xor, _) => both(Rule::KEEP),
        (I32Sub | I64Sub | I32x4Sub | I64x2Sub, _) => smallvec![(0, Rule::KEEP), (1, Rule::NEGATE)],
        (I32Shl | I64Shl, Some((0, bits))) => smallvec![(0, Rule::shifted(count(bits)))],
        (I32ShrU | I64ShrU | I32ShrS | I64ShrS, Some((0, bits))) => {
            smallvec![(0, Rule::shifted(-count(bits)))]
        }
        // The bits of a count are not in the result.
        (I32Shl | I64Shl | I32ShrU | I64ShrU | I32ShrS | I64ShrS, _)
        | (I32Rotl | I64Rotl | I32Rotr | I64Rotr, _) => smallvec![(0, Rule::SCATTER)],
        (I32Extend8S | I64Extend8S, _) => smallvec![(0, Rule::masked(0xff))],
        (I32Extend16S | I64Extend16S, _) => smallvec![(0, Rule::masked(0xffff))],
        (I32WrapI64 | I64Extend32S, _) if word == Word::W64 => {
            smallvec![(0, Rule::masked(u32::MAX.into()))]
        }
        (I32WrapI64 | I64Extend32S | I64ExtendI32U | I64ExtendI32S, _)
        | (I32ReinterpretF32 | I64ReinterpretF64 | F32ReinterpretI32 | F64ReinterpretI64, _)
        | (F32Neg | F64Neg | F32Abs | F64Abs | F32Copysign | F64Copysign, _) => {
            smallvec![(0, Rule::KEEP)]
        }
        _ => (0..operands).map(|operand| (operand, Rule::SCATTER)).collect(),
    }
}

/// A product with a constant is a shift, perhaps negated, or copies that do not overlap. Any other
/// is no pointer: an address has its pointer once, and optimisers collect like terms, so they do not
/// make it as the difference of two multiples.
fn scaled(operand: usize, factor: i64, width: u32, word: Word) -> Rules {
    let bits = factor as u64 & low_bits(width) as u64;
    let shifts = (0..i64::from(width)).filter(|bit| bits >> bit & 1 != 0);
    let word_bits = 8 * word.bytes() as i64;
    match factor {
        -1 => smallvec![(operand, Rule::NEGATE)],
        _ if factor.unsigned_abs().is_power_of_two() => {
            smallvec![(operand, Rule::shifted(factor.trailing_zeros().into()))]
        }
        _ if shifts.clone().all(|bit| bit % word_bits == 0) => {
            shifts.map(|bit| (operand, Rule::shifted(bit))).collect()
        }
        _ => Rules::new(),
    }
}

/// Whether no pointer survives being the instruction's operand.
#[rustfmt::skip]
fn ends_pointers(instruction: &Instruction) -> bool {
    gives_a_count(instruction) || matches!(
        instruction,
        // As with a product, an address is not made of a quotient or a remainder of its pointer alone.
        I32DivS | I32DivU | I32RemS | I32RemU | I64DivS | I64DivU | I64RemS | I64RemU
        // Arithmetic need not keep a NaN's payload, and no optimiser computes an address in floats.
        | F32Add | F32Sub | F32Mul | F32Div | F32Min | F32Max | F32Sqrt
        | F64Add | F64Sub | F64Mul | F64Div | F64Min | F64Max | F64Sqrt
        | F32x4Add | F32x4Sub | F32x4Mul | F32x4Div | F64x2Add | F64x2Sub | F64x2Mul | F64x2Div
        | F32Ceil | F32Floor | F32Trunc | F32Nearest | F64Ceil | F64Floor | F64Trunc | F64Nearest
        | F32DemoteF64 | F64PromoteF32
        | F32ConvertI32S | F32ConvertI32U | F32ConvertI64S | F32ConvertI64U
        | F64ConvertI32S | F64ConvertI32U | F64ConvertI64S | F64ConvertI64U
        | I32TruncF32S | I32TruncF32U | I32TruncF64S | I32TruncF64U
        | I64TruncF32S | I64TruncF32U | I64TruncF64S | I64TruncF64U
        | I32TruncSatF32S | I32TruncSatF32U | I32TruncSatF64S | I32TruncSatF64U
        | I64TruncSatF32S | I64TruncSatF32U | I64TruncSatF64S | I64TruncSatF64U
        // These give a size.
        | MemoryGrow(_) | TableGrow(_)
    )
}
