//! Decides, for the whole module, which functions poll and which can be unwound.

mod graph;
pub mod prune;
mod selection;

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};
use cowrt_abi::alloc::InlineKind;

pub use graph::Cause;
pub use selection::Exemption;

use crate::input::image::Hooks;
use crate::input::intrinsic::Intrinsic;
use crate::input::survey::Survey;
use crate::input::{Func, Module};
use crate::plan::Role;
use crate::{Options, fuel};
use graph::CallGraph;

/// What a call may do besides return.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effects {
    pub suspends: bool,
    pub throws: bool,
}

impl Effects {
    /// Such a function is rewritten, and takes part in passing fuel.
    pub fn unwinds(self) -> bool {
        self.suspends || self.throws
    }
}

/// A function whose fast path is inlined.
#[derive(Clone, Copy, Debug)]
pub enum Allocator {
    /// With the bytes that it adds to each size.
    Sized(InlineKind, usize),
    Struct,
}

#[derive(Clone, Debug, Default)]
pub struct FunctionPlan {
    pub effects: Effects,
    /// Why it may suspend or, failing that, throw.
    pub cause: Option<Cause>,
    /// Why it may not have inserted polls.
    pub exemption: Option<Exemption>,
    /// It gets inserted polls, at its entry and in its loops.
    pub polls: bool,
    /// It would get them even if nothing that it calls could suspend.
    pub needs_polls: bool,
    pub recursive: bool,
    /// The depth that it adds to fuel, or 0 if it neither recurses nor has a poll.
    pub charge: u32,
    pub address_taken: bool,
    /// It keeps its type and passes fuel in a global, as a function must whose address is taken,
    /// and as both ends of a tail call do so that their types agree.
    pub fuel_in_global: bool,
    /// A hook reaches it, so it must never unwind.
    pub system: bool,
    /// It starts a Rust panic that aborts.
    aborts: bool,
    pub allocates: Option<Allocator>,
    /// What a call to it really calls: itself, unless it only forwards to the runtime or a library.
    pub target: Func,
}

pub struct Planning {
    pub functions: Vec<FunctionPlan>,
    /// What an indirect call may do, by canonical type.
    pub indirect: Vec<Effects>,
    pub has_exceptions: bool,
    /// Whether functions may be [staged](crate::analysis::frame).
    pub stages: bool,
}

impl Planning {
    /// `surveys` has an entry for every function, which is empty for an import.
    pub fn of(
        module: &Module,
        surveys: &[Survey],
        hooks: Option<Hooks>,
        options: &Options,
    ) -> Result<Self> {
        let mut planning = Planning {
            functions: vec![FunctionPlan::default(); surveys.len()],
            indirect: Vec::new(),
            has_exceptions: surveys.iter().any(|survey| survey.has_exceptions),
            stages: false,
        };
        planning.read_surveys(module, surveys)?;
        if let Some(hooks) = hooks {
            planning.find_system(module, surveys, hooks);
        }
        planning.find_aborts(module, surveys);
        selection::exempt(&mut planning.functions, module, surveys, hooks.is_some(), options)?;
        let graph = CallGraph::new(&planning, module, surveys);
        graph.weigh(&mut planning.functions, surveys, options.max_unpolled_operators);
        planning.spread_effects(&graph, module, surveys, hooks.is_some());
        let suspending = planning.functions.iter().zip(surveys).filter(|it| it.0.effects.suspends);
        let operators = suspending.map(|it| it.1.operators).fold(0, u32::saturating_add);
        planning.stages = operators >= options.min_staged_operators;
        for func in module.defined() {
            planning.check(module, func)?;
        }
        Ok(planning)
    }

    pub fn target(&self, callee: Func) -> Func {
        self.functions[callee as usize].target
    }

    /// Whether a call is known to end the program. The callee runs to that end without being
    /// preempted, and the caller need not be ready to unwind, which spares every function with a
    /// bounds check, the runtime's among them.
    pub fn is_sealed(&self, caller: Func, callee: Func, no_return: bool) -> bool {
        no_return
            && (self.functions[caller as usize].system || self.functions[callee as usize].aborts)
    }

