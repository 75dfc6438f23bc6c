//! Decides, for the whole module, which functions poll and which can be unwound.

mod attributes;
mod boundary;
mod graph;
mod prune;
mod selection;

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};
use cowrt_abi::alloc::InlineKind;
use wasm_encoder::ValType::{I32, I64};

pub use graph::Cause;
pub use prune::Program;
pub use selection::Exemption;

use crate::Options;
use crate::analysis::{Call, Survey};
use crate::input::image::Hooks;
use crate::input::intrinsic::Intrinsic;
use crate::input::{Module, Sharing};
use crate::ir::Effects;
use crate::plan::Role;
use crate::symbols::Func;
use graph::CallGraph;

/// The integer arguments that Cranelift passes in registers on x86-64.
const REGISTER_ARGUMENTS: usize = 4;

/// The operators of all the functions whose loops are unrolled, before that is done.
const UNROLLED_OPERATORS: u32 = 8_000;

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
    /// Its smallest loops go round several times for each poll.
    pub unrolls: bool,
    pub recursive: bool,
    /// It may reach a safepoint that the program can see: one that is no inserted poll.
    pub blocks: bool,
    pub address_taken: bool,
    /// It keeps its type and passes fuel in a global, as a function must whose address is taken,
    /// and as both ends of a tail call do so that their types agree.
    pub fuel_in_global: bool,
    /// Its parameter for fuel is an `i64`. Cranelift stores an `i32` that it passes on the stack as
    /// four bytes but loads it as eight, which stalls.
    pub widens_fuel: bool,
    /// A hook or a function with the attribute `never_suspends` reaches it, so it must never unwind.
    pub system: bool,
    /// It has one of the runtime's attributes.
    has_attribute: bool,
    /// It is the runtime's alone, so its stores get no barriers.
    pub is_runtime: bool,
    /// One of the runtime's functions with an attribute reaches it, in a Rust guest.
    serves_runtime: bool,
    /// Its polls are [quiet](cowrt_abi::frame::SWITCHES).
    pub is_quiet: bool,
    /// It starts a Rust panic that aborts.
    aborts: bool,
    pub allocates: Option<Allocator>,
    /// What a call to it really calls: itself, unless it only forwards to the runtime or a library.
    pub target: Func,
}

impl FunctionPlan {
    /// Whether it takes fuel as its last parameter, and returns it as its last result.
    pub fn has_fuel_parameter(&self) -> bool {
        self.effects.unwinds() && !self.fuel_in_global
    }
}

