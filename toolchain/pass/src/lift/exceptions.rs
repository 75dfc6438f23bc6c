//! Exceptions, in either encoding, as plain code.
//!
//! A real throw would fly past the frames that are saved on the heap. So a throw puts its tag and
//! payload in globals and unwinds as a suspension does, but saves nothing; a call inside a `try`
//! branches to that `try`'s handler when it sees this.

use std::collections::HashSet;

use anyhow::{Context, Result};
use wasm_encoder::Instruction::*;
use wasm_encoder::ValType::I32;
use wasmparser::{BlockType, Catch};

use super::Lifter;
use super::control::Construct;
use crate::ir::{BlockId, Call, Callee, Edge, Function, Hint, Op, Transfer, Value};
use crate::symbols::{Func, Global};

pub struct Try {
    /// Where an exception goes that no clause so far has taken, once one may.
    next: Option<BlockId>,
    /// Still in the body, whose exceptions this `try` sees.
    in_body: bool,
    /// The clauses of a `try_table`.
    table: Vec<Catch>,
    /// The head of the root chain as the `try` found it.
    root_chain: Option<Value>,
    /// In a `catch`: the exception, for a `rethrow`.
    caught: Vec<(Global, Value)>,
}

/// The blocks that start a `catch_all`, and those that end with a throw.
#[derive(Default)]
pub struct Flow {
    catch_alls: Vec<BlockId>,
    throws: HashSet<BlockId>,
}

impl Flow {
    /// C++ and Rust use `catch_all` only to clean up and throw again, or to abort. One from which
    /// the function can return may be there to stop the host's exceptions, which it could not see.
    pub fn swallows_everything(self, function: &Function) -> bool {
        let Flow { catch_alls: mut pending, throws: mut seen } = self;
        while let Some(block) = pending.pop() {
            let exit = &function.blocks[block].exit;
            if !seen.insert(block) {
                continue;
            }
            match exit.transfer {
                Transfer::Return | Transfer::TailCall { .. } => return true,
                Transfer::Catch => pending.push(exit.edges[0].target),
                _ => pending.extend(exit.edges.iter().map(|edge| edge.target)),
            }
        }
        false
    }
}

impl Lifter<'_, '_> {
    fn try_at(&mut self, index: usize) -> Option<&mut Try> {
        match &mut self.frames[index].kind {
            Construct::Try(state) => Some(state),
            _ => None,
        }
    }

    fn innermost_try(&mut self) -> &mut Try {
        self.try_at(self.frames.len() - 1).expect("a clause follows `try`")
    }

    /// The handler of an exception raised inside the outermost `frames` constructs.
    fn handler(&mut self, frames: usize) -> Option<BlockId> {
        let open = if self.has_exceptions { &mut self.frames[..frames] } else { return None };
        open.iter_mut().rev().find_map(|frame| match &mut frame.kind {
            Construct::Try(Try { in_body: true, next, .. }) => {
                Some(*next.get_or_insert_with(|| self.b.new_block(&[])))
            }
            _ => None,
        })
    }

    /// Follows a call. Lowering removes the edge if the callee cannot throw.
    pub(super) fn catch_call(&mut self) {
        if let Some(handler) = self.handler(self.frames.len()) {
            let next = self.b.new_block(&[]);
            self.b.end(Transfer::Catch, &[], vec![Edge::to(next, &[]), Edge::to(handler, &[])]);
            self.b.start(next);
        }
    }

    /// Sends the exception in the globals on from inside the outermost `frames` constructs.
    fn raise(&mut self, frames: usize) {
        self.has_exceptions = true;
        self.flow.throws.insert(self.b.current());
        match self.handler(frames) {
            Some(handler) => self.leave(Transfer::Jump, &[], vec![Edge::to(handler, &[])]),
            None => self.leave(Transfer::Escape, &[], Vec::new()),
        }
    }

    pub(super) fn open_try(&mut self, ty: BlockType, table: Vec<Catch>) -> Result<()> {
        self.has_exceptions = true;
        self.open_block(ty)?;
        let root_chain = self.runtime.map(|runtime| {
            let (memory, ty) = (runtime.memory, runtime.memory.word.ty());
            let origin = self.b.zero(ty);
            self.b.peek(memory.load(ty, runtime.record.root_chain()), origin, ty)
        });
        let state = Try { next: None, in_body: true, table, root_chain, caught: Vec::new() };
        self.frame().kind = Construct::Try(state);
        Ok(())
    }

