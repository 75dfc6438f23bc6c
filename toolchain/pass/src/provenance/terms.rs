//! What addresses are computed from, which tells the accesses that may be to the same memory.

use std::collections::{HashSet, VecDeque};

use wasm_encoder::Instruction::*;

use super::frame::Spot;
use super::moves::Moves;
use crate::ir::{Definition, Inst, Op, Value};
use crate::word::access;

/// Something that an address is computed from. Addresses with none in common are taken to be apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Term {
    Value(Value),
    /// A variable of unoptimised code, which is loaded afresh for each use.
    Slot(Spot),
    /// The address of some static data.
    Static,
}

/// Smaller constants are offsets.
pub const LEAST_STATIC: u64 = 1024;

/// A walk from an address stops after this many values, which keeps the time linear.
const MOST_TERMS: usize = 64;

impl Moves<'_, '_> {
    /// The slot that a value has just been loaded from, or else that value.
    pub fn term(&self, value: Value) -> Term {
        let value = self.definitions.source(value);
        let slot = self.definitions.inst(value).and_then(|inst| match &inst.op {
            Op::Also(_) => Some(self.term(inst.args[0])),
            Op::Wasm(load) => {
                let offset = access(load)?.at.offset;
                self.frame.spots(inst.args[0], offset).pop().map(Term::Slot)
            }
            _ => None,
        });
        slot.unwrap_or(Term::Value(value))
    }

    /// The terms of the addresses of a load, a store, a copy or a call.
    pub fn terms_of(&self, inst: &Inst) -> HashSet<Term> {
        let (definitions, own) = (self.definitions, inst.wasm().and_then(access));
        let addresses = if own.is_some() { &inst.args[..1] } else { &inst.args[..] };
        let is_static = own.is_some_and(|it| it.at.offset >= LEAST_STATIC);
        let mut terms = HashSet::from_iter(is_static.then_some(Term::Static));
        let mut pending = VecDeque::from_iter(addresses.iter().copied());
        while let Some(value) = pending.pop_front().filter(|_| terms.len() < MOST_TERMS) {
            if let Some(number) = definitions.integer(value) {
                terms.extend((number >= LEAST_STATIC as i64).then_some(Term::Static));
                continue;
            }
            if !terms.insert(Term::Value(value)) {
                continue;
            }
            if let Definition::Param(block, number) = definitions.place(value) {
                pending.extend(self.cfg.inputs(definitions.function, block, number).map(|it| it.1));
            }
            let Some(inst) = definitions.inst(value) else { continue };
            match &inst.op {
                Op::Copy | Op::Also(_) => pending.push_back(inst.args[0]),
                Op::Wasm(I32Add | I64Add | I32Sub | I64Sub | I32Or | I64Or | Select) => {
                    pending.extend(&inst.args[..2])
                }
                _ => _ = terms.insert(self.term(value)),
            }
        }
        terms
    }
}
