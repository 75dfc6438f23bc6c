//! Removes what does nothing: blocks, copies, parameters and values.

use std::mem::take;

use cranelift_entity::{EntitySet, SecondaryMap};
use wasm_encoder::Instruction::*;

use super::{Block, *};

/// How far back from a condition constants are looked for.
const MOST_FOLDED_STEPS: usize = 6;

impl Function<'_> {
    pub fn simplify(&mut self) {
        self.merge_blocks();
        self.remove_dead_values();
        self.remove_copies();
    }

    /// Turns each branch on a constant into a jump, and drops the blocks that are then not reached.
    pub fn fold_branches(&mut self) {
        loop {
            let (definitions, cfg) = (Definitions::of(self), Cfg::of(self));
            let taken = |(id, Block { exit, .. }): (BlockId, &Block)| {
                let condition = matches!(exit.transfer, Transfer::Branch(_)).then(|| exit.args[0]);
                let value = evaluate(&definitions, &cfg, condition?, MOST_FOLDED_STEPS)?;
                Some((id, usize::from(value == 0)))
            };
            let taken: Vec<_> = self.blocks.iter().enumerate().filter_map(taken).collect();
            if taken.is_empty() {
                return;
            }
            for (id, taken) in taken {
                let exit = &mut self.blocks[id].exit;
                let (edges, offset) = (vec![exit.edges.swap_remove(taken)], exit.offset);
                *exit = Exit { transfer: Transfer::Jump, edges, offset, ..Exit::default() };
            }
            self.reorder(&Vec::from_iter(0..self.blocks.len()));
        }
    }

    /// Keeps the blocks of `order` that can be reached, in that order. Returns where each went.
    pub(super) fn reorder(&mut self, order: &[BlockId]) -> Vec<Option<BlockId>> {
        let mut old = take(&mut self.blocks);
        let (mut reached, mut moved) = (vec![false; old.len()], vec![None; old.len()]);
        reached[0] = true;
        for &id in order {
            if reached[id] {
                old[id].exit.edges.iter().for_each(|edge| reached[edge.target] = true);
                moved[id] = Some(self.blocks.len());
                self.blocks.push(take(&mut old[id]));
            }
        }
        for edge in self.blocks.iter_mut().flat_map(|block| &mut block.exit.edges) {
            edge.target = moved[edge.target].expect("an edge leads to a block that was started");
        }
        moved
    }

    /// Replaces each value that has an alias, which may have one in its turn.
    pub(super) fn apply_aliases(&mut self, aliases: &mut SecondaryMap<Value, Option<Value>>) {
        self.replace_uses(|value| {
            let last =
                std::iter::successors(Some(value), |&it| aliases[it]).last().unwrap_or(value);
            let mut step = value;
            while step != last {
                step = aliases[step].replace(last).unwrap_or(last);
            }
            last
        });
    }

    /// Joins each block to the one before, if a jump from there is the only way to it.
    fn merge_blocks(&mut self) {
        let mut entries = vec![0; self.blocks.len()];
        for edge in self.blocks.iter().flat_map(|block| &block.exit.edges) {
            entries[edge.target] += 1;
        }
        let mut order = vec![0];
        for (id, &entries) in entries.iter().enumerate().skip(1) {
            let last = order[order.len() - 1];
            let exit = &self.blocks[last].exit;
            if entries != 1
                || !matches!(exit.transfer, Transfer::Jump)
                || exit.edges[0].target != id
            {
                order.push(id);
                continue;
            }
            let Block { params, insts, exit } = take(&mut self.blocks[id]);
            let block = &mut self.blocks[last];
            let jump = std::mem::replace(&mut block.exit, exit);
            let copy = |(&arg, param)| Inst::new(Op::Copy, &[arg], &[param], jump.offset);
            block.insts.extend(jump.edges[0].args.iter().zip(params).map(copy).chain(insts));
        }
        self.reorder(&order);
    }

    fn remove_dead_values(&mut self) {
        let (cfg, definitions) = (Cfg::of(self), Definitions::of(self));
        let (mut needed, mut pending) = (EntitySet::<Value>::new(), self.params().to_vec());
        for block in &self.blocks {
            pending.extend(block.insts.iter().filter(|inst| !is_pure(inst)).flat_map(Inst::uses));
            pending.extend(&block.exit.args);
        }
        while let Some(value) = pending.pop() {
            if !needed.insert(value) {
                continue;
            }
            match definitions.place(value) {
                Definition::Param(block, number) => {
                    pending.extend(cfg.inputs(self, block, number).map(|input| input.1))
                }
                _ => pending.extend(definitions.inst(value).iter().flat_map(|inst| &inst.args)),
            }
        }
        for id in 0..self.blocks.len() {
            let block = &mut self.blocks[id];
            block.insts.retain(|inst| !is_pure(inst) || needed.contains(inst.results[0]));
            let kept: Vec<bool> = block.params.iter().map(|&it| needed.contains(it)).collect();
            if kept.contains(&false) {
                block.params.retain(|&param| needed.contains(param));
                for &(from, edge) in &cfg.predecessors[id] {
                    let mut kept = kept.iter();
                    self.blocks[from].exit.edges[edge].args.retain(|_| kept.next() == Some(&true));
                }
            }
        }
    }

    /// A copy that is passed along an edge stays, unless it is its operand's only use. It marks the
    /// place where the input's compiler chose to fill the parameter's local, which is often one place
    /// for many edges.
    fn remove_copies(&mut self) {
        let mut uses = self.use_counts();
        let (mut passed, mut computed) = (EntitySet::<Value>::new(), EntitySet::<Value>::new());
        for block in &self.blocks {
            passed.extend(block.exit.edges.iter().flat_map(|edge| &edge.args).copied());
        }
        let mut aliases = SecondaryMap::<Value, Option<Value>>::new();
        for block in &mut self.blocks {
            block.insts.retain(|inst| {
                let (Op::Copy, &[copied], &[copy]) = (&inst.op, &inst.args[..], &inst.results[..])
                else {
                    computed.extend(inst.results.iter().copied().filter(|_| !inst.is_constant()));
                    return true;
                };
                let source = aliases[copied].unwrap_or(copied);
                if passed.contains(copy) && !(uses[source] == 1 && computed.contains(source)) {
                    return true;
                }
                uses[source] += uses[copy] - 1;
                aliases[copy] = Some(source);
                false
            });
        }
        self.apply_aliases(&mut aliases);
    }
}