    /// Ends the body or the clause before, and lands where an exception not yet taken goes.
    fn land_untaken(&mut self) {
        self.finish_arm();
        let state = self.innermost_try();
        let (next, from_body) = (state.next.take(), std::mem::take(&mut state.in_body));
        let root_chain = state.root_chain.filter(|_| from_body);
        let Some(next) = next else { return };
        self.land(next);
        if let Some((runtime, head)) = self.runtime.zip(root_chain) {
            let (memory, ty) = (runtime.memory, runtime.memory.word.ty());
            let origin = self.b.zero(ty);
            self.b.effect(memory.store(ty, runtime.record.root_chain()), &[origin, head]);
            self.b.define(Op::Handler, &[], &[]);
        }
    }

    /// Starts a clause, which an exception of another tag passes by. Returns whether it is reached.
    fn open_clause(&mut self, tag: Option<u32>) -> bool {
        self.land_untaken();
        if self.dead.is_some() {
            return false;
        }
        if let Some(tag) = tag {
            let (next, thrown) = (self.b.new_block(&[]), self.read(Global::Thrown));
            let differs = self.b.with_constant(I32Ne, thrown, i64::from(tag) + 1);
            self.b.branch_if(differs, Edge::to(next, &[]), Hint::None);
            self.innermost_try().next = Some(next);
        } else {
            self.flow.catch_alls.push(self.b.current());
        }
        true
    }

    pub(super) fn read(&mut self, global: Global) -> Value {
        self.b.op(Op::GetGlobal(global), &[], global.ty(crate::input::word_of(self.runtime)))
    }

    fn set_thrown(&mut self, tag: i64) {
        let tag = self.b.integer(I32, tag);
        self.b.set_global(Global::Thrown, tag);
    }

    /// A clause has taken the exception, and what that carried is no longer kept alive for it.
    fn end_flight(&mut self) {
        self.set_thrown(0);
        for global in self.payload_globals() {
            if let Global::PayloadReference(ty, _) = global {
                let null = self.b.zero(ty);
                self.b.set_global(global, null);
            }
        }
    }

    pub(super) fn open_catch(&mut self, tag: Option<u32>) {
        if self.open_clause(tag) {
            let globals = [Global::Thrown].into_iter().chain(self.payload_globals());
            self.innermost_try().caught = globals.map(|it| (it, self.read(it))).collect();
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
        self.set_thrown(i64::from(tag) + 1);
        self.raise(self.frames.len());
    }

    /// The intrinsic `throw`.
    pub(super) fn throw_tag(&mut self) {
        let tag = self.pop();
        self.b.set_global(Global::Thrown, tag);
        self.raise(self.frames.len());
    }

    /// The intrinsic `catch`: a `try` around an indirect call, whose handler has no code of LLVM's
    /// to put the goroutine's stack back.
    pub(super) fn catch(&mut self, intrinsic: Func) -> Result<()> {
        let runtime = self.runtime.expect("a module with intrinsics has the runtime");
        let ty = self.module.body_type(intrinsic).context("no function could be a body")?;
        let (argument, mut body) = (self.pop(), self.pop());
        let stack = [Global::StackPointer, Global::StackLimit].map(|it| (it, self.read(it)));
        self.open_try(BlockType::Type(wasmparser::ValType::I32), Vec::new())?;
        let table_word = self.module.tables[runtime.table as usize].0;
        if let Some(convert) = runtime.memory.word.convert_to(table_word) {
            body = self.b.wasm(convert, &[body], table_word.ty());
        }
        self.operands.extend([argument, body]);
        self.call(Call::new(Callee::Indirect { ty, table: runtime.table }));
        let returned = self.b.zero(I32);
        self.operands.push(returned);
        self.land_untaken();
        stack.into_iter().for_each(|(global, value)| self.b.set_global(global, value));
        let tag = self.read(Global::Thrown);
        self.operands.push(tag);
        self.set_thrown(0);
        self.close()
    }

    pub(super) fn rethrow(&mut self, depth: u32) {
        let state = self.try_at(self.frames.len() - 1 - depth as usize);
        for (global, value) in state.expect("it names a `catch`").caught.clone() {
            self.b.set_global(global, value);
        }
        self.raise(self.frames.len());
    }

    pub(super) fn throw_ref(&mut self) {
        let exception = self.pop();
        let (tag, not_null) = (self.lane(exception, 0), self.b.new_block(&[]));
        self.b.branch_if(tag, Edge::to(not_null, &[]), Hint::None);
        self.land(not_null);
        for (lane, global) in self.exnref_lanes() {
            let cell = self.lane(exception, lane);
            self.b.set_global(global, cell);
        }
        self.raise(self.frames.len());
    }
}
