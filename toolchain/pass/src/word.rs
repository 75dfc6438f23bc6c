//! Addresses, which are `i32` or `i64` as the memory is, and the instructions that take them.

use wasm_encoder::{Instruction, Instruction::*, MemArg, ValType};

pub const PAGE_SHIFT: i64 = 16;

/// The type of an address in one memory, or of an index into one table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Word {
    W32,
    W64,
}

macro_rules! by_width {
    ($($name:ident: $narrow:ident, $wide:ident;)*) => {$(
        pub fn $name(self) -> Instruction<'static> {
            match self {
                Word::W32 => $narrow,
                Word::W64 => $wide,
            }
        }
    )*};
}

impl Word {
    pub fn new(wide: bool) -> Self {
        if wide { Word::W64 } else { Word::W32 }
    }

    pub fn ty(self) -> ValType {
        match self {
            Word::W32 => ValType::I32,
            Word::W64 => ValType::I64,
        }
    }

    pub fn bytes(self) -> usize {
        match self {
            Word::W32 => 4,
            Word::W64 => 8,
        }
    }

    pub fn constant(self, value: u64) -> Instruction<'static> {
        match self {
            Word::W32 => I32Const(value as i32),
            Word::W64 => I64Const(value as i64),
        }
    }

    /// Turns a word of this width into one of another, if they differ.
    pub fn convert_to(self, other: Word) -> Option<Instruction<'static>> {
        match (self, other) {
            (Word::W32, Word::W64) => Some(I64ExtendI32U),
            (Word::W64, Word::W32) => Some(I32WrapI64),
            _ => None,
        }
    }

    by_width! {
        add: I32Add, I64Add;
        mul: I32Mul, I64Mul;
        sub: I32Sub, I64Sub;
        and: I32And, I64And;
        shr_u: I32ShrU, I64ShrU;
        eqz: I32Eqz, I64Eqz;
        eq: I32Eq, I64Eq;
        ne: I32Ne, I64Ne;
        lt_u: I32LtU, I64LtU;
        gt_u: I32GtU, I64GtU;
    }
}

/// The memory that the runtime lives in.
#[derive(Clone, Copy, Debug)]
pub struct Memory {
    pub index: u32,
    pub word: Word,
}

impl Memory {
    fn at(self, offset: u64) -> MemArg {
        MemArg { offset, align: 2, memory_index: self.index }
    }

    /// Loads a value from four-aligned memory. A reference is stored as an `i32` handle.
    pub fn load(self, ty: ValType, offset: u64) -> Instruction<'static> {
        match ty {
            ValType::I32 | ValType::Ref(_) => I32Load(self.at(offset)),
            ValType::I64 => I64Load(self.at(offset)),
            ValType::F32 => F32Load(self.at(offset)),
            ValType::F64 => F64Load(self.at(offset)),
            ValType::V128 => V128Load(self.at(offset)),
        }
    }

    /// The counterpart of [`Memory::load`].
    pub fn store(self, ty: ValType, offset: u64) -> Instruction<'static> {
        match ty {
            ValType::I32 | ValType::Ref(_) => I32Store(self.at(offset)),
            ValType::I64 => I64Store(self.at(offset)),
            ValType::F32 => F32Store(self.at(offset)),
            ValType::F64 => F64Store(self.at(offset)),
            ValType::V128 => V128Store(self.at(offset)),
        }
    }
}

/// The four-byte cells that a value takes in memory.
pub fn cells(ty: ValType) -> u32 {
    match ty {
        ValType::I32 | ValType::F32 | ValType::Ref(_) => 1,
        ValType::I64 | ValType::F64 => 2,
        ValType::V128 => 4,
    }
}

/// The value that a local of this type starts with.
pub fn zero(ty: ValType) -> Instruction<'static> {
    match ty {
        ValType::I32 => I32Const(0),
        ValType::I64 => I64Const(0),
        ValType::F32 => F32Const(0.0.into()),
        ValType::F64 => F64Const(0.0.into()),
        ValType::V128 => V128Const(0),
        ValType::Ref(ty) => RefNull(ty.heap_type),
    }
}

/// What a load or a store touches. Its first operand is the address.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub at: MemArg,
    pub bytes: u64,
    pub stores: bool,
    /// The bytes are the value's lowest, in order. If not, they are some of a vector's lanes.
    pub in_order: bool,
}

impl Access {
    /// Whether it touches only whole words, going by the alignment that the compiler has given.
    pub fn is_whole(&self, word: Word) -> bool {
        self.bytes.min(1 << self.at.align) >= word.bytes() as u64
    }
}

pub fn access(instruction: &Instruction) -> Option<Access> {
    let (at, bytes, stores, in_order) = match *instruction {
        I32Load8U(at) | I32Load8S(at) | I64Load8U(at) | I64Load8S(at) => (at, 1, false, true),
        I32Load16U(at) | I32Load16S(at) | I64Load16U(at) | I64Load16S(at) => (at, 2, false, true),
        I32Load(at) | F32Load(at) | I64Load32U(at) | I64Load32S(at) => (at, 4, false, true),
        V128Load32Zero(at) => (at, 4, false, true),
        I64Load(at) | F64Load(at) | V128Load64Zero(at) => (at, 8, false, true),
        V128Load(at) => (at, 16, false, true),
        V128Load8Splat(at) | V128Load8Lane { memarg: at, .. } => (at, 1, false, false),
        V128Load16Splat(at) | V128Load16Lane { memarg: at, .. } => (at, 2, false, false),
        V128Load32Splat(at) | V128Load32Lane { memarg: at, .. } => (at, 4, false, false),
        V128Load64Splat(at) | V128Load64Lane { memarg: at, .. } => (at, 8, false, false),
        V128Load8x8S(at) | V128Load8x8U(at) | V128Load16x4S(at) => (at, 8, false, false),
        V128Load16x4U(at) | V128Load32x2S(at) | V128Load32x2U(at) => (at, 8, false, false),
        I32Store8(at) | I64Store8(at) => (at, 1, true, true),
        I32Store16(at) | I64Store16(at) => (at, 2, true, true),
        I32Store(at) | F32Store(at) | I64Store32(at) => (at, 4, true, true),
        I64Store(at) | F64Store(at) => (at, 8, true, true),
        V128Store(at) => (at, 16, true, true),
        V128Store8Lane { memarg: at, .. } => (at, 1, true, false),
        V128Store16Lane { memarg: at, .. } => (at, 2, true, false),
        V128Store32Lane { memarg: at, .. } => (at, 4, true, false),
        V128Store64Lane { memarg: at, .. } => (at, 8, true, false),
        _ => return None,
    };
    Some(Access { at, bytes, stores, in_order })
}

/// A type's name, for people to read.
pub fn type_name(ty: ValType) -> String {
    if ty.is_reference() { "ref".into() } else { format!("{ty:?}").to_lowercase() }
}
