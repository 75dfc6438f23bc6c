//! Variables, which may be assigned many times while a function is built, and then become values.

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use wasm_encoder::ValType;

use super::{BlockId, Cfg, Function, Inst, Op, Value};
use crate::word::zero;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Variable(u32);
entity_impl!(Variable, "x");

struct Record {
    ty: ValType,
    /// What it holds in the block that last touched it.
    current: Option<(BlockId, Value)>,
    /// The values that stand for it at the start of a block.
    reads: Vec<(BlockId, Value)>,
    assignments: Vec<(BlockId, Value)>,
}

/// A variable is zero until it is assigned.
#[derive(Default)]
pub struct Variables(PrimaryMap<Variable, Record>);

/// What one variable holds in one block. Entries of other variables are stale.
#[derive(Clone, Copy, Default)]
struct State {
    variable: Option<Variable>,
    is_live_in: bool,
    at_start: Option<Value>,
    assigned: Option<Value>,
}

impl Variables {
    pub fn declare(&mut self, ty: ValType) -> Variable {
        self.0.push(Record { ty, current: None, reads: Vec::new(), assignments: Vec::new() })
    }

    pub fn get(&mut self, variable: Variable, block: BlockId, function: &mut Function) -> Value {
        let record = &mut self.0[variable];
        if let Some((_, value)) = record.current.filter(|current| current.0 == block) {
            return value;
        }
        let read = (block, function.types.push(record.ty));
        record.reads.push(read);
        record.current.insert(read).1
    }

    pub fn set(&mut self, variable: Variable, block: BlockId, value: Value) {
        let record = &mut self.0[variable];
        record.assignments.push(*record.current.insert((block, value)));
    }

    /// Gives each read its value, with a block parameter wherever two may meet. `moved` has each
    /// block's place since, unless it was dropped.
    pub fn resolve(self, function: &mut Function, moved: &[Option<BlockId>]) {
        if self.0.values().all(|record| record.reads.is_empty()) {
            return;
        }
        let cfg = Cfg::of(function);
        let mut aliases = SecondaryMap::<Value, Option<Value>>::new();
        let (mut states, mut zeros) = (vec![State::default(); function.blocks.len()], Vec::new());
        for (variable, record) in self.0 {
            let placed = |all: Vec<(BlockId, Value)>| -> Vec<_> {
                all.into_iter().filter_map(|(block, value)| Some((moved[block]?, value))).collect()
            };
            let (reads, assignments) = (placed(record.reads), placed(record.assignments));
            let fresh = State { variable: Some(variable), ..State::default() };
            for &(block, value) in &assignments {
                states[block] = State { assigned: Some(value), ..fresh };
            }
            let mut assigning: Vec<BlockId> = assignments.iter().map(|it| it.0).collect();
            assigning.sort_unstable();

            let (mut live, mut pending) = (Vec::new(), Vec::from_iter(reads.iter().map(|it| it.0)));
            while let Some(block) = pending.pop() {
                if states[block].variable != fresh.variable {
                    states[block] = fresh;
                }
                if !std::mem::replace(&mut states[block].is_live_in, true) {
                    live.push(block);
                    let before = cfg.predecessors[block].iter().map(|edge| edge.0);
                    let passes = |&from: &BlockId| {
                        states[from].variable != fresh.variable || states[from].assigned.is_none()
                    };
                    pending.extend(before.filter(passes));
                }
            }
            live.sort_unstable();

            let at_end = |states: &[State], block: BlockId| {
                let value = states[block].assigned.or(states[block].at_start);
                value.expect("an earlier block has its value")
            };
            let mut merges = Vec::new();
            for block in live {
                let changes_in_loop = cfg.loop_at(block).is_some_and(|id| {
                    let next = assigning.get(assigning.partition_point(|&other| other < block));
                    next.is_some_and(|&next| cfg.loops[id].contains(next))
                });
                let forward = cfg.predecessors[block].iter().filter(|edge| edge.0 < block);
                let mut inputs = forward.map(|edge| at_end(&states, edge.0));
                let first = inputs.next();
                let only = first.filter(|&it| !changes_in_loop && inputs.all(|other| other == it));
                let value = only.unwrap_or_else(|| function.types.push(record.ty));
                if block == 0 {
                    zeros.push(Inst::new(Op::Wasm(zero(record.ty)), &[], &[value], 0));
                } else if only.is_none() {
                    function.blocks[block].params.push(value);
                    merges.push(block);
                }
                states[block].at_start = Some(value);
            }
            for &(from, edge) in merges.into_iter().flat_map(|block| &cfg.predecessors[block]) {
                function.blocks[from].exit.edges[edge].args.push(at_end(&states, from));
            }
            reads.into_iter().for_each(|(block, read)| aliases[read] = states[block].at_start);
        }
        let entry = &mut function.blocks[0].insts;
        let first = usize::from(entry.first().is_some_and(|inst| matches!(inst.op, Op::Poll(_))));
        entry.splice(first..first, zeros);
        function.apply_aliases(&mut aliases);
    }
}
