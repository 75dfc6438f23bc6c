//! The driver's ways into a goroutine.

use std::mem::offset_of;

use cowrt_abi::frame::Header;
use wasm_encoder::ValType::I32;
use wasm_encoder::{BlockType, FuncType, Instruction::*};

use super::Writer;
use crate::emit::code::Code;
use crate::fuel::{self, DEPTH_MASK};
use crate::input::Func;
use crate::ir::{Hint, Label};
use crate::symbols::{Global::*, RESUME_CHUNK, Support, numbered};
use crate::word::zero;

impl Writer<'_, '_> {
    pub(super) fn start(&mut self) {
        self.code.ops([LocalGet(0), self.set(Reserve), LocalGet(0), self.set(Cursor), LocalGet(1)]);
        self.polls_to_fuel();
        self.code.ops([self.set(SavedFuel), I32Const(0), self.set(Thrown)]);
    }

    /// Pushes the saved budget with the depth of a goroutine that has no frames.
    fn begin_driving(&mut self) {
        if let Some(shared) =
            self.cx.runtime().stack_pointer.filter(|_| self.cx.planning.has_exceptions)
        {
            self.code.ops([GlobalGet(shared), self.set(SharedStack)]);
        }
        self.code.ops([
            self.get(SavedFuel),
            I32Const(!DEPTH_MASK),
            I32And,
            self.get(BaseDepth),
            I32Or,
        ]);
    }

    /// Takes the fuel that a goroutine came back with, and gives the driver its answer.
    fn end_driving(&mut self) {
        let (fuel, none) = (self.local(I32), self.cx.runtime().memory.word.constant(0));
        self.code.op(&LocalTee(fuel)).if_(Hint::None);
        self.code.ops([LocalGet(fuel), self.set(SavedFuel), none.clone(), Return]).end();
        if self.cx.planning.has_exceptions {
            self.code.op(&self.get(Thrown)).if_(Hint::None).ops([none, Return]).end();
        }
        self.code.ops([self.get(Cursor), self.get(Reserve), self.set(Cursor)]);
    }

    pub(super) fn enter(&mut self) {
        let runtime = self.cx.runtime();
        let body = FuncType::new([runtime.memory.word.ty()], []);
        self.begin_driving();
        self.code.ops([self.set(Fuel), LocalGet(1), LocalGet(0)]);
        self.code
            .ops(runtime.memory.word.convert_to(self.cx.module.tables[runtime.table as usize].0));
        self.code.op(&CallIndirect {
            type_index: self.symbols.types.index(&body),
            table_index: runtime.table,
        });
        self.code.op(&self.get(Fuel));
        self.end_driving();
    }

    pub(super) fn enter_export(&mut self) {
        let fuel = self.local(I32);
        self.begin_driving();
        self.code.op(&LocalSet(fuel));
        let done = self.code.new_block(BlockType::Result(I32));
        self.call_export(Some(done));
        self.code.end();
        self.end_driving();
    }

    pub(super) fn enter_aside(&mut self) {
        let word = self.cx.runtime().memory.word.ty();
        let kept = [(Fuel, I32), (SavedFuel, I32), (Reserve, word), (Cursor, word)]
            .map(|(global, ty)| (global, self.local(ty)));
        for (global, local) in kept {
            self.code.ops([self.get(global), LocalSet(local)]);
        }
        self.code.ops([LocalGet(2), self.set(Reserve), LocalGet(2), self.set(Cursor)]);
        self.code.ops([I32Const(fuel::PLENTY), self.set(SavedFuel)]);
        self.code.ops([LocalGet(0), LocalGet(1), self.symbols.call(Support::Enter)]);
        for (global, local) in kept {
            self.code.ops([LocalGet(local), self.set(global)]);
        }
    }

