//! Which functions may have polls inserted.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use cowrt_abi::object::NO_SPLIT_ANNOTATION;
use wildmatch::WildMatch;

use super::FunctionPlan;
use crate::Options;
use crate::analysis::Survey;
use crate::analysis::stack::Shape;
use crate::input::Module;
use crate::plan::Role;
use crate::symbols::Func;

/// Why a function gets no inserted polls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exemption {
    NoRuntime,
    /// libc and the runtime are not re-entrant.
    Library,
    Promised,
    NotAsked,
    NoSplit,
    /// A component's host calls it where no import may be called.
    Canonical,
    Excluded,
    /// Its linear frame could not be moved or scanned.
    Stack,
}

pub fn exempt(
    plans: &mut [FunctionPlan],
    module: &Module,
    surveys: &[Survey],
    has_runtime: bool,
    options: &Options,
) -> Result<()> {
    ensure!(
        has_runtime || options.polls_in.is_empty(),
        "polls need cowrt's runtime, and the module was linked without it"
    );
    let (included, excluded) =
        (matching(module, &options.polls_in)?, matching(module, &options.no_polls_in)?);
    let annotated = module.section(&format!("llvm.func_attr.annotate.{NO_SPLIT_ANNOTATION}"));
    let no_split: HashSet<Func> = annotated
        .unwrap_or_default()
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(u32::from_le_bytes)
        .collect();
    let (mut pending, mut canonical) = (module.canonical.clone(), HashSet::new());
    while let Some(func) = pending.pop() {
        if canonical.insert(func) {
            pending.extend(
                surveys[func as usize]
                    .calls
                    .iter()
                    .filter(|call| !call.no_return)
                    .map(|call| call.callee),
            );
        }
    }
    for ((func, plan), survey) in (0..).zip(plans).zip(surveys) {
        let role = module.role(func);
        let is_asked = role != Role::Application || included.contains(&func);
        plan.is_quiet = !is_asked;
        let stays = |shape: &Shape| shape.unrecognised.is_some() || shape.hides_a_frame;
        let reasons = [
            (!has_runtime, Exemption::NoRuntime),
            (role == Role::Library || plan.system || plan.serves_runtime, Exemption::Library),
            (role == Role::Promised, Exemption::Promised),
            (no_split.contains(&func), Exemption::NoSplit),
            (canonical.contains(&func), Exemption::Canonical),
            (excluded.contains(&func), Exemption::Excluded),
            (!is_asked && !module.is_rust, Exemption::NotAsked),
            (survey.stack.as_ref().is_some_and(stays), Exemption::Stack),
        ];
        plan.exemption = reasons.into_iter().find(|&(holds, _)| holds).map(|(_, reason)| reason);
    }
    Ok(())
}

fn matching(module: &Module, patterns: &[String]) -> Result<HashSet<Func>> {
    let mut all = HashSet::new();
    for pattern in patterns {
        let (names, matcher) = (&module.names.functions, WildMatch::new(pattern));
        ensure!(
            !names.is_empty(),
            "functions cannot be chosen by name: the module has no name section"
        );
        let found: Vec<Func> =
            names.iter().filter(|(_, name)| matcher.matches(name)).map(|(&func, _)| func).collect();
        ensure!(!found.is_empty(), "no function's name matches `{pattern}`");
        all.extend(found);
    }
    Ok(all)
}
