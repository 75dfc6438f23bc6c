//! Lets locals whose lives do not overlap share an index.
//!
//! Unoptimised code has a local for each value, and companions could take it past the engines'
//! limit. A life is taken to be one range of ops, which is coarse but finds nearly all of that.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use super::liveness::Liveness;
use crate::ir::{Function, Local, Op};

/// With fewer locals than this, each index is one byte and there is nothing to gain.
const FEW: usize = 128;

/// Returns whether it changed anything, and so whether `liveness` is out of date.
pub fn compact(function: &mut Function, liveness: &Liveness) -> bool {
    if function.locals.len() < FEW {
        return false;
    }
    let mut lives: Vec<_> = (0..)
        .zip(lives(function, liveness))
        .filter_map(|(local, life)| Some((life?, local)))
        .collect();
    lives.retain(|&(_, local)| local >= function.params);
    lives.sort_unstable();

    let mut renamed: Vec<Local> = (0..function.locals.len() as Local).collect();
    let mut locals = function.locals[..function.params as usize].to_vec();
    let mut in_use: HashMap<_, BinaryHeap<Reverse<(usize, Local)>>> = HashMap::new();
    for ((start, end), local) in lives {
        let ty = function.locals[local as usize];
        let in_use = in_use.entry(ty).or_default();
        let index = match in_use.peek() {
            Some(&Reverse((free_after, index))) if free_after < start => {
                in_use.pop();
                index
            }
            _ => {
                locals.push(ty);
                locals.len() as Local - 1
            }
        };
        in_use.push(Reverse((end, index)));
        renamed[local as usize] = index;
    }

    let rename = |local: &mut Local| *local = renamed[*local as usize];
    for (op, _) in &mut function.ops {
        if let Op::Get(local) | Op::Set(local) | Op::Tee(local) = op {
            rename(local);
        }
    }
    function.sites.iter_mut().flat_map(|site| &mut site.keeps).for_each(rename);
    function
        .entry_stack
        .iter_mut()
        .flat_map(|entry| [&mut entry.pointer, &mut entry.limit])
        .for_each(rename);
    function.locals = locals;
    true
}

/// The first and last op at which each local matters, if it is used at all.
///
/// A value that goes round a loop from an assignment inside it is, on the first round, the local's
/// value at entry. So every such life starts before its loop, and lasts to the loop's end.
fn lives(function: &Function, liveness: &Liveness) -> Vec<Option<(usize, usize)>> {
    let mut loop_ends = vec![0; function.labels as usize];
    for (index, (op, _)) in function.ops.iter().enumerate() {
        if let &Op::EndLoop(label) = op {
            loop_ends[label as usize] = index;
        }
    }
    let mut lives = vec![None; function.locals.len()];
    let mut open_loops: Vec<(usize, usize)> = Vec::new();
    for (index, (op, _)) in function.ops.iter().enumerate() {
        let mut touch = |local: Local| {
            let first = if liveness.at_entry[local as usize] { 0 } else { index };
            let (start, end) = lives[local as usize].get_or_insert((first, index));
            let outermost = open_loops.get(open_loops.partition_point(|&(head, _)| head < *start));
            *end = outermost.map_or(index, |&(_, loop_end)| loop_end).max(*end);
        };
        match *op {
            Op::Get(local) | Op::Set(local) | Op::Tee(local) => touch(local),
            Op::Site(site) | Op::BackEdge(site, _) => {
                function.site(site).keeps.iter().copied().for_each(touch)
            }
            Op::Return => function
                .entry_stack
                .iter()
                .flat_map(|entry| [entry.pointer, entry.limit])
                .for_each(touch),
            Op::Loop(label) => open_loops.push((index, loop_ends[label as usize])),
            Op::EndLoop(_) => _ = open_loops.pop(),
            _ => {}
        }
    }
    lives
}
