//! Drops the parts of the runtime that a module cannot use, such as the collector from one that has
//! no collected objects.
//!
//! The linker cannot, because the driver names the collector whether or not anything allocates.

use crate::Options;
use crate::input::intrinsic::Intrinsic;
use crate::input::survey::Survey;
use crate::input::{Func, Module};
use crate::plan::Role;

/// For each part: what a module imports if it uses the part, and what marks the part's functions.
const PARTS: &[(Intrinsic, Intrinsic)] = &[
    (Intrinsic::Collects, Intrinsic::OnlyIfCollecting),
    (Intrinsic::Listens, Intrinsic::OnlyIfListening),
    (Intrinsic::Orders, Intrinsic::OnlyIfOrdering),
];

/// Empties the functions that say they are only for an unused part, and the library functions that
/// nothing else reaches.
pub fn unused_parts(module: &Module, surveys: &mut [Survey], options: &Options) {
    let imports =
        |wanted| (0..module.defined().start).any(|func| module.intrinsic(func) == Some(wanted));
    let mut unused: Vec<_> =
        PARTS.iter().filter(|part| !imports(part.0)).map(|part| part.1).collect();
    unused.extend(options.no_observe.then_some(Intrinsic::OnlyIfObserving));
    unused.extend((!surveys.iter().any(Survey::holds_references)).then_some(Intrinsic::Discard));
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
            .any(|callee| module.intrinsic(callee).is_some_and(|it| unused.contains(&it)));
        if !marked && !std::mem::replace(&mut kept[func as usize], true) {
            pending.extend(callees.chain(survey.references.iter().copied()));
        }
    }
    for func in module.defined().filter(|&func| !kept[func as usize]) {
        surveys[func as usize] = Survey { pruned: true, ..Survey::default() };
    }
}