    pub(super) fn resume(&mut self) {
        let (memory, resumable) = (self.cx.runtime().memory, &self.symbols.resumable.added);
        let (function, chunk) = (self.local(I32), self.local(I32));
        self.code.ops([
            LocalGet(0),
            memory.load(I32, offset_of!(Header, function) as u64),
            LocalSet(function),
        ]);
        if self.cx.planning.has_exceptions {
            let attending = resumable.partition_point(|&func| self.cx.attends_throws(func));
            self.code.ops([
                LocalGet(function),
                I32Const(attending as i32),
                I32GeU,
                self.get(Thrown),
                I32Mul,
            ]);
            self.code.if_(Hint::None).ops([memory.word.constant(0), Return]).end();
        }
        self.begin_driving();
        self.code.ops([self.set(SavedFuel), LocalGet(0), self.set(Frame)]);
        self.code.ops([
            LocalGet(function),
            I32Const(RESUME_CHUNK as i32),
            I32DivU,
            LocalSet(chunk),
        ]);
        let done = self.code.new_block(BlockType::Result(I32));
        self.code.switch(chunk, resumable.len().div_ceil(RESUME_CHUNK), |code, chunk| {
            code.ops([LocalGet(function), I32Const((chunk * RESUME_CHUNK) as i32), I32Sub]);
            code.ops([I32Const(fuel::RESUMING), self.symbols.call(Support::ResumeChunk(chunk))])
                .br(done);
        });
        self.code.end();
        self.end_driving();
    }

    /// `(case, fuel) -> fuel`.
    pub(super) fn resume_chunk(&mut self, chunk: usize) {
        let (cx, symbols) = (self.cx, self.symbols);
        let functions = symbols.resumable.added.chunks(RESUME_CHUNK).nth(chunk).unwrap_or_default();
        self.switch_of_calls(functions, None, |code, func| {
            code.ops(cx.module.signature(func).params().iter().map(|&ty| zero(ty)));
        });
    }

    /// `(export, fuel) -> fuel`.
    pub(super) fn call_export(&mut self, done: Option<Label>) {
        let (cx, symbols) = (self.cx, self.symbols);
        self.switch_of_calls(&symbols.exports.added, done, |code, func| {
            let params = numbered(cx.module.signature(func).params()).into_iter();
            code.ops(params.map(|(ty, n)| symbols.get(Argument(ty, n))));
        });
    }

    /// The body of a function `(case, fuel) -> fuel` that calls one of `functions` and leaves its
    /// results in the globals. Cases that end alike share their ending. With `done`, the fuel goes
    /// there instead of being returned.
    fn switch_of_calls(
        &mut self,
        functions: &[Func],
        done: Option<Label>,
        push_arguments: impl Fn(&mut Code, Func),
    ) {
        let (cx, symbols, fuel) = (self.cx, self.symbols, 1);
        let in_local = |func| cx.plan(func).effects.unwinds() && !cx.plan(func).fuel_in_global;
        let leave = |code: &mut Code| match done {
            Some(done) => _ = code.br(done),
            None => _ = code.op(&Return),
        };
        self.code.ops([LocalGet(fuel), self.set(Fuel)]);
        let word_done = self.code.new_block(BlockType::Result(I32));
        self.code.switch(0, functions.len(), |code, case| {
            let func = functions[case];
            let results = cx.module.signature(func).results();
            push_arguments(code, func);
            if in_local(func) {
                code.ops([LocalGet(fuel), Call(symbols.function(func))]);
                if results.is_empty() {
                    return leave(code);
                }
                code.op(&symbols.set(Fuel));
            } else {
                code.op(&Call(symbols.function(func)));
            }
            if results == [I32] {
                code.br(word_done);
            } else {
                code.ops(
                    numbered(results).into_iter().rev().map(|(ty, n)| symbols.set(Result(ty, n))),
                );
                leave(code.op(&symbols.get(Fuel)));
            }
        });
        self.code.end();
        self.code.ops([self.set(Result(I32, 0)), self.get(Fuel)]);
    }
}
