//! Keeps the functions that the module's exports and tables reach, adds the pass's own that those
//! call, and only then numbers everything.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use cowrt_abi::component::Hook;
use wasm_encoder::{Encode, FuncType, RefType};

use super::code::{Body, Patch};
use super::function::{Resumable, signature_of};
use super::support::{self, Frames};
use crate::context::Context;
use crate::debug::Mapped;
use crate::symbols::{Func, Global, Support, Symbol};

/// The indices that take one byte.
const SHORT_INDICES: usize = 128;

pub struct Linked {
    /// The functions that have a body, in order. Each is a [`Symbol::Support`] or a [`Symbol::Function`].
    pub functions: Vec<(Symbol, FuncType, Body)>,
    /// What follows the input's globals and tables, and what replaces its types.
    pub globals: Vec<Global>,
    pub side_tables: Vec<RefType>,
    pub types: Vec<FuncType>,
    /// The functions that code takes a reference to.
    pub references: Vec<Func>,
    pub frames: Frames,
    indices: HashMap<Symbol, u32>,
}

/// A body with its symbols filled in.
pub struct Finished {
    pub bytes: Vec<u8>,
    /// The offset of each hinted branch, and whether it is likely.
    pub hints: Vec<(u32, bool)>,
    pub mapped: Mapped,
}

/// What the host calls for an export or the start function.
pub fn entry(cx: &Context, func: Func) -> Symbol {
    match support::runs_as_goroutine(cx, func) || cx.plan(func).effects.unwinds() {
        true => Symbol::Support(Support::Export(func)),
        false => Symbol::Function(func),
    }
}

/// The same for the export of this name, which a component's async calls may have taken over.
pub fn named_entry(cx: &Context, name: &str, func: Func) -> Symbol {
    match cx.module.redirected.get(name) {
        Some(&hook) if cx.module.added(hook).is_none() => Symbol::Function(hook),
        task => entry(cx, task.copied().unwrap_or(func)),
    }
}

/// Each slot of the shared table that has a function, with what the host calls there.
pub fn shared_slots<'c>(cx: &'c Context) -> impl Iterator<Item = (u64, Symbol)> + 'c {
    let slots = cx.module.shared_table.iter().flat_map(|table| &table.slots);
    slots.map(|(&slot, &func)| match entry(cx, func) {
        plain @ Symbol::Function(_) => (slot, plain),
        _ => (slot, Symbol::Support(Support::Thunk(slot, func))),
    })
}

/// Finds what is reached, and counts each symbol's uses.
struct Search<'s, 'a> {
    cx: &'s Context<'a>,
    bodies: Vec<Option<Body>>,
    /// In the order that they were first met.
    symbols: Vec<Symbol>,
    uses: HashMap<Symbol, u32>,
    /// The symbols before this have been looked into.
    done: usize,
    functions: Vec<(Symbol, FuncType, Body)>,
}

impl Search<'_, '_> {
    fn meet(&mut self, symbol: &Symbol) {
        match self.uses.get_mut(symbol) {
            Some(count) => *count += 1,
            None => _ = self.uses.insert(self.symbols.push_mut(symbol.clone()).clone(), 1),
        }
    }

    fn add(&mut self, symbol: Symbol, ty: FuncType, body: Body) {
        self.meet(&Symbol::Type(ty.clone()));
        for (_, patch) in &body.patches {
            if let Patch::Index(symbol) | Patch::Signed(symbol) = patch {
                self.meet(symbol);
            }
        }
        self.functions.push((symbol, ty, body));
    }

    /// Looks into all that has been met. Until the `frames` are known, it returns the pass's functions
    /// that depend on them.
    fn run(&mut self, frames: Option<&Frames>) -> Vec<Support> {
        let (cx, mut waiting) = (self.cx, Vec::new());
        while let Some(symbol) = self.symbols.get(self.done).cloned() {
            self.done += 1;
            match symbol {
                Symbol::Function(func) if cx.module.defined().contains(&func) => {
                    let body = self.bodies[func as usize].take().expect("it was not pruned");
                    self.add(symbol, signature_of(cx, func), body);
                }
                Symbol::Reference(func) => self.meet(&Symbol::Function(func)),
                Symbol::Support(each) => match support::emit(cx, &each, frames) {
                    Some((ty, body)) => self.add(Symbol::Support(each), ty, body),
                    None => waiting.push(each),
                },
                _ => {}
            }
        }
        waiting
    }
}

