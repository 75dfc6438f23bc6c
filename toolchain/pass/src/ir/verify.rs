//! Checks the rules that analyses and emission rely on.

use anyhow::{Result, ensure};
use cranelift_entity::EntitySet;
use wasm_encoder::ValType;

use super::*;

impl Function<'_> {
    /// The operands of wasm's own instructions are checked when the output is validated.
    pub fn verify(&self) -> Result<()> {
        let mut edges = self.blocks.iter().flat_map(|block| &block.exit.edges);
        let blocks = 1..self.blocks.len();
        ensure!(edges.all(|edge| blocks.contains(&edge.target)), "an edge has no valid target");
        let (cfg, definitions) = (Cfg::of(self), Definitions::of(self));
        let dominators = Dominators::of(&cfg);
        let mut defined = EntitySet::<Value>::new();
        for (id, block) in self.blocks.iter().enumerate() {
            let check_use = |defined: &EntitySet<Value>, value: Value| {
                let holds =
                    defined.contains(value) && dominators.dominates(definitions.block(value), id);
                ensure!(holds, "b{id} uses {value}, whose definition does not dominate that use");
                Ok(())
            };
            for &param in &block.params {
                ensure!(defined.insert(param), "{param} is defined twice");
            }
            for (number, inst) in block.insts.iter().enumerate() {
                inst.uses().try_for_each(|value| check_use(&defined, value))?;
                for &result in &inst.results {
                    ensure!(defined.insert(result), "{result} is defined twice");
                }
                let is_valid = self.is_valid(inst, id, number, &cfg);
                ensure!(is_valid, "b{id} has a misplaced or mistyped {}", inst.op);
            }
            block.exit.uses().try_for_each(|value| check_use(&defined, value))?;
            self.verify_exit(id, &cfg)?;
            let is_reached = cfg.predecessors[id].first().is_some_and(|edge| edge.0 < id);
            ensure!(id == 0 || is_reached, "no earlier block leads to b{id}");
        }
        Ok(())
    }

    fn types_of(&self, values: &[Value]) -> Vec<ValType> {
        values.iter().map(|&value| self.types[value]).collect()
    }

    fn is_valid(&self, inst: &Inst, block: BlockId, number: usize, cfg: &Cfg) -> bool {
        let copies = |operands: usize| {
            inst.args.len() == operands
                && self.types_of(&inst.results) == [self.types[inst.args[0]]]
        };
        let fits = match &inst.op {
            Op::Copy => copies(1),
            Op::Also(traces) => copies(1 + traces.len()),
            Op::Poll(Poll::Entry) => (block, number) == (0, 0),
            Op::Poll(Poll::Loop) => number == 0 && cfg.loop_at(block).is_some(),
            _ => true,
        };
        fits && (inst.is_site() || inst.keeps.is_empty())
    }

    fn verify_exit(&self, id: BlockId, cfg: &Cfg) -> Result<()> {
        let Block { insts, exit: Exit { transfer, args, edges, .. }, .. } = &self.blocks[id];
        let types = self.types_of(args);
        let is_valid = match transfer {
            Transfer::Jump => edges.len() == 1 && types.is_empty(),
            Transfer::Branch(_) => edges.len() == 2 && types == [ValType::I32],
            Transfer::Switch(table) => {
                table.iter().all(|&edge| (edge as usize) < edges.len()) && types == [ValType::I32]
            }
            Transfer::Catch => {
                edges.len() == 2
                    && insts.last().is_some_and(|inst| inst.call().is_some())
                    && cfg.predecessors[edges[0].target].len() == 1
            }
            Transfer::Return => edges.is_empty() && types == self.results,
            Transfer::TailCall { .. } | Transfer::Escape | Transfer::Unreachable => {
                edges.is_empty()
            }
        };
        ensure!(is_valid, "b{id} has a malformed {transfer}");
        for Edge { target, args } in edges {
            let agree = self.types_of(args) == self.types_of(&self.blocks[*target].params);
            ensure!(agree, "b{id} gives b{target} the wrong arguments");
            let entered = match cfg.loop_at(*target) {
                Some(own) if *target > id => cfg.loops[own].parent,
                _ => cfg.loop_of[*target],
            };
            let from_inside = entered.is_none_or(|each| cfg.loops[each].contains(id));
            ensure!(from_inside, "b{id} jumps into the middle of a loop, at b{target}");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use wasm_encoder::ValType::{I32, I64};

    use super::*;

    /// `b0` branches to `b1` or `b3`; `b1` and `b2` are a loop; `b3` returns its parameter.
    fn sample() -> Function<'static> {
        let mut function = Function::new(&[I32], &[I32]);
        let input = function.params()[0];
        let mut b = Builder::new(&mut function);
        let result = b.new_values(&[I32]);
        let end = b.new_block(&result);
        b.branch_if(input, Edge::to(end, &[input]), Hint::None);
        let (header, copy) = (b.current(), b.copy(input));
        b.branch_if(copy, Edge::to(end, &[copy]), Hint::None);
        b.jump(header, &[]);
        b.start(end);
        b.end(Transfer::Return, &result, Vec::new());
        b.finish();
        function
    }

    #[test]
    fn each_planted_fault_is_named() {
        sample().verify().unwrap();
        type Plant = fn(&mut Function);
        let faults: [(&str, Plant); 7] = [
            ("does not dominate", |f| f.blocks[3].exit.args[0] = f.blocks[1].insts[0].results[0]),
            ("defined twice", |f| f.blocks[1].insts.extend_from_within(..)),
            ("wrong arguments", |f| f.blocks[1].exit.edges[0].args.clear()),
            ("malformed Return", |f| f.results = vec![I64]),
            ("middle of a loop", |f| f.blocks[0].exit.edges[0] = Edge::to(2, &[])),
            ("no valid target", |f| f.blocks[2].exit.edges[0].target = 0),
            ("misplaced", |f| f.blocks[2].insts.push(Inst::new(Op::Poll(Poll::Loop), &[], &[], 0))),
        ];
        for (cause, plant) in faults {
            let mut function = sample();
            plant(&mut function);
            let message = function.verify().expect_err(cause).to_string();
            assert!(message.contains(cause), "`{message}` does not say `{cause}`");
        }
    }
}