pub struct Planning {
    pub functions: Vec<FunctionPlan>,
    /// What an indirect call may do, by canonical type.
    pub indirect: Vec<Effects>,
    /// The same, for whether it [blocks](FunctionPlan::blocks).
    pub indirect_blocks: Vec<bool>,
    /// All functions, each after those that it calls, unless they call it too.
    pub bottom_up: Vec<Func>,
    pub has_exceptions: bool,
    /// Whether frames may be [staged](crate::emit).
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
            indirect_blocks: Vec::new(),
            bottom_up: Vec::new(),
            has_exceptions: surveys.iter().any(|survey| survey.has_exceptions),
            stages: false,
        };
        planning.read_surveys(module, surveys)?;
        let mut system = attributes::read(module, surveys, &mut planning.functions)?;
        system.extend(hooks.iter().flat_map(Hooks::all));
        planning.find_system(module, surveys, &system);
        boundary::find_runtime(&mut planning.functions, module, surveys, &system);
        planning.find_aborts(module, surveys);
        selection::exempt(&mut planning.functions, module, surveys, hooks.is_some(), options)?;
        let graph = CallGraph::new(&planning, module, surveys);
        graph.weigh(&mut planning.functions, surveys, options.max_unpolled_operators);
        planning.bottom_up = graph.bottom_up();
        planning.spread_effects(&graph, module, surveys, hooks.is_some());
        let suspending = planning.functions.iter().zip(surveys).filter(|it| it.0.effects.suspends);
        let operators = suspending.map(|it| it.1.operators).fold(0, u32::saturating_add);
        planning.stages = operators >= options.min_staged_operators;
        if options.max_unpolled_operators != 0 {
            planning.choose_unrolled(surveys);
        }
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

    fn find_system(&mut self, module: &Module, surveys: &[Survey], hooks: &[Func]) {
        let reached = reach(surveys, hooks.iter().copied(), |call| !call.no_return);
        for func in module.defined().filter(|func| reached.contains(func)) {
            self.functions[func as usize].system = true;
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
                // The runtime does not suspend a goroutine that is panicking.
                let seen = reach(surveys, [func], |call| {
                    !(module.is_rust && self.functions[call.callee as usize].serves_runtime)
                });
                let mut intrinsics = seen.into_iter().filter_map(|callee| module.intrinsic(callee));
                self.functions[func as usize].aborts =
                    !intrinsics.any(|each| each.suspends() || each == Intrinsic::Throw);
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
            Some(intrinsic) => self.has_exceptions && intrinsic == Intrinsic::CallExport,
            None => surveys[func as usize].has_exceptions,
        });
        let is_safepoint = |func| module.intrinsic(func).is_some_and(Intrinsic::suspends);
        let blocks = graph.callers_of(is_safepoint);
        let suspends = graph.callers_of(|func| {
            let plan = &self.functions[func as usize];
            // Only the goroutine's stack is checked, and grows.
            let stack = surveys[func as usize].stack.as_ref();
            let needs_checked_stack = (plan.recursive
                || stack.is_some_and(|it| it.may_be_large() || throws[func as usize].is_some()))
                && stack.is_none_or(|shape| shape.unrecognised.is_none())
                && has_runtime
                && !plan.system
                && module.role(func) != Role::Library;
            is_safepoint(func) || plan.needs_polls || needs_checked_stack
        });
        let effects = |node: usize| Effects {
            suspends: suspends[node].is_some(),
            throws: throws[node].is_some(),
        };
        self.indirect = (0..module.types.len()).map(|ty| effects(surveys.len() + ty)).collect();
        self.indirect_blocks = blocks[surveys.len()..].iter().map(Option::is_some).collect();
        for (f, plan) in self.functions.iter_mut().enumerate() {
            (plan.effects, plan.cause) = (effects(f), suspends[f].or(throws[f]));
            plan.blocks = blocks[f].is_some();
            let integers =
                module.signature(f as Func).params().iter().filter(|ty| matches!(ty, I32 | I64));
            plan.widens_fuel = plan.has_fuel_parameter() && integers.count() >= REGISTER_ARGUMENTS;
            // A function that can be resumed tests fuel at its entry anyway.
            plan.polls = plan.effects.suspends
                && plan.exemption.is_none()
                && (plan.needs_polls || !plan.is_quiet);
        }
    }

    /// Unrolling every small loop would make a large program a twentieth larger. So it has a budget,
    /// which goes to the smallest functions, whose loops are most of their work.
    fn choose_unrolled(&mut self, surveys: &[Survey]) {
        let mut looping: Vec<_> = self
            .functions
            .iter_mut()
            .zip(surveys)
            .filter(|it| it.0.polls && it.1.has_loop)
            .collect();
        looping.sort_by_key(|(_, survey)| survey.operators);
        let mut operators = 0;
        for (plan, survey) in looping {
            operators += survey.operators;
            plan.unrolls = operators <= UNROLLED_OPERATORS;
        }
    }

    fn check(&self, module: &Module, func: Func) -> Result<()> {
        let plan = &self.functions[func as usize];
        ensure!(
            !(plan.effects.unwinds() && plan.system),
            "{} may suspend or throw, but the runtime calls it where nothing can",
            module.describe(func)
        );
        match module.sharings.first() {
            Some(Sharing { name, .. }) if plan.effects.unwinds() && plan.address_taken => bail!(
                "the host can reach {} through `{name}`, and a call from the host by reference \
                 cannot be unwound: export the function itself instead",
                module.describe(func)
            ),
            _ => Ok(()),
        }
    }
}

/// The `roots`, and the functions that they lead to through the direct calls that pass a test.
fn reach(
    surveys: &[Survey],
    roots: impl IntoIterator<Item = Func>,
    passes: impl Fn(&Call) -> bool,
) -> HashSet<Func> {
    let mut pending = Vec::from_iter(roots);
    let mut reached: HashSet<Func> = pending.iter().copied().collect();
    while let Some(func) = pending.pop() {
        let calls = surveys[func as usize].calls.iter().filter(|call| passes(call));
        pending.extend(calls.map(|call| call.callee).filter(|&callee| reached.insert(callee)));
    }
    reached
}
