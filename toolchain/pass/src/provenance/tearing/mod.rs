//! Protects pointers that the program moves a few bytes at a time.
//!
//! Halfway through such a swap, neither pointer exists, and no count of copies can tell when that is.
//! So the loop is preempted like any other, but it is *guarded*: before it cuts up a word, the runtime
//! retains the object that the word points to. A word is cut by a partial load whose bytes are stored,
//! by a store of only some of its bytes or of all in another order, and by a bulk copy that ends in it or shifts it.
//! The first of these sees the word whole. The runtime lets go once the goroutine has come to a safepoint
//! of the program's own, outside every loop that tears.
//!
//! Every loop that moves bytes tears, but for two kinds:
//!
//! - One that fills a single run of memory in order, from another. It is a `memcpy`, whose source stays
//!   whole.
//! - One whose addresses step by whole words. It copies small fields, and could not reach a pointer's
//!   other bytes in later rounds. A loop that allocates or blocks is taken to, unless it has a smaller step.
//!
//! Code that moves all the bytes of one word, with a site in between, is such a loop unrolled.

mod loops;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use rayon::prelude::*;
use wasm_encoder::Instruction::{GlobalGet, GlobalSet, I32Const};
use wasm_encoder::ValType::I32;

use super::copiers::Copiers;
use super::moves::{Moves, partial_access};
use super::words::Words;
use crate::analysis::stack::Shape;
use crate::context::{Context, Functions};
use crate::input::intrinsic::Intrinsic;
use crate::ir::{BlockId, Builder, Callee, Definitions, Function, Op, Place, Value};
use crate::plan::Role;
use crate::symbols::{Func, Global, Support};
use loops::Study;

#[derive(Default)]
pub struct Guards {
    loads: HashSet<Place>,
    /// The bulk copies, which may cut words too.
    copies: HashSet<Place>,
    /// The stores that cut values up, with those values.
    rearranged: HashMap<Place, Vec<Value>>,
    /// The blocks of loops that tear and have safepoints of the program's own.
    torn: HashSet<BlockId>,
    /// The code of unrolled loops, as ranges that do not overlap, from start to end.
    unrolled: BTreeMap<Place, Place>,
    /// The functions that move bytes for those loops.
    helpers: Vec<Func>,
}

pub fn find(cx: &Context, copiers: &Copiers, functions: &Functions) -> Vec<Guards> {
    let switches = cx.planning.functions.iter().any(|plan| plan.polls && !plan.is_quiet);
    // Nothing is collected at a quiet poll, and Rust's rules have a pointer whole at every call.
    if cx.module.is_rust && !switches {
        return functions.iter().map(|_| Guards::default()).collect();
    }
    let preempts = switches || cx.module.imports.contains(&Some(Intrinsic::Poll));
    let guards_of = |func: Func, is_helper: bool| {
        let may_guard = cx.module.role(func) != Role::Library && !cx.plan(func).system;
        let function = functions[func as usize].as_ref().filter(|_| may_guard);
        function.map_or_else(Guards::default, |function| {
            let definitions = Definitions::of(function);
            Study { cx, copiers, moves: Moves::of(cx, &definitions), preempts }.guards(is_helper)
        })
    };
    let mut all: Vec<Guards> =
        (0..functions.len() as Func).into_par_iter().map(|func| guards_of(func, false)).collect();
    let mut pending: Vec<Func> = all.iter().flat_map(|guards| &guards.helpers).copied().collect();
    // Any loop may call these, through a pointer.
    pending
        .extend(cx.module.defined().filter(|&it| cx.plan(it).address_taken && copiers.is_step(it)));
    let mut seen = HashSet::new();
    while let Some(func) = pending.pop() {
        if seen.insert(func) {
            all[func as usize] = guards_of(func, true);
            pending.extend(&all[func as usize].helpers);
        }
    }
    all
}

/// Also tells the runtime where the application calls a safepoint that need not suspend it, or a
/// goroutine that is always found at a poll would keep its objects for ever.
pub fn guard(cx: &Context, words: Words, all: &[Guards], func: Func, function: &mut Function) {
    let (guards, retain) = (&all[func as usize], cx.runtime().hooks.retain);
    let is_own_safepoint =
        |callee: Func| cx.plan(callee).blocks && cx.module.role(callee) == Role::Library;
    if cx.module.role(func) == Role::Library {
        return;
    }
    Builder::new(function).rewrite_insts(|b, place, mut inst| {
        inst.torn = inst.is_site() && (guards.torn.contains(&place.0) || guards.is_unrolled(place));
        let callee = inst.call().and_then(|call| call.function());
        if !inst.torn && callee.is_some_and(is_own_safepoint) {
            let has_retained = b.op(Op::GetGlobal(Global::HasRetained), &[], I32);
            b.seldom(has_retained, |b| {
                let none = b.zero(words.word().ty());
                b.call(Callee::Function(retain), &[none], &[]);
            });
        }
        let access = partial_access(&inst, words.memory).filter(|_| guards.loads.contains(&place));
        let overlapped = access.map(|it| words.overlapped(b, inst.args[0], it));
        let mut endangered = overlapped.unwrap_or_default();
        for &value in guards.rearranged.get(&place).into_iter().flatten() {
            endangered.extend(words.split(b, value));
        }
        if guards.copies.contains(&place) {
            call_below_frame(cx, func, b, Callee::Support(Support::GuardCopy), &inst.args[..3]);
        }
        for word in endangered {
            let points = words.may_point(b, word);
            b.seldom(points, |b| {
                call_below_frame(cx, func, b, Callee::Function(retain), &[word]);
                b.set_global(Global::HasRetained, points);
            });
        }
        b.push(inst);
    });
}

/// A leaf may keep its frame below the stack pointer, where a plain call would overwrite it.
pub fn call_below_frame(cx: &Context, func: Func, b: &mut Builder, callee: Callee, args: &[Value]) {
    let shape = cx.survey(func).stack.as_ref().filter(|_| !cx.plan(func).effects.suspends);
    let Some((bytes, global)) = shape.and_then(Shape::red_zone).zip(cx.runtime().stack_pointer)
    else {
        b.call(callee, args, &[]);
        return;
    };
    let pointer = b.wasm(GlobalGet(global), &[], cx.word().ty());
    let below = b.with_constant(cx.word().sub(), pointer, bytes as i64);
    b.define(Op::Wasm(GlobalSet(global)), &[below], &[]);
    b.call(callee, args, &[]);
    b.define(Op::Wasm(GlobalSet(global)), &[pointer], &[]);
}

/// In a module with no guards, leaves out the runtime's code for what they retain.
pub fn omit(function: &mut Function) {
    let insts = function.blocks.iter_mut().flat_map(|block| &mut block.insts);
    let tests = insts.filter(|inst| matches!(inst.op, Op::GetGlobal(Global::HasRetained)));
    if tests.map(|test| test.op = Op::Wasm(I32Const(0))).count() != 0 {
        function.fold_branches();
    }
}

impl Guards {
    fn is_unrolled(&self, place: Place) -> bool {
        self.unrolled.range(..=place).next_back().is_some_and(|(_, &end)| place < end)
    }

    fn add_unrolled(&mut self, mut span: Range<Place>) {
        while let Some((&start, &end)) = self.unrolled.range(..=span.end).next_back()
            && end >= span.start
        {
            self.unrolled.remove(&start);
            span = start.min(span.start)..end.max(span.end);
        }
        self.unrolled.insert(span.start, span.end);
    }

    pub fn is_empty(&self) -> bool {
        self.loads.is_empty() && self.copies.is_empty() && self.rearranged.is_empty()
    }
}
