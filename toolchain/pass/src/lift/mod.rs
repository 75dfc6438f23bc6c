//! Validates a function's body and turns it into [the IR](crate::ir). This is the only code that
//! follows the input's operand stack and nested control.

mod component;
mod control;
mod exceptions;
mod payload;
mod rust;
mod stand_in;
mod threads;

use anyhow::{Context as _, Result, ensure};
use wasm_encoder::reencode::Reencode;
use wasm_encoder::{Instruction, ValType};
use wasmparser::{FuncValidator, Operator, ValidatorResources};

pub use stand_in::{Host, lift_added};
pub use threads::ATOMIC_PREFIX;

use crate::input::intrinsic::Intrinsic;
use crate::input::retype::{Retype, is_exception, is_exnref};
use crate::input::{Module, Runtime};
use crate::ir::{
    Builder, Call, Callee, Definitions, Function, Inst, Op, Transfer, Value, Values, Variable,
};
use crate::plan::Role;
use crate::symbols::Func;
use control::Frame;
use exceptions::Flow;

/// A function, and what its IR no longer shows of its body.
#[derive(Default)]
pub struct Lifted<'a> {
    pub function: Function<'a>,
    pub operators: u32,
    /// It throws or catches.
    pub has_exceptions: bool,
    pub holds_exnref: bool,
    /// The intrinsics that became its own exception handling.
    pub intrinsics: Vec<Func>,
    /// It has a `catch_all` from which it can return with no throw on the way.
    pub swallows_everything: bool,
}

struct Lifter<'l, 'a> {
    module: &'l Module<'a>,
    runtime: Option<&'l Runtime<'a>>,
    func: Func,
    b: Builder<'l, 'a>,
    validator: FuncValidator<ValidatorResources>,
    locals: Vec<Variable>,
    operands: Vec<Value>,
    frames: Vec<Frame>,
    /// Inside code that cannot be reached: the number of constructs opened there.
    dead: Option<u32>,
    has_exceptions: bool,
    holds_exnref: bool,
    intrinsics: Vec<Func>,
    flow: Flow,
    /// It has that attribute.
    never_suspends: bool,
}

pub fn lift<'a>(
    module: &Module<'a>,
    runtime: Option<&Runtime<'a>>,
    func: Func,
) -> Result<Lifted<'a>> {
    let (body, signature) = (module.body(func), module.signature(func));
    let mut function = Function::new(signature.params(), signature.results());
    let mut lifter = Lifter {
        module,
        runtime,
        func,
        b: Builder::new(&mut function),
        validator: body.validator()?,
        locals: Vec::new(),
        operands: Vec::new(),
        frames: Vec::new(),
        dead: None,
        has_exceptions: false,
        holds_exnref: false,
        intrinsics: Vec::new(),
        flow: Flow::default(),
        never_suspends: false,
    };
    let (mut reader, mut operators) = (body.code.get_operators_reader()?, 0);
    lifter.b.offset = reader.original_position() as u32;
    lifter.declare_locals()?;
    lifter.open_function();
    lifter.announce();
    while !reader.eof() {
        let (operator, offset) = reader.read_with_offset()?;
        // The opcode of `unreachable` is 0.
        let no_return = reader.get_binary_reader().read_u8().is_ok_and(|opcode| opcode == 0);
        lifter.step(operator, offset, no_return)?;
        operators += 1;
    }
    reader.finish()?;
    let Lifter { b, flow, has_exceptions, holds_exnref, intrinsics, .. } = lifter;
    let swallows_everything = flow.swallows_everything(b.function);
    b.finish();
    keep_unused_reads(&mut function);
    put_decrements_last(&mut function);
    Ok(Lifted {
        function,
        operators,
        has_exceptions,
        holds_exnref,
        intrinsics,
        swallows_everything,
    })
}

/// A program keeps an object alive up to some place by reading its pointer there, and then doing
/// nothing with it. So an assignment that nothing reads still uses its value, as a `drop` does.
fn keep_unused_reads(function: &mut Function) {
    let uses = function.use_counts();
    for inst in function.blocks.iter_mut().flat_map(|block| &mut block.insts) {
        if matches!(inst.op, Op::Copy) && uses[inst.results[0]] == 0 {
            *inst = Inst::new(Op::Wasm(Instruction::Drop), &inst.args, &[], inst.offset);
        }
    }
}

