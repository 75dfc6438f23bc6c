//! Calls, which are sites where the callee may unwind.

use anyhow::Result;
use wasm_encoder::{FuncType, Instruction, ValType};

use super::Lowerer;
use super::operands::Until;
use crate::emit::plain_call;
use crate::input::Func;
use crate::input::intrinsic::Intrinsic;
use crate::ir::{Call, Callee, Kind, Op};
use crate::plan::Role;
use crate::planning::Effects;
use crate::symbols::Support;

impl<'a> Lowerer<'a, '_> {
    pub(super) fn call(&mut self, callee: Func, no_return: bool) -> Result<()> {
        let (cx, callee) = (self.cx, self.cx.module.callee(self.func, callee));
        let (target, signature) = (cx.planning.target(callee), cx.module.signature(callee));
        let plan = cx.plan(target);
        if !plan.effects.unwinds() || cx.planning.is_sealed(self.func, callee, no_return) {
            if let Some(instruction) = plain_call(cx, self.symbols, self.func, callee, no_return) {
                self.plain(instruction, signature.params().len() as u32, signature.results());
            }
            return Ok(());
        }
        match cx.module.intrinsic(target) {
            Some(Intrinsic::Catch) => return self.catch(target),
            Some(Intrinsic::Throw) => self.throw_tag(),
            Some(Intrinsic::Poll) => self.site(Kind::Poll, 0, &[]),
            _ if self.inline_allocation(target) => {}
            _ => self.call_site(self.direct(target), 0),
        }
        Ok(())
    }

    pub(super) fn direct(&self, target: Func) -> Call<'a> {
        let plan = self.cx.plan(target);
        let callee = match self.cx.module.intrinsic(target) {
            Some(Intrinsic::CallExport) => {
                Callee::FuelInLocal(self.symbols.support.index(&Support::CallExport))
            }
            Some(_) => Callee::Suspend,
            None if plan.fuel_in_global => {
                Callee::FuelInGlobal(Instruction::Call(self.symbols.function(target)))
            }
            None => Callee::FuelInLocal(self.symbols.function(target)),
        };
        Call {
            polls: plan.polls,
            ..new_call(callee, self.cx.module.signature(target), plan.effects)
        }
    }

    fn indirect_effects(&self, type_index: u32) -> Effects {
        self.cx.planning.indirect[self.cx.module.canonical_types[type_index as usize] as usize]
    }

    pub(super) fn call_indirect(&mut self, type_index: u32, table_index: u32) {
        let signature = &self.cx.module.types[type_index as usize];
        let instruction = Instruction::CallIndirect { type_index, table_index };
        match self.indirect_effects(type_index) {
            effects if effects.unwinds() => {
                self.call_site(new_call(Callee::FuelInGlobal(instruction), signature, effects), 1);
            }
            _ => self.plain(instruction, signature.params().len() as u32 + 1, signature.results()),
        }
    }

    pub(super) fn return_call(&mut self, callee: Func) -> Result<()> {
        let target = self.cx.planning.target(self.cx.module.callee(self.func, callee));
        if self.cx.module.defined().contains(&target) && self.cx.plan(target).effects.unwinds() {
            let callee =
                Callee::FuelInGlobal(Instruction::ReturnCall(self.symbols.function(target)));
            self.tail_call(Call { callee, ..self.direct(target) }, 0);
        } else {
            self.call(callee, false)?;
            if self.dead.is_none() {
                self.leave(Op::Return);
            }
        }
        Ok(())
    }

    pub(super) fn return_call_indirect(&mut self, type_index: u32, table_index: u32) {
        let callee =
            Callee::FuelInGlobal(Instruction::ReturnCallIndirect { type_index, table_index });
        let signature = &self.cx.module.types[type_index as usize];
        self.tail_call(new_call(callee, signature, self.indirect_effects(type_index)), 1);
    }

    fn tail_call(&mut self, call: Call<'a>, extra_operands: u32) {
        self.restore_entry_stack();
        let params = call.params + extra_operands;
        let site = self.function.new_site(Kind::Call(Call {
            params,
            tail: true,
            results: Vec::new(),
            ..call
        }));
        self.emit(Op::Site(site));
        self.leave(Op::Unreachable);
    }

    fn call_site(&mut self, mut call: Call<'a>, extra_operands: u32) {
        call.params += extra_operands;
        if call.effects.throws {
            call.handler = self.handler(self.frames.len());
        }
        let (params, results) = (call.params as usize, call.results.clone());
        self.site(Kind::Call(call), params, &results);
    }

    fn site(&mut self, kind: Kind<'a>, params: usize, results: &[ValType]) {
        let (floor, first_param) = (self.floor(), self.operands.len() - params);
        if first_param > floor {
            self.park(floor, Until::NextOperator);
            self.unpark(first_param);
        }
        self.pop(params);
        let site = self.function.new_site(kind);
        self.emit(Op::Site(site));
        self.push_results(results);
        if first_param > floor || results.len() > 1 {
            self.separate_results(self.own_operands());
        }
    }

    /// Marks the calls after which a library function has nothing left to do. Their frames are not
    /// saved, which is most of the cost of blocking in the runtime. Application code keeps every
    /// frame, for stack traces.
    pub(super) fn find_tail_calls(&mut self) {
        let (cx, function) = (self.cx, &mut self.function);
        if cx.module.role(self.func) != Role::Library
            || cx.plan(self.func).charge != 0
            || function.entry_stack.is_some()
        {
            return;
        }
        let returns = cx.module.signature(self.func).results();
        for (index, (op, _)) in function.ops.iter().enumerate() {
            let &Op::Site(site) = op else { continue };
            let Kind::Call(call) = &mut function.sites[site as usize].kind else { continue };
            let mut rest = function.ops[index + 1..]
                .iter()
                .map(|(op, _)| op)
                .filter(|op| !matches!(op, Op::Nop | Op::End(_)));
            let passes_on = match [rest.next(), rest.next(), rest.next()] {
                [Some(Op::Return), ..] => returns.is_empty() || call.results == returns,
                [Some(Op::Plain(Instruction::Drop, ..)), Some(Op::Return), _] => returns.is_empty(),
                [Some(Op::Set(set)), Some(Op::Get(get)), Some(Op::Return)] => {
                    set == get && call.results == returns
                }
                _ => false,
            };
            call.tail |= passes_on && call.handler.is_none();
        }
    }
}

fn new_call<'a>(callee: Callee<'a>, signature: &FuncType, effects: Effects) -> Call<'a> {
    let (params, results) = (signature.params().len() as u32, signature.results().to_vec());
    Call { callee, params, results, effects, polls: false, handler: None, tail: false }
}
