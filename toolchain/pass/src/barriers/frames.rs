//! Finds the addresses that lie in a linear frame of the running goroutine.
//!
//! Such an address is the stack pointer plus a constant, or a parameter that is one in every call. That is how a function
//! returns a struct, and how most methods of a local get `self`.

use std::collections::HashSet;

use rayon::prelude::*;

use crate::analysis::base::Base;
use crate::analysis::facts::conclusions;
use crate::context::{Context, Functions};
use crate::ir::{Definitions, Function, Value};
use crate::symbols::Func;

/// A function, and the number of one of its parameters.
type Param = (Func, usize);

/// The parameters that may point elsewhere.
pub struct Frames(HashSet<Param>);

/// Each parameter that a function gives something other than its own frame, with its own parameter that this comes from.
fn flows(cx: &Context, func: Func, function: &Function) -> Vec<(Option<Param>, Param)> {
    let definitions = Definitions::of(function);
    let is_public = cx.plan(func).address_taken
        || cx.plan(func).is_runtime
        || cx.module.entries.contains(&func);
    let own = (0..function.params().len()).filter(|_| is_public);
    let mut flows = Vec::from_iter(own.map(|number| (None, (func, number))));
    for (call, args) in function.calls() {
        let Some(callee) = call.function() else { continue };
        flows.extend(args.iter().enumerate().filter_map(|(number, &arg)| {
            match Base::of(&definitions, cx.runtime().stack_pointer, arg) {
                Base::Frame => None,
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
        Frames(conclusions(each.collect()))
    }

    pub fn hold(
        &self,
        cx: &Context,
        func: Func,
        definitions: &Definitions,
        address: Value,
    ) -> bool {
        match Base::of(definitions, cx.runtime().stack_pointer, address) {
            Base::Frame => true,
            Base::Param(number) => !self.0.contains(&(func, number)),
            Base::Other => false,
        }
    }
}
