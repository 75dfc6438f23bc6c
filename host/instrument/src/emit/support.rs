//! The functions that the pass adds: the end of every save, the driver's ways in, and wrappers.

use std::mem::offset_of;

use cowrt_abi::frame::{Header, PUBLISHED, SCAN_LINEAR_STACK};
use cowrt_abi::poll::SUSPEND;
use wasm_encoder::ValType::I32;
use wasm_encoder::{BlockType, FuncType, Instruction, Instruction::*, RefType, ValType};

use super::code::{Body, Code};
use crate::analysis::frame::STAGED_CELLS;
use crate::context::Context;
use crate::fuel::{self, BASE_DEPTH, DEPTH_MASK};
use crate::input::Func;
use crate::ir::Hint;
use crate::symbols::Global::{self, *};
use crate::symbols::{RESUME_CHUNK, Support, Symbols, numbered};
use crate::word::{Word, zero};

struct Writer<'w, 'a> {
    cx: &'w Context<'a>,
    symbols: &'w Symbols,
    code: Code,
    params: u32,
    locals: Vec<ValType>,
}

/// `scratch` is the offset in the reserve of room for one frame, past all that unwinding writes.
pub fn emit(cx: &Context, symbols: &Symbols, support: Support, scratch: u64) -> Body {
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
        Support::Resume => writer.resume(),
        Support::ResumeChunk(chunk) => writer.resume_chunk(chunk),
        Support::CallExport => writer.call_export(),
        Support::Stash(ty) => writer.stash(ty),
        Support::Unstash(ty) => writer.unstash(ty),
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

    /// `(site, fuel, function, size_and_flags) -> go_on`: finishes the frame at the cursor. Fuel is
    /// 0 if a callee began the unwinding; if not, this frame's own test failed.
    fn leave(&mut self, scratch: u64) {
        let (runtime, (site, fuel, function, size)) = (self.cx.runtime(), (0, 1, 2, 3));
        let (memory, word) = (runtime.memory, runtime.memory.word);
        let (end, answer) = (self.local(word.ty()), self.local(I32));
        let header = [
            (site, offset_of!(Header, site)),
            (function, offset_of!(Header, function)),
            (size, offset_of!(Header, size_and_flags)),
        ];
        for (local, offset) in header {
            self.code.ops([self.get(Cursor), LocalGet(local), memory.store(I32, offset as u64)]);
        }
        self.code.ops([
            self.get(Cursor),
            LocalGet(size),
            I32Const(!(PUBLISHED | SCAN_LINEAR_STACK) as i32),
            I32And,
        ]);
        self.code.ops(Word::W32.convert_to(word)).ops([word.add(), LocalSet(end)]);

        let (take_back, keep) =
            (self.code.new_block(BlockType::Empty), self.code.new_block(BlockType::Empty));
        if self.cx.planning.has_exceptions {
            self.code.op(&self.get(Thrown)).br_if(take_back, Hint::None);
        }
        self.code.ops([LocalGet(fuel), I32Eqz]).br_if(keep, Hint::None);
        self.code.ops([LocalGet(fuel), I32Const(0), I32LtS]).if_(Hint::None);
        self.code.ops([Call(self.symbols.function(runtime.hooks.slow_path)), LocalTee(answer)]);
        self.polls_to_fuel();
        self.code.ops([LocalGet(fuel), I32Const(DEPTH_MASK), I32And, I32Or, LocalSet(fuel)]).end();
        self.code.ops([LocalGet(fuel), self.set(SavedFuel)]);
        self.code.ops([LocalGet(answer), I32Const(SUSPEND as i32), I32And]);
        self.code
            .ops([LocalGet(fuel), I32Const(fuel::DEEP), I32And, I32Or, I32Eqz])
            .br_if(take_back, Hint::None);
        self.code.end();
        self.code.ops([LocalGet(end), self.set(Cursor), I32Const(0), Return]).end();

        // The frame moves to the scratch room, since the reserve must be zero for the next save.
        self.code.ops([self.get(Cursor), word.constant(scratch), word.add(), self.set(Frame)]);
        let next = self.code.new_loop();
        self.code.ops([LocalGet(end), word.constant(4), word.sub(), LocalTee(end)]);
        self.code.ops([LocalGet(end), memory.load(I32, 0), memory.store(I32, scratch)]);
        self.code.ops([LocalGet(end), I32Const(0), memory.store(I32, 0)]);
        self.code.ops([LocalGet(end), self.get(Cursor), word.gt_u()]).br_if(next, Hint::None).end();
        self.code.ops([self.get(Thrown), I32Eqz]);
    }

    /// Runs `copy` for each staged cell of a frame whose size is on the stack, with its offset.
    fn for_staged_cells(&mut self, copy: impl Fn(&mut Code, u32, u64)) {
        let (header, cells) = (size_of::<Header>() as u32, self.local(I32));
        self.code.ops([I32Const(header as i32), I32Sub, I32Const(2), I32ShrU, LocalSet(cells)]);
        // The last cell's code comes first, and each falls into the one below.
        let labels: Vec<_> =
            (0..=STAGED_CELLS).map(|_| self.code.new_block(BlockType::Empty)).collect();
        self.code.op(&LocalGet(cells)).br_table(&labels).end();
        for cell in (0..STAGED_CELLS).rev() {
            copy(&mut self.code, cell, (header + 4 * cell).into());
            self.code.end();
        }
    }

    /// As [`Self::leave`], for a staged frame. A cell may instead hold part of a value that was
    /// stored directly, and then its global is 0.
    fn leave_staged(&mut self) {
        let (memory, symbols, size) = (self.cx.runtime().memory, self.symbols, 3);
        self.code.op(&LocalGet(size));
        self.for_staged_cells(|code, cell, offset| {
            code.ops([symbols.get(Cursor), symbols.get(Cursor), memory.load(I32, offset)]);
            code.ops([symbols.get(Saving(cell)), I32Or, memory.store(I32, offset)]);
            code.ops([I32Const(0), symbols.set(Saving(cell))]);
        });
        self.code.ops((0..self.params).map(LocalGet)).op(&symbols.call(Support::Leave));
    }

    /// Loads the globals from the staged frame being resumed.
    fn stage(&mut self) {
        let (memory, symbols) = (self.cx.runtime().memory, self.symbols);
        let field = |offset: usize| [symbols.get(Frame), memory.load(I32, offset as u64)];
        self.code.ops(field(offset_of!(Header, site))).op(&symbols.set(Site));
        self.code.ops(field(offset_of!(Header, size_and_flags)));
        self.for_staged_cells(|code, cell, offset| {
            code.ops(field(offset as usize)).op(&symbols.set(Restoring(cell)));
        });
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

    fn start(&mut self) {
        self.code.ops([LocalGet(0), self.set(Reserve), LocalGet(0), self.set(Cursor), LocalGet(1)]);
        self.polls_to_fuel();
        self.code.ops([self.set(SavedFuel), I32Const(0), self.set(Thrown)]);
    }

    /// Pushes the saved budget with the depth of an empty stack.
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
            I32Const(BASE_DEPTH),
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

    fn enter(&mut self) {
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

    fn resume(&mut self) {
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
    fn resume_chunk(&mut self, chunk: usize) {
        let (cx, symbols) = (self.cx, self.symbols);
        let functions = symbols.resumable.added.chunks(RESUME_CHUNK).nth(chunk).unwrap_or_default();
        self.switch_of_calls(functions, |code, func| {
            code.ops(cx.module.signature(func).params().iter().map(|&ty| zero(ty)));
        });
    }

    /// `(export, fuel) -> fuel`.
    fn call_export(&mut self) {
        let (cx, symbols) = (self.cx, self.symbols);
        self.switch_of_calls(&symbols.exports.added, |code, func| {
            let params = numbered(cx.module.signature(func).params()).into_iter();
            code.ops(params.map(|(ty, n)| symbols.get(Argument(ty, n))));
        });
    }

    /// The body of a function `(case, fuel) -> fuel` that calls one of `functions` and leaves its
    /// results in the globals. Cases that end alike share their ending.
    fn switch_of_calls(&mut self, functions: &[Func], push_arguments: impl Fn(&mut Code, Func)) {
        let (cx, symbols, fuel) = (self.cx, self.symbols, 1);
        let in_local = |func| cx.plan(func).effects.unwinds() && !cx.plan(func).fuel_in_global;
        self.code.ops([LocalGet(fuel), self.set(Fuel)]);
        let word_done = self.code.new_block(BlockType::Result(I32));
        self.code.switch(0, functions.len(), |code, case| {
            let func = functions[case];
            let results = cx.module.signature(func).results();
            push_arguments(code, func);
            if in_local(func) {
                code.ops([LocalGet(fuel), Call(symbols.function(func))]);
                if results.is_empty() {
                    code.op(&Return);
                    return;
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
                code.ops([symbols.get(Fuel), Return]);
            }
        });
        self.code.end();
        self.code.ops([self.set(Result(I32, 0)), self.get(Fuel)]);
    }

    /// Runs an export as a goroutine.
    fn run_export(&mut self, func: Func) {
        let (signature, symbols) = (self.cx.module.signature(func), self.symbols);
        for (param, (ty, n)) in (0..).zip(numbered(signature.params())) {
            self.code.ops([LocalGet(param), symbols.set(Argument(ty, n))]);
        }
        let hook = symbols.function(self.cx.runtime().hooks.run_export);
        self.code.ops([I32Const(symbols.exports.index(&func) as i32), Call(hook)]);
        // A call through the table from outside any goroutine then meets the slow path at once.
        self.code.ops([I32Const(BASE_DEPTH), self.set(Fuel)]);
        self.code.ops(
            numbered(signature.results()).into_iter().map(|(ty, n)| symbols.get(Result(ty, n))),
        );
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

    /// `(reference) -> handle`: puts a reference in a free entry of its side table. The handle is the
    /// entry's index plus 1, or 0 for null. At most half the table is in use, so the search is short.
    fn stash(&mut self, ty: RefType) {
        let (table, next, count) =
            (self.symbols.side_tables.index(&ty), SideNext(ty), SideCount(ty));
        self.code.ops([LocalGet(0), RefIsNull, self.get(Thrown), I32Or]);
        self.code.if_(Hint::None).ops([I32Const(0), Return]).end();
        self.code.ops([self.get(count), I32Const(1), I32Add, self.set(count)]);
        self.code
            .ops([self.get(count), I32Const(1), I32Shl, TableSize(table), I32GtU])
            .if_(Hint::None);
        self.code.ops([
            RefNull(ty.heap_type),
            self.get(count),
            I32Const(1),
            I32Shl,
            TableGrow(table),
        ]);
        self.code.ops([I32Const(-1), I32Eq]).if_(Hint::None).op(&Unreachable).end().end();
        let search = self.code.new_loop();
        self.code.ops([
            self.get(next),
            I32Const(1),
            I32Add,
            TableSize(table),
            I32RemU,
            self.set(next),
        ]);
        self.code
            .ops([self.get(next), TableGet(table), RefIsNull, I32Eqz])
            .br_if(search, Hint::None)
            .end();
        self.code.ops([
            self.get(next),
            LocalGet(0),
            TableSet(table),
            self.get(next),
            I32Const(1),
            I32Add,
        ]);
    }

    /// `(handle) -> reference`: takes it out again.
    fn unstash(&mut self, ty: RefType) {
        let (table, count, null) =
            (self.symbols.side_tables.index(&ty), SideCount(ty), RefNull(ty.heap_type));
        self.code.ops([LocalGet(0), I32Eqz]).if_(Hint::None).ops([null.clone(), Return]).end();
        self.code.ops([self.get(count), I32Const(1), I32Sub, self.set(count)]);
        self.code.ops([LocalGet(0), I32Const(1), I32Sub, LocalTee(0), TableGet(table)]);
        self.code.ops([LocalGet(0), null, TableSet(table)]);
    }
}
