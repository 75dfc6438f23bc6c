//! Spreads facts from function to function.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

/// The facts that follow from rules, each of which has a premise or holds outright.
pub fn conclusions<T: Copy + Eq + Hash>(rules: Vec<(Option<T>, T)>) -> HashSet<T> {
    let mut by_premise = HashMap::<_, Vec<T>>::new();
    for (premise, fact) in rules {
        by_premise.entry(premise).or_default().push(fact);
    }
    let (mut pending, mut facts) = (by_premise.remove(&None).unwrap_or_default(), HashSet::new());
    while let Some(fact) = pending.pop() {
        facts.insert(fact);
        pending.extend(by_premise.remove(&Some(fact)).into_iter().flatten());
    }
    facts
}