impl Linked {
    pub fn new(cx: &Context, emitted: Vec<Option<(Body, Option<Resumable>)>>) -> Self {
        let module = &cx.module;
        let (bodies, resumables): (_, Vec<_>) = emitted
            .into_iter()
            .map(|each| each.map_or((None, None), |it| (Some(it.0), it.1)))
            .unzip();
        let (symbols, uses, functions) = Default::default();
        let mut search = Search { cx, bodies, symbols, uses, done: 0, functions };
        module.entries.iter().for_each(|&func| search.meet(&entry(cx, func)));
        shared_slots(cx).for_each(|(_, symbol)| search.meet(&symbol));
        let hooks = cx.runtime.as_ref().map(|runtime| runtime.hooks);
        let exported = hooks.and_then(|hooks| hooks.protocol).into_iter().flat_map(|it| it.exports);
        let callback = hooks.and_then(|hooks| Some(hooks.async_calls()?[Hook::Resume]));
        for func in module.referenced.iter().copied().chain(exported).chain(callback) {
            search.meet(&Symbol::Function(func));
        }
        if hooks.is_some() {
            search.meet(&Symbol::Support(Support::Unused));
            // The runtime's hooks resume frames, so they come before the frames are known.
            let called = hooks.into_iter().flat_map(|it| [it.slow_path, it.grow_stack]);
            called.for_each(|hook| search.meet(&Symbol::Function(hook)));
        }

        let waiting = search.run(None);
        let is_reached = |func: Func| search.uses.contains_key(&Symbol::Function(func));
        let resumable = (0..).zip(resumables).filter_map(|(func, it)| Some((func, it?)));
        let tears = hooks.is_some_and(|hooks| is_reached(hooks.retain));
        let frames = Frames::new(resumable.filter(|it| is_reached(it.0)).collect(), tears);
        search.symbols.extend(waiting.into_iter().map(Symbol::Support));
        search.run(Some(&frames));

        let is_kept = |func: &Func| {
            !module.own_imports.contains(func) || search.uses.contains_key(&Symbol::Function(*func))
        };
        let imports = (0..module.defined().start).filter(|&func| module.intrinsic(func).is_none());
        let imports = Vec::from_iter(imports.filter(is_kept));
        imports.iter().for_each(|&func| search.meet(&Symbol::Type(module.signature(func).clone())));

        let Search { mut symbols, uses, mut functions, .. } = search;
        // Small indices are short, so the commonest symbols get them. Other functions keep their order.
        symbols.sort_by_key(|symbol| Reverse(uses[symbol]));
        let called =
            symbols.iter().filter(|it| matches!(it, Symbol::Function(_) | Symbol::Support(_)));
        let common: HashSet<&Symbol> =
            called.take(SHORT_INDICES.saturating_sub(imports.len())).collect();
        functions.sort_by_key(|(symbol, ..)| match symbol {
            Symbol::Support(Support::Dispatch(_)) => (0, 0),
            Symbol::Support(Support::Pause { .. }) => (1, 0),
            _ if common.contains(symbol) => (2, u32::MAX - uses[symbol]),
            &Symbol::Function(func) => (3, func),
            _ => (4, 0),
        });
        let all_functions = imports
            .into_iter()
            .map(Symbol::Function)
            .chain(functions.iter().map(|it| it.0.clone()));
        let numbers = frames.functions.iter().map(|it| Symbol::FrameNumber(it.0));
        let mut indices: HashMap<Symbol, u32> =
            all_functions.zip(0..).chain(numbers.zip(0..)).collect();
        let (mut globals, mut side_tables, mut types, mut references) =
            (vec![], vec![], vec![], vec![]);
        for symbol in symbols {
            fn push<T>(list: &mut Vec<T>, item: T) -> usize {
                list.push(item);
                list.len() - 1
            }
            let index = match &symbol {
                &Symbol::Global(global) => module.globals.len() + push(&mut globals, global),
                &Symbol::SideTable(ty) => module.tables.len() + push(&mut side_tables, ty),
                Symbol::Type(ty) => push(&mut types, ty.clone()),
                &Symbol::Reference(func) => {
                    indices[&Symbol::Function(*references.push_mut(func))] as usize
                }
                _ => continue,
            };
            indices.insert(symbol, index as u32);
        }
        Linked { functions, globals, side_tables, types, references, frames, indices }
    }

    pub fn find(&self, symbol: &Symbol) -> Option<u32> {
        self.indices.get(symbol).copied()
    }

    pub fn index(&self, symbol: &Symbol) -> u32 {
        self.indices[symbol]
    }

    pub fn finish(&self, body: &Body) -> Finished {
        let (mut bytes, mut hints, mut origins, mut copied) =
            (Vec::new(), Vec::new(), Vec::new(), 0);
        for (at, patch) in &body.patches {
            bytes.extend(&body.bytes[copied..*at as usize]);
            copied = *at as usize;
            match patch {
                Patch::Index(symbol) => self.index(symbol).encode(&mut bytes),
                Patch::Signed(symbol) => i64::from(self.index(symbol)).encode(&mut bytes),
                &Patch::Hint(likely) => hints.push((bytes.len() as u32, likely)),
                &Patch::Origin(offset) => origins.push((bytes.len() as u32, offset)),
            }
        }
        bytes.extend(&body.bytes[copied..]);
        Finished { mapped: Mapped { bytes: bytes.len(), origins }, bytes, hints }
    }
}
