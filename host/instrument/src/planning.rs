//! Decides, for the whole module, which functions poll and which can be unwound.
//!
//! The call graph has a node for each function and one for each function type. An indirect call
//! leads to its type, and a type to every function of that type whose address is taken.

use anyhow::{Result, bail, ensure};
use cowrt_abi::alloc::InlineKind;
use petgraph::Direction::Incoming;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::fuel;
use crate::input::image::Hooks;
use crate::input::intrinsic::Intrinsic;
use crate::input::survey::Survey;
use crate::input::{Func, Module};
use crate::plan::Role;

/// A function that runs more operators than this with no poll, callees included, gets one. At 1,024
/// polls for each slow path, that keeps slow paths a few hundred microseconds apart at the worst.
const MAX_UNPOLLED_OPERATORS: u32 = 600;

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

#[derive(Clone, Debug, Default)]
pub struct FunctionPlan {
    pub effects: Effects,
    /// It gets inserted polls, at its entry and in its loops.
    pub polls: bool,
    /// The depth that it adds to fuel, or 0 if it neither recurses nor has a poll.
    pub charge: u32,
    pub address_taken: bool,
    /// It keeps its type and passes fuel in a global, as a function must whose address is taken,
    /// and as both ends of a tail call do so that their types agree.
    pub fuel_in_global: bool,
    /// A hook reaches it, so it must never unwind.
    pub system: bool,
    /// It is one of the allocators whose fast path is inlined.
    pub allocates: Option<InlineKind>,
    /// What a call to it really calls: itself, unless it only forwards to the runtime or a library.
    pub target: Func,
}

pub struct Planning {
    pub functions: Vec<FunctionPlan>,
    /// What an indirect call may do, by canonical type.
    pub indirect: Vec<Effects>,
    pub has_exceptions: bool,
    /// The start of a Rust panic that aborts.
    aborts: Vec<bool>,
}

type Graph = DiGraph<(), ()>;

