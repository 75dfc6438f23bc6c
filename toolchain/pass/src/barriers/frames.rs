//! Finds the addresses that lie in a linear frame of the running goroutine.
//!
//! Such an address is the stack pointer plus a constant, or a parameter that is one in every call. That is how a function
//! returns a struct, and how most methods of a local get `self`.

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;
use wasm_encoder::Instruction::GlobalGet;

use crate::context::{Context, Functions};
use crate::ir::{Definition, Definitions, Function, Value};
use crate::symbols::Func;

/// The most additions that are followed back from an address. Without a bound, a long run of stores
/// through one advancing pointer would take quadratic time.
const MOST_ADDENDS: usize = 8;

/// A function, and the number of one of its parameters.
type Param = (Func, usize);

/// The parameters that may point elsewhere.
pub struct Frames(HashSet<Param>);

enum Base {
    StackPointer,
    Param(usize),
    Other,
}

/// An address as a value and a constant offset.
pub fn split(definitions: &Definitions, mut address: Value) -> (Value, i64) {
    let mut offset = 0i64;
    for _ in 0..MOST_ADDENDS {
        let Some((base, addend)) = definitions.sum(address) else { break };
        (address, offset) = (base, offset.wrapping_add(addend));
    }
    (definitions.source(address), offset)
}

fn base(cx: &Context, definitions: &Definitions, address: Value) -> Base {
    let base = split(definitions, address).0;
    match (definitions.place(base), definitions.wasm(base)) {
        (Definition::Param(0, number), _) => Base::Param(number),
        (_, Some((&GlobalGet(read), _))) if Some(read) == cx.runtime().stack_pointer => {
            Base::StackPointer
        }
        _ => Base::Other,
    }
}

/// Each parameter that a function gives something other than its own frame, with its own parameter that this comes from.
fn flows(cx: &Context, func: Func, function: &Function) -> Vec<(Option<Param>, Param)> {
    let definitions = Definitions::of(function);
    let is_public = !cx.sees_all_calls(func);
    let own = (0..function.params().len()).filter(|_| is_public);
    let mut flows = Vec::from_iter(own.map(|number| (None, (func, number))));
    for (call, args) in function.calls() {
        let Some(callee) = call.function() else { continue };
        flows.extend(args.iter().enumerate().filter_map(|(number, &arg)| {
            match base(cx, &definitions, arg) {
                Base::StackPointer => None,
                Base::Param(from) => Some((Some((func, from)), (callee, number))),
                Base::Other => Some((None, (callee, number))),
            }
        }));
    }
    flows
}

impl Frames {
    pub fn of(cx: &Context, functions: &Functions) -> Self {
        let each = functions.par_iter().enumerate().flat_map_iter(|(func, function)| {
            function.iter().flat_map(move |function| flows(cx, func as Func, function))
        });
        let mut targets = HashMap::<_, Vec<Param>>::new();
        for (from, to) in each.collect::<Vec<_>>() {
            targets.entry(from).or_default().push(to);
        }
        let (mut pending, mut others) = (targets.remove(&None).unwrap_or_default(), HashSet::new());
        while let Some(param) = pending.pop() {
            others.insert(param);
            pending.extend(targets.remove(&Some(param)).into_iter().flatten());
        }
        Frames(others)
    }

    pub fn hold(
        &self,
        cx: &Context,
        func: Func,
        definitions: &Definitions,
        address: Value,
    ) -> bool {
        match base(cx, definitions, address) {
            Base::StackPointer => true,
            Base::Param(number) => !self.0.contains(&(func, number)),
            Base::Other => false,
        }
    }
}
