//! Turns a function's body into the [flat form](crate::ir).

mod allocation;
mod calls;
mod control;
mod exceptions;
mod linear_stack;
mod operands;
mod payload;

use std::collections::HashMap;

use anyhow::{Context as _, Result};
use wasm_encoder::reencode::Reencode;
use wasm_encoder::{Instruction, ValType};
use wasmparser::{FuncValidator, Operator, ValidatorResources};

use crate::context::Context;
use crate::emit::{Translate, next_is_unreachable};
use crate::input::Func;
use crate::input::retype::{Retype, is_exnref};
use crate::ir::{Function, Kind, Local, Op};
use crate::symbols::Symbols;
use control::Frame;
use operands::{Operand, Temp};

struct Lowerer<'a, 'c> {
    cx: &'c Context<'a>,
    symbols: &'c Symbols,
    func: Func,
    function: Function<'a>,
    validator: FuncValidator<ValidatorResources>,
    /// Of the operator being lowered.
    offset: usize,
    operands: Vec<Operand>,
    frames: Vec<Frame>,
    /// Inside code that cannot be reached: the number of constructs opened there.
    dead: Option<u32>,
    temps: HashMap<(Temp, ValType), Local>,
    /// For each local, the index of the last op that assigned it.
    last_assigned: HashMap<Local, usize>,
    /// The last index in the innermost construct at which the operand stack was empty.
    last_empty: usize,
}

pub fn lower<'a>(cx: &Context<'a>, symbols: &Symbols, func: Func) -> Result<Function<'a>> {
    let body = cx.module.body(func);
    let validator = body.validator()?;
    let locals = (0..validator.len_locals())
        .filter_map(|local| validator.get_local_type(local))
        .map(|ty| Retype.val_type(ty))
        .collect::<Result<_, _>>()?;
    let params = cx.module.signature(func).params().len() as u32;
    let mut lowerer = Lowerer {
        cx,
        symbols,
        func,
        function: Function { locals, params, ..Function::default() },
        validator,
        offset: body.code.get_operators_reader()?.original_position(),
        operands: Vec::new(),
        frames: Vec::new(),
        dead: None,
        temps: HashMap::new(),
        last_assigned: HashMap::new(),
        last_empty: 0,
    };
    let head = lowerer.function.new_site(Kind::Head { checks: cx.plan(func).charge != 0 });
    lowerer.emit(Op::Site(head));
    lowerer.note_entry_stack()?;
    lowerer.open_function();

    let mut reader = body.code.get_operators_reader()?;
    while !reader.eof() {
        let operator;
        (operator, lowerer.offset) = reader.read_with_offset()?;
        let no_return = next_is_unreachable(&reader);
        lowerer.lower(operator, no_return)?;
    }
    lowerer.find_tail_calls();
    Ok(lowerer.function)
}

impl<'a> Lowerer<'a, '_> {
    fn lower(&mut self, operator: Operator<'a>, no_return: bool) -> Result<()> {
        use Operator::*;
        let arity = operator.operator_arity(&self.validator);
        let on_exnref = self.validator.get_operand_type(0).flatten().is_some_and(is_exnref);
        self.validator.op(self.offset, &operator)?;
        if self.skips(&operator) {
            return Ok(());
        }
        if self.dead.is_none() && self.own_operands() == 0 {
            self.last_empty = self.function.ops.len();
        }
        match operator {
            Nop => {}
            LocalGet { local_index } => self.get(local_index),
            LocalSet { local_index } => self.set(local_index),
            LocalTee { local_index } => self.tee(local_index),
            Block { blockty } => self.open_block(blockty)?,
            Loop { blockty } => self.open_loop(blockty)?,
            If { blockty } => self.open_if(blockty)?,
            Else => self.open_else(),
            End => self.close()?,
            Br { relative_depth } => self.br(relative_depth),
            BrIf { relative_depth } => self.br_if(relative_depth),
            BrTable { targets } => self.br_table(&targets)?,
            Return => self.leave(Op::Return),
            Unreachable => self.leave(Op::Unreachable),
            Call { function_index } => self.call(function_index, no_return)?,
            ReturnCall { function_index } => self.return_call(function_index)?,
            CallIndirect { type_index, table_index } => self.call_indirect(type_index, table_index),
            ReturnCallIndirect { type_index, table_index } => {
                self.return_call_indirect(type_index, table_index);
            }
            Try { blockty } => self.open_try(blockty, None)?,
            TryTable { try_table } => self.open_try(try_table.ty, Some(try_table.catches))?,
            Catch { tag_index } => self.open_catch(Some(tag_index)),
            CatchAll => self.open_catch(None),
            Delegate { relative_depth } => self.delegate(relative_depth)?,
            Throw { tag_index } => self.throw(tag_index),
            Rethrow { relative_depth } => self.rethrow(relative_depth),
            ThrowRef => self.throw_ref(),
            RefIsNull if on_exnref => self.exnref_is_null(),
            _ if self.lower_stack_operator(&operator) => {}
            _ => {
                let (pops, pushes) = arity.context("an operator of unknown arity")?;
                let results = (0..pushes as usize)
                    .rev()
                    .filter_map(|depth| self.validator.get_operand_type(depth).flatten())
                    .map(|ty| Retype.val_type(ty))
                    .collect::<Result<Vec<_>, _>>()?;
                let instruction = Translate(self.symbols).instruction(operator)?;
                self.plain(instruction, pops, &results);
            }
        }
        Ok(())
    }

    /// Whether the operator is in dead code, and does not end it.
    fn skips(&mut self, operator: &Operator) -> bool {
        use Operator::*;
        let Some(depth) = &mut self.dead else { return false };
        match operator {
            Block { .. } | Loop { .. } | If { .. } | Try { .. } | TryTable { .. } => *depth += 1,
            End | Delegate { .. } | Else | Catch { .. } | CatchAll if *depth == 0 => return false,
            End | Delegate { .. } => *depth -= 1,
            _ => {}
        }
        true
    }

    fn emit(&mut self, op: Op<'a>) {
        let structural = matches!(op, Op::Block(_) | Op::End(_) | Op::Loop(_) | Op::EndLoop(_));
        if let Op::Set(local) | Op::Tee(local) = op {
            self.last_assigned.insert(local, self.function.ops.len());
        }
        self.function.ops.push((op, self.offset as u32));
        if structural {
            self.last_empty = self.function.ops.len();
        }
    }

    /// An instruction with one result.
    fn compute(&mut self, instruction: Instruction<'a>, pops: u32, result: ValType) {
        self.plain(instruction, pops, &[result]);
    }

    /// An instruction with none.
    fn consume(&mut self, instruction: Instruction<'a>, pops: u32) {
        self.plain(instruction, pops, &[]);
    }
}
