//! Exceptions, in either encoding, as plain code.
//!
//! A real throw would fly past the frames that are saved on the heap. So a throw puts its tag and
//! payload in globals and unwinds as a suspension does, but saves nothing; a call inside a `try`
//! branches to that `try`'s landing when it sees this.

use anyhow::{Context, Result};
use wasm_encoder::Instruction::*;
use wasm_encoder::ValType::{I32, V128};
use wasmparser::{BlockType, Catch};

use super::Lowerer;
use super::control::Construct;
use super::operands::Temp;
use crate::input::Func;
use crate::ir::{Hint, Label, Op};
use crate::symbols::Global;
use crate::word::zero;

pub struct Try {
    /// Where an exception goes that no clause so far has taken; none after a `catch_all`.
    next: Option<Label>,
    /// Something branches there.
    next_reached: bool,
    /// Still in the body, whose exceptions this `try` sees.
    in_body: bool,
    /// The clauses of a `try_table`.
    table: Vec<Catch>,
    /// In a `catch`: room for the ops that keep the exception, until a `rethrow` needs them.
    room_to_keep: Option<usize>,
}

impl Lowerer<'_, '_> {
    fn try_at(&mut self, index: usize) -> Option<&mut Try> {
        match &mut self.frames[index].kind {
            Construct::Try(state) => Some(state),
            _ => None,
        }
    }

    fn innermost_try(&mut self) -> &mut Try {
        self.try_at(self.frames.len() - 1).expect("a clause follows `try`")
    }

    /// The landing for an exception raised inside the outermost `frames` constructs.
    pub(super) fn handler(&mut self, frames: usize) -> Option<Label> {
        (0..frames).rev().find_map(|index| {
            let state = self.try_at(index).filter(|state| state.in_body)?;
            state.next_reached = true;
            state.next
        })
    }

    /// Sends the exception in the globals on from inside the outermost `frames` constructs.
    fn raise(&mut self, frames: usize) {
        self.emit(Op::BeginThrow);
        match self.handler(frames) {
            Some(landing) => self.leave(Op::Br(landing)),
            None => self.leave(Op::Escape),
        }
    }

    pub(super) fn open_try(&mut self, ty: BlockType, table: Option<Vec<Catch>>) -> Result<()> {
        let label = self.push_frame(ty)?;
        if let Some(runtime) = &self.cx.runtime {
            let (memory, ty) = (runtime.memory, runtime.memory.word.ty());
            let chain = self.temp(Temp::RootChain(self.frames.len()), ty);
            self.compute(memory.word.constant(0), 0, ty);
            self.compute(memory.load(ty, runtime.record.root_chain()), 1, ty);
            self.set(chain);
        }
        self.emit(Op::Block(label));
        // No lowered code comes here from an import, but the clauses must be seen to be checked.
        let next_reached = !self.cx.module.host_imports.is_empty();
        let (next, table) = (Some(self.new_block()), table.unwrap_or_default());
        self.frame().kind =
            Construct::Try(Try { next, next_reached, in_body: true, table, room_to_keep: None });
        self.unpark(self.floor());
        Ok(())
    }

    /// Ends the body or the clause before, and lands where an exception not yet taken goes.
    fn land_untaken(&mut self) {
        self.finish_arm();
        let state = self.innermost_try();
        let (next, from_body) = (state.next.take(), std::mem::take(&mut state.in_body));
        let Some(next) = next.filter(|_| std::mem::take(&mut state.next_reached)) else { return };
        self.land(next);
        if !from_body {
            return;
        }
        self.emit(Op::BeginHandler);
        let Some(runtime) = &self.cx.runtime else { return };
        let (memory, ty) = (runtime.memory, runtime.memory.word.ty());
        let chain = self.temp(Temp::RootChain(self.frames.len()), ty);
        self.compute(memory.word.constant(0), 0, ty);
        self.get(chain);
        self.consume(memory.store(ty, runtime.record.root_chain()), 2);
        // The handler's own code restores the goroutine's stack, not the one that its callees share.
        if let Some(shared) =
            runtime.stack_pointer.filter(|_| self.cx.plan(self.func).effects.suspends)
        {
            self.compute(self.symbols.get(Global::SharedStack), 0, ty);
            self.consume(GlobalSet(shared), 1);
        }
    }

    /// Starts a clause, which an exception of another tag passes by. Returns whether it is reached.
    fn open_clause(&mut self, tag: Option<u32>) -> bool {
        self.land_untaken();
        if let Some(tag) = tag.filter(|_| self.dead.is_none()) {
            let next = self.new_block();
            self.compute(self.symbols.get(Global::Thrown), 0, I32);
            self.compute(I32Const(tag as i32 + 1), 0, I32);
            self.compute(I32Ne, 2, I32);
            self.branch_if(next, Hint::None);
            let state = self.innermost_try();
            (state.next, state.next_reached) = (Some(next), true);
        } else if self.dead.is_none() {
            self.emit(Op::CatchAll);
        }
        self.dead.is_none()
    }

    fn set_thrown(&mut self, value: i32) {
        self.compute(I32Const(value), 0, I32);
        self.consume(self.symbols.set(Global::Thrown), 1);
    }

    /// A clause has taken the exception, and what that carried is no longer kept alive for it.
    fn end_flight(&mut self) {
        self.set_thrown(0);
        for global in self.exception_globals() {
            if let Global::PayloadReference(ty, _) = global {
                self.compute(zero(ty), 0, ty);
                self.consume(self.symbols.set(global), 1);
            }
        }
    }