/// The value of a condition that constants decide, among the forms that LLVM gives to truth values.
fn evaluate(definitions: &Definitions, cfg: &Cfg, value: Value, steps: usize) -> Option<i32> {
    let of = |value| evaluate(definitions, cfg, value, steps.checked_sub(1)?);
    if let Definition::Param(block, number) = definitions.place(definitions.source(value)) {
        let mut inputs = cfg.inputs(definitions.function, block, number).map(|input| of(input.1));
        let first = inputs.next()??;
        return inputs.all(|input| input == Some(first)).then_some(first);
    }
    let (instruction, args) = definitions.wasm(value)?;
    let operand = |number: usize| of(args[number]);
    match *instruction {
        I32Const(number) => Some(number),
        I32Eqz => Some((operand(0)? == 0).into()),
        I32And => match (operand(0), operand(1)) {
            (Some(0), _) | (_, Some(0)) => Some(0),
            (one, other) => Some(one? & other?),
        },
        I32Xor => Some(operand(0)? ^ operand(1)?),
        I32Eq => Some((operand(0)? == operand(1)?).into()),
        I32Ne => Some((operand(0)? != operand(1)?).into()),
        _ => None,
    }
}

/// Whether it only computes its one result. The list has what the pass itself leaves unused.
fn is_pure(inst: &Inst) -> bool {
    match &inst.op {
        Op::Copy | Op::GetGlobal(_) | Op::Also(_) => true,
        Op::Wasm(I32Add | I64Add | I32Sub | I64Sub | I32And | I64And | I32ShrU | I64ShrU) => true,
        Op::Wasm(I32Mul | I64Mul | I32LtU | I64LtU | Select | MemorySize(_) | GlobalGet(_)) => true,
        _ => inst.optional || inst.is_constant(),
    }
}