/// LLVM takes room on the stack by adding a negative constant, on either side. The analyses look for it on the right.
fn put_decrements_last(function: &mut Function) {
    if !function.insts().any(|inst| matches!(inst.wasm(), Some(Instruction::GlobalSet(_)))) {
        return;
    }
    let (definitions, mut places) = (Definitions::of(function), Vec::new());
    for (id, block) in function.blocks.iter().enumerate() {
        for (number, inst) in block.insts.iter().enumerate() {
            if matches!(inst.wasm(), Some(Instruction::I32Add | Instruction::I64Add))
                && let [Some(..0), None] = [0, 1].map(|side| definitions.integer(inst.args[side]))
            {
                places.push((id, number));
            }
        }
    }
    places.into_iter().for_each(|(id, number)| function.blocks[id].insts[number].args.swap(0, 1));
}

impl<'a> Lifter<'_, 'a> {
    fn declare_locals(&mut self) -> Result<()> {
        for local in 0..self.validator.len_locals() {
            let ty = self.validator.get_local_type(local).expect("a local below the count");
            self.holds_exnref |= is_exnref(ty);
            let variable = self.b.declare(Retype.val_type(ty)?);
            self.locals.push(variable);
            if let Some(&param) = self.b.function.params().get(local as usize) {
                self.b.set(variable, param);
            }
        }
        Ok(())
    }

    fn step(&mut self, operator: Operator<'a>, offset: usize, no_return: bool) -> Result<()> {
        use Operator::*;
        let arity = operator.operator_arity(&self.validator);
        let on_exnref = self.validator.get_operand_type(0).flatten().is_some_and(is_exnref);
        self.validator.op(offset, &operator)?;
        if self.skips(&operator) {
            return Ok(());
        }
        self.holds_exnref |= on_exnref;
        self.b.offset = offset as u32;
        self.refuse_shared_table(&operator)?;
        match operator {
            Nop => {}
            Drop => self.drop(),
            LocalGet { local_index } => {
                let value = self.b.get(self.locals[local_index as usize]);
                self.operands.push(value);
            }
            LocalSet { local_index } | LocalTee { local_index } => {
                let value = self.pop();
                let copy = self.b.copy(value);
                self.b.set(self.locals[local_index as usize], copy);
                self.operands.extend(matches!(operator, LocalTee { .. }).then_some(copy));
            }
            Block { blockty } => self.open_block(blockty)?,
            Loop { blockty } => self.open_loop(blockty)?,
            If { blockty } => self.open_if(blockty)?,
            Else => self.open_else(),
            End => self.close()?,
            Br { relative_depth } => self.br(relative_depth),
            BrIf { relative_depth } => self.br_if(relative_depth),
            BrTable { targets } => self.br_table(&targets)?,
            Return => self.return_results(),
            Unreachable => self.leave(Transfer::Unreachable, &[], Vec::new()),
            Call { function_index } => self.call_function(function_index, no_return)?,
            CallIndirect { type_index, table_index } => {
                let call = self.indirect(type_index, table_index);
                self.call(call)
            }
            ReturnCall { function_index } if self.module.intrinsic(function_index).is_some() => {
                self.call_function(function_index, false)?;
                if self.dead.is_none() {
                    self.return_results();
                }
            }
            ReturnCall { function_index } => self.tail_call(self.direct(function_index)),
            ReturnCallIndirect { type_index, table_index } => {
                let call = self.indirect(type_index, table_index);
                self.tail_call(call)
            }
            Try { blockty } => self.open_try(blockty, Vec::new())?,
            TryTable { try_table } => self.open_try(try_table.ty, try_table.catches)?,
            Catch { tag_index } => self.open_catch(Some(tag_index)),
            CatchAll => self.open_catch(None),
            Delegate { relative_depth } => self.delegate(relative_depth)?,
            Throw { tag_index } => self.throw(tag_index),
            Rethrow { relative_depth } => self.rethrow(relative_depth),
            ThrowRef => self.throw_ref(),
            RefIsNull if on_exnref => self.exnref_is_null(),
            RefNull { hty } if is_exception(hty) => {
                let null = self.b.zero(ValType::V128);
                self.operands.push(null);
            }
            RefFunc { function_index } => {
                let op = Op::RefFunc(self.module.callee(self.func, function_index));
                let reference = self.b.op(op, &[], ValType::FUNCREF);
                self.operands.push(reference);
            }
            _ if self.module.bytes[offset] == ATOMIC_PREFIX => self.atomic(offset)?,
            I32Const { value } if self.is_thread_local(offset) => self.thread_local(value.into()),
            I64Const { value } if self.is_thread_local(offset) => self.thread_local(value),
            _ => self.plain(operator, arity.context("an operator of unknown arity")?)?,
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

    fn pop(&mut self) -> Value {
        self.operands.pop().expect("the operator has been validated")
    }

    fn drop(&mut self) {
        let value = self.pop();
        let last = self.b.function.blocks[self.b.current()].insts.last();
        if !last.is_some_and(|inst| inst.call().is_some() && inst.results.contains(&value)) {
            self.b.effect(Instruction::Drop, &[value]);
        }
    }

    fn pop_many(&mut self, count: usize) -> Values {
        self.operands.drain(self.operands.len() - count..).collect()
    }

    fn plain(&mut self, operator: Operator<'a>, (pops, pushes): (u32, u32)) -> Result<()> {
        let args = self.pop_many(pops as usize);
        for depth in (0..pushes as usize).rev() {
            let ty = self.validator.get_operand_type(depth).flatten().expect("it is reached");
            self.operands.push(self.b.function.types.push(Retype.val_type(ty)?));
        }
        let results = &self.operands[self.operands.len() - pushes as usize..];
        self.b.define(Op::Wasm(Retype.instruction(operator)?), &args, results);
        Ok(())
    }

    fn direct(&self, callee: Func) -> Call {
        let Self { module, func, .. } = *self;
        let is_application = match module.is_rust {
            true => !self.never_suspends,
            false => module.knows_its_runtime() && module.role(func) != Role::Library,
        };
        let blocking =
            module.blocking_imports.get(&callee).zip(self.runtime).filter(|_| is_application);
        let hook = blocking.and_then(|(&place, runtime)| runtime.hooks.blocking_calls[place]);
        Call::new(Callee::Function(hook.unwrap_or_else(|| module.callee(func, callee))))
    }

    /// A call through a table. One that may lead to the host takes a gateway, whose first argument is the slot.
    fn indirect(&mut self, ty: u32, table: u32) -> Call {
        let module = self.module;
        let shared = module.shared_table.as_ref().filter(|it| it.private == table && it.can_grow());
        let Some(shared) = shared else { return Call::new(Callee::Indirect { ty, table }) };
        let first = self.operands.len() - 1 - module.types[ty as usize].params().len();
        self.operands[first..].rotate_right(1);
        Call::new(Callee::Function(shared.gateways[&module.canonical_types[ty as usize]]))
    }

    /// The host would not see what such an operator does to the module's copy of the table.
    fn refuse_shared_table(&self, operator: &Operator) -> Result<()> {
        use Operator::*;
        if let Some(shared) = &self.module.shared_table
            && let TableSet { table }
            | TableGrow { table }
            | TableFill { table }
            | TableInit { table, .. }
            | TableCopy { dst_table: table, .. } = *operator
        {
            ensure!(
                table != shared.private,
                "code changes the table of function pointers, which the module also exports"
            );
        }
        Ok(())
    }

    fn call_function(&mut self, callee: Func, no_return: bool) -> Result<()> {
        match self.module.intrinsic(callee) {
            Some(Intrinsic::Catch) => self.catch(callee)?,
            Some(Intrinsic::Throw) => self.throw_tag(),
            other => {
                self.never_suspends |= other == Some(Intrinsic::NeverSuspends);
                self.call(Call { no_return, ..self.direct(callee) });
                return Ok(());
            }
        }
        self.intrinsics.push(callee);
        Ok(())
    }

    /// Pops a call's arguments, and gives the types of its results.
    fn arguments(&mut self, call: &Call) -> (Values, Vec<ValType>) {
        let (signature, index) = match call.callee {
            Callee::Function(func) => (self.module.signature(func), 0),
            Callee::Indirect { ty, .. } => (&self.module.types[ty as usize], 1),
            Callee::Support(_) => unreachable!("the input calls none"),
        };
        (self.pop_many(signature.params().len() + index), signature.results().into())
    }

    fn call(&mut self, call: Call) {
        let (args, types) = self.arguments(&call);
        let results = self.b.new_values(&types);
        self.b.define(Op::Call(call), &args, &results);
        self.operands.extend(results);
        self.catch_call();
    }

    fn tail_call(&mut self, call: Call) {
        let (args, _) = self.arguments(&call);
        self.leave(Transfer::TailCall { call, native: true }, &args, Vec::new());
    }
}
