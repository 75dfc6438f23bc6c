//! Blocks, loops, `if` and branches, as labels that carry no values.

use anyhow::Result;
use wasm_encoder::reencode::Reencode;
use wasm_encoder::{Instruction, ValType};
use wasmparser::BlockType;

use super::Lowerer;
use super::exceptions::Try;
use super::operands::{Operand, Temp, Until};
use crate::input::retype::Retype;
use crate::ir::{Hint, Label, Op};

/// An open construct.
pub struct Frame {
    pub kind: Construct,
    pub label: Label,
    /// Something branches to the label.
    pub targeted: bool,
    /// The height of the operand stack below its parameters.
    pub height: usize,
    pub params: Vec<ValType>,
    pub results: Vec<ValType>,
}

pub enum Construct {
    Block,
    Loop,
    /// The first arm of an `if`, with the other's label and parked parameters.
    Then(Label, Vec<Operand>),
    Try(Try),
}

impl<'a> Lowerer<'a, '_> {
    pub(super) fn open_function(&mut self) {
        let results = self.cx.module.signature(self.func).results().to_vec();
        let label = self.new_block();
        let kind = Construct::Block;
        self.frames.push(Frame {
            kind,
            label,
            targeted: false,
            height: 0,
            params: Vec::new(),
            results,
        });
    }

    pub(super) fn new_block(&mut self) -> Label {
        let label = self.function.new_label();
        self.emit(Op::Block(label));
        label
    }

    /// Parks all operands and pushes a frame, whose opening op is the caller's to emit.
    pub(super) fn push_frame(&mut self, ty: BlockType) -> Result<Label> {
        let (params, results) = match ty {
            BlockType::Empty => (Vec::new(), Vec::new()),
            BlockType::Type(ty) => (Vec::new(), vec![Retype.val_type(ty)?]),
            BlockType::FuncType(index) => {
                let ty = &self.cx.module.types[index as usize];
                (ty.params().to_vec(), ty.results().to_vec())
            }
        };
        self.park(self.floor(), Until::ConstructEnds);
        let (label, height) = (self.function.new_label(), self.operands.len() - params.len());
        self.frames.push(Frame {
            kind: Construct::Block,
            label,
            targeted: false,
            height,
            params,
            results,
        });
        Ok(label)
    }

    pub(super) fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("the function's own frame is open")
    }

    pub(super) fn open_block(&mut self, ty: BlockType) -> Result<()> {
        let label = self.push_frame(ty)?;
        self.emit(Op::Block(label));
        self.unpark(self.floor());
        Ok(())
    }

    pub(super) fn open_loop(&mut self, ty: BlockType) -> Result<()> {
        let label = self.push_frame(ty)?;
        self.frame().kind = Construct::Loop;
        let params = self.frame().params.clone();
        self.unpark(self.floor());
        self.carry(&params);
        self.emit(Op::Loop(label));
        self.receive(&params);
        Ok(())
    }

    pub(super) fn open_if(&mut self, ty: BlockType) -> Result<()> {
        let other = self.function.new_label();
        if self.own_operands() == 1 {
            // The blocks can open before the code of the condition, which then stays on the stack.
            self.pop(1);
            let label = self.push_frame(ty)?;
            let blocks = [label, other].map(|label| (Op::Block(label), self.offset as u32));
            self.function.ops.splice(self.last_empty..self.last_empty, blocks);
            self.push_results(&[ValType::I32]);
        } else {
            let condition = self.temp(Temp::Scratch(0), ValType::I32);
            self.set(condition);
            let label = self.push_frame(ty)?;
            self.emit(Op::Block(label));
            self.emit(Op::Block(other));
            self.get(condition);
        }
        self.compute(Instruction::I32Eqz, 1, ValType::I32);
        self.branch_if(other, Hint::None);
        self.last_empty = self.function.ops.len();
        let params = self.operands[self.floor()..].to_vec();
        self.frame().kind = Construct::Then(other, params);
        self.unpark(self.floor());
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
        self.unpark(self.floor());
    }

    /// Branches to the construct's end, if this point is reached.
    pub(super) fn finish_arm(&mut self) {
        if self.dead.is_none() {
            self.br(0);
        }
    }

    /// Places a label that something branches to.
    pub(super) fn land(&mut self, label: Label) {
        self.emit(Op::End(label));
        self.dead = None;
    }

    pub(super) fn close(&mut self) -> Result<()> {
        let frame = self.frame();
        match frame.kind {
            Construct::Then(other, _) if frame.results.is_empty() && frame.params.is_empty() => {
                self.land(other)
            }
            Construct::Then(..) => self.open_else(),
            Construct::Try(_) => self.close_try()?,
            Construct::Block | Construct::Loop => {}
        }
        let (height, results) = (self.floor(), self.frame().results.clone());
        let frame = self.frame();
        let (label, is_loop) = (frame.label, matches!(frame.kind, Construct::Loop));
        let carried = is_loop || frame.targeted;
        let reached = !is_loop && frame.targeted || self.dead.is_none();
        self.frames.pop();
        // The operands that wait outside go below the results.
        let carried = carried || height > self.floor();
        if carried && self.dead.is_none() {
            self.carry(&results);
        }
        if is_loop {
            self.emit(Op::EndLoop(label));
        } else if carried {
            self.emit(Op::End(label));
        }
        if !reached {
            self.operands.truncate(self.floor());
        } else if carried {
            self.dead = None;
            self.unpark(self.floor());
            self.receive(&results);
        }
        if self.frames.is_empty() {
            self.emit(if reached { Op::Return } else { Op::Unreachable });
        }
        Ok(())
    }

    /// The label of the construct `depth` out, and the values that a branch to it takes.
    pub(super) fn target(&mut self, depth: u32) -> (Label, Vec<ValType>) {
        let index = self.frames.len() - 1 - depth as usize;
        let frame = &mut self.frames[index];
        frame.targeted = true;
        let types =
            if matches!(frame.kind, Construct::Loop) { &frame.params } else { &frame.results };
        (frame.label, types.clone())
    }

    pub(super) fn br(&mut self, depth: u32) {
        let (label, types) = self.target(depth);
        self.carry(&types);
        self.leave(Op::Br(label));
    }

    pub(super) fn br_if(&mut self, depth: u32) {
        let (label, types) = self.target(depth);
        self.carry_below_top(&types);
        self.branch_if(label, Hint::None);
        self.receive(&types);
    }

    pub(super) fn br_table(&mut self, table: &wasmparser::BrTable) -> Result<()> {
        let mut labels = Vec::with_capacity(table.len() as usize + 1);
        for depth in table.targets() {
            labels.push(self.target(depth?).0);
        }
        let (default, types) = self.target(table.default());
        labels.push(default);
        self.carry_below_top(&types);
        self.leave(Op::BrTable(labels.into()));
        Ok(())
    }

    fn carry_below_top(&mut self, types: &[ValType]) {
        if !types.is_empty() {
            let top = self.temp(Temp::Scratch(0), ValType::I32);
            self.set(top);
            self.carry(types);
            self.get(top);
        }
    }

    pub(super) fn branch_if(&mut self, label: Label, hint: Hint) {
        self.pop(1);
        self.emit(Op::BrIf(label, hint));
    }

    /// Emits an op that control does not pass.
    pub(super) fn leave(&mut self, op: Op<'a>) {
        self.emit(op);
        self.operands.truncate(self.floor());
        self.dead = Some(0);
    }
}
