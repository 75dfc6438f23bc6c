//! Tells the runtime's code from the program's.
//!
//! A plan says which is which. A Rust guest has none, and its compiler mixes the two: it inlines the one into the other,
//! and gives them one copy of each generic function. So there the runtime touches its state only in hooks, in functions
//! with an attribute, and in what those call.

use std::collections::HashSet;

use super::{FunctionPlan, reach};
use crate::analysis::Survey;
use crate::input::Module;
use crate::symbols::Func;

/// `system` has the hooks, and the functions that never suspend.
pub fn find_runtime(
    plans: &mut [FunctionPlan],
    module: &Module,
    surveys: &[Survey],
    system: &[Func],
) {
    if !module.is_rust {
        return (0..).zip(plans).for_each(|(func, plan)| plan.is_runtime = module.is_runtime(func));
    }
    let system: HashSet<Func> = system.iter().copied().collect();
    let outside = module
        .defined()
        .filter(|&it| !plans[it as usize].system || plans[it as usize].address_taken);
    let roots = outside.chain(module.entries.iter().copied());
    let shared = reach(surveys, roots, |call| !system.contains(&call.callee));
    let marked = module.defined().filter(|&it| plans[it as usize].has_attribute);
    let serving =
        reach(surveys, marked, |call| !call.no_return && module.defined().contains(&call.callee));
    for (func, plan) in (0..).zip(plans) {
        plan.is_runtime = plan.has_attribute || plan.system && !shared.contains(&func);
        plan.serves_runtime = serving.contains(&func);
    }
}
