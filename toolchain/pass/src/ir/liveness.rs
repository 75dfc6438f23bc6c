//! Which values are live where. Constants never are.
//!
//! Each value is traced backwards from its uses by itself, so the time is that of writing the
//! answer down.

use cranelift_entity::SparseSet;

use super::{BlockId, Cfg, Definitions, Inst, Value};

pub struct Liveness {
    /// For each block, the values that a successor needs, besides those on the edges.
    pub live_out: Vec<Vec<Value>>,
}

impl Liveness {
    pub fn of(definitions: &Definitions, cfg: &Cfg) -> Self {
        let blocks = &definitions.function.blocks;
        let mut uses: Vec<(Value, BlockId)> = Vec::new();
        for (id, block) in blocks.iter().enumerate() {
            let all = block.insts.iter().flat_map(Inst::uses).chain(block.exit.uses());
            let from_outside =
                all.filter(|&it| definitions.block(it) != id && !definitions.is_constant(it));
            uses.extend(from_outside.map(|value| (value, id)));
        }
        uses.sort_unstable();
        let mut live_out = vec![Vec::new(); blocks.len()];
        // For each block, the last value that was found to be live at its start.
        let (mut entered, mut pending) = (vec![None; blocks.len()], Vec::new());
        for (value, block) in uses {
            let home = definitions.block(value);
            pending.push(block);
            while let Some(block) = pending.pop() {
                if block == home || entered[block].replace(value) == Some(value) {
                    continue;
                }
                for &(before, _) in &cfg.predecessors[block] {
                    if live_out[before].last() != Some(&value) {
                        live_out[before].push(value);
                        pending.push(before);
                    }
                }
            }
        }
        Liveness { live_out }
    }

    /// Calls `visit` with each site's block and number, and the values that are live across it.
    pub fn at_sites(
        &self,
        definitions: &Definitions,
        mut visit: impl FnMut(BlockId, usize, &[Value]),
    ) {
        let mut live = SparseSet::<Value>::new();
        let varies = |value: &Value| !definitions.is_constant(*value);
        for (id, block) in definitions.function.blocks.iter().enumerate() {
            if !block.insts.iter().any(Inst::is_site) {
                continue;
            }
            live.clear();
            let at_end = self.live_out[id].iter().copied().chain(block.exit.uses().filter(varies));
            at_end.for_each(|value| _ = live.insert(value));
            for (number, inst) in block.insts.iter().enumerate().rev() {
                inst.results.iter().for_each(|&value| _ = live.remove(value));
                if inst.is_site() {
                    visit(id, number, live.as_slice());
                }
                inst.uses().filter(varies).for_each(|value| _ = live.insert(value));
            }
        }
    }
}
