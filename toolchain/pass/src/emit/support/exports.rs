//! What stands between the host and an export.

use std::mem::offset_of;

use cowrt_abi::component::{AGAIN, Hook};
use cowrt_abi::host::{Port, mode};
use cowrt_abi::part;
use wasm_encoder::Instruction::*;
use wasm_encoder::ValType::{self, I32, I64};

use super::{Writer, forget};
use crate::context::Context;
use crate::emit::link::entry;
use crate::fuel::{self, BASE_DEPTH};
use crate::input::Added;
use crate::ir::Hint;
use crate::symbols::Global::*;
use crate::symbols::{Func, Global, Support, numbered};

/// A command starts the runtime even if it never suspends, so that settings are checked. Any export of a Rust guest
/// does, since it may not begin while a goroutine is held.
pub fn runs_as_goroutine(cx: &Context, func: Func) -> bool {
    cx.runtime.is_some()
        && !cx.module.canonical.contains(&func)
        && (cx.plan(func).effects.suspends
            || cx.module.command == Some(func)
            || cx.module.is_rust && cx.module.defined().contains(&func))
}

impl Writer<'_, '_> {
    /// The exports that run as goroutines, by the number that the runtime is given.
    fn goroutine_exports(&self) -> Vec<Func> {
        let mut all = self.cx.module.entries.clone();
        all.retain(|&func| runs_as_goroutine(self.cx, func));
        all.sort_unstable();
        all.dedup();
        all
    }

    /// `(export, fuel) -> fuel`.
    pub(super) fn call_export(&mut self) {
        self.code.op(&LocalGet(1)).set(Fuel);
        self.call_chosen_export();
    }

    /// Calls the export whose number is in local 0 with the fuel in its global, and pushes the new fuel.
    pub(super) fn call_chosen_export(&mut self) {
        let (cx, exports) = (self.cx, self.goroutine_exports());
        self.code.boundary();
        self.code.op(&LocalGet(0));
        self.switch_of_calls(&exports, |code, case| {
            for (ty, n) in numbered(cx.module.signature(exports[case]).params()) {
                code.get(Argument(ty, n));
            }
        });
    }

    /// Runs an export as a goroutine.
    pub(super) fn run_export(&mut self, func: Func) {
        let (signature, again) = (self.cx.module.signature(func), self.code.label());
        self.code.loop_(again);
        for (param, (ty, n)) in (0..).zip(numbered(signature.params())) {
            self.code.op(&LocalGet(param)).set(Argument(ty, n));
        }
        self.show(signature.params(), Argument);
        // The call may be nested in another, whose handlers go back to its own driver's stack.
        let outer =
            [SharedStack, BaseDepth].map(|global| (global, self.local(global.ty(self.word))));
        outer.iter().for_each(|&(global, local)| _ = self.code.get(global).op(&LocalSet(local)));
        self.deepen_if_nested();
        let number = self.goroutine_exports().partition_point(|&other| other < func);
        let (hooks, answer) = (self.cx.runtime().hooks, self.local(I32));
        let is_task = matches!(self.cx.module.added(func), Some(Added::Task { .. }));
        let hook = hooks.async_calls().map(|it| it[if is_task { Hook::Start } else { Hook::Call }]);
        self.code.op(&I32Const(number as i32)).call(hook.unwrap_or(hooks.run_export));
        self.code.op(&LocalSet(answer));
        outer.iter().for_each(|&(global, local)| _ = self.code.op(&LocalGet(local)).set(global));
        self.code.op(&LocalGet(answer));
        if is_task {
            self.code.ops([I32Const(AGAIN as i32), I32Ne]);
        }
        self.code.branch(again, false, Hint::Unlikely).end();
        // A call through the table from outside any goroutine then meets the slow path at once.
        self.code.op(&I32Const(BASE_DEPTH)).set(Fuel);
        if is_task {
            self.code.op(&LocalGet(answer));
        } else {
            self.show(signature.results(), Result);
            self.push_results(signature.results());
        }
        forget(&mut self.code, signature.params(), Argument);
    }