    /// The globals that hold an exception in flight.
    fn exception_globals(&self) -> Vec<Global> {
        let holds = |global: &Global| {
            matches!(global, Global::Thrown | Global::Payload(_) | Global::PayloadReference(..))
        };
        self.symbols.globals.added.iter().copied().filter(holds).collect()
    }

    pub(super) fn open_catch(&mut self, tag: Option<u32>) {
        if self.open_clause(tag) {
            self.innermost_try().room_to_keep = Some(self.function.ops.len());
            (0..2 * self.exception_globals().len()).for_each(|_| self.emit(Op::Nop));
            self.last_empty = self.function.ops.len();
            tag.into_iter().for_each(|tag| self.load_payload(tag));
            self.end_flight();
        }
    }

    pub(super) fn close_try(&mut self) -> Result<()> {
        for clause in std::mem::take(&mut self.innermost_try().table) {
            let (tag, as_ref, label) = match clause {
                Catch::One { tag, label } => (Some(tag), false, label),
                Catch::OneRef { tag, label } => (Some(tag), true, label),
                Catch::All { label } => (None, false, label),
                Catch::AllRef { label } => (None, true, label),
            };
            if self.open_clause(tag) {
                tag.into_iter().for_each(|tag| self.load_payload(tag));
                if as_ref {
                    self.load_exnref(tag)?;
                }
                self.end_flight();
                self.br(label + 1);
            }
        }
        self.pass_on(self.frames.len() - 1);
        Ok(())
    }

    pub(super) fn delegate(&mut self, depth: u32) -> Result<()> {
        self.pass_on(self.frames.len() - 1 - depth as usize);
        self.close()
    }

    /// Ends a `try`: what it has not taken is raised inside the outermost `frames` constructs.
    fn pass_on(&mut self, frames: usize) {
        self.land_untaken();
        if self.dead.is_none() {
            self.raise(frames);
        }
        self.frame().kind = Construct::Block;
    }

    pub(super) fn throw(&mut self, tag: u32) {
        self.store_payload(tag);
        self.set_thrown(tag as i32 + 1);
        self.raise(self.frames.len());
    }

    /// The intrinsic `throw`.
    pub(super) fn throw_tag(&mut self) {
        self.consume(self.symbols.set(Global::Thrown), 1);
        self.raise(self.frames.len());
    }

    /// The intrinsic `catch`: a `try` around an indirect call, whose handler has no code of LLVM's
    /// to put the goroutine's stack back.
    pub(super) fn catch(&mut self, intrinsic: Func) -> Result<()> {
        let (runtime, symbols) = (self.cx.runtime(), self.symbols);
        let body_type =
            self.cx.module.body_type(intrinsic).context("no function could be a body")?;
        let (word, depth) = (runtime.memory.word, self.frames.len());
        let [argument, body, pointer, limit] =
            [0, 1, 2, 3].map(|n| self.temp(Temp::Caught(depth, n), word.ty()));
        let stack = [(pointer, Global::StackPointer), (limit, Global::StackLimit)];
        self.set(argument);
        self.set(body);
        for (local, global) in stack {
            self.compute(symbols.get(global), 0, word.ty());
            self.set(local);
        }
        self.open_try(BlockType::Type(wasmparser::ValType::I32), None)?;
        self.get(argument);
        self.get(body);
        let table_word = self.cx.module.tables[runtime.table as usize].0;
        if let Some(convert) = word.convert_to(table_word) {
            self.compute(convert, 1, table_word.ty());
        }
        self.call_indirect(body_type, runtime.table);
        self.compute(I32Const(0), 0, I32);
        if self.open_clause(None) {
            for (local, global) in stack {
                self.get(local);
                self.consume(symbols.set(global), 1);
            }
            self.compute(symbols.get(Global::Thrown), 0, I32);
            self.set_thrown(0);
        }
        self.close()
    }

    pub(super) fn rethrow(&mut self, depth: u32) {
        let index = self.frames.len() - 1 - depth as usize;
        let room = self.try_at(index).and_then(|state| state.room_to_keep.take());
        for (n, global) in self.exception_globals().into_iter().enumerate() {
            let kept = self.temp(Temp::Caught(index, n as u32), global.ty(self.cx));
            if let Some(room) = room {
                self.function.ops[room + 2 * n].0 = Op::Plain(self.symbols.get(global), 0, 1);
                self.function.ops[room + 2 * n + 1].0 = Op::Set(kept);
            }
            self.get(kept);
            self.consume(self.symbols.set(global), 1);
        }
        self.raise(self.frames.len());
    }

    pub(super) fn throw_ref(&mut self) {
        let exception = self.temp(Temp::Scratch(0), V128);
        self.set(exception);
        while self.own_operands() > 0 {
            self.consume(Drop, 1);
        }
        let not_null = self.new_block();
        self.get(exception);
        self.compute(I32x4ExtractLane(0), 1, I32);
        self.branch_if(not_null, Hint::None);
        self.leave(Op::Unreachable);
        self.land(not_null);
        for (lane, global) in self.exnref_lanes() {
            self.get(exception);
            self.compute(I32x4ExtractLane(lane), 1, I32);
            self.consume(self.symbols.set(global), 1);
        }
        self.raise(self.frames.len());
    }
}