    fn read_surveys(&mut self, module: &Module, surveys: &[Survey]) -> Result<()> {
        let references = surveys.iter().flat_map(|survey| &survey.references);
        for &func in module.referenced.iter().chain(references) {
            self.functions[func as usize].address_taken = true;
        }
        for ((func, plan), survey) in (0..).zip(&mut self.functions).zip(surveys) {
            if module.intrinsic(func).is_some()
                && (plan.address_taken || module.entries.contains(&func))
            {
                bail!("an intrinsic is exported or has its address taken: wrap it in a function");
            }
            plan.fuel_in_global = plan.address_taken || survey.has_tail_call;
            // Bounded, since forwarders may form a cycle.
            let chain =
                std::iter::successors(survey.forwards_to, |&f| surveys[f as usize].forwards_to)
                    .take(8);
            plan.target = chain.filter(|&f| module.role(f) == Role::Library).last().unwrap_or(func);
            let pads = |callee| module.intrinsic(callee) == Some(Intrinsic::Pads);
            let padding = usize::from(survey.calls.iter().any(|call| pads(call.callee)));
            plan.allocates =
                survey.calls.iter().find_map(|call| match module.intrinsic(call.callee)? {
                    Intrinsic::IsAlloc => Some(Allocator::Sized(InlineKind::Scan, padding)),
                    Intrinsic::IsAllocNoScan => Some(Allocator::Sized(InlineKind::NoScan, padding)),
                    Intrinsic::IsAllocStruct => Some(Allocator::Struct),
                    _ => None,
                });
        }
        for call in surveys.iter().flat_map(|survey| &survey.calls).filter(|call| call.tail) {
            let target = self.target(call.callee);
            self.functions[target as usize].fuel_in_global = true;
        }
        Ok(())
    }

    fn find_system(&mut self, module: &Module, surveys: &[Survey], hooks: Hooks) {
        let mut pending: Vec<Func> = hooks.all().collect();
        while let Some(func) = pending.pop() {
            if module.defined().contains(&func)
                && !std::mem::replace(&mut self.functions[func as usize].system, true)
            {
                let calls = surveys[func as usize].calls.iter();
                pending.extend(calls.filter(|call| !call.no_return).map(|call| call.callee));
            }
        }
    }

    /// A handler that hands the panic to the runtime does not abort.
    fn find_aborts(&mut self, module: &Module, surveys: &[Survey]) {
        let starts_panic = |name: &str| {
            name.contains("rust_begin_unwind")
                || name.contains("panicking") && name.contains("panic_fmt")
        };
        for (&func, _) in module.names.functions.iter().filter(|(_, name)| starts_panic(name)) {
            if module.tags.is_empty() && module.defined().contains(&func) {
                let (mut pending, mut seen) = (vec![func], HashSet::new());
                while let Some(next) = pending.pop() {
                    let callees = surveys[next as usize].calls.iter().map(|call| call.callee);
                    pending.extend(callees.filter(|&callee| seen.insert(callee)));
                }
                let mut intrinsics = seen.into_iter().filter_map(|callee| module.intrinsic(callee));
                self.functions[func as usize].aborts =
                    !intrinsics.any(|i| i.suspends() || i.is_exceptional());
            }
        }
    }

    fn spread_effects(
        &mut self,
        graph: &CallGraph,
        module: &Module,
        surveys: &[Survey],
        has_runtime: bool,
    ) {
        let throws = graph.callers_of(|func| match module.intrinsic(func) {
            // What an export throws passes through the runtime's call of it.
            Some(intrinsic) => {
                intrinsic.is_exceptional()
                    || self.has_exceptions && intrinsic == Intrinsic::CallExport
            }
            None => surveys[func as usize].has_exceptions,
        });
        let suspends = graph.callers_of(|func| {
            let plan = &self.functions[func as usize];
            // Only the goroutine's stack is checked, and grows.
            let stack = surveys[func as usize].stack.as_ref();
            let needs_checked_stack = (plan.recursive
                || stack.is_some_and(|shape| shape.may_be_large()))
                && stack.is_none_or(|shape| shape.unrecognised.is_none())
                && has_runtime
                && !plan.system
                && module.role(func) != Role::Library;
            module.intrinsic(func).is_some_and(Intrinsic::suspends)
                || plan.needs_polls
                || needs_checked_stack
        });
        let effects = |node: usize| Effects {
            suspends: suspends[node].is_some(),
            throws: throws[node].is_some(),
        };
        self.indirect = (0..module.types.len()).map(|ty| effects(surveys.len() + ty)).collect();
        for (f, survey) in surveys.iter().enumerate() {
            let own_polls = survey
                .calls
                .iter()
                .any(|call| module.intrinsic(self.target(call.callee)) == Some(Intrinsic::Poll));
            let plan = &mut self.functions[f];
            (plan.effects, plan.cause) = (effects(f), suspends[f].or(throws[f]));
            // A function that can be resumed tests fuel at its entry anyway.
            plan.polls = plan.effects.suspends && plan.exemption.is_none();
            if plan.effects.suspends && (plan.polls || own_polls || plan.recursive) {
                plan.charge = fuel::charge(survey.cells, survey.operators);
            }
        }
    }

    fn check(&self, module: &Module, func: Func) -> Result<()> {
        let plan = &self.functions[func as usize];
        ensure!(
            !(plan.effects.unwinds() && plan.system),
            "{} may suspend or throw, but the runtime calls it where nothing can",
            module.describe(func)
        );
        match module.shares_functions {
            Some(name) if plan.effects.unwinds() && plan.address_taken => bail!(
                "the host can reach {} through `{name}`, and a call from the host by reference \
                 cannot be unwound: export the function itself instead",
                module.describe(func)
            ),
            _ => Ok(()),
        }
    }
}
