//! Helps Cranelift see that a local does not change in a nest of loops.
//!
//! Its SSA builder leaves needless block parameters in inner loops, and a later pass removes them
//! only if they all come of one value that is no block parameter itself. After a resume label every
//! live value is one, and an interpreter's loop would then shuffle a dozen constants between stack
//! slots on every round. So each is given a new definition, `x = x | 0`, before the nest. That is
//! folded away after it has done its work.

use wasm_encoder::{Instruction::*, ValType};

use super::liveness::Liveness;
use crate::ir::{Function, Kind, Local, Op};

/// Each definition takes seven bytes, so only nests as large as an interpreter's loop get them.
const LARGE_NEST_OPS: usize = 1000;

struct Nest {
    start: usize,
    end: usize,
    parent: Option<usize>,
    has_inner_loop: bool,
}

/// This leaves what is live at each site as it was.
pub fn redefine(function: &mut Function, liveness: &Liveness) {
    let mut assignments = vec![Vec::new(); function.locals.len()];
    let (mut loops, mut open): (Vec<Nest>, Option<usize>) = (Vec::new(), None);
    for (index, (op, _)) in function.ops.iter().enumerate() {
        match (op, open) {
            (&(Op::Set(local) | Op::Tee(local)), _) => assignments[local as usize].push(index),
            (Op::Loop(_), parent) => {
                parent.into_iter().for_each(|parent| loops[parent].has_inner_loop = true);
                open = Some(loops.len());
                loops.push(Nest { start: index, end: index, parent, has_inner_loop: false });
            }
            (Op::EndLoop(_), Some(innermost)) => {
                loops[innermost].end = index;
                open = loops[innermost].parent;
            }
            _ => {}
        }
    }
    let assigns = |nest: &Nest, local: Local| {
        let all = &assignments[local as usize];
        all.get(all.partition_point(|&at| at < nest.start)).is_some_and(|&at| at < nest.end)
    };

    let mut insertions = Vec::new();
    for nest in
        loops.iter().filter(|nest| nest.has_inner_loop && nest.end - nest.start >= LARGE_NEST_OPS)
    {
        let Op::Site(head) = function.ops[nest.start + 1].0 else { continue };
        if !matches!(function.site(head).kind, Kind::Head { .. }) {
            continue;
        }
        for &(local, _) in &liveness.at_site[head as usize] {
            if assigns(nest, local)
                || nest.parent.is_some_and(|parent| !assigns(&loops[parent], local))
            {
                continue;
            }
            let (zero, or) = match function.locals[local as usize] {
                ValType::I32 => (I32Const(0), I32Or),
                ValType::I64 => (I64Const(0), I64Or),
                _ => continue,
            };
            let ops = [Op::Get(local), Op::Plain(zero, 0, 1), Op::Plain(or, 2, 1), Op::Set(local)];
            insertions.extend(ops.map(|op| (nest.start, op)));
        }
    }
    function.insert(insertions);
}
