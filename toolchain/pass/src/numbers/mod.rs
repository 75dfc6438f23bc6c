//! Finds the values that cannot be a pointer to a collected object, or any part of one.
//!
//! A *number* is computed from constants and other numbers alone. Whatever comes from memory, a
//! global, the runtime or the host may be a pointer, and so may everything that is computed from it,
//! however indirectly. This is stricter than [provenance](crate::provenance), which follows only what
//! an optimiser does: a program may itself print an address and parse it, or divide it and multiply it
//! back. Only two kinds of operation make a number out of anything:
//!
//! - A comparison or a count of bits has too few possible results to hold an address.
//! - A product with a large, irregular, odd constant is a hash.
//!
//! A parameter or a result is a number if it is one in every call, which needs all calls to be known.
//! A [private](statics) variable is one if every store to it is.

mod statics;

use std::collections::{BTreeSet, HashMap};

use cranelift_entity::SecondaryMap;
use wasm_encoder::Instruction::{self, *};

use crate::context::{Context, Functions};
use crate::ir::{Call, Callee, Definitions, Inst, Op, Transfer, Value};
use crate::symbols::{Func, Global, Support};
use crate::word::access;
use cowrt_abi::intrinsic::{EDGE_BIT, NUMBER_BIT};
use statics::Variables;
pub use statics::direct_access;

/// The search gives up after this many passes over the call graph. Programs need about four.
const MOST_PASSES: usize = 24;

/// Which parameters, results and variables are numbers.
#[derive(Default)]
pub struct Numbers {
    /// It is empty if nothing is known.
    signatures: Vec<Signature>,
    variables: Variables,
    memory: u32,
    /// What the intrinsic [`STATIC_WORD`](cowrt_abi::intrinsic::STATIC_WORD) gives, in order.
    pub static_words: Vec<u64>,
}

/// The functions whose values may change when a claim is withdrawn.
struct Dependents {
    callers: Vec<Vec<Func>>,
    /// By the start of a variable.
    readers: HashMap<u64, Vec<Func>>,
    is_stale: Vec<bool>,
}

#[derive(Clone, PartialEq)]
struct Signature {
    params: Vec<bool>,
    results: Vec<bool>,
}

/// Which values of one function are numbers.
pub struct Values {
    may_point: SecondaryMap<Value, bool>,
}

impl Values {
    pub fn is_number(&self, value: Value) -> bool {
        !self.may_point[value]
    }
}

impl Numbers {
    /// Nothing is known of a module that cannot collect, or whose runtime cannot be told from the rest.
    pub fn of(cx: &Context, functions: &Functions) -> Self {
        if !(cx.collects() && cx.module.knows_its_runtime()) {
            return Numbers::default();
        }
        let memory = cx.runtime().memory.index;
        let mut numbers =
            Self::solve(cx, functions).unwrap_or(Numbers { memory, ..Numbers::default() });
        numbers.list_static_words(cx, functions);
        numbers
    }

    /// Whether anything is known.
    pub fn is_known(&self) -> bool {
        !self.signatures.is_empty()
    }

    fn list_static_words(&mut self, cx: &Context, functions: &Functions) {
        let (word, mut words) = (cx.word().bytes() as u64, BTreeSet::new());
        for (func, function) in (0..).zip(functions).filter(|it| !cx.plan(it.0).is_runtime) {
            let Some(function) = function else { continue };
            let definitions = Definitions::of(function);
            let values = self.values(func, &definitions);
            for inst in function.insts() {
                let Some((access, Some(address))) = direct_access(self.memory, inst, &definitions)
                else {
                    continue;
                };
                let overlapped = (address / word
                    ..address.saturating_add(access.bytes).div_ceil(word))
                    .map(|it| it * word);
                if access.stores && !values.is_number(inst.args[1]) {
                    words.extend(overlapped.filter(|_| cx.inserts_barriers()));
                } else if access.stores
                    && self
                        .variables
                        .holding(address)
                        .is_some_and(|it| self.variables.0[&it] >= word)
                {
                    words.extend(overlapped.map(|it| it | u64::from(NUMBER_BIT)));
                }
            }
        }
        for variable in cx.module.large_variables().filter(|_| cx.inserts_barriers()) {
            let edges = [variable.start.next_multiple_of(word), variable.end / word * word - word];
            words.extend(edges.map(|it| it | u64::from(EDGE_BIT)));
        }
        self.static_words = words.into_iter().collect();
    }

