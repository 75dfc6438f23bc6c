//! Decides which `alloca`s may move to another segment when their room does not fit.
//!
//! LLVM folds `(base - size) + k` into sums of `base`, and the end of the room into `base` itself.
//! Such addresses would not follow a move, and nothing tells them from addresses in the frame above.
//! So an `alloca` may move only if its base has no use but as the stack pointer. Room for the others
//! is made beforehand: at entry, and with each move. If that runs out, the stack has overflowed.

use std::collections::{HashMap, HashSet};

use wasm_encoder::Instruction::GlobalSet;

use super::stack::{Action, Shape};
use crate::ir::{Cfg, Definitions, Inst, Op, Place, Value};
use crate::word::access;

/// The room for `alloca`s of unknown total size: all the stack that a plain build has.
const AMPLE_BYTES: u64 = 1 << 20;

struct Read {
    place: Place,
    /// The result, if the use is a copy.
    copy: Option<Value>,
    /// The use stores the value as it is.
    is_stored: bool,
}

#[derive(Default)]
struct Uses {
    /// For each value, where it is used other than as the stack pointer.
    reads: HashMap<Value, Vec<Read>>,
    /// For each value, the parameters that it is passed to.
    passes: HashMap<Value, Vec<Value>>,
    /// The values that an epilogue adds a frame's size to.
    frame_pointers: HashSet<Value>,
}

pub fn settle(shape: &mut Shape, definitions: &Definitions, cfg: &Cfg, stack_pointer: u32) {
    let is_take = |action: &Action| matches!(action, Action::Take { .. });
    let mut takes: Vec<Place> =
        shape.actions.iter().filter(|(_, action)| is_take(action)).map(|it| *it.0).collect();
    if takes.is_empty() {
        return;
    }
    takes.sort_unstable();
    let uses = Uses::of(definitions, &takes, stack_pointer);
    for place in takes {
        let Some(Action::Take { size, slack, may_move }) = shape.actions.get_mut(&place) else {
            continue;
        };
        let base = definitions.function.blocks[place.0].insts[place.1].args[0];
        let loops = std::iter::successors(cfg.loop_of[place.0], |&id| cfg.loops[id].parent);
        let outermost = loops.last().map(|id| cfg.loops[id].header);
        *may_move = !is_sum(definitions, base)
            && uses.is_only_stack_pointer(base, outermost.unwrap_or(place.0), place);
        shape.room = match size.filter(|_| outermost.is_none()) {
            _ if *may_move => shape.room,
            Some(size) => shape.room.saturating_add(size).saturating_add(*slack),
            None => shape.room.max(AMPLE_BYTES),
        };
    }
    for action in shape.actions.values_mut() {
        if let Action::Take { slack, may_move: true, .. } = action {
            *slack = slack.saturating_add(shape.room);
        }
    }
}

/// Whether a value is a constant added to another, and not a copy of such a sum.
fn is_sum(definitions: &Definitions, value: Value) -> bool {
    definitions.source(value) == value && definitions.sum(value).is_some()
}

impl Uses {
    fn of(definitions: &Definitions, takes: &[Place], stack_pointer: u32) -> Self {
        let (mut uses, blocks) = (Uses::default(), &definitions.function.blocks);
        let addend = |value| definitions.sum(value).filter(|_| is_sum(definitions, value));
        for (id, block) in blocks.iter().enumerate() {
            let mut read = |value: Value, number: usize, copy: Option<Value>| {
                let inst = block.insts.get(number);
                let stores = inst.and_then(Inst::wasm).and_then(access).is_some_and(|it| it.stores);
                let is_stored = stores && inst.is_some_and(|inst| inst.args[0] != value);
                let place = (id, number);
                let (value, read) = match addend(value) {
                    Some((base, _)) => (base, Read { place, copy: None, is_stored: false }),
                    None => (value, Read { place, copy, is_stored }),
                };
                uses.reads.entry(value).or_default().push(read);
            };
            for (number, inst) in block.insts.iter().enumerate() {
                let is_take = takes.binary_search(&(id, number)).is_ok();
                match inst.op {
                    Op::Wasm(GlobalSet(global)) if global == stack_pointer => {
                        uses.frame_pointers.extend(addend(inst.args[0]).map(|sum| sum.0))
                    }
                    _ if is_take || inst.results.iter().any(|&it| is_sum(definitions, it)) => {}
                    Op::Copy => {
                        let taken = matches!(definitions.place(inst.args[0]),
                            crate::ir::Definition::Inst(block, at) if takes.contains(&(block, at)));
                        if !taken {
                            read(inst.args[0], number, Some(inst.results[0]))
                        }
                    }
                    _ => inst.args.iter().for_each(|&arg| read(arg, number, None)),
                }
            }
            block.exit.args.iter().for_each(|&arg| read(arg, block.insts.len(), None));
            for edge in &block.exit.edges {
                for (&arg, &param) in edge.args.iter().zip(&blocks[edge.target].params) {
                    uses.passes.entry(arg).or_default().push(param);
                }
            }
        }
        uses
    }

    /// Whether `base` and its copies have no other use from the block `from` on. The frame pointer
    /// is a copy too, but is never what an address is folded into. LLVM moves no store above the `take`
    /// whose address it stores, so an earlier one in that block only saves the stack pointer.
    fn is_only_stack_pointer(&self, base: Value, from: usize, take: Place) -> bool {
        let saves = |read: &Read| read.is_stored && read.place.0 == take.0 && read.place < take;
        let (mut pending, mut seen) = (vec![base], HashSet::new());
        while let Some(value) = pending.pop() {
            let reads = self.reads.get(&value).into_iter().flatten();
            let copies =
                reads.filter(|read| read.place.0 >= from && !saves(read)).map(|read| read.copy);
            for next in
                copies.chain(self.passes.get(&value).into_iter().flatten().copied().map(Some))
            {
                let Some(next) = next else { return false };
                if !self.frame_pointers.contains(&next) && seen.insert(next) {
                    pending.push(next);
                }
            }
        }
        true
    }
}
