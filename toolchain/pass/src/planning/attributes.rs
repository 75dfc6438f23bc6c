//! The attributes by which the runtime states its rules, as marks in its functions.

use anyhow::{Result, ensure};

use super::FunctionPlan;
use crate::analysis::Survey;
use crate::input::Module;
use crate::input::intrinsic::Intrinsic::{NeverInlined, NeverSuspends};
use crate::symbols::Func;

/// Checks that no function with an attribute was inlined, notes which have one, and returns those that must never suspend.
pub fn read(module: &Module, surveys: &[Survey], plans: &mut [FunctionPlan]) -> Result<Vec<Func>> {
    let mut never_suspending = Vec::new();
    for ((func, survey), plan) in (0..).zip(surveys).zip(plans) {
        let mut marks = survey.calls.iter().map(|call| {
            module.intrinsic(call.callee).filter(|it| matches!(it, NeverInlined | NeverSuspends))
        });
        let own = marks.next().flatten();
        ensure!(
            marks.all(|mark| mark.is_none()),
            "one of the runtime's functions must not be inlined, but was inlined into {}: \
             optimise the module after the pass, not before",
            module.describe(func)
        );
        ensure!(
            plan.allocates.is_none() || own == Some(NeverInlined),
            "{} is marked as an allocator, but lacks the attribute `never_inlined`",
            module.describe(func)
        );
        plan.has_attribute = own.is_some();
        never_suspending.extend((own == Some(NeverSuspends)).then_some(func));
    }
    Ok(never_suspending)
}