    /// It starts by taking everything for a number, and withdraws that until nothing contradicts it.
    fn solve(cx: &Context, functions: &Functions) -> Option<Self> {
        let signature = |func: Func| {
            let ty = cx.module.signature(func);
            let is_own = functions[func as usize].is_some() && !cx.plan(func).is_runtime;
            let params = vec![is_own && cx.sees_all_calls(func); ty.params().len()];
            Signature { params, results: vec![is_own; ty.results().len()] }
        };
        let mut numbers = Numbers {
            signatures: (0..functions.len() as Func).map(signature).collect(),
            variables: Variables::private(cx, functions),
            memory: cx.runtime().memory.index,
            static_words: Vec::new(),
        };
        let (callers, is_stale) = (vec![Vec::new(); functions.len()], vec![true; functions.len()]);
        let mut dependents = Dependents { callers, readers: HashMap::new(), is_stale };
        for (func, survey) in (0..).zip(&cx.surveys) {
            survey.calls.iter().for_each(|it| dependents.callers[it.callee as usize].push(func));
        }
        // Results travel up the call graph and parameters down, so the passes alternate.
        let mut order = cx.planning.bottom_up.clone();
        for _ in 0..MOST_PASSES {
            for &func in &order {
                if std::mem::take(&mut dependents.is_stale[func as usize])
                    && let Some(function) = &functions[func as usize]
                {
                    numbers.revise(func, &Definitions::of(function), &mut dependents);
                }
            }
            if !order.iter().any(|&func| dependents.is_stale[func as usize]) {
                return Some(numbers);
            }
            order.reverse();
        }
        None
    }

    /// Withdraws what one function contradicts, and notes the functions that relied on it.
    fn revise(&mut self, func: Func, definitions: &Definitions, dependents: &mut Dependents) {
        let Dependents { callers, readers, is_stale } = dependents;
        let (function, values) = (definitions.function, self.values(func, definitions));
        let withdraw = |claim: &mut bool, holds: bool| !holds && std::mem::take(claim);
        let mut spoilt = Vec::new();
        for inst in function.insts() {
            match self.variable(inst, definitions) {
                Some((start, false)) => readers.entry(start).or_default().push(func),
                Some((start, true)) if !values.is_number(inst.args[1]) => spoilt.push(start),
                _ => {}
            }
        }
        for start in spoilt {
            self.variables.remove(start);
            readers
                .remove(&start)
                .into_iter()
                .flatten()
                .for_each(|it| is_stale[it as usize] = true);
        }
        for (call, args) in function.calls() {
            let Some(callee) = call.function() else { continue };
            for (param, &arg) in self.signatures[callee as usize].params.iter_mut().zip(args) {
                is_stale[callee as usize] |= withdraw(param, values.is_number(arg));
            }
        }
        for exit in function.blocks.iter().map(|block| &block.exit) {
            for number in 0..function.results.len() {
                let holds = match &exit.transfer {
                    Transfer::Return => values.is_number(exit.args[number]),
                    Transfer::TailCall { call, .. } => self.returns_number(call, number),
                    _ => true,
                };
                if withdraw(&mut self.signatures[func as usize].results[number], holds) {
                    callers[func as usize].iter().for_each(|&it| is_stale[it as usize] = true);
                }
            }
        }
    }

    /// The start of the variable of numbers that an instruction accesses, and whether it stores there.
    fn variable(&self, inst: &Inst, definitions: &Definitions) -> Option<(u64, bool)> {
        let (access, address) = direct_access(self.memory, inst, definitions)?;
        let start = self.variables.holding(address?)?;
        let is_inside = self.variables.holding(address? + access.bytes - 1) == Some(start);
        (access.stores || is_inside && access.in_order).then_some((start, access.stores))
    }

    fn returns_number(&self, call: &Call, number: usize) -> bool {
        let signature = call.function().and_then(|callee| self.signatures.get(callee as usize));
        let is_stack_limit =
            matches!(call.callee, Callee::Support(Support::GrowForFrame)) && number == 1;
        is_stack_limit || signature.is_some_and(|signature| signature.results[number])
    }

