//! Gives each loop the head or the poll that it needs.
//!
//! A resume must pass through the head of every loop around its site, so a loop with sites tests
//! fuel there anyway, and its poll shares that test. A loop without sites polls at its back edge
//! instead and resumes from outside, which leaves nothing cold inside it.

use wasm_encoder::Instruction;

use crate::ir::{Function, Hint, Kind, Label, Op};

#[derive(Clone, Copy, Default)]
struct Loop {
    /// Its depth among the open loops, from 1; 0 for a label that is no open loop.
    depth: usize,
    has_sites: bool,
    /// Some way round it passes no poll.
    needs_poll: bool,
    /// The stores in it, and in no inner loop, of a byte or two just as they were loaded.
    narrow_copies: u32,
}

/// `preempt` says whether to insert polls as well as heads, and `scanned` whether a collection may
/// run while the function is preempted.
pub fn place(function: &mut Function, preempt: bool, scanned: bool) {
    let loops = study_loops(function, preempt, scanned);
    // For each loop that polls at its back edge: its site, and the labels of that edge and of its exit.
    let mut back_edges = vec![None; loops.len()];
    for (op, offset) in std::mem::take(&mut function.ops) {
        let latch = |label: Label| back_edges[label as usize].map_or(label, |(_, latch, _)| latch);
        let mut ops = [Op::Nop, Op::Nop, Op::Nop, Op::Nop, Op::Nop];
        match op {
            Op::Loop(label) if loops[label as usize].has_sites => {
                let checks = preempt && loops[label as usize].needs_poll;
                let head = function.new_site(Kind::Head { checks });
                ops[..3].clone_from_slice(&[
                    Op::Approach(function.new_label()),
                    op,
                    Op::Site(head),
                ]);
            }
            Op::Loop(label) if preempt && loops[label as usize].needs_poll => {
                let site = function.new_site(Kind::LoopEntry);
                let (latch, exit) = (function.new_label(), function.new_label());
                back_edges[label as usize] = Some((site, latch, exit));
                ops[..4].clone_from_slice(&[Op::Site(site), Op::Block(exit), op, Op::Block(latch)]);
            }
            Op::EndLoop(label) if let Some((site, latch, exit)) = back_edges[label as usize] => {
                let leave = match function.ops.last_mut() {
                    // "Go round if so, else leave" becomes "leave unless so".
                    Some((last, _)) if matches!(*last, Op::BrIf(to, Hint::None) if to == latch) => {
                        *last = Op::Plain(Instruction::I32Eqz, 1, 1);
                        Op::BrIf(exit, Hint::None)
                    }
                    Some((Op::Br(_), _)) => Op::Nop,
                    _ => Op::Br(exit),
                };
                ops = [leave, Op::End(latch), Op::BackEdge(site, label), op, Op::End(exit)];
            }
            Op::Br(label) => ops[0] = Op::Br(latch(label)),
            Op::BrIf(label, hint) => ops[0] = Op::BrIf(latch(label), hint),
            Op::BrTable(labels) => ops[0] = Op::BrTable(labels.iter().map(|&l| latch(l)).collect()),
            _ => ops[0] = op,
        }
        let ops = ops.into_iter().filter(|op| !matches!(op, Op::Nop));
        function.ops.extend(ops.map(|op| (op, offset)));
    }
}

/// One walk in program order. `covered` counts the open loops, from the outermost, since whose
/// heads every path to this point has polled.
fn study_loops(function: &Function, preempt: bool, scanned: bool) -> Vec<Loop> {
    const UNREACHED: usize = usize::MAX;
    let mut loops = vec![Loop::default(); function.labels as usize];
    let mut covered_at = vec![UNREACHED; function.labels as usize];
    let mut open: Vec<Label> = Vec::new();
    let mut covered = 0;
    let mut narrow =
        NarrowValues { operands: Vec::new(), locals: vec![false; function.locals.len()] };
    for (op, _) in &function.ops {
        if narrow.is_copy(op)
            && let Some(&inner) = open.last()
        {
            loops[inner as usize].narrow_copies += 1;
        }
        let mut branch = |label: Label| match &mut loops[label as usize] {
            Loop { depth: 0, .. } => {
                covered_at[label as usize] = covered_at[label as usize].min(covered)
            }
            target => target.needs_poll |= covered < target.depth,
        };
        match op {
            &Op::BrIf(label, _) => branch(label),
            &Op::Br(label) => branch(label),
            Op::BrTable(labels) => labels.iter().copied().for_each(branch),
            &Op::End(label) => covered = covered.min(covered_at[label as usize]).min(open.len()),
            &Op::Loop(label) => {
                covered = covered.min(open.len());
                open.push(label);
                loops[label as usize].depth = open.len();
            }
            &Op::EndLoop(label) => {
                open.pop();
                let inner = &mut loops[label as usize];
                // Halfway through swapping two pointers byte by byte, neither exists. Such a loop
                // runs to its end, as `memcpy` does.
                inner.needs_poll &= !(scanned && inner.narrow_copies >= 2 && !inner.has_sites);
                let inner = *inner;
                if let Some(&outer) = open.last() {
                    loops[outer as usize].has_sites |=
                        inner.has_sites || preempt && inner.needs_poll;
                }
            }
            &Op::Site(id) => {
                let site = function.site(id);
                site.call().and_then(|call| call.handler).into_iter().for_each(branch);
                if matches!(site.kind, Kind::Poll) || site.call().is_some_and(|call| call.polls) {
                    covered = open.len();
                }
                if let Some(&inner) = open.last() {
                    loops[inner as usize].has_sites |= site.saves();
                }
            }
            _ => {}
        }
        if matches!(op, Op::Br(_) | Op::BrTable(_) | Op::Return | Op::Unreachable | Op::Escape) {
            covered = UNREACHED;
        }
    }
    loops
}

/// Which values are parts of a word, just as they were loaded.
struct NarrowValues {
    operands: Vec<bool>,
    locals: Vec<bool>,
}

impl NarrowValues {
    /// Steps over an op, and says whether it stores such a value.
    fn is_copy(&mut self, op: &Op) -> bool {
        use Instruction::*;
        let top = self.operands.last().copied().unwrap_or(false);
        match *op {
            Op::Get(local) => self.operands.push(self.locals[local as usize]),
            Op::Tee(local) => self.locals[local as usize] = top,
            Op::Set(local) => self.locals[local as usize] = self.operands.pop().unwrap_or(false),
            Op::Plain(ref instruction, pops, pushes) => {
                let narrow = matches!(
                    instruction,
                    I32Load8U(_) | I32Load8S(_) | I32Load16U(_) | I32Load16S(_)
                );
                self.operands.truncate(self.operands.len().saturating_sub(pops as usize));
                self.operands.extend((0..pushes).map(|_| narrow));
                return top && matches!(instruction, I32Store8(_) | I32Store16(_));
            }
            Op::Nop => {}
            _ => self.operands.clear(),
        }
        false
    }
}
