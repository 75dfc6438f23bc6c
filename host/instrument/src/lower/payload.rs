//! What an exception carries, in globals while it is in flight.
//!
//! Numbers are kept as untyped four-byte cells. An `exnref` is the exception by value: a `v128` of
//! the tag and three such cells, which is all zero when null.

use anyhow::{Result, ensure};
use wasm_encoder::Instruction::*;
use wasm_encoder::ValType::{self, F32, F64, I32, I64, V128};

use super::Lowerer;
use super::operands::Temp;
use crate::symbols::{Global, numbered};
use crate::word::cells;

const EXNREF_PAYLOAD_CELLS: u32 = 3;

impl Lowerer<'_, '_> {
    /// The globals that the lanes of an `exnref` hold.
    pub(super) fn exnref_lanes(&self) -> impl Iterator<Item = (u8, Global)> + use<> {
        let payload =
            (0..self.symbols.payload_cells.min(EXNREF_PAYLOAD_CELLS)).map(Global::Payload);
        (0..).zip([Global::Thrown].into_iter().chain(payload))
    }

    pub(super) fn load_exnref(&mut self, tag: Option<u32>) -> Result<()> {
        let tags = tag.map_or(0..self.cx.module.tags.len() as u32, |tag| tag..tag + 1);
        for payload in tags.map(|tag| self.payload(tag)) {
            ensure!(
                payload.iter().all(|(ty, _)| !matches!(ty, ValType::Ref(_)))
                    && payload.iter().map(|&(ty, _)| cells(ty)).sum::<u32>()
                        <= EXNREF_PAYLOAD_CELLS,
                "an `exnref` to an exception that carries a reference or more than {} bytes is not supported",
                4 * EXNREF_PAYLOAD_CELLS
            );
        }
        self.compute(V128Const(0), 0, V128);
        for (lane, global) in self.exnref_lanes() {
            self.compute(self.symbols.get(global), 0, I32);
            self.compute(I32x4ReplaceLane(lane), 2, V128);
        }
        Ok(())
    }

    pub(super) fn exnref_is_null(&mut self) {
        self.compute(I32x4ExtractLane(0), 1, I32);
        self.compute(I32Eqz, 1, I32);
    }

    /// Each of a tag's values: its type, and its first cell or its number among like references.
    fn payload(&self, tag: u32) -> Vec<(ValType, u32)> {
        let module = &self.cx.module;
        let mut next = 0;
        let place = |(ty, n)| match ty {
            ValType::Ref(_) => (ty, n),
            _ => {
                next += cells(ty);
                (ty, next - cells(ty))
            }
        };
        numbered(module.types[module.tags[tag as usize] as usize].params())
            .into_iter()
            .map(place)
            .collect()
    }

    pub(super) fn store_payload(&mut self, tag: u32) {
        for (ty, at) in self.payload(tag).into_iter().rev() {
            if let ValType::Ref(_) = ty {
                self.consume(self.symbols.set(Global::PayloadReference(ty, at)), 1);
                continue;
            }
            let value = self.temp(Temp::Scratch(0), ty);
            self.set(value);
            for cell in 0..cells(ty) {
                self.get(value);
                match ty {
                    F32 => self.compute(I32ReinterpretF32, 1, I32),
                    F64 => self.compute(I64ReinterpretF64, 1, I64),
                    V128 => self.compute(I32x4ExtractLane(cell as u8), 1, I32),
                    _ => {}
                }
                if matches!(ty, I64 | F64) {
                    self.compute(I64Const(32 * i64::from(cell)), 0, I64);
                    self.compute(I64ShrU, 2, I64);
                    self.compute(I32WrapI64, 1, I32);
                }
                self.consume(self.symbols.set(Global::Payload(at + cell)), 1);
            }
        }
    }

    pub(super) fn load_payload(&mut self, tag: u32) {
        for (ty, at) in self.payload(tag) {
            if let ValType::Ref(_) = ty {
                self.compute(self.symbols.get(Global::PayloadReference(ty, at)), 0, ty);
                continue;
            }
            match ty {
                V128 => self.compute(V128Const(0), 0, V128),
                I64 | F64 => self.compute(I64Const(0), 0, I64),
                _ => {}
            }
            for cell in 0..cells(ty) {
                self.compute(self.symbols.get(Global::Payload(at + cell)), 0, I32);
                if ty == V128 {
                    self.compute(I32x4ReplaceLane(cell as u8), 2, V128);
                } else if matches!(ty, I64 | F64) {
                    self.compute(I64ExtendI32U, 1, I64);
                    self.compute(I64Const(32 * i64::from(cell)), 0, I64);
                    self.compute(I64Shl, 2, I64);
                    self.compute(I64Or, 2, I64);
                }
            }
            match ty {
                F32 => self.compute(F32ReinterpretI32, 1, F32),
                F64 => self.compute(F64ReinterpretI64, 1, F64),
                _ => {}
            }
        }
    }
}
