//! Code that is never unwound, which only has its indices and intrinsics translated.

use std::convert::Infallible;

use anyhow::Result;
use wasm_encoder::reencode::{Error, Reencode, utils};
use wasm_encoder::{Instruction, ValType};
use wasmparser::Operator;

use super::code::{Body, Code};
use crate::context::Context;
use crate::input::Func;
use crate::input::intrinsic::Intrinsic;
use crate::input::retype::{Retype, is_exception};
use crate::symbols::{Global, Support, Symbols};
use crate::word::zero;

/// Converts from the input's types and indices to the output's.
pub struct Translate<'s>(pub &'s Symbols);

impl Reencode for Translate<'_> {
    type Error = Infallible;

    fn function_index(&mut self, func: u32) -> Result<u32, Error> {
        Ok(self.0.reference(func))
    }

    fn val_type(&mut self, ty: wasmparser::ValType) -> Result<ValType, Error> {
        Retype.val_type(ty)
    }

    fn instruction<'a>(&mut self, operator: Operator<'a>) -> Result<Instruction<'a>, Error> {
        match operator {
            Operator::RefNull { hty } if is_exception(hty) => Ok(Instruction::V128Const(0)),
            _ => utils::instruction(self, operator),
        }
    }
}

/// What stands for a call that cannot unwind its caller. A marker leaves nothing.
pub fn plain_call(
    cx: &Context,
    symbols: &Symbols,
    caller: Func,
    callee: Func,
    no_return: bool,
) -> Option<Instruction<'static>> {
    let callee = cx.module.callee(caller, callee);
    let target = cx.planning.target(callee);
    if cx.plan(callee).effects.unwinds() && cx.planning.is_sealed(caller, callee, no_return) {
        return Some(symbols.call(Support::Seal(callee)));
    }
    let Some(intrinsic) = cx.module.intrinsic(target) else {
        return Some(Instruction::Call(symbols.function(target)));
    };
    Some(match intrinsic {
        Intrinsic::Start => symbols.call(Support::Start),
        Intrinsic::Enter => symbols.call(Support::Enter),
        Intrinsic::EnterExport => symbols.call(Support::EnterExport),
        Intrinsic::EnterAside => symbols.call(Support::EnterAside),
        Intrinsic::Resume => symbols.call(Support::Resume),
        Intrinsic::Discard => symbols.call(Support::Discard),
        Intrinsic::Describe => symbols.call(Support::Describe),
        Intrinsic::Thrown => symbols.get(Global::Thrown),
        Intrinsic::SetResult => symbols.set(Global::Result(cx.runtime().memory.word.ty(), 0)),
        Intrinsic::StackPointer => symbols.get(Global::StackPointer),
        Intrinsic::SetStackPointer => symbols.set(Global::StackPointer),
        Intrinsic::StackLimit => symbols.get(Global::StackLimit),
        Intrinsic::SetStackLimit => symbols.set(Global::StackLimit),
        Intrinsic::Collects
        | Intrinsic::IsAlloc
        | Intrinsic::IsAllocNoScan
        | Intrinsic::IsAllocStruct
        | Intrinsic::Pads
        | Intrinsic::Listens
        | Intrinsic::OnlyIfListening
        | Intrinsic::Orders
        | Intrinsic::OnlyIfOrdering
        | Intrinsic::OnlyIfObserving
        | Intrinsic::OnlyIfCollecting => return None,
        Intrinsic::Poll
        | Intrinsic::Suspend
        | Intrinsic::CallExport
        | Intrinsic::Catch
        | Intrinsic::Throw => {
            unreachable!("these unwind")
        }
    })
}

pub fn emit(cx: &Context, symbols: &Symbols, func: Func) -> Result<Body> {
    if cx.survey(func).pruned {
        let mut code = Code::new(0, false);
        code.ops(cx.module.signature(func).results().iter().map(|&ty| zero(ty)));
        return Ok(code.finish(&[]));
    }
    let body = &cx.module.body(func).code;
    let mut locals = Vec::new();
    for run in body.get_locals_reader()? {
        let (count, ty) = run?;
        locals.resize(locals.len() + count as usize, Retype.val_type(ty)?);
    }
    let mut code = Code::new(0, cx.has_debug_info());
    let mut reader = body.get_operators_reader()?;
    while !reader.is_end_then_eof() {
        code.comes_from(reader.original_position() as u32);
        match reader.read()? {
            Operator::Call { function_index } => {
                let no_return = next_is_unreachable(&reader);
                code.ops(plain_call(cx, symbols, func, function_index, no_return))
            }
            Operator::ReturnCall { function_index } => {
                match plain_call(cx, symbols, func, function_index, false) {
                    Some(Instruction::Call(callee)) => code.op(&Instruction::ReturnCall(callee)),
                    other => code.ops(other).op(&Instruction::Return),
                }
            }
            operator => code.op(&Translate(symbols).instruction(operator)?),
        };
    }
    Ok(code.finish(&locals))
}

/// Whether the next operator is `unreachable`, whose opcode is 0.
pub fn next_is_unreachable(reader: &wasmparser::OperatorsReader) -> bool {
    reader.get_binary_reader().read_u8().is_ok_and(|opcode| opcode == 0)
}