    /// Calls the function in a slot as the host would call an export.
    pub(super) fn thunk(&mut self, slot: u64, func: Func) {
        let module = &self.cx.module;
        let table = module.shared_table.as_ref().expect("only such a table has thunks");
        self.code.op(&module.tables[table.private as usize].0.constant(slot));
        self.code.ops((0..self.params).map(LocalGet));
        self.code.with(Call(0), entry(self.cx, table.gateways[&module.canonical_type(func)]));
    }

    /// Tells a Rust guest's runtime that the host has been [shown](cowrt_abi::image::Image::shown) the integers in these globals.
    fn show(&mut self, types: &[ValType], global: fn(ValType, u32) -> Global) {
        let hooks = self.cx.runtime().hooks.rust;
        let Some(hooks) = hooks.filter(|_| self.cx.parts.contains(&part::orphans::NAME)) else {
            return;
        };
        for (ty, n) in numbered(types).into_iter().filter(|(ty, _)| matches!(ty, I32 | I64)) {
            self.code
                .get(global(ty, n))
                .ops((ty == I32).then_some(I64ExtendI32U))
                .call(hooks.shown);
        }
    }

    fn deepen_if_nested(&mut self) {
        let Some(protocol) = self.cx.runtime().hooks.protocol else { return };
        let caller = self.memory().load(I32, offset_of!(Port, caller) as u64);
        self.code.ops([self.word.constant(protocol.port), caller]).if_(Hint::Unlikely);
        self.code.ops([I32Const(fuel::DEEP), I32Const(fuel::DEEP)]).get(BaseDepth).op(&I32Sub);
        self.code.ops([I32Const(fuel::NESTED_SHIFT), I32ShrU]);
        self.code.ops([I32Const(fuel::LEAST_NESTED_DEPTH), I32Or, I32Sub]).set(BaseDepth).end();
    }

    /// Calls one of the Canonical ABI's own functions, which comes between two goroutines or in the middle of one. It gets
    /// room on the system stack, and the runtime is told not to collect.
    pub(super) fn call_canonical(&mut self, func: Func) {
        const STACK_BYTES: u64 = 16 << 10;
        let (runtime, word, memory) = (self.cx.runtime(), self.word, self.memory());
        let (Some(protocol), Some(system)) = (runtime.hooks.protocol, runtime.stack_pointer) else {
            return self.call_to_the_end(func);
        };
        let (port, field) = (word.constant(protocol.port), offset_of!(Port, mode) as u64);
        let kept = [StackPointer, StackLimit].map(|global| (global, self.local(word.ty())));
        kept.iter().for_each(|&(global, local)| _ = self.code.get(global).op(&LocalSet(local)));
        let (outer_mode, top) = (self.local(I32), self.local(word.ty()));
        self.code.ops([port.clone(), memory.load(I32, field), LocalSet(outer_mode)]);
        self.code.ops([port.clone(), I32Const(mode::CANONICAL as i32), memory.store(I32, field)]);
        self.code.ops([GlobalGet(system), LocalTee(top)]).set(StackPointer);
        self.code.ops([LocalGet(top), word.constant(STACK_BYTES), word.sub()]).set(StackLimit);
        self.code.get(StackLimit).op(&GlobalSet(system));
        self.call_to_the_end(func);
        self.code.ops([
            LocalGet(top),
            GlobalSet(system),
            port,
            LocalGet(outer_mode),
            memory.store(I32, field),
        ]);
        kept.iter().for_each(|&(global, local)| _ = self.code.op(&LocalGet(local)).set(global));
    }

    /// Calls a function where nothing can be unwound, and traps if it unwinds.
    pub(super) fn call_to_the_end(&mut self, func: Func) {
        self.code.ops((0..self.params).map(LocalGet));
        if self.cx.plan(func).fuel_in_global {
            let outer = self.local(I32);
            self.code.get(Fuel).ops([LocalSet(outer), I32Const(fuel::PLENTY)]).set(Fuel).call(func);
            self.code.get(Fuel).op(&LocalGet(outer)).set(Fuel);
        } else {
            let widen = self.cx.plan(func).widens_fuel.then_some(I64ExtendI32U);
            self.code.op(&I32Const(fuel::PLENTY)).ops(widen).call(func);
        }
        self.code.op(&I32Eqz).if_(Hint::None);
        if self.cx.planning.has_exceptions {
            self.code.get(Thrown).if_(Hint::None).support(Support::Uncaught).end();
        }
        self.code.op(&Unreachable).end();
    }
}