    /// The numbers among a function's values, at any stage of the pass.
    pub fn values(&self, func: Func, definitions: &Definitions) -> Values {
        let (function, signature) = (definitions.function, self.signatures.get(func as usize));
        let is_number = |number: usize| signature.is_some_and(|it| it.params[number]);
        let params = function.params().iter().enumerate().filter(|param| !is_number(param.0));
        let mut pending: Vec<Value> = params.map(|param| *param.1).collect();
        // Each link is an operand, and a value that is computed from it.
        let mut links = Vec::new();
        for block in &function.blocks {
            for inst in &block.insts {
                for (number, &result) in inst.results.iter().enumerate() {
                    match (operands_that_show(inst, definitions), inst.call()) {
                        (Some(operands), _) => {
                            links.extend(operands.iter().map(|&it| (it, result)))
                        }
                        (None, Some(call)) if self.returns_number(call, number) => {}
                        (None, _) if self.variable(inst, definitions).is_some() => {}
                        (None, _) => pending.push(result),
                    }
                }
            }
            for edge in &block.exit.edges {
                let params = &function.blocks[edge.target].params;
                links.extend(edge.args.iter().copied().zip(params.iter().copied()));
            }
        }
        Values { may_point: spread(pending, links) }
    }
}

/// The values that are `pending`, or that a chain of `links` leads to from one.
pub fn spread(
    mut pending: Vec<Value>,
    mut links: Vec<(Value, Value)>,
) -> SecondaryMap<Value, bool> {
    links.sort_unstable();
    let mut is_reached = SecondaryMap::new();
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut is_reached[value], true) {
            let own = links[links.partition_point(|link| link.0 < value)..].iter();
            pending.extend(own.take_while(|link| link.0 == value).map(|link| link.1));
        }
    }
    is_reached
}

/// The operands of which an instruction's result may hold a part, if it has no other source.
fn operands_that_show<'i>(inst: &'i Inst, definitions: &Definitions) -> Option<&'i [Value]> {
    let instruction = match &inst.op {
        Op::Copy => return Some(&inst.args),
        Op::GetGlobal(Global::StackLimit) => return Some(&[]),
        Op::Wasm(instruction) => instruction,
        _ => return None,
    };
    let has_hash_factor = |bits| {
        inst.args
            .iter()
            .filter_map(|&it| definitions.integer(it))
            .any(|it| is_hash_factor(it, bits))
    };
    match instruction {
        _ if access(instruction).is_some() => None,
        GlobalGet(_) | TableGet(_) => None,
        Select | TypedSelect(_) => Some(&inst.args[..2]),
        I32Mul if has_hash_factor(32) => Some(&[]),
        I64Mul if has_hash_factor(64) => Some(&[]),
        _ if gives_a_count(instruction) => Some(&[]),
        _ => Some(&inst.args),
    }
}

/// A factor with few ones, or few zeros, stands for a few shifts, and may only move a pointer.
fn is_hash_factor(factor: i64, bits: u32) -> bool {
    let ones = (factor << (64 - bits)).count_ones();
    factor & 1 == 1 && factor.unsigned_abs() >= 1 << 20 && (5..=bits - 5).contains(&ones)
}

/// Whether the result is a truth value or a count of bits.
#[rustfmt::skip]
pub fn gives_a_count(instruction: &Instruction) -> bool {
    matches!(
        instruction,
        I32Eqz | I32Eq | I32Ne | I32LtS | I32LtU | I32GtS | I32GtU | I32LeS | I32LeU | I32GeS | I32GeU
        | I64Eqz | I64Eq | I64Ne | I64LtS | I64LtU | I64GtS | I64GtU | I64LeS | I64LeU | I64GeS | I64GeU
        | F32Eq | F32Ne | F32Lt | F32Gt | F32Le | F32Ge | F64Eq | F64Ne | F64Lt | F64Gt | F64Le | F64Ge
        | I32Clz | I32Ctz | I32Popcnt | I64Clz | I64Ctz | I64Popcnt
        | V128AnyTrue | I8x16Bitmask | I16x8Bitmask | I32x4Bitmask | I64x2Bitmask
    )
}
