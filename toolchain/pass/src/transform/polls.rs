//! Puts a poll at a function's entry, and in each loop that has a way round with none.

use crate::context::Context;
use crate::ir::{Cfg, Function, Inst, Op, Poll};
use crate::symbols::Func;

pub fn place(cx: &Context, func: Func, function: &mut Function) {
    let plan = cx.plan(func);
    let mut polls = Vec::new();
    // A function that recurses tests the depth there, even if it does not spend a poll.
    if plan.polls || plan.recursive && plan.effects.suspends {
        polls.push((0, Poll::Entry));
    }
    if plan.polls {
        polls.extend(unpolled_loops(cx, function).map(|header| (header, Poll::Loop)));
    }
    for (id, poll) in polls {
        let block = &mut function.blocks[id];
        let offset = block.insts.first().map_or(block.exit.offset, |inst| inst.offset);
        block.insts.insert(0, Inst::new(Op::Poll(poll), &[], &[], offset));
    }
}

/// One pass in order. `covered` counts the loops around a block, from the outermost, since whose
/// headers every way to that block's end has polled.
fn unpolled_loops(cx: &Context, function: &Function) -> impl Iterator<Item = usize> + use<> {
    let cfg = Cfg::of(function);
    let mut depths = Vec::with_capacity(cfg.loops.len());
    for each in &cfg.loops {
        depths.push(each.parent.map_or(0, |parent| depths[parent]) + 1);
    }
    let polls = |inst: &Inst| {
        let callee = inst.call().and_then(|call| call.function());
        matches!(inst.op, Op::Poll(_)) || callee.is_some_and(|callee| cx.plan(callee).polls)
    };
    let mut covered: Vec<usize> = Vec::with_capacity(function.blocks.len());
    for (id, block) in function.blocks.iter().enumerate() {
        let depth = cfg.loop_of[id].map_or(0, |each| depths[each]);
        let before = cfg.predecessors[id].iter().filter_map(|edge| covered.get(edge.0).copied());
        let entered = before.fold(depth - usize::from(cfg.loop_at(id).is_some()), usize::min);
        covered.push(if block.insts.iter().any(polls) { depth } else { entered });
    }
    let Cfg { loops, predecessors, .. } = cfg;
    loops.into_iter().zip(depths).filter_map(move |(each, depth)| {
        let mut back = predecessors[each.header].iter().filter(|edge| edge.0 >= each.header);
        back.any(|edge| covered[edge.0] < depth).then_some(each.header)
    })
}
