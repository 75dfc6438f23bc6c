//! One walk over a function's body that validates it and notes what planning needs.

use anyhow::Result;
use wasmparser::{Operator, RefType, ValType};

use super::intrinsic::Intrinsic;
use super::retype::{Retype, is_exnref};
use super::{Func, Module};
use crate::analysis::stack;
use crate::word::cells;
use wasm_encoder::reencode::Reencode;

#[derive(Clone, Copy)]
pub struct Call {
    pub callee: Func,
    /// `unreachable` follows it.
    pub no_return: bool,
    pub tail: bool,
}

#[derive(Default)]
pub struct Survey {
    pub calls: Vec<Call>,
    /// The canonical types of its indirect calls.
    pub indirect_calls: Vec<u32>,
    /// Functions named by `ref.func`.
    pub references: Vec<Func>,
    /// The whole body passes the arguments on to this function.
    pub forwards_to: Option<Func>,
    pub operators: u32,
    /// Its locals, in four-byte cells, and the height of its operand stack.
    pub cells: u32,
    pub has_loop: bool,
    pub has_tail_call: bool,
    /// It throws, catches, or holds an `exnref`.
    pub has_exceptions: bool,
    pub holds_exnref: bool,
    pub holds_funcref: bool,
    pub holds_externref: bool,
    /// Its body is not kept, and nothing else here describes it.
    pub pruned: bool,
    /// What it does with the stack pointer, if anything.
    pub stack: Option<stack::Shape>,
}

impl Survey {
    pub fn of(module: &Module, func: Func, stack_pointer: Option<u32>) -> Result<Self> {
        use Operator::*;
        let body = module.body(func);
        let mut validator = body.validator()?;
        let mut survey = Survey::default();
        for local in 0..validator.len_locals() {
            let ty = validator.get_local_type(local).expect("a local below the count");
            survey.cells += cells(Retype.val_type(ty)?);
            survey.note_type(ty);
        }
        let (mut height, mut after_call, mut uses_stack) = (0, false, false);
        let mut reader = body.code.get_operators_reader()?;
        while !reader.eof() {
            let (operator, offset) = reader.read_with_offset()?;
            let (_, pushes) = operator.operator_arity(&validator).unwrap_or_default();
            validator.op(offset, &operator)?;
            survey.operators += 1;
            height = height.max(validator.operand_stack_height());
            for ty in (0..pushes as usize).filter_map(|depth| validator.get_operand_type(depth)?) {
                survey.note_type(ty);
            }
            let tail = matches!(operator, ReturnCall { .. } | ReturnCallIndirect { .. });
            survey.has_tail_call |= tail;
            match operator {
                Call { function_index } | ReturnCall { function_index } => {
                    survey.calls.push(self::Call {
                        callee: module.callee(func, function_index),
                        no_return: false,
                        tail,
                    });
                }
                CallIndirect { type_index, .. } | ReturnCallIndirect { type_index, .. } => {
                    survey.indirect_calls.push(module.canonical_types[type_index as usize]);
                }
                Unreachable if after_call => {
                    survey.calls.last_mut().expect("a call came before").no_return = true;
                }
                RefFunc { function_index } => {
                    survey.references.push(module.callee(func, function_index))
                }
                // It keeps the exception that it caught, whatever that carries.
                Rethrow { .. } => {
                    let payloads =
                        module.tags.iter().flat_map(|&ty| module.types[ty as usize].params());
                    for &ty in payloads {
                        survey.holds_funcref |= ty == wasm_encoder::ValType::FUNCREF;
                        survey.holds_externref |= ty == wasm_encoder::ValType::EXTERNREF;
                    }
                }
                Loop { .. } => survey.has_loop = true,
                Try { .. } | TryTable { .. } | Throw { .. } | ThrowRef => {
                    survey.has_exceptions = true
                }
                GlobalGet { global_index } | GlobalSet { global_index } => {
                    uses_stack |= Some(global_index) == stack_pointer;
                }
                _ => {}
            }
            after_call = matches!(operator, Call { .. });
        }
        reader.finish()?;
        survey.cells += height;
        survey.has_exceptions |= survey.holds_exnref;
        for call in &survey.calls {
            let Some(intrinsic) = module.intrinsic(call.callee) else { continue };
            survey.has_exceptions |= intrinsic.is_exceptional();
            if intrinsic == Intrinsic::Catch {
                survey.indirect_calls.extend(module.body_type(call.callee));
            }
        }
        if !survey.has_exceptions {
            survey.forwards_to = forwards_to(module, func)?;
        }
        if let Some(global) = stack_pointer.filter(|_| uses_stack) {
            survey.stack = Some(stack::Shape::of(body, global, survey.has_exceptions)?);
        }
        Ok(survey)
    }

    pub fn holds_references(&self) -> bool {
        self.holds_externref || self.holds_funcref
    }

    fn note_type(&mut self, ty: ValType) {
        if let ValType::Ref(reference) = ty {
            self.holds_exnref |= is_exnref(ty);
            self.holds_externref |= reference == RefType::EXTERNREF;
            self.holds_funcref |= reference != RefType::EXTERNREF && !is_exnref(ty);
        }
    }
}

fn forwards_to(module: &Module, func: Func) -> Result<Option<Func>> {
    let signature = module.signature(func);
    let mut reader = module.body(func).code.get_operators_reader()?;
    for param in 0..signature.params().len() as u32 {
        if reader.read()? != (Operator::LocalGet { local_index: param }) {
            return Ok(None);
        }
    }
    let (Operator::Call { function_index } | Operator::ReturnCall { function_index }) =
        reader.read()?
    else {
        return Ok(None);
    };
    let ends = reader.is_end_then_eof() || reader.read()? == Operator::Return;
    Ok((ends && module.signature(function_index) == signature)
        .then(|| module.callee(func, function_index)))
}
