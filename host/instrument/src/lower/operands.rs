//! The operand stack, and moving it to locals and back.
//!
//! Between operators, the innermost construct's operands are on the real stack and all below them
//! are parked. A value that a constant or a read of a local pushed is parked for free: the push is
//! deleted, and made again when the value is needed.

use wasm_encoder::{Instruction, ValType};

use super::Lowerer;
use crate::ir::{Local, Op};

/// What a local that lowering adds is for. With a type, it names one local.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Temp {
    /// Parks the operand at this height.
    Operand(usize),
    /// Carries a branch's nth value to its label.
    Carried(usize),
    /// Lives within the code of one operator.
    Scratch(u32),
    /// Holds the root chain as the `try` at this depth found it.
    RootChain(usize),
    /// Holds, for the `catch` at this depth, the nth value that it must keep.
    Caught(usize, u32),
}

#[derive(Clone)]
pub enum Place {
    /// With the index of the op that pushed it, if that could be done again later.
    Stack(Option<usize>),
    Local(Local),
    Constant(Instruction<'static>),
}

#[derive(Clone)]
pub struct Operand {
    pub ty: ValType,
    pub place: Place,
}

/// For how long operands stay parked.
#[derive(Clone, Copy, PartialEq)]
pub enum Until {
    /// None of the function's own code runs meanwhile.
    NextOperator,
    /// Its locals may be assigned meanwhile.
    ConstructEnds,
}

impl<'a> Lowerer<'a, '_> {
    pub(super) fn temp(&mut self, purpose: Temp, ty: ValType) -> Local {
        *self.temps.entry((purpose, ty)).or_insert_with(|| self.function.new_local(ty))
    }

    /// The height at which the innermost construct's operands start.
    pub(super) fn floor(&self) -> usize {
        self.frames.last().map_or(0, |frame| frame.height)
    }

    pub(super) fn own_operands(&self) -> usize {
        self.operands.len() - self.floor()
    }

    pub(super) fn pop(&mut self, count: usize) {
        self.operands.truncate(self.operands.len() - count);
    }

    pub(super) fn push_results(&mut self, types: &[ValType]) {
        self.operands.extend(types.iter().map(|&ty| Operand { ty, place: Place::Stack(None) }));
    }

    /// Pushes the value of the op that is about to be emitted, which can be repeated.
    fn push_repeatable(&mut self, ty: ValType) {
        self.operands.push(Operand { ty, place: Place::Stack(Some(self.function.ops.len())) });
    }

    pub(super) fn plain(&mut self, instruction: Instruction<'a>, pops: u32, results: &[ValType]) {
        self.pop(pops as usize);
        match instruction {
            Instruction::I32Const(_) | Instruction::I64Const(_) => self.push_repeatable(results[0]),
            _ => self.push_results(results),
        }
        self.emit(Op::Plain(instruction, pops, results.len() as u32));
        if results.len() > 1 {
            self.separate_results(results.len());
        }
    }

    /// Passes several results through locals, so that each has an op of its own that pushes it.
    pub(super) fn separate_results(&mut self, count: usize) {
        let first = self.operands.len() - count;
        self.park(first, Until::NextOperator);
        self.unpark(first);
    }

    pub(super) fn get(&mut self, local: Local) {
        self.push_repeatable(self.function.locals[local as usize]);
        self.emit(Op::Get(local));
    }

    pub(super) fn set(&mut self, local: Local) {
        self.pop(1);
        self.emit(Op::Set(local));
    }

    pub(super) fn tee(&mut self, local: Local) {
        self.pop(1);
        self.push_repeatable(self.function.locals[local as usize]);
        self.emit(Op::Tee(local));
    }

    /// The top operand's value, if it is an integer constant.
    pub(super) fn top_constant(&self) -> Option<u64> {
        let Place::Stack(Some(producer)) = self.operands.last()?.place else { return None };
        match self.function.ops[producer].0 {
            Op::Plain(Instruction::I32Const(value), ..) => Some(u64::from(value as u32)),
            Op::Plain(Instruction::I64Const(value), ..) => Some(value as u64),
            _ => None,
        }
    }

    /// Takes the operands from height `first` up off the real stack.
    pub(super) fn park(&mut self, first: usize, until: Until) {
        for height in (first..self.operands.len()).rev() {
            let Operand { ty, place: Place::Stack(producer) } = self.operands[height] else {
                continue;
            };
            let repeated =
                producer.and_then(|producer| self.repeat_later(producer, height, ty, until));
            self.operands[height].place = repeated.unwrap_or_else(|| {
                let temp = self.temp(Temp::Operand(height), ty);
                self.emit(Op::Set(temp));
                Place::Local(temp)
            });
        }
    }

    /// Deletes the push at `producer`, if the same value can be pushed when it is unparked.
    fn repeat_later(
        &mut self,
        producer: usize,
        height: usize,
        ty: ValType,
        until: Until,
    ) -> Option<Place> {
        let (place, rest) = match self.function.ops[producer].0 {
            Op::Plain(Instruction::I32Const(n), ..) => {
                (Place::Constant(Instruction::I32Const(n)), Op::Nop)
            }
            Op::Plain(Instruction::I64Const(n), ..) => {
                (Place::Constant(Instruction::I64Const(n)), Op::Nop)
            }
            Op::Get(local) => (Place::Local(local), Op::Nop),
            Op::Tee(local) => (Place::Local(local), Op::Set(local)),
            _ => return None,
        };
        if let Place::Local(local) = place {
            let own_temp = self.temps.get(&(Temp::Operand(height), ty)) == Some(&local);
            let lasts =
                own_temp || until == Until::NextOperator && local < self.validator.len_locals();
            if !lasts || self.last_assigned.get(&local).is_some_and(|&at| at > producer) {
                return None;
            }
        }
        self.function.ops[producer].0 = rest;
        Some(place)
    }

    /// Puts the operands from height `first` up, which are all parked, on the real stack.
    pub(super) fn unpark(&mut self, first: usize) {
        for operand in self.operands.split_off(first) {
            match operand.place {
                Place::Local(local) => self.get(local),
                Place::Constant(constant) => self.compute(constant, 0, operand.ty),
                Place::Stack(_) => unreachable!("only parked operands are unparked"),
            }
        }
    }

    /// Moves the top operands to the locals that carry values to a label.
    pub(super) fn carry(&mut self, types: &[ValType]) {
        for (n, &ty) in types.iter().enumerate().rev() {
            let temp = self.temp(Temp::Carried(n), ty);
            self.set(temp);
        }
    }

    /// The other end of [`Self::carry`].
    pub(super) fn receive(&mut self, types: &[ValType]) {
        for (n, &ty) in types.iter().enumerate() {
            let temp = self.temp(Temp::Carried(n), ty);
            self.get(temp);
        }
    }
}
