//! The call graph.
//!
//! It has a node for each function, then one for each function type. An indirect call leads to its
//! type, and a type to every function of that type whose address is taken.

use std::collections::VecDeque;

use petgraph::Direction::Incoming;
use petgraph::graph::{DiGraph, NodeIndex};

use super::{FunctionPlan, Planning};
use crate::analysis::Survey;
use crate::input::Module;
use crate::input::intrinsic::Intrinsic;
use crate::symbols::Func;

/// How a function comes to have an effect: the first step of a shortest way to it.
#[derive(Clone, Copy, Debug)]
pub enum Cause {
    Itself,
    Calls(Func),
    MayCallIndirectly(Func),
}

pub struct CallGraph {
    graph: DiGraph<(), ()>,
    functions: usize,
    /// The strongly connected components, with callees before their callers.
    components: Vec<Vec<NodeIndex>>,
}

impl CallGraph {
    pub fn new(planning: &Planning, module: &Module, surveys: &[Survey]) -> Self {
        let mut graph = DiGraph::default();
        for _ in 0..surveys.len() + module.types.len() {
            graph.add_node(());
        }
        let type_node = |ty: u32| NodeIndex::new(surveys.len() + ty as usize);
        for (func, survey) in (0..).zip(surveys) {
            let calls = survey
                .calls
                .iter()
                .filter(|call| !planning.is_sealed(func, call.callee, call.no_return));
            let mut callees = calls.map(|call| planning.target(call.callee));
            for callee in callees.clone() {
                graph.add_edge(func.into(), callee.into(), ());
            }
            for &ty in &survey.indirect_calls {
                graph.add_edge(func.into(), type_node(ty), ());
            }
            // The runtime's body for exports has a common type, and only the driver calls it.
            if planning.functions[func as usize].address_taken
                && !callees.any(|callee| module.intrinsic(callee) == Some(Intrinsic::CallExport))
            {
                graph.add_edge(type_node(module.canonical_type(func)), func.into(), ());
            }
        }
        let components = petgraph::algo::kosaraju_scc(&graph);
        CallGraph { graph, functions: surveys.len(), components }
    }

    pub fn bottom_up(&self) -> Vec<Func> {
        let nodes = self.components.iter().flatten().map(|node| node.index());
        nodes.filter(|&node| node < self.functions).map(|node| node as Func).collect()
    }

    /// Finds the functions that are on a cycle, and those that could otherwise run for more than
    /// `limit` operators without a poll.
    pub fn weigh(&self, plans: &mut [FunctionPlan], surveys: &[Survey], limit: u32) {
        let mut unpolled = vec![0u32; self.graph.node_count()];
        for component in &self.components {
            for &node in component {
                let callees = self.graph.neighbors(node).map(|callee| unpolled[callee.index()]);
                let Some((plan, survey)) =
                    plans.get_mut(node.index()).zip(surveys.get(node.index()))
                else {
                    unpolled[node.index()] = callees.max().unwrap_or(0);
                    continue;
                };
                let operators = callees.fold(survey.operators, u32::saturating_add);
                plan.recursive = component.len() > 1 || self.graph.contains_edge(node, node);
                plan.needs_polls = plan.exemption.is_none()
                    && (survey.has_loop || plan.recursive || operators > limit);
                unpolled[node.index()] = if plan.needs_polls { 0 } else { operators };
            }
        }
    }

    /// For each node, how it reaches a function of which `has_effect` holds, if it does.
    pub fn callers_of(&self, has_effect: impl Fn(Func) -> bool) -> Vec<Option<Cause>> {
        let mut causes = vec![None; self.graph.node_count()];
        let seeds = (0..self.functions).filter(|&func| has_effect(func as Func));
        let mut pending: VecDeque<_> = seeds.map(|func| (func, Cause::Itself)).collect();
        while let Some((node, cause)) = pending.pop_front() {
            if causes[node].is_some() {
                continue;
            }
            causes[node] = Some(cause);
            let passed_on = match cause {
                Cause::Calls(func) if node >= self.functions => Cause::MayCallIndirectly(func),
                _ => Cause::Calls(node as Func),
            };
            let callers = self.graph.neighbors_directed(NodeIndex::new(node), Incoming);
            pending.extend(callers.map(|caller| (caller.index(), passed_on)));
        }
        causes
    }
}
