//! Drops the functions that cannot run, among them the parts of the runtime that a module cannot
//! use, such as the collector from one that has no collected objects.
//!
//! The linker cannot, because the driver names the collector whether or not anything allocates.

use crate::Options;
use crate::analysis::{Fate, Survey};
use crate::input::Module;
use crate::input::image::Hooks;
use crate::input::intrinsic::Intrinsic;
use crate::symbols::Func;

/// For each part: what a module imports if it uses the part, and what marks the part's functions.
const PARTS: &[(Intrinsic, Intrinsic)] = &[
    (Intrinsic::Collects, Intrinsic::OnlyIfCollecting),
    (Intrinsic::Listens, Intrinsic::OnlyIfListening),
    (Intrinsic::Orders, Intrinsic::OnlyIfOrdering),
];

/// Empties the functions that say they are only for an unused part, and drops those that nothing
/// else reaches.
pub fn unreachable(
    module: &Module,
    surveys: &mut [Survey],
    hooks: Option<Hooks>,
    options: &Options,
) {
    let mut unused: Vec<_> = (PARTS.iter())
        .filter(|part| !module.imports.contains(&Some(part.0)))
        .map(|part| part.1)
        .collect();
    unused.extend(options.no_observe.then_some(Intrinsic::OnlyIfObserving));
    unused.extend((!surveys.iter().any(|it| it.holds_references)).then_some(Intrinsic::Discard));
    let mut pending: Vec<Func> = [&module.entries[..], &module.referenced].concat();
    pending.extend(hooks.iter().flat_map(Hooks::in_table));
    pending.extend(module.entries.iter().filter_map(|func| module.stand_ins.get(func)));
    let mut fates = vec![Fate::Dropped; surveys.len()];
    while let Some(func) = pending.pop() {
        let (survey, fate) = (&surveys[func as usize], &mut fates[func as usize]);
        if *fate != Fate::Dropped {
            continue;
        }
        let callees = survey.calls.iter().map(|call| call.callee);
        let mut intrinsics = callees.clone().filter_map(|callee| module.intrinsic(callee));
        if intrinsics.any(|marker| unused.contains(&marker)) {
            *fate = Fate::Emptied;
        } else {
            *fate = Fate::Kept;
            pending.extend(callees.chain(survey.references.iter().copied()));
        }
    }
    for (survey, fate) in surveys.iter_mut().zip(fates).filter(|it| it.1 != Fate::Kept) {
        *survey = Survey { fate, ..Survey::default() };
    }
}
