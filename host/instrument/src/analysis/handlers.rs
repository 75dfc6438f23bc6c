//! Finds a `catch_all` that is there to stop the host's exceptions, which lowered code cannot see.
//!
//! C++ and Rust use `catch_all` only to clean up and throw again, or to abort. With those, a host's
//! exception ends the call just as a trap does. One from which the function can return is different.

use crate::ir::{Function, Op};

/// Whether a `catch_all` can reach a return with no throw on the way.
pub fn swallows_everything(function: &Function) -> bool {
    let mut positions = vec![0; function.labels as usize];
    let mut pending = Vec::new();
    for (index, (op, _)) in function.ops.iter().enumerate() {
        match *op {
            Op::End(label) | Op::Loop(label) => positions[label as usize] = index,
            Op::CatchAll => pending.push(index),
            _ => {}
        }
    }
    let mut seen = vec![false; function.ops.len()];
    while let Some(index) = pending.pop() {
        if std::mem::replace(&mut seen[index], true) {
            continue;
        }
        match &function.ops[index].0 {
            Op::Return => return true,
            &Op::Site(site) if function.site(site).call().is_some_and(|call| call.tail) => {
                return true;
            }
            Op::BeginThrow | Op::Unreachable => {}
            &Op::Br(label) => pending.push(positions[label as usize]),
            &Op::BrIf(label, _) => pending.extend([positions[label as usize], index + 1]),
            Op::BrTable(labels) => {
                pending.extend(labels.iter().map(|&label| positions[label as usize]))
            }
            _ => pending.push(index + 1),
        }
    }
    false
}
