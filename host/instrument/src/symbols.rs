//! The output's index spaces: the input's less the intrinsics and tags, then what the pass adds.
//!
//! Everything is numbered before any code is written, so that functions can be rewritten in parallel.

use std::collections::HashMap;
use std::hash::Hash;

use wasm_encoder::ValType::I32;
use wasm_encoder::{BlockType, FuncType, Instruction, RefType, ValType};

use crate::analysis::frame::STAGED_CELLS;
use crate::context::Context;
use crate::input::Func;
use crate::input::intrinsic::Intrinsic;
use crate::word::cells;

/// The resume dispatcher is split into functions of this many cases, to bound their compile time.
pub const RESUME_CHUNK: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Global {
    /// Fuel, across a call that cannot pass it as an argument.
    Fuel,
    /// The true fuel, while the fuel being passed says "unwinding" or "resuming".
    SavedFuel,
    /// The depth with which the driver enters a goroutine.
    BaseDepth,
    /// Where in the reserve the next frame is saved.
    Cursor,
    /// The frame being resumed.
    Frame,
    /// A cell of the staged frame being saved. Between saves it is 0.
    Saving(u32),
    /// A cell of the staged frame being resumed, and its site.
    Restoring(u32),
    Site,
    Reserve,
    StackPointer,
    StackLimit,
    /// The linker's stack pointer when the driver last called in.
    SharedStack,
    /// The index of the tag in flight, plus 1; or 0.
    Thrown,
    /// A four-byte cell of the exception in flight.
    Payload(u32),
    PayloadReference(ValType, u32),
    /// The nth result of this type from the last frame that the driver saw return.
    Result(ValType, u32),
    /// The nth argument of this type to the export being called.
    Argument(ValType, u32),
    /// The number of entries in use in a side table.
    SideCount(RefType),
    /// Where the search for a free one goes on.
    SideNext(RefType),
}

/// A function that the pass writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Support {
    Leave,
    LeaveStaged,
    Stage,
    GrowStack,
    CheckStack,
    Start,
    Enter,
    EnterExport,
    EnterAside,
    Resume,
    ResumeChunk(usize),
    CallExport,
    Describe,
    Stash(RefType),
    Unstash(RefType),
    Discard,
    /// What the host calls in place of an export.
    Export(Func),
    /// Traps, under a name that says why, for an exception that leaves an export.
    Uncaught,
    /// What a sealed call calls.
    Seal(Func),
}

/// Things numbered in the order that they are first added, from a base.
pub struct Space<T> {
    base: u32,
    pub added: Vec<T>,
    indices: HashMap<T, u32>,
}

impl<T: Clone + Eq + Hash> Space<T> {
    fn after(base: usize) -> Self {
        Space { base: base as u32, added: Vec::new(), indices: HashMap::new() }
    }

    fn add(&mut self, item: T) -> u32 {
        *self.indices.entry(item).or_insert_with_key(|item| {
            self.added.push(item.clone());
            self.base + self.added.len() as u32 - 1
        })
    }

    fn extend(&mut self, items: impl IntoIterator<Item = T>) {
        items.into_iter().for_each(|item| _ = self.add(item));
    }

    pub fn find(&self, item: &T) -> Option<u32> {
        self.indices.get(item).copied()
    }

    pub fn index(&self, item: &T) -> u32 {
        self.indices[item]
    }
}

pub struct Symbols {
    /// The output's index of each of the input's functions; none for an intrinsic.
    functions: Vec<Option<u32>>,
    stand_ins: HashMap<Func, Func>,
    pub types: Space<FuncType>,
    pub globals: Space<Global>,
    pub support: Space<Support>,
    /// The tables that hold the references of saved frames.
    pub side_tables: Space<RefType>,
    /// The functions that save frames, by the number that their frames carry. Those that
    /// [attend throws](Context::attends_throws) come first, and those that hold references first of all.
    pub resumable: Space<Func>,
    /// The exports that run as goroutines, by the number that the runtime is given.
    pub exports: Space<Func>,
    pub payload_cells: u32,
}

/// Pairs each type with the number of like ones before it.
pub fn numbered(types: &[ValType]) -> Vec<(ValType, u32)> {
    let mut counts = HashMap::new();
    let next = |&ty| (ty, *counts.entry(ty).and_modify(|count| *count += 1).or_insert(0));
    types.iter().map(next).collect()
}

