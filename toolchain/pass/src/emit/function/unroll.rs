//! A poll costs as much as a round of the smallest loops, so these are written several times over, with
//! one poll. The copies share their locals, and each keeps its own exits.

use super::Emitter;
use crate::emit::schedule::Step;
use crate::ir::{Inst, LoopId, Op};

/// The instructions and branches beside which a poll hardly shows.
const WORK_FOR_EACH_POLL: usize = 48;
const MOST_ROUNDS: usize = 4;

impl Emitter<'_, '_> {
    fn rounds_for_each_poll(&self, each: LoopId) -> usize {
        let (loops, own) = (&self.cfg.loops, &self.cfg.loops[each]);
        let has_inner = loops.get(each + 1).is_some_and(|next| next.parent == Some(each));
        if !self.plan.unrolls || has_inner || self.regions.lone_poll[each].is_none() {
            return 1;
        }
        let blocks = &self.function.blocks[own.blocks()];
        let insts = || blocks.iter().flat_map(|block| &block.insts);
        let is_free =
            |inst: &&Inst| inst.is_constant() || matches!(inst.op, Op::Copy | Op::Poll(_));
        if insts().any(|inst| inst.call().is_some()) {
            return 1;
        }
        let work = blocks.len() + insts().filter(|inst| !is_free(inst)).count();
        (WORK_FOR_EACH_POLL / work).clamp(1, MOST_ROUNDS)
    }

    /// Writes all copies of a loop's blocks but the last, just after its start.
    pub(super) fn unroll(&mut self, each: LoopId, steps: &[Vec<Step>]) {
        let (own, site) = (&self.cfg.loops[each], self.next_site);
        for _ in 1..self.rounds_for_each_poll(each) {
            for (id, steps) in own.blocks().zip(&steps[own.blocks()]) {
                if id != own.header {
                    let label = std::mem::replace(&mut self.labels[id], self.code.label());
                    self.code.place(label);
                }
                self.emit_steps(id, steps);
                self.emit_exit(id);
            }
            let next_round = std::mem::replace(&mut self.loops[each][1], self.code.label());
            self.code.place(next_round);
            self.next_site = site;
        }
    }
}
