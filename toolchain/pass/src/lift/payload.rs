//! What an exception carries, in globals while it is in flight.
//!
//! Numbers are kept as untyped four-byte cells. An `exnref` is the exception by value: a `v128` of
//! the tag and three such cells, which is all zero when null.

use anyhow::{Result, ensure};
use wasm_encoder::Instruction::*;
use wasm_encoder::ValType::{self, F32, F64, I32, I64, V128};

use super::Lifter;
use crate::ir::Value;
use crate::symbols::{Global, numbered};
use crate::word::cells;

const EXNREF_PAYLOAD_CELLS: u32 = 3;

impl Lifter<'_, '_> {
    /// Each of a tag's values: its type, and the globals that hold it.
    fn payload(&self, tag: u32) -> Vec<(ValType, Vec<Global>)> {
        let mut next = 0..;
        let place = |(ty, n)| match ty {
            ValType::Ref(_) => (ty, vec![Global::PayloadReference(ty, n)]),
            _ => (ty, next.by_ref().take(cells(ty) as usize).map(Global::Payload).collect()),
        };
        let types = self.module.types[self.module.tags[tag as usize] as usize].params();
        numbered(types).into_iter().map(place).collect()
    }

    /// The globals of all payloads, with the cells in order.
    pub(super) fn payload_globals(&self) -> Vec<Global> {
        let mut all = Vec::new();
        let payloads = (0..self.module.tags.len() as u32).flat_map(|tag| self.payload(tag));
        for global in payloads.flat_map(|(_, globals)| globals) {
            if !all.contains(&global) {
                all.push(global);
            }
        }
        all
    }

    /// The globals that the lanes of an `exnref` hold.
    pub(super) fn exnref_lanes(&self) -> impl Iterator<Item = (u8, Global)> + use<> {
        let fits = |global: &Global| matches!(global, Global::Payload(..EXNREF_PAYLOAD_CELLS));
        (0..).zip(
            [Global::Thrown].into_iter().chain(self.payload_globals().into_iter().filter(fits)),
        )
    }

    pub(super) fn lane(&mut self, vector: Value, lane: u8) -> Value {
        self.b.wasm(I32x4ExtractLane(lane), &[vector], I32)
    }

    /// A vector of these globals' cells.
    fn gather(&mut self, lanes: impl Iterator<Item = (u8, Global)>) -> Value {
        let empty = self.b.zero(V128);
        lanes.fold(empty, |vector, (lane, global)| {
            let cell = self.read(global);
            self.b.wasm(I32x4ReplaceLane(lane), &[vector, cell], V128)
        })
    }

    pub(super) fn load_exnref(&mut self, tag: Option<u32>) -> Result<()> {
        let tags = tag.map_or(0..self.module.tags.len() as u32, |tag| tag..tag + 1);
        let mut globals = tags.flat_map(|tag| self.payload(tag)).flat_map(|(_, globals)| globals);
        ensure!(
            globals.all(|global| matches!(global, Global::Payload(..EXNREF_PAYLOAD_CELLS))),
            "an `exnref` to an exception that carries a reference or more than {} bytes is not supported",
            4 * EXNREF_PAYLOAD_CELLS
        );
        let exception = self.gather(self.exnref_lanes());
        self.operands.push(exception);
        Ok(())
    }

    pub(super) fn exnref_is_null(&mut self) {
        let exception = self.pop();
        let tag = self.lane(exception, 0);
        let is_null = self.b.wasm(I32Eqz, &[tag], I32);
        self.operands.push(is_null);
    }

    pub(super) fn store_payload(&mut self, tag: u32) {
        for (ty, globals) in self.payload(tag).into_iter().rev() {
            let mut value = self.pop();
            if ty == F64 {
                value = self.b.wasm(I64ReinterpretF64, &[value], I64);
            }
            for (n, global) in (0..).zip(globals) {
                let cell = match ty {
                    F32 => self.b.wasm(I32ReinterpretF32, &[value], I32),
                    V128 => self.lane(value, n),
                    I64 | F64 => {
                        let half = self.b.with_constant(I64ShrU, value, 32 * i64::from(n));
                        self.b.wasm(I32WrapI64, &[half], I32)
                    }
                    _ => value,
                };
                self.b.set_global(global, cell);
            }
        }
    }

    pub(super) fn load_payload(&mut self, tag: u32) {
        for (ty, globals) in self.payload(tag) {
            let mut value = match ty {
                V128 => self.gather((0..).zip(globals)),
                I64 | F64 => {
                    let [low, high] = [0, 1].map(|n| {
                        let cell = self.read(globals[n]);
                        self.b.wasm(I64ExtendI32U, &[cell], I64)
                    });
                    let high = self.b.with_constant(I64Shl, high, 32);
                    self.b.wasm(I64Or, &[low, high], I64)
                }
                _ => self.read(globals[0]),
            };
            match ty {
                F32 => value = self.b.wasm(F32ReinterpretI32, &[value], F32),
                F64 => value = self.b.wasm(F64ReinterpretI64, &[value], F64),
                _ => {}
            }
            self.operands.push(value);
        }
    }
}