impl Symbols {
    pub fn new(cx: &Context) -> Self {
        let module = &cx.module;
        let mut kept = 0..;
        let functions = (0..module.defined().end)
            .map(|func| if module.intrinsic(func).is_none() { kept.next() } else { None })
            .collect();
        let mut symbols = Symbols {
            functions,
            stand_ins: module.stand_ins.clone(),
            types: Space::after(module.types.len()),
            globals: Space::after(module.globals.len()),
            support: Space::after(kept.start as usize),
            side_tables: Space::after(module.tables.len()),
            resumable: Space::after(0),
            exports: Space::after(0),
            payload_cells: 0,
        };
        for (ty, &index) in module.types.iter().zip(&module.canonical_types) {
            symbols.types.indices.insert(ty.clone(), index);
        }
        if cx.runtime.is_some() || cx.planning.has_exceptions {
            symbols.globals.extend([Global::Fuel, Global::SavedFuel, Global::Thrown]);
        }
        if cx.runtime.is_some() {
            symbols.add_suspension(cx);
        }
        if cx.planning.has_exceptions {
            symbols.add_payloads(cx);
            symbols.support.add(Support::Uncaught);
        }
        symbols.add_wrappers(cx);
        for func in module.defined().filter(|&func| cx.plan(func).effects.unwinds()) {
            symbols.types.add(signature_of(cx, func));
            symbols.add_block_type(module.signature(func).results());
        }
        for support in symbols.support.added.clone() {
            symbols.types.add(support.signature(cx));
        }
        symbols
    }

    fn add_suspension(&mut self, cx: &Context) {
        use Global::*;
        let (module, word) = (&cx.module, cx.runtime().memory.word.ty());
        self.globals.extend([Cursor, Frame, StackPointer, StackLimit, Result(I32, 0)]);
        self.globals.extend([Result(word, 0), Reserve, SharedStack, Site, BaseDepth]);
        if cx.planning.stages {
            self.globals.extend((0..STAGED_CELLS).flat_map(|cell| [Saving(cell), Restoring(cell)]));
            self.support.extend([Support::LeaveStaged, Support::Stage]);
        }
        self.support.extend([Support::Leave, Support::GrowStack, Support::Start, Support::Enter]);
        self.support.extend([Support::CheckStack, Support::Resume, Support::CallExport]);
        if module.imports.contains(&Some(Intrinsic::EnterAside)) {
            self.support.add(Support::EnterAside);
        }
        self.types.add(FuncType::new([word], []));
        if module.imports.contains(&Some(Intrinsic::EnterExport)) {
            self.support.add(Support::EnterExport);
        }
        if module.imports.contains(&Some(Intrinsic::Describe)) {
            self.support.add(Support::Describe);
        }

        let mut calls = cx.surveys.iter().flat_map(|survey| &survey.calls);
        if calls.any(|call| module.intrinsic(call.callee) == Some(Intrinsic::Discard)) {
            self.support.add(Support::Discard);
        }

        let mut resumable: Vec<Func> =
            module.defined().filter(|&func| cx.plan(func).effects.suspends).collect();
        resumable
            .sort_by_key(|&func| (!cx.attends_throws(func), !cx.survey(func).holds_references()));
        self.support.extend((0..resumable.len().div_ceil(RESUME_CHUNK)).map(Support::ResumeChunk));
        for func in resumable {
            self.resumable.add(func);
            self.add_results(module.signature(func));
            let survey = cx.survey(func);
            for &ty in &survey.indirect_calls {
                self.add_results(&module.types[ty as usize]);
            }
            let held = [
                (survey.holds_funcref, RefType::FUNCREF),
                (survey.holds_externref, RefType::EXTERNREF),
            ];
            for (_, ty) in held.into_iter().filter(|&(holds, _)| holds) {
                self.side_tables.add(ty);
                self.globals.extend([SideCount(ty), SideNext(ty)]);
                self.support.extend([Support::Stash(ty), Support::Unstash(ty)]);
            }
        }
        // A command starts the runtime even if it never suspends, so that settings are checked.
        let runs = |func: &Func| cx.plan(*func).effects.suspends || module.command == Some(*func);
        for func in module.entries.iter().copied().filter(runs) {
            self.exports.add(func);
            self.support.add(Support::Export(func));
            let signature = module.signature(func);
            self.add_results(signature);
            self.globals
                .extend(numbered(signature.params()).into_iter().map(|(ty, n)| Argument(ty, n)));
        }
    }

    fn add_results(&mut self, signature: &FuncType) {
        let results = numbered(signature.results()).into_iter();
        self.globals.extend(results.map(|(ty, n)| Global::Result(ty, n)));
    }

    fn add_payloads(&mut self, cx: &Context) {
        for &ty in &cx.module.tags {
            let mut total = 0;
            for (ty, n) in numbered(cx.module.types[ty as usize].params()) {
                match ty {
                    ValType::Ref(_) => _ = self.globals.add(Global::PayloadReference(ty, n)),
                    _ => total += cells(ty),
                }
            }
            self.payload_cells = self.payload_cells.max(total);
        }
        self.globals.extend((0..self.payload_cells).map(Global::Payload));
    }

    fn add_wrappers(&mut self, cx: &Context) {
        let unwinds = |func: Func| cx.plan(func).effects.unwinds();
        let entries = cx.module.entries.iter().copied();
        self.support.extend(entries.filter(|&func| unwinds(func)).map(Support::Export));
        for (caller, survey) in (0..).zip(&cx.surveys) {
            for call in &survey.calls {
                if unwinds(call.callee)
                    && cx.planning.is_sealed(caller, call.callee, call.no_return)
                {
                    self.support.add(Support::Seal(call.callee));
                }
            }
        }
    }

