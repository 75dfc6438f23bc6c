//! Decides which stores need a barrier. Every store does, unless one of these rules holds.
//!
//! - Its value is a [number](crate::numbers), or the result of arithmetic on floats.
//! - Its address is a constant, or lies in the function's linear frame. Static data and stacks are
//!   roots, which the last pause of every collection reads.
//! - It fills the object that was allocated last, and no safepoint has come since. That object is
//!   not marked yet.
//!
//! Stores that are close together in one object, with no call between them, share one barrier after
//! the last.

use std::ops::Range;

use wasm_encoder::Instruction::*;

use crate::context::Context;
use crate::ir::{Block, Cfg, Definitions, Function, Inst, Place, Value, Written};
use crate::numbers::{self, Numbers};
use crate::symbols::Func;
use crate::word::access;

/// Stores share a barrier only if they lie within this many bytes.
const MOST_SHARED_BYTES: i64 = 64;

/// The most objects whose stores are grouped at a time.
const MOST_GROUPS: usize = 8;

/// Stores at constant offsets from one value.
struct Group {
    base: Value,
    /// The offsets that need the barrier.
    offsets: Range<i64>,
    /// The last store, and the offset of its address operand.
    last: (Place, i64),
}

struct Chooser<'c, 'a> {
    cx: &'c Context<'a>,
    definitions: &'c Definitions<'c, 'a>,
    values: numbers::Values,
    open: Vec<Group>,
    closed: Vec<Group>,
}

pub fn choose<'a>(cx: &Context<'a>, numbers: &Numbers, func: Func, function: &mut Function<'a>) {
    if cx.module.is_runtime(func) {
        return;
    }
    let (definitions, cfg) = (Definitions::of(function), Cfg::of(function));
    let values = numbers.values(func, &definitions);
    let mut chooser =
        Chooser { cx, definitions: &definitions, values, open: Vec::new(), closed: Vec::new() };
    // The new object at the end of each block. A loop's header may get a poll, so it starts with none.
    let mut new_objects: Vec<Option<Value>> = Vec::new();
    for (id, block) in function.blocks.iter().enumerate() {
        let is_unwinding = |&(from, _): &(usize, usize)| function.blocks[from].exit.is_catch();
        let mut before = cfg.predecessors[id].iter().map(|edge| {
            new_objects
                .get(edge.0)
                .copied()
                .flatten()
                .filter(|_| edge.1 == 0 || !is_unwinding(edge))
        });
        let new_object =
            before.next().flatten().filter(|&it| before.all(|other| other == Some(it)));
        new_objects.push(chooser.block(id, block, new_object));
    }
    let mut copies = Vec::new();
    for (id, block) in function.blocks.iter().enumerate() {
        for (number, inst) in block.insts.iter().enumerate() {
            copies.extend(chooser.is_copy(inst).then_some((id, number)));
        }
    }
    for Group { offsets, last: ((id, number), origin), .. } in chooser.closed {
        let (offset, bytes) =
            (offsets.start.wrapping_sub(origin), (offsets.end - offsets.start) as u8);
        function.blocks[id].insts[number].written = Written::Bytes { offset, bytes };
    }
    for (id, number) in copies {
        function.blocks[id].insts[number].written = Written::Copy;
    }
}

impl Chooser<'_, '_> {
    /// Takes and returns the object that was allocated since the last safepoint.
    fn block(&mut self, id: usize, block: &Block, mut new_object: Option<Value>) -> Option<Value> {
        for (number, inst) in block.insts.iter().enumerate() {
            let Some(call) = inst.call() else {
                self.store((id, number), inst, new_object);
                continue;
            };
            self.closed.append(&mut self.open);
            let plan = call.function().map(|callee| self.cx.plan(self.cx.planning.target(callee)));
            if plan.is_some_and(|plan| plan.allocates.is_some()) {
                new_object = inst.results.first().copied();
            } else if plan.is_none_or(|plan| plan.effects.suspends) {
                new_object = None;
            }
        }
        self.closed.append(&mut self.open);
        new_object
    }

    fn store(&mut self, place: Place, inst: &Inst, new_object: Option<Value>) {
        let memory = self.cx.runtime().memory.index;
        let store = inst.wasm().and_then(access);
        let Some(store) = store.filter(|it| it.stores && it.at.memory_index == memory) else {
            return;
        };
        let (base, origin) = self.split(inst.args[0]);
        if Some(base) == new_object || self.is_root(base) {
            return;
        }
        let start = origin.wrapping_add(store.at.offset as i64) % (1 << 62);
        let (own, last) = (start..start + store.bytes as i64, (place, origin));
        let may_point = self.may_point(inst.args[1]);
        let joined =
            |group: &Group| group.offsets.start.min(own.start)..group.offsets.end.max(own.end);
        let is_near = |group: &&mut Group| {
            group.base == base && joined(group).end - joined(group).start <= MOST_SHARED_BYTES
        };
        match self.open.iter_mut().find(is_near) {
            Some(group) if may_point => (group.offsets, group.last) = (joined(group), last),
            // A constant byte may complete a pointer that was stored in pieces.
            Some(group) if !store.is_whole(self.cx.word()) => group.last = last,
            None if may_point => self.open.push(Group { base, offsets: own, last }),
            _ => {}
        }
        if self.open.len() > MOST_GROUPS {
            self.closed.push(self.open.remove(0));
        }
    }

    fn is_copy(&self, inst: &Inst) -> bool {
        let memory = self.cx.runtime().memory.index;
        matches!(inst.wasm(), Some(&MemoryCopy { dst_mem, .. }) if dst_mem == memory)
            && !self.is_root(self.split(inst.args[0]).0)
    }

    /// An address as a value and a constant offset.
    fn split(&self, mut address: Value) -> (Value, i64) {
        let mut offset = 0i64;
        // The chain is bounded, or a long run of stores through one advancing pointer would take
        // quadratic time.
        for _ in 0..MOST_GROUPS {
            let Some((base, addend)) = self.definitions.sum(address) else { break };
            (address, offset) = (base, offset.wrapping_add(addend));
        }
        (self.definitions.source(address), offset)
    }

    fn is_root(&self, base: Value) -> bool {
        match self.definitions.wasm(base) {
            Some((I32Const(_) | I64Const(_), _)) => true,
            Some((&GlobalGet(global), _)) => Some(global) == self.cx.runtime().stack_pointer,
            _ => false,
        }
    }

    /// Arithmetic need not keep the payload of a NaN, so no program boxes a pointer by it.
    fn may_point(&self, value: Value) -> bool {
        let is_arithmetic = matches!(
            self.definitions.wasm(value),
            Some((F32Add | F32Sub | F32Mul | F32Div | F64Add | F64Sub | F64Mul | F64Div, _))
        );
        !is_arithmetic && !self.values.is_number(value)
    }
}
