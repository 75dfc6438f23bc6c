//! Puts the planning into words.

use crate::context::{Context, Functions};
use crate::input::intrinsic::Intrinsic;
use crate::planning::{Cause, Exemption};
use crate::symbols::Func;

/// What the pass does to one function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FunctionReport {
    /// Its name, or its index if it has none.
    pub name: String,
    /// Whether it gets inserted polls.
    pub polls: bool,
    /// Why, or why not.
    pub why_polls: &'static str,
    /// Whether it is rewritten so that it can be unwound.
    pub unwinds: bool,
    /// Why, or why not.
    pub why_unwinds: String,
}

pub fn of(cx: &Context, functions: &Functions) -> Vec<FunctionReport> {
    let report = |func| FunctionReport {
        name: cx.module.name(func),
        polls: cx.plan(func).polls,
        why_polls: why_polls(cx, func),
        unwinds: cx.plan(func).effects.unwinds(),
        why_unwinds: why_unwinds(cx, func),
    };
    cx.module.defined().filter(|&func| functions[func as usize].is_some()).map(report).collect()
}

fn why_polls(cx: &Context, func: Func) -> &'static str {
    let plan = cx.plan(func);
    match plan.exemption {
        Some(Exemption::NoRuntime) => "the module does not use cowrt",
        Some(Exemption::Library) => "library code",
        Some(Exemption::Promised) => "its object promises its roots or barriers",
        Some(Exemption::NotAsked) => "its object did not ask for polls",
        Some(Exemption::NoSplit) => "marked no-split",
        Some(Exemption::Canonical) => "reached from cabi_realloc or a post-return function",
        Some(Exemption::Excluded) => "excluded by name",
        Some(Exemption::Stack) => "its use of the linear stack is not recognised",
        None if cx.survey(func).has_loop => "has a loop",
        None if plan.recursive => "may recurse",
        None if plan.needs_polls => "may run long",
        None if plan.polls => "unwinds anyway",
        None => "does little work",
    }
}

fn why_unwinds(cx: &Context, func: Func) -> String {
    let plan = cx.plan(func);
    match plan.cause {
        None => "nothing that it calls suspends or throws".into(),
        Some(Cause::Itself) if plan.needs_polls => "has inserted polls".into(),
        Some(Cause::Itself) if plan.effects.suspends && plan.recursive => {
            "may recurse deeply".into()
        }
        Some(Cause::Itself) if plan.effects.suspends => "may need much stack".into(),
        Some(Cause::Itself) => "throws or catches".into(),
        Some(Cause::Calls(callee)) => match cx.module.intrinsic(callee) {
            Some(Intrinsic::Poll) => "has a poll of its own".into(),
            Some(_) => "suspends in the runtime".into(),
            None => format!("calls {}", cx.module.name(callee)),
        },
        Some(Cause::MayCallIndirectly(callee)) => {
            format!("may call {} through a pointer", cx.module.name(callee))
        }
    }
}