    fn add_block_type(&mut self, results: &[ValType]) {
        if results.len() > 1 {
            self.types.add(FuncType::new([], results.iter().copied()));
        }
    }

    /// The type of a block with the results of a rewritten function.
    pub fn block_type(&self, results: &[ValType]) -> BlockType {
        match results {
            [] => BlockType::Empty,
            &[ty] => BlockType::Result(ty),
            _ => BlockType::FunctionType(
                self.types.index(&FuncType::new([], results.iter().copied())),
            ),
        }
    }

    /// The output's index of a function, unless it is an intrinsic.
    pub fn find_function(&self, func: Func) -> Option<u32> {
        self.functions.get(func as usize).copied().flatten()
    }

    pub fn function(&self, func: Func) -> u32 {
        self.find_function(func).expect("intrinsics are expanded, not called")
    }

    /// What a reference to a function refers to in the output.
    pub fn reference(&self, func: Func) -> u32 {
        self.function(self.stand_ins.get(&func).copied().unwrap_or(func))
    }

    pub fn get(&self, global: Global) -> Instruction<'static> {
        Instruction::GlobalGet(self.globals.index(&global))
    }

    pub fn set(&self, global: Global) -> Instruction<'static> {
        Instruction::GlobalSet(self.globals.index(&global))
    }

    pub fn call(&self, support: Support) -> Instruction<'static> {
        Instruction::Call(self.support.index(&support))
    }
}

/// A function's type in the output.
pub fn signature_of(cx: &Context, func: Func) -> FuncType {
    let (signature, plan) = (cx.module.signature(func), cx.plan(func));
    let fuel = (plan.effects.unwinds() && !plan.fuel_in_global).then_some(I32);
    let with_fuel = |types: &[ValType]| types.iter().copied().chain(fuel).collect::<Vec<_>>();
    FuncType::new(with_fuel(signature.params()), with_fuel(signature.results()))
}

impl Global {
    pub fn ty(self, cx: &Context) -> ValType {
        use Global::*;
        match self {
            Fuel | SavedFuel | Thrown | Payload(_) | SideCount(_) | SideNext(_) => I32,
            Saving(_) | Restoring(_) | Site | BaseDepth => I32,
            Cursor | Frame | Reserve | StackPointer | StackLimit | SharedStack => {
                cx.runtime().memory.word.ty()
            }
            PayloadReference(ty, _) | Result(ty, _) | Argument(ty, _) => ty,
        }
    }
}

impl Support {
    pub fn signature(self, cx: &Context) -> FuncType {
        let word = || cx.runtime().memory.word.ty();
        match self {
            Support::Leave | Support::LeaveStaged => FuncType::new([I32; 4], [I32]),
            Support::Stage | Support::Uncaught => FuncType::new([], []),
            Support::GrowStack | Support::CheckStack | Support::Enter => {
                FuncType::new([word(); 2], [word()])
            }
            Support::EnterExport => FuncType::new([I32], [word()]),
            Support::EnterAside => FuncType::new([word(); 3], [word()]),
            Support::Start => FuncType::new([word(), I32], []),
            Support::Resume => FuncType::new([word()], [word()]),
            Support::ResumeChunk(_) | Support::CallExport => FuncType::new([I32; 2], [I32]),
            Support::Describe => Intrinsic::Describe.signature(cx.runtime().memory.word),
            Support::Discard => FuncType::new([word()], []),
            Support::Stash(ty) => FuncType::new([ValType::Ref(ty)], [I32]),
            Support::Unstash(ty) => FuncType::new([I32], [ValType::Ref(ty)]),
            Support::Export(func) | Support::Seal(func) => cx.module.signature(func).clone(),
        }
    }

    /// Its name in backtraces.
    pub fn name(self, cx: &Context) -> String {
        let name = |func| cx.module.name(func);
        match self {
            Support::Leave => "cowrt.leave".into(),
            Support::LeaveStaged => "cowrt.leave_staged".into(),
            Support::Stage => "cowrt.stage".into(),
            Support::GrowStack => "cowrt.grow_stack".into(),
            Support::CheckStack => "cowrt.check_stack".into(),
            Support::Start => "cowrt.start".into(),
            Support::Enter => "cowrt.enter".into(),
            Support::EnterExport => "cowrt.enter.export".into(),
            Support::EnterAside => "cowrt.enter_aside".into(),
            Support::Resume => "cowrt.resume".into(),
            Support::ResumeChunk(chunk) => format!("cowrt.resume.{chunk}"),
            Support::CallExport => "cowrt.call_export".into(),
            Support::Describe => "cowrt.describe".into(),
            Support::Discard => "cowrt.discard".into(),
            Support::Stash(_) => "cowrt.stash".into(),
            Support::Unstash(_) => "cowrt.unstash".into(),
            Support::Export(func) => format!("cowrt.export.{}", name(func)),
            Support::Uncaught => "cowrt.uncaught_exception".into(),
            Support::Seal(func) => format!("cowrt.seal.{}", name(func)),
        }
    }
}