impl Planning {
    /// `surveys` has an entry for every function, which is empty for an import.
    pub fn of(module: &Module, surveys: &[Survey], hooks: Option<Hooks>) -> Result<Self> {
        let mut planning = Planning {
            functions: vec![FunctionPlan::default(); surveys.len()],
            indirect: vec![Effects::default(); module.types.len()],
            has_exceptions: surveys.iter().any(|survey| survey.has_exceptions),
            aborts: vec![false; surveys.len()],
        };
        planning.read_surveys(module, surveys)?;
        if let Some(hooks) = hooks {
            planning.find_system(module, surveys, hooks)?;
        }
        planning.find_aborts(module);
        let graph = planning.call_graph(module, surveys);

        let seeds =
            |holds: &dyn Fn(usize) -> bool| (0..surveys.len()).filter(|&f| holds(f)).collect();
        let throws_itself = |f: usize| {
            surveys[f].has_exceptions
                || planning.has_exceptions
                    && module.intrinsic(f as Func) == Some(Intrinsic::CallExport)
        };
        let throws = callers_of(&graph, seeds(&throws_itself));
        let (recursive, heavy) = planning.weigh(module, surveys, &graph);
        let suspends_itself = |f: usize| {
            let (func, plan) = (f as Func, &planning.functions[f]);
            let may_go_deep = recursive[f] && module.role(func) != Role::Library && !plan.system;
            let movable = surveys[f].stack.as_ref().is_none_or(|s| s.unrecognised.is_none());
            module.intrinsic(func).is_some_and(Intrinsic::suspends)
                || hooks.is_some() && (heavy[f] || may_go_deep && movable)
        };
        let suspends = callers_of(&graph, seeds(&suspends_itself));

        let effects = |node: usize| Effects { suspends: suspends[node], throws: throws[node] };
        planning.indirect = (0..module.types.len()).map(|ty| effects(surveys.len() + ty)).collect();
        for (f, survey) in surveys.iter().enumerate() {
            let polls = suspends[f] && planning.is_preemptible(module, surveys, f as Func);
            let own_polls = survey.calls.iter().any(|call| {
                module.intrinsic(planning.target(call.callee)) == Some(Intrinsic::Poll)
            });
            let plan = &mut planning.functions[f];
            plan.effects = effects(f);
            plan.polls = polls;
            if suspends[f] && (polls || own_polls || recursive[f]) {
                plan.charge = fuel::charge(survey.cells);
            }
            ensure!(
                !(plan.system && plan.effects.unwinds()),
                "{} may suspend or throw, but the runtime calls it where nothing can",
                module.describe(f as Func)
            );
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
        no_return && (self.functions[caller as usize].system || self.aborts[callee as usize])
    }

    fn read_surveys(&mut self, module: &Module, surveys: &[Survey]) -> Result<()> {
        let references = surveys.iter().flat_map(|survey| &survey.references);
        for &func in module.referenced.iter().chain(references) {
            self.functions[func as usize].address_taken = true;
        }
        for (func, plan) in (0..).zip(&mut self.functions) {
            if module.intrinsic(func).is_some()
                && (plan.address_taken || module.entries.contains(&func))
            {
                bail!("an intrinsic is exported or has its address taken: wrap it in a function");
            }
            plan.fuel_in_global = plan.address_taken || surveys[func as usize].has_tail_call;
            plan.target = func;
            let mut next = func;
            // Bounded, since forwarders may form a cycle.
            for _ in 0..8 {
                let Some(callee) = surveys[next as usize].forwards_to else { break };
                next = callee;
                if module.role(next) == Role::Library {
                    plan.target = next;
                }
            }
            plan.allocates = surveys[func as usize].calls.iter().find_map(|call| {
                match module.intrinsic(call.callee)? {
                    Intrinsic::IsAlloc => Some(InlineKind::Scan),
                    Intrinsic::IsAllocNoScan => Some(InlineKind::NoScan),
                    _ => None,
                }
            });
        }
        for call in surveys.iter().flat_map(|survey| &survey.calls).filter(|call| call.tail) {
            let target = self.target(call.callee);
            self.functions[target as usize].fuel_in_global = true;
        }
        Ok(())
    }

    fn find_system(&mut self, module: &Module, surveys: &[Survey], hooks: Hooks) -> Result<()> {
        let mut pending = vec![hooks.run_export, hooks.slow_path, hooks.grow_stack];
        while let Some(func) = pending.pop() {
            if module.defined().contains(&func)
                && !std::mem::replace(&mut self.functions[func as usize].system, true)
            {
                let calls = surveys[func as usize].calls.iter();
                pending.extend(calls.filter(|call| !call.no_return).map(|call| call.callee));
            }
        }
        Ok(())
    }

    fn find_aborts(&mut self, module: &Module) {
        if self.has_exceptions {
            return;
        }
        for (&func, name) in &module.names.functions {
            if module.defined().contains(&func) {
                self.aborts[func as usize] = name.contains("rust_begin_unwind")
                    || name.contains("panicking") && name.contains("panic_fmt");
            }
        }
    }

    fn call_graph(&self, module: &Module, surveys: &[Survey]) -> Graph {
        let mut graph = Graph::default();
        for _ in 0..surveys.len() + module.types.len() {
            graph.add_node(());
        }
        let type_node = |ty: u32| NodeIndex::new(surveys.len() + ty as usize);
        for (func, survey) in (0..).zip(surveys) {
            for &call in
                survey.calls.iter().filter(|c| !self.is_sealed(func, c.callee, c.no_return))
            {
                graph.add_edge(func.into(), self.target(call.callee).into(), ());
            }
            for &ty in &survey.indirect_calls {
                graph.add_edge(func.into(), type_node(ty), ());
            }
            // The runtime's body for exports has a common type, and only the driver calls it.
            let mut callees = survey.calls.iter().map(|call| self.target(call.callee));
            if self.functions[func as usize].address_taken
                && !callees.any(|callee| module.intrinsic(callee) == Some(Intrinsic::CallExport))
            {
                let ty = module.canonical_types[module.function_types[func as usize] as usize];
                graph.add_edge(type_node(ty), func.into(), ());
            }
        }
        graph
    }

    fn is_preemptible(&self, module: &Module, surveys: &[Survey], func: Func) -> bool {
        let stack = surveys[func as usize].stack.as_ref();
        module.role(func) == Role::Preemptible
            && !self.functions[func as usize].system
            && stack.is_none_or(|shape| shape.unrecognised.is_none() && !shape.hides_a_frame)
    }

    /// For each node: whether it is on a cycle, and whether it needs polls of its own.
    fn weigh(&self, module: &Module, surveys: &[Survey], graph: &Graph) -> (Vec<bool>, Vec<bool>) {
        let nodes = graph.node_count();
        let (mut recursive, mut heavy) = (vec![false; nodes], vec![false; nodes]);
        let mut unpolled = vec![0u32; nodes];
        // Callees come before their callers.
        for component in petgraph::algo::kosaraju_scc(graph) {
            for &node in &component {
                let f = node.index();
                recursive[f] = component.len() > 1 || graph.contains_edge(node, node);
                let callees = graph.neighbors(node).map(|callee| unpolled[callee.index()]);
                let Some(survey) = surveys.get(f) else {
                    unpolled[f] = callees.max().unwrap_or(0);
                    continue;
                };
                let operators = callees.fold(survey.operators, u32::saturating_add);
                heavy[f] = self.is_preemptible(module, surveys, f as Func)
                    && (survey.has_loop || recursive[f] || operators > MAX_UNPOLLED_OPERATORS);
                unpolled[f] = if heavy[f] { 0 } else { operators };
            }
        }
        (recursive, heavy)
    }
}

/// The seeds, and every node that reaches one.
fn callers_of(graph: &Graph, mut pending: Vec<usize>) -> Vec<bool> {
    let mut reaches = vec![false; graph.node_count()];
    while let Some(node) = pending.pop() {
        if !std::mem::replace(&mut reaches[node], true) {
            pending.extend(
                graph.neighbors_directed(NodeIndex::new(node), Incoming).map(NodeIndex::index),
            );
        }
    }
    reaches
}
