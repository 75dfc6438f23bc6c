//! The starts and ends of blocks: labels, loops, branches, and the moves on edges.

use wasm_encoder::Instruction::*;

use super::Emitter;
use crate::emit::code::Label;
use crate::ir::{BlockId, Cfg, Edge, Hint, Loop, LoopId, Op, Poll, Transfer, Value};
use crate::symbols::Global;

/// A nest with this many blocks is as large as an interpreter's loop.
const LARGE_NEST_BLOCKS: usize = 1000;

impl Emitter<'_, '_> {
    pub(super) fn begin_block(&mut self, id: BlockId) {
        self.code.place(self.labels[id]);
        let own_loop = self.cfg.loop_at(id);
        if let Some(each) = own_loop {
            self.code.loop_(self.loops[each][0]);
            self.read_invariants(each);
        }
        // A poll there is the head as well.
        let first = self.function.blocks[id].insts.first().map(|inst| &inst.op);
        let region = own_loop.map_or((id == 0).then_some(0), |each| self.regions.region_of[each]);
        if let Some(region) =
            region.filter(|_| !matches!(first, Some(Op::Poll(Poll::Entry | Poll::Loop))))
        {
            self.emit_head(region, None);
        }
    }

    /// Helps Cranelift see that a local does not change in a loop.
    ///
    /// Its SSA builder leaves a needless block parameter in a loop with branches, unless the local is
    /// read while that loop is still open. In a large nest its register allocator then gives up on
    /// joining them all, and an interpreter shuffles a dozen values between stack slots on every round.
    /// A read in an inner loop serves the outer ones too.
    fn read_invariants(&mut self, id: LoopId) {
        let Cfg { loops, predecessors, .. } = self.cfg;
        let has_branches = |id: LoopId| {
            let Loop { header, last, .. } = loops[id];
            let edges: usize = predecessors[header..=last].iter().map(|edges| edges.len()).sum();
            self.regions.region_of[id].is_some() || edges > last - header + 2
        };
        let nest = std::iter::successors(Some(&loops[id]), |each| Some(&loops[each.parent?]));
        let mut inner =
            (id + 1..loops.len()).take_while(|&it| loops[id].contains(loops[it].header));
        let is_large = nest.last().is_some_and(|nest| nest.last - nest.header >= LARGE_NEST_BLOCKS);
        if !is_large || inner.any(has_branches) || !has_branches(id) {
            return;
        }
        for &local in &self.locals.at_header[id] {
            let blocks = &self.locals.assigned_in[local as usize];
            let next = blocks.get(blocks.partition_point(|&block| block < loops[id].header));
            if !next.is_some_and(|&block| loops[id].contains(block)) {
                self.code.ops([LocalGet(self.index(local)), Drop]);
            }
        }
    }

    fn target(&self, from: BlockId, edge: &Edge) -> Label {
        match self.cfg.loop_at(edge.target).filter(|_| edge.target <= from) {
            Some(each) => self.loops[each][usize::from(self.regions.lone_poll[each].is_some())],
            None => self.labels[edge.target],
        }
    }

    /// The loops that end with a block, innermost first.
    fn ending(&self, id: BlockId) -> impl Iterator<Item = LoopId> + use<'_> {
        let around =
            std::iter::successors(self.cfg.loop_of[id], |&each| self.cfg.loops[each].parent);
        around.take_while(move |&each| self.cfg.loops[each].last == id)
    }

    /// Where control goes from the end of a block if it does not branch.
    fn successor(&self, id: BlockId) -> Option<Label> {
        match self.ending(id).find(|&each| self.regions.lone_poll[each].is_some()) {
            Some(each) => Some(self.loops[each][1]),
            None => self.labels.get(id + 1).copied(),
        }
    }

    /// The arguments of an edge that are not yet in their parameters' locals, with those.
    fn moves(&self, edge: &Edge) -> Vec<(Value, Value)> {
        let pairs =
            edge.args.iter().copied().zip(self.function.blocks[edge.target].params.iter().copied());
        pairs.filter(|&(arg, param)| self.locals.find(arg) != self.locals.find(param)).collect()
    }

    pub(super) fn take_edge(&mut self, from: BlockId, edge: &Edge, may_fall: bool) {
        let moves = self.moves(edge);
        moves.iter().for_each(|&(arg, _)| self.push(arg));
        for &(_, param) in moves.iter().rev() {
            self.code.op(&LocalSet(self.local(param)));
        }
        let target = self.target(from, edge);
        if !(may_fall && self.successor(from) == Some(target)) {
            self.code.br(target);
        }
    }

    fn emit_branch(&mut self, id: BlockId, edges: &[Edge], hint: Hint) {
        let [taken_is_bare, other_is_bare] = [0, 1].map(|n| self.moves(&edges[n]).is_empty());
        let falls_to_taken = self.successor(id) == Some(self.target(id, &edges[0]));
        let when =
            !(falls_to_taken || other_is_bare && !taken_is_bare && edges[1].target != id + 1);
        let (first, second) = if when { (&edges[0], &edges[1]) } else { (&edges[1], &edges[0]) };
        let hint = if when { hint } else { hint.inverse() };
        if if when { taken_is_bare } else { other_is_bare } {
            self.code.branch(self.target(id, first), when, hint);
        } else {
            let skip = self.code.label();
            self.code.branch(skip, !when, hint.inverse());
            self.take_edge(id, first, false);
            self.code.place(skip);
        }
        self.take_edge(id, second, true);
    }

    fn emit_switch(&mut self, id: BlockId, edges: &[Edge], table: &[u32]) {
        let mut detours = Vec::new();
        let mut label = |edge| match self.moves(edge).is_empty() {
            true => self.target(id, edge),
            false => detours.push_mut((self.code.label(), edge)).0,
        };
        let labels: Vec<Label> = edges.iter().map(&mut label).collect();
        self.code.br_table(&Vec::from_iter(table.iter().map(|&edge| labels[edge as usize])));
        for (label, edge) in detours {
            self.code.place(label);
            self.take_edge(id, edge, false);
        }
    }

    /// Returns whether control falls off the function's end, with its results.
    pub(super) fn emit_exit(&mut self, id: BlockId) -> bool {
        let exit = &self.function.blocks[id].exit;
        let is_last = id + 1 == self.labels.len() && self.regions.sites.is_empty();
        self.code.comes_from(exit.offset);
        match &exit.transfer {
            Transfer::Jump | Transfer::Catch => self.take_edge(id, &exit.edges[0], true),
            &Transfer::Branch(hint) => self.emit_branch(id, &exit.edges, hint),
            Transfer::Switch(table) => self.emit_switch(id, &exit.edges, table),
            Transfer::Return if let Some(exit) = self.exit => _ = self.code.br(exit),
            Transfer::Return => {
                if self.plan.effects.unwinds() {
                    self.push_fuel_less_charge();
                    self.hand_over_fuel();
                }
                if is_last {
                    return true;
                }
                self.code.op(&Return);
            }
            &Transfer::TailCall { ref call, native } => self.emit_tail_call(call, native),
            Transfer::Escape => {
                self.code.op(&LocalGet(self.fuel)).set(Global::SavedFuel);
                self.push_unwinding();
                self.code.op(&Return);
            }
            Transfer::Unreachable => _ = self.code.op(&Unreachable),
        }
        false
    }

    pub(super) fn end_loops(&mut self, id: BlockId) {
        for each in self.ending(id).collect::<Vec<_>>() {
            if let Some(site) = self.regions.lone_poll[each] {
                self.code.place(self.loops[each][1]);
                self.emit_back_edge_poll(each, site);
            }
            self.code.end();
        }
    }
}
