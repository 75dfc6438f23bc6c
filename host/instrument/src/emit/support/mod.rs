//! The functions that the pass adds.

mod driving;
mod leave;
mod references;

pub use references::forget;

use std::mem::offset_of;

use cowrt_abi::host::Port;
use wasm_encoder::ValType::I32;
use wasm_encoder::{Instruction, Instruction::*, RefType, ValType};

use super::code::{Body, Code};
use crate::context::Context;
use crate::fuel::{self, BASE_DEPTH};
use crate::input::Func;
use crate::ir::Hint;
use crate::symbols::Global::{self, *};
use crate::symbols::{Support, Symbols, numbered};

struct Writer<'w, 'a> {
    cx: &'w Context<'a>,
    symbols: &'w Symbols,
    code: Code,
    params: u32,
    locals: Vec<ValType>,
}

/// `scratch` is the offset in the reserve of room for one frame, past all that unwinding writes.
/// `handles` says where the saved frame of each of the module's own functions has references.
pub fn emit(
    cx: &Context,
    symbols: &Symbols,
    support: Support,
    scratch: u64,
    handles: &[Vec<(RefType, u32)>],
) -> Body {
    let params = support.signature(cx).params().len() as u32;
    let mut writer = Writer { cx, symbols, code: Code::new(0, false), params, locals: Vec::new() };
    match support {
        Support::Leave => writer.leave(scratch),
        Support::LeaveStaged => writer.leave_staged(),
        Support::Stage => writer.stage(),
        Support::GrowStack => writer.grow_stack(),
        Support::CheckStack => writer.check_stack(),
        Support::Uncaught => _ = writer.code.ops([I32Const(0), symbols.set(Thrown), Unreachable]),
        Support::Start => writer.start(),
        Support::Enter => writer.enter(),
        Support::EnterExport => writer.enter_export(),
        Support::EnterAside => writer.enter_aside(),
        Support::Resume => writer.resume(),
        Support::ResumeChunk(chunk) => writer.resume_chunk(chunk),
        Support::CallExport => writer.call_export(None),
        Support::Stash(ty) => writer.stash(ty),
        Support::Unstash(ty) => writer.unstash(ty),
        Support::Discard => writer.discard(handles),
        Support::Export(func) if symbols.exports.find(&func).is_some() => writer.run_export(func),
        Support::Export(func) | Support::Seal(func) => writer.call_to_the_end(func),
        Support::Describe => super::trace_table::emit_describe(cx, &mut writer.code),
    }
    writer.code.finish(&writer.locals)
}

impl Writer<'_, '_> {
    fn local(&mut self, ty: ValType) -> u32 {
        self.locals.push(ty);
        self.params + self.locals.len() as u32 - 1
    }

    fn get(&self, global: Global) -> Instruction<'static> {
        self.symbols.get(global)
    }

    fn set(&self, global: Global) -> Instruction<'static> {
        self.symbols.set(global)
    }

    /// Turns a budget on the stack into the high field of fuel.
    fn polls_to_fuel(&mut self) {
        self.code.ops([I32Const(1), I32Sub, I32Const(fuel::POLL_SHIFT), I32Shl]);
    }

    fn grow_stack(&mut self) {
        let hook = self.symbols.function(self.cx.runtime().hooks.grow_stack);
        self.code.ops([
            LocalGet(0),
            LocalGet(1),
            Call(hook),
            self.set(StackPointer),
            self.get(StackPointer),
        ]);
    }

    /// As [`Self::grow_stack`], but what would have to move is asked for again as more than any stack.
    fn check_stack(&mut self) {
        let (word, grow) = (self.cx.runtime().memory.word, self.symbols.call(Support::GrowStack));
        self.code.ops([LocalGet(0), LocalGet(1), grow.clone(), LocalGet(0), word.eq()]);
        self.code.if_(Hint::Likely).ops([LocalGet(0), Return]).end();
        self.code.ops([LocalGet(0), word.constant(u64::MAX), grow]);
    }

    /// Runs an export as a goroutine.
    fn run_export(&mut self, func: Func) {
        let (signature, symbols) = (self.cx.module.signature(func), self.symbols);
        for (param, (ty, n)) in (0..).zip(numbered(signature.params())) {
            self.code.ops([LocalGet(param), symbols.set(Argument(ty, n))]);
        }
        let hook = symbols.function(self.cx.runtime().hooks.run_export);
        // The call may be nested in another, whose handlers go back to its own driver's stack.
        let outer = self.local(self.cx.runtime().memory.word.ty());
        self.code.ops([self.get(SharedStack), LocalSet(outer)]);
        let outer_depth = self.local(I32);
        self.code.ops([self.get(BaseDepth), LocalSet(outer_depth)]);
        self.deepen_if_nested();
        self.code.ops([I32Const(symbols.exports.index(&func) as i32), Call(hook)]);
        self.code.ops([LocalGet(outer_depth), self.set(BaseDepth)]);
        self.code.ops([LocalGet(outer), self.set(SharedStack)]);
        // A call through the table from outside any goroutine then meets the slow path at once.
        self.code.ops([I32Const(BASE_DEPTH), self.set(Fuel)]);
        self.code.ops(
            numbered(signature.results()).into_iter().map(|(ty, n)| symbols.get(Result(ty, n))),
        );
        self.code.ops(forget(symbols, signature.params(), Argument));
        self.code.ops(forget(symbols, signature.results(), Result));
    }

    fn deepen_if_nested(&mut self) {
        let runtime = self.cx.runtime();
        let Some(protocol) = runtime.hooks.protocol else { return };
        let caller = runtime.memory.load(I32, offset_of!(Port, caller) as u64);
        self.code.ops([runtime.memory.word.constant(protocol.port), caller]).if_(Hint::Unlikely);
        self.code.ops([I32Const(fuel::DEEP), I32Const(fuel::DEEP), self.get(BaseDepth), I32Sub]);
        self.code.ops([I32Const(fuel::NESTED_SHIFT), I32ShrU]);
        self.code.ops([I32Const(fuel::LEAST_NESTED_DEPTH), I32Or, I32Sub, self.set(BaseDepth)]);
        self.code.end();
    }

    /// Calls a function where nothing can be unwound, and traps if it unwinds.
    fn call_to_the_end(&mut self, func: Func) {
        let callee = Call(self.symbols.function(func));
        self.code.ops((0..self.params).map(LocalGet));
        if self.cx.plan(func).fuel_in_global {
            let outer = self.local(I32);
            self.code.ops([
                self.get(Fuel),
                LocalSet(outer),
                I32Const(fuel::PLENTY),
                self.set(Fuel),
                callee,
            ]);
            self.code.ops([self.get(Fuel), LocalGet(outer), self.set(Fuel)]);
        } else {
            self.code.ops([I32Const(fuel::PLENTY), callee]);
        }
        self.code.op(&I32Eqz).if_(Hint::None);
        if self.cx.planning.has_exceptions {
            self.code
                .op(&self.get(Thrown))
                .if_(Hint::None)
                .op(&self.symbols.call(Support::Uncaught))
                .end();
        }
        self.code.op(&Unreachable).end();
    }
}
