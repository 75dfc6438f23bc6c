//! Profiles: amounts by call stack.

mod pprof;
mod stacks;
mod summary;

use std::io::Write;

use anyhow::Result;
use cowrt_abi::observe::kind;
use indexmap::IndexMap;

use crate::names::CallId;
use crate::{Log, Names};
use stacks::Frames;

const COLLECTOR: &str = "(collector)";
const HOST: &str = "(host)";
const MALLOC: &str = "(malloc)";
const NO_POLL: &str = "(after the last sample)";

/// What they give is charged to their callers.
const ALLOCATORS: [&str; 7] = [
    "malloc",
    "calloc",
    "realloc",
    "aligned_alloc",
    "posix_memalign",
    "__libc_malloc",
    "__libc_calloc",
];

/// It only waits, so it is no part of a CPU profile.
const WAITING_IMPORT: &str = "poll_oneoff";

/// A longer stretch between two looks at the clock may well have begun in other code than it ended in.
const LONGEST_SURE_NANOSECONDS: u64 = 250_000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Measure {
    Time,
    Memory,
}

/// A CPU or allocation profile.
pub struct Profile {
    measure: Measure,
    /// In nanoseconds or bytes.
    period: u64,
    duration: u64,
    /// By stack, innermost first: samples and nanoseconds, or objects and bytes.
    amounts: IndexMap<Vec<CallId>, [u64; 2]>,
    /// The time in stretches that were too long to be sure of.
    unsure: u64,
}

impl Profile {
    fn new(measure: Measure) -> Self {
        Self { measure, period: 0, duration: 0, amounts: IndexMap::new(), unsure: 0 }
    }

    fn add(&mut self, stack: Vec<CallId>, count: u64, amount: u64) {
        let sums = self.amounts.entry(stack).or_default();
        *sums = [sums[0].saturating_add(count), sums[1].saturating_add(amount)];
    }

    /// Where the time went. The collector's and that of slow imports are measured, not sampled, and
    /// each has a root of its own.
    pub fn cpu(log: &mut Log, names: &mut Names) -> Result<Self> {
        let (mut profile, mut frames) = (Self::new(Measure::Time), Frames::default());
        let (mut started_at, mut is_on) = (None, false);
        let (mut phase, mut phase_start) = ("", 0);
        log.rewind()?;
        while let Some(record) = log.next()? {
            let [first, second, third, fourth] = record.fields();
            let mut add_labelled = |labels: &[&str], time| {
                if is_on && time != 0 {
                    profile.add(labels.iter().map(|it| names.label(it)).collect(), 1, time);
                }
            };
            match record.kind {
                kind::SETTINGS => {
                    add_labelled(&[NO_POLL], first);
                    is_on = second != 0;
                    profile.period = profile.period.max(second);
                }
                kind::PAUSE => {
                    (phase, phase_start) =
                        (if third == 0 { "(mark)" } else { "(sweep)" }, record.time);
                }
                kind::MARKED | kind::PAUSE_END => {
                    add_labelled(&[phase, COLLECTOR], record.time.saturating_sub(phase_start));
                    let next = if record.kind == kind::MARKED { "(sweep)" } else { "" };
                    (phase, phase_start) = (next, record.time);
                }
                // Only `tracegc` calls one in a pause.
                kind::IMPORT if !phase.is_empty() => {
                    phase_start = phase_start.saturating_add(first)
                }
                kind::IMPORT if record.text() != WAITING_IMPORT => {
                    add_labelled(&[&record.text(), HOST], first);
                }
                kind::SAMPLE => {
                    let stack = frames.take(names, Some((third as u32, fourth as u32)))?;
                    profile.add(stack, 1, first);
                    if second > LONGEST_SURE_NANOSECONDS.max(profile.period / 4) {
                        profile.unsure = profile.unsure.saturating_add(second);
                    }
                }
                _ => frames.note(record),
            }
            profile.duration = record.time.saturating_sub(*started_at.get_or_insert(record.time));
        }
        Ok(profile)
    }

    /// Where memory was allocated, whether or not it is still in use. That from `malloc` has a root of
    /// its own.
    pub fn allocations(log: &mut Log, names: &mut Names) -> Result<Self> {
        let (mut profile, mut frames) = (Self::new(Measure::Memory), Frames::default());
        // The last sample, whose stack may yet be replaced.
        let (mut stack, mut bytes, mut size) = (Vec::new(), 0, 1);
        let mut add = |stack, bytes: u64, size: u64| {
            if bytes != 0 {
                profile.add(stack, bytes.saturating_add(size / 2) / size, bytes);
            }
        };
        let mut period = 0;
        log.rewind()?;
        while let Some(record) = log.next()? {
            let [first, second, third, _] = record.fields();
            match record.kind {
                kind::SETTINGS => period = third.max(period),
                kind::ALLOCATION if third != 0 => {
                    let mut calls = frames.take(names, None)?;
                    calls.retain(|&it| !ALLOCATORS.contains(&&*names.call(it).function));
                    calls.push(names.label(MALLOC));
                    add(calls, first, second.max(1));
                }
                kind::ALLOCATION => {
                    let last = std::mem::replace(&mut stack, frames.take(names, None)?);
                    if first != 0 {
                        add(last, bytes, size);
                        (bytes, size) = (first, second.max(1));
                    }
                }
                _ => frames.note(record),
            }
        }
        add(stack, bytes, size);
        Ok(Self { period, ..profile })
    }

    /// Writes it as pprof's compressed protocol buffer.
    pub fn write_pprof(&self, names: &Names, mut output: impl Write) -> Result<()> {
        Ok(output.write_all(&pprof::encode(self, names))?)
    }

    /// The totals and the top functions, in lines for a terminal.
    pub fn summary(&self, names: &Names) -> String {
        summary::of(self, names)
    }
}
