//! Drops the collector from a module that has no collected objects.
//!
//! The linker cannot, because the driver names the collector whether or not anything allocates.

use crate::input::intrinsic::Intrinsic;
use crate::input::survey::Survey;
use crate::input::{Func, Module};
use crate::plan::Role;

/// Empties the functions that say they are only for collecting, and the library functions that
/// nothing else reaches.
pub fn collector(module: &Module, surveys: &mut [Survey]) {
    let application = module.defined().filter(|&func| module.role(func) != Role::Library);
    let mut pending: Vec<Func> = application
        .chain([&module.entries, &module.referenced].into_iter().flatten().copied())
        .collect();
    let mut kept = vec![false; surveys.len()];
    while let Some(func) = pending.pop() {
        let survey = &surveys[func as usize];
        let callees = survey.calls.iter().map(|call| call.callee);
        let marked = callees
            .clone()
            .any(|callee| module.intrinsic(callee) == Some(Intrinsic::OnlyIfCollecting));
        if !marked && !std::mem::replace(&mut kept[func as usize], true) {
            pending.extend(callees.chain(survey.references.iter().copied()));
        }
    }
    for func in module.defined().filter(|&func| !kept[func as usize]) {
        surveys[func as usize] = Survey { pruned: true, ..Survey::default() };
    }
}
