//! Addresses, which are `i32` or `i64` as the memory is.

use wasm_encoder::{Instruction, Instruction::*, MemArg, ValType};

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
        sub: I32Sub, I64Sub;
        eq: I32Eq, I64Eq;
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
