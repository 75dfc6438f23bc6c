//! Decides which `alloca`s may move to another segment when their room does not fit.
//!
//! LLVM folds `(base - size) + k` into sums of `base`, and the end of the room into `base` itself.
//! Such addresses would not follow a move, and nothing tells them from addresses in the frame above.
//! So an `alloca` may move only if its base has no use but as the stack pointer. Room for the others
//! is made beforehand: at entry, and with each move. If that runs out, the stack has overflowed.

use std::collections::{HashMap, HashSet};

use wasm_encoder::Instruction::{self, *};

use super::liveness::{Liveness, Web};
use crate::ir::{Function, Op};

/// The room for `alloca`s of unknown total size: all the stack that a plain build has.
const AMPLE_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy)]
enum Operand {
    Other,
    Constant,
    /// A web's value, and the op that read it.
    Read(Web, usize),
    /// That, plus a constant.
    Sum(Web, usize),
}

#[derive(Default)]
struct Uses {
    /// By web: the ops that read it for a copy to another web, or for any use but as the stack
    /// pointer.
    reads: HashMap<Web, Vec<(usize, Option<Web>)>>,
    /// The webs that an epilogue adds a frame's size to.
    frame_pointers: HashSet<Web>,
    /// Each `alloca`'s op, its base, the first op that could fold its address, and whether it repeats.
    allocas: Vec<(usize, Operand, usize, bool)>,
}

/// `sets_stack` tells the instructions whose first operand becomes the stack pointer.
pub fn settle(
    function: &mut Function,
    liveness: &Liveness,
    sets_stack: impl Fn(&Instruction) -> bool,
) {
    if !function.ops.iter().any(|(op, _)| matches!(op, Op::Alloca(_))) {
        return;
    }
    let uses = Uses::of(function, liveness, sets_stack);
    let mut room = 0u64;
    for &(index, base, from, repeats) in &uses.allocas {
        let Op::Alloca(alloca) = &mut function.ops[index].0 else { continue };
        alloca.may_move = match base {
            Operand::Read(web, _) => uses.is_only_stack_pointer(web, from),
            Operand::Sum(..) => false,
            Operand::Other | Operand::Constant => true,
        };
        room = match alloca.size.filter(|_| !repeats) {
            _ if alloca.may_move => room,
            Some(size) => room.saturating_add(size).saturating_add(alloca.slack),
            None => room.max(AMPLE_BYTES),
        };
    }
    for (op, _) in &mut function.ops {
        match op {
            Op::StackRoom(bytes) => *bytes = bytes.saturating_add(room),
            Op::Alloca(alloca) if alloca.may_move => {
                alloca.slack = alloca.slack.saturating_add(room)
            }
            _ => {}
        }
    }
}

impl Uses {
    fn of(
        function: &Function,
        liveness: &Liveness,
        sets_stack: impl Fn(&Instruction) -> bool,
    ) -> Self {
        let mut uses = Uses::default();
        let (mut operands, mut loops, mut block_start) = (Vec::new(), Vec::new(), 0);
        for (index, (op, _)) in function.ops.iter().enumerate() {
            let (pops, pushes) = match *op {
                Op::Plain(_, pops, pushes) => (pops as usize, pushes as usize),
                Op::Site(site) => function
                    .site(site)
                    .call()
                    .map_or((0, 0), |c| (c.params as usize, c.results.len())),
                Op::Get(_) | Op::StackRoom(_) => (0, 1),
                Op::Set(_) | Op::BrIf(..) => (1, 0),
                Op::Tee(_) => (1, 1),
                Op::Alloca(_) => (2, 1),
                Op::Return | Op::Br(_) | Op::BrTable(_) | Op::Unreachable | Op::Escape => {
                    (operands.len(), 0)
                }
                _ => (0, 0),
            };
            let mut inputs = operands.split_off(operands.len().saturating_sub(pops));
            let mut result = Operand::Other;
            let own = Operand::Read(liveness.web_of(index), index);
            match (op, inputs.as_slice()) {
                (Op::Set(_) | Op::Tee(_), &[Operand::Read(web, read)]) => {
                    uses.reads.entry(web).or_default().push((read, Some(liveness.web_of(index))));
                    (inputs, result) = (Vec::new(), own);
                }
                (Op::Get(_) | Op::Tee(_), _) => result = own,
                (Op::Plain(I32Const(_) | I64Const(_), ..), _) => result = Operand::Constant,
                (
                    Op::Plain(I32Add | I64Add, ..),
                    &[Operand::Read(web, read), Operand::Constant],
                ) => {
                    (inputs, result) = (Vec::new(), Operand::Sum(web, read));
                }
                (Op::Plain(instruction, ..), &[first, ..])
                    if matches!(instruction, Drop) || sets_stack(instruction) =>
                {
                    if let Operand::Sum(web, _) = first {
                        uses.frame_pointers.insert(web);
                    }
                    inputs.clear();
                }
                (Op::Alloca(_), &[base, _]) => {
                    uses.allocas.push((
                        index,
                        base,
                        loops.first().copied().unwrap_or(block_start),
                        !loops.is_empty(),
                    ));
                    inputs.clear();
                }
                (Op::Loop(_), _) => loops.push(index),
                (Op::EndLoop(_), _) => (_, block_start) = (loops.pop(), index),
                (Op::End(_), _) => block_start = index,
                _ => {}
            }
            for input in inputs {
                if let Operand::Read(web, read) | Operand::Sum(web, read) = input {
                    uses.reads.entry(web).or_default().push((read, None));
                }
            }
            operands.extend(std::iter::repeat_n(result, pushes));
        }
        uses
    }

    /// Whether `base` and its copies have no other use from the op `from` on. The frame pointer is
    /// a copy too, but is never what an address is folded into.
    fn is_only_stack_pointer(&self, base: Web, from: usize) -> bool {
        let (mut pending, mut seen) = (vec![base], HashSet::new());
        while let Some(web) = pending.pop() {
            for &(_, copy) in
                self.reads.get(&web).into_iter().flatten().filter(|&&(read, _)| read >= from)
            {
                let Some(copy) = copy else { return false };
                if !self.frame_pointers.contains(&copy) && seen.insert(copy) {
                    pending.push(copy);
                }
            }
        }
        true
    }
}
