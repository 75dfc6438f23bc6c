//! Additions to a function, which wait until its analysis is over.

use crate::ir::{BlockId, Cfg, Function, Inst, Place, Value};

/// What is to be added to the function.
#[derive(Default)]
pub struct Edits<'a> {
    /// Instructions, each to go before the one at its place.
    pub insts: Vec<(Place, Inst<'a>)>,
    /// Block parameters, each with what the edges to its block pass.
    pub params: Vec<(BlockId, Value, Vec<Value>)>,
    pub keeps: Vec<(Place, Vec<Value>)>,
}

impl<'a> Edits<'a> {
    pub fn apply(mut self, function: &mut Function<'a>, cfg: &Cfg) {
        for ((block, number), keeps) in self.keeps {
            function.blocks[block].insts[number].keeps = keeps;
        }
        for (block, param, inputs) in self.params {
            function.blocks[block].params.push(param);
            for (&(from, edge), input) in cfg.predecessors[block].iter().zip(inputs) {
                function.blocks[from].exit.edges[edge].args.push(input);
            }
        }
        self.insts.sort_by_key(|(place, _)| *place);
        let mut added = self.insts.into_iter().peekable();
        for (id, block) in function.blocks.iter_mut().enumerate() {
            let old = std::mem::take(&mut block.insts).into_iter().map(Some).chain([None]);
            for (number, inst) in old.enumerate() {
                let offset = inst.as_ref().map_or(block.exit.offset, |inst| inst.offset);
                while let Some((_, new)) = added.next_if(|(place, _)| *place == (id, number)) {
                    block.insts.push(Inst { offset, ..new });
                }
                block.insts.extend(inst);
            }
        }
    }
}
