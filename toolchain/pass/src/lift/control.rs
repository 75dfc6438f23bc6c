//! Blocks, loops, `if` and branches.

use std::collections::HashMap;

use anyhow::Result;
use wasm_encoder::ValType;
use wasm_encoder::reencode::Reencode;
use wasmparser::BlockType;

use super::Lifter;
use super::exceptions::Try;
use crate::input::retype::Retype;
use crate::ir::{BlockId, Edge, Hint, Transfer, Value, Values};

/// An open construct.
pub struct Frame {
    pub kind: Construct,
    /// Where a branch to it goes, once there is one.
    label: Option<BlockId>,
    /// The types that such a branch takes.
    types: Vec<ValType>,
    /// The height of the operand stack below its parameters.
    height: usize,
}

pub enum Construct {
    Block,
    Loop,
    /// The first arm of an `if`, with the other's block and parameters.
    Then(BlockId, Values),
    Try(Try),
}

impl Lifter<'_, '_> {
    pub(super) fn open_function(&mut self) {
        let types = self.b.function.results.clone();
        self.frames.push(Frame { kind: Construct::Block, label: None, types, height: 0 });
    }

    pub(super) fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("the function's own frame is open")
    }

    pub(super) fn open_block(&mut self, ty: BlockType) -> Result<()> {
        let (params, types) = match ty {
            BlockType::Empty => (0, Vec::new()),
            BlockType::Type(ty) => (0, vec![Retype.val_type(ty)?]),
            BlockType::FuncType(index) => {
                let ty = &self.module.types[index as usize];
                (ty.params().len(), ty.results().to_vec())
            }
        };
        let height = self.operands.len() - params;
        self.frames.push(Frame { kind: Construct::Block, label: None, types, height });
        Ok(())
    }

    pub(super) fn open_loop(&mut self, ty: BlockType) -> Result<()> {
        self.open_block(ty)?;
        let height = self.frame().height;
        let types = self.operands[height..].iter().map(|&param| self.b.ty(param)).collect();
        *self.frame() = Frame { kind: Construct::Loop, label: None, types, height };
        self.br(0);
        self.land_at_label();
        Ok(())
    }

    pub(super) fn open_if(&mut self, ty: BlockType) -> Result<()> {
        let condition = self.pop();
        self.open_block(ty)?;
        let (then, other) = (self.b.new_block(&[]), self.b.new_block(&[]));
        let edges = vec![Edge::to(then, &[]), Edge::to(other, &[])];
        self.b.end(Transfer::Branch(Hint::None), &[condition], edges);
        self.b.start(then);
        let height = self.frame().height;
        self.frame().kind = Construct::Then(other, self.operands[height..].into());
        Ok(())
    }

    pub(super) fn open_else(&mut self) {
        let Construct::Then(other, params) =
            std::mem::replace(&mut self.frame().kind, Construct::Block)
        else {
            unreachable!("`else` follows `if`");
        };
        self.finish_arm();
        self.land(other);
        self.operands.extend(params);
    }

    /// Branches to the construct's end, if this point is reached.
    pub(super) fn finish_arm(&mut self) {
        if self.dead.is_none() {
            self.br(0);
        }
    }

    /// Goes on in a block that something branches to, with its parameters as the only operands of
    /// the innermost construct.
    pub(super) fn land(&mut self, block: BlockId) {
        let height = self.frame().height;
        self.operands.truncate(height);
        self.operands.extend(&self.b.function.blocks[block].params);
        self.b.start(block);
        self.dead = None;
    }

    fn land_at_label(&mut self) {
        let label = self.frame().label.expect("something branches to it");
        self.land(label);
    }

    pub(super) fn close(&mut self) -> Result<()> {
        match self.frame().kind {
            Construct::Then(..) => self.open_else(),
            Construct::Try(_) => self.close_try()?,
            Construct::Block | Construct::Loop => {}
        }
        let frame = self.frame();
        if frame.label.is_some() && !matches!(frame.kind, Construct::Loop) {
            self.finish_arm();
            self.land_at_label();
        }
        if self.frames.len() == 1 && self.dead.is_none() {
            self.return_results();
        }
        self.frames.pop();
        Ok(())
    }

    /// An edge to the label of the construct `depth` out, with the values on top of the stack.
    fn edge(&mut self, depth: u32) -> Edge {
        let index = self.frames.len() - 1 - depth as usize;
        let Frame { label, types, .. } = &mut self.frames[index];
        let target = *label.get_or_insert_with(|| {
            let params = self.b.new_values(types);
            self.b.new_block(&params)
        });
        Edge::to(target, &self.operands[self.operands.len() - types.len()..])
    }

    pub(super) fn br(&mut self, depth: u32) {
        let edge = self.edge(depth);
        self.leave(Transfer::Jump, &[], vec![edge]);
    }

    pub(super) fn br_if(&mut self, depth: u32) {
        let (condition, edge) = (self.pop(), self.edge(depth));
        self.b.branch_if(condition, edge, Hint::None);
    }

    pub(super) fn br_table(&mut self, targets: &wasmparser::BrTable) -> Result<()> {
        let index = self.pop();
        let (mut edges, mut numbers, mut table) = (Vec::new(), HashMap::new(), Vec::new());
        for depth in targets.targets().chain([Ok(targets.default())]) {
            table.push(*numbers.entry(depth?).or_insert_with_key(|&depth| {
                edges.push(self.edge(depth));
                edges.len() as u32 - 1
            }));
        }
        self.leave(Transfer::Switch(table.into()), &[index], edges);
        Ok(())
    }

    pub(super) fn return_results(&mut self) {
        let results = self.pop_many(self.b.function.results.len());
        self.leave(Transfer::Return, &results, Vec::new());
    }

    /// Ends the block in a way that control does not pass.
    pub(super) fn leave(&mut self, transfer: Transfer, args: &[Value], edges: Vec<Edge>) {
        self.b.end(transfer, args, edges);
        self.dead = Some(0);
    }
}
