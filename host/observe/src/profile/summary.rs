//! A profile in a few lines of text.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;

use super::{COLLECTOR, HOST, MALLOC, Measure, Profile};
use crate::Names;
use crate::text::{self, percent};

const FUNCTIONS_SHOWN: usize = 15;

/// If one part in this many of the time is unsure, the summary says so.
const UNSURE_SHARE: u64 = 10;

#[derive(Clone, Copy, Default)]
struct Amounts {
    own: u64,
    with_callees: u64,
}

pub fn of(profile: &Profile, names: &Names) -> String {
    let mut functions = BTreeMap::<&str, Amounts>::new();
    let (mut count, mut total) = (0u64, 0u64);
    for (stack, &[samples, amount]) in &profile.amounts {
        (count, total) = (count.saturating_add(samples), total.saturating_add(amount));
        let mut seen = HashSet::new();
        for (depth, &call) in stack.iter().enumerate() {
            let name = &*names.call(call).function;
            if seen.insert(name) {
                let sums = functions.entry(name).or_default();
                sums.own = sums.own.saturating_add(if depth == 0 { amount } else { 0 });
                sums.with_callees = sums.with_callees.saturating_add(amount);
            }
        }
    }

    let show = if profile.measure == Measure::Time { text::duration } else { text::size };
    let mut lines = match profile.measure {
        Measure::Time => {
            let [collector, host] = [COLLECTOR, HOST]
                .map(|root| functions.remove(root).unwrap_or_default().with_callees);
            let program = total.saturating_sub(collector).saturating_sub(host);
            let [program, collector, host] = [program, collector, host]
                .map(|part| format!("{} ({})", show(part), percent(part, total)));
            format!("CPU: {}: program {program}, collector {collector}, host {host}\n", show(total))
        }
        Measure::Memory if total == 0 => {
            return format!("Allocated: less than one sample's {}\n", show(profile.period));
        }
        Measure::Memory => {
            let malloc = functions.remove(MALLOC).unwrap_or_default().with_callees;
            let [all, collected, malloc] = [total, total.saturating_sub(malloc), malloc].map(show);
            format!(
                "Allocated: about {all} in {count} objects: collected {collected}, malloc {malloc}\n"
            )
        }
    };
    let mut functions = Vec::from_iter(functions);
    functions.sort_by_key(|(_, sums)| Reverse((sums.own, sums.with_callees)));
    _ = writeln!(lines, "{:>16} {:>16}  function", "self", "with callees");
    for (name, sums) in functions.iter().take(FUNCTIONS_SHOWN) {
        for amount in [sums.own, sums.with_callees] {
            _ = write!(lines, "{:>9} {:>6} ", show(amount), percent(amount, total));
        }
        _ = writeln!(lines, " {}", text::printable(name));
    }
    if profile.unsure > total / UNSURE_SHARE {
        _ = writeln!(
            lines,
            "{} of the time passed in long stretches with few polls, as in libc or on a busy machine.\n\
             It is charged to the code that came next.",
            percent(profile.unsure, total)
        );
    }
    lines
}
