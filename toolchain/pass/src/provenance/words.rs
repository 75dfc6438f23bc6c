//! Code that looks at whole words: those that an access overlaps, and whether one may be a pointer.

use wasm_encoder::Instruction::*;
use wasm_encoder::ValType::{self, F32, F64, I32, I64, V128};

use crate::context::Context;
use crate::input::intrinsic::Intrinsic;
use crate::ir::{Builder, Value};
use crate::word::{Access, Memory, PAGE_SHIFT, Word};

#[derive(Clone, Copy)]
pub struct Words {
    pub memory: Memory,
    /// No object lies below this, since the heap follows the static data.
    pub heap_floor: i64,
    /// The program may keep a pointer at any address, so that any load may cut one.
    pub may_be_unaligned: bool,
}

impl Words {
    pub fn of(cx: &Context) -> Self {
        let memory = cx.runtime().memory;
        let segments = cx.module.segments.iter().filter(|segment| segment.memory == memory.index);
        let ends = segments.map(|segment| segment.address.wrapping_add(segment.data.len() as u64));
        let may_be_unaligned = cx.module.imports.contains(&Some(Intrinsic::FindsUnaligned));
        Words { memory, heap_floor: ends.max().unwrap_or(0) as i64, may_be_unaligned }
    }

    pub fn word(self) -> Word {
        self.memory.word
    }

    pub fn offset(self, b: &mut Builder, address: Value, bytes: i64) -> Value {
        if bytes == 0 { address } else { b.with_constant(self.word().add(), address, bytes) }
    }

    /// The aligned word that holds a byte of memory.
    pub fn holding(self, b: &mut Builder, byte: Value) -> Value {
        let (word, ty) = (self.word(), self.word().ty());
        let start = b.with_constant(word.and(), byte, -(word.bytes() as i64));
        b.peek(self.memory.load(ty, 0), start, ty)
    }

    /// The aligned words that an access touches. Reading them traps only if it would.
    pub fn overlapped(self, b: &mut Builder, address: Value, load: Access) -> Vec<Value> {
        let mut bytes: Vec<u64> = (0..load.bytes).step_by(self.word().bytes()).collect();
        bytes.extend((1 << load.at.align < load.bytes).then_some(load.bytes - 1));
        let word = |byte: u64| {
            let byte = self.offset(b, address, load.at.offset.wrapping_add(byte) as i64);
            self.holding(b, byte)
        };
        bytes.into_iter().map(word).collect()
    }

    /// Values that hold whole any 32-bit pointer which a load has cut, wherever it lies. They stop short
    /// of the end of memory.
    pub fn around(self, b: &mut Builder, address: Value, load: Access) -> Vec<Value> {
        let (word, ty) = (self.word(), self.word().ty());
        let pages = b.wasm(MemorySize(self.memory.index), &[], ty);
        let end = b.with_constant(word.mul(), pages, 1 << PAGE_SHIFT);
        let last = self.offset(b, end, -8);
        let starts = [-3].into_iter().chain((load.bytes > 4).then_some(load.bytes as i64 - 5));
        let read = |start: i64| {
            let start = self.offset(b, address, (load.at.offset as i64).wrapping_add(start));
            let fits = b.wasm(word.lt_u(), &[start, last], I32);
            let start = b.wasm(Select, &[start, last, fits], ty);
            b.peek(self.memory.load(I64, 0), start, I64)
        };
        starts.map(read).collect()
    }

    /// Whether an address is in memory, or less than `floor` above its end, and not below `floor`.
    pub fn is_in_memory(self, b: &mut Builder, address: Value, floor: i64) -> Value {
        let word = self.word();
        let above = self.offset(b, address, -floor);
        let page = b.with_constant(word.shr_u(), above, PAGE_SHIFT);
        let pages = b.wasm(MemorySize(self.memory.index), &[], word.ty());
        b.wasm(word.lt_u(), &[page, pages], I32)
    }

    /// The words of a value.
    pub fn split(self, b: &mut Builder, value: Value) -> Vec<Value> {
        let ty = self.word().ty();
        match (b.ty(value), self.word()) {
            (V128, Word::W32) => {
                (0..4).map(|n| b.wasm(I32x4ExtractLane(n), &[value], ty)).collect()
            }
            (V128, Word::W64) => {
                (0..2).map(|n| b.wasm(I64x2ExtractLane(n), &[value], ty)).collect()
            }
            (F32, Word::W32) => vec![b.wasm(I32ReinterpretF32, &[value], I32)],
            (F64, _) => {
                let bits = b.wasm(I64ReinterpretF64, &[value], I64);
                self.split(b, bits)
            }
            (I64, Word::W32) => {
                let low = b.wasm(I32WrapI64, &[value], I32);
                let high = b.with_constant(I64ShrU, value, 32);
                vec![low, b.wasm(I32WrapI64, &[high], I32)]
            }
            (own, _) => Vec::from_iter((own == ty).then_some(value)),
        }
    }

    /// Whether any word of a value may point into the heap.
    pub fn may_point(self, b: &mut Builder, value: Value) -> Value {
        if b.ty(value) == V128 {
            return self.any_lane_may_point(b, value);
        }
        let words = self.split(b, value).into_iter();
        let tests: Vec<_> = words.map(|word| self.is_in_memory(b, word, self.heap_floor)).collect();
        let any = tests.into_iter().reduce(|one, other| b.wasm(I32Or, &[one, other], I32));
        any.unwrap_or_else(|| b.zero(I32))
    }

    fn any_lane_may_point(self, b: &mut Builder, vector: Value) -> Value {
        let ty: ValType = self.word().ty();
        let [splat, sub, shift, less] = match self.word() {
            Word::W32 => [I32x4Splat, I32x4Sub, I32x4ShrU, I32x4LtS],
            Word::W64 => [I64x2Splat, I64x2Sub, I64x2ShrU, I64x2LtS],
        };
        let floor = b.integer(ty, self.heap_floor);
        let floor = b.wasm(splat.clone(), &[floor], V128);
        let above = b.wasm(sub, &[vector, floor], V128);
        let bits = b.integer(I32, PAGE_SHIFT);
        let page = b.wasm(shift, &[above, bits], V128);
        let pages = b.wasm(MemorySize(self.memory.index), &[], ty);
        let pages = b.wasm(splat, &[pages], V128);
        let lanes = b.wasm(less, &[page, pages], V128);
        b.wasm(V128AnyTrue, &[lanes], I32)
    }
}
