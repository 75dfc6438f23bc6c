//! The runtime's part in record and replay: what the program sees of the collector's timing.
//!
//! The host records every call of an import by itself. What it cannot see goes through the
//! [journal](crate::platform::journal), always between pauses:
//!
//! - A *value*, such as the statistics, is recorded as the program reads it.
//! - A *mark* is an effect that the program need not ask for: a link cleared, a finalizer started,
//!   an allocation refused. Its stamp says where in the run it happened, in counts that are the same
//!   whenever the collector works.
//!
//! In an *exact* replay the collector repeats itself, and the host only compares the marks. In a
//! *loose* one it has no effect of its own: it holds all that weak references name, meets no limit
//! and does no idle work. Each mark is then carried out when the run reaches its stamp.
//!
//! So every pause must directly follow a [`safepoint`] or [`before_pause_for_allocation`], and whether
//! there is a safepoint must not depend on the collector. A module without collected objects has nothing
//! to tell, and loses all of this but the settings.
#![allow(unsafe_code)]

mod allocation;
mod outcomes;
mod settings;

pub use allocation::{before_pause_for_allocation, gives_up, note_refused_block};
pub use allocation::{refuses_block, refuses_object, sample, takes_slow_path};
pub use outcomes::after_pause;
pub use settings::{overlay, start};

use super::with_replay;
use crate::platform::{ToolClock, journal};
use crate::state::Runtime;
use core::slice::from_raw_parts_mut;
use cowrt_abi::journal::{Stamp, request};
use cowrt_abi::part;
use cowrt_gc::Stats;

/// What a value or a mark is about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    /// Marks: what a pause made of weak references and finalizers.
    Outcomes = 1,
    /// The goroutine for finalizers was started.
    Finalizing,
    /// There was no memory for an object, or for `malloc`.
    Refusal,
    /// The program's observer was told of an object.
    Sample,
    /// An allocation took the slow path, and the program had work waiting for that.
    SlowPath,
    /// Values: the heap's counters.
    Statistics,
    /// Whether the collector has a use for more time.
    WantsTime,
    /// How many goroutines have leaked.
    Leaks,
    /// The time by which idle work is planned.
    IdleClock,
}

pub struct State {
    moment: u64,
    /// Whether the next pause is for an allocation.
    in_allocation: bool,
    /// In a loose replay: the attempt that has just failed was made to.
    has_refused: bool,
}

impl State {
    pub const NEW: Self = Self { moment: 0, in_allocation: false, has_refused: false };
}

/// Whether there is a recording or a replay, and a collector whose timing it must cover.
#[inline(always)]
fn is_on() -> bool {
    journal::is_on() && part::collector::is_linked()
}

#[inline(always)]
fn is_loose() -> bool {
    journal::is_loose() && part::collector::is_linked()
}

fn stamp(topic: Topic, allocation: u64) -> Stamp {
    Stamp { topic: topic as u64, moment: with_replay(|replay| replay.moment), allocation }
}

/// Whether a loose replay has reached a mark about `topic`. If it has passed one, the answer is
/// yes too: the host then sees that the stamps differ.
#[inline(never)]
fn is_due(topic: Topic, allocation: u64) -> bool {
    let (due, now) = (journal::due(), stamp(topic, allocation));
    let has_come =
        due.moment < now.moment || due.moment == now.moment && due.allocation == allocation;
    due.topic == now.topic && has_come
}

/// Records a mark, or in a loose replay takes the one that is due. Gives its length.
#[inline(never)]
fn mark(topic: Topic, allocation: u64, bytes: &mut [u8]) -> usize {
    journal::ask(request::MARK, stamp(topic, allocation), bytes)
}

/// Counts a place at which a pause may begin, and carries out what one did there.
#[inline(always)]
pub fn safepoint(runtime: &mut Runtime) {
    if is_on() {
        count_moment(runtime);
    }
}

#[cold]
#[inline(never)]
fn count_moment(runtime: &mut Runtime) {
    with_replay(|replay| (replay.moment, replay.in_allocation) = (replay.moment + 1, false));
    if journal::is_loose() {
        outcomes::apply(runtime, 0);
    }
}

/// Records bytes that depend on the collector's timing, or replaces them with the recording's.
#[inline(always)]
fn reveal(topic: Topic, bytes: &mut [u8]) {
    if is_on() {
        exchange(request::VALUE, topic, bytes);
    }
}

/// As [`reveal`], for a number.
#[inline(always)]
pub fn reveal_number(topic: Topic, number: u64) -> u64 {
    let mut bytes = number.to_le_bytes();
    reveal(topic, &mut bytes);
    u64::from_le_bytes(bytes)
}

/// As [`reveal`], for a flag.
#[inline(always)]
pub fn reveal_flag(topic: Topic, flag: bool) -> bool {
    let mut bytes = [flag.into()];
    reveal(topic, &mut bytes);
    bytes != [0]
}

/// As [`reveal`], for the heap's statistics.
#[inline(always)]
pub fn reveal_statistics(mut stats: Stats) -> Stats {
    // SAFETY: they are all integers, and only the host reads the bytes.
    let bytes = unsafe { from_raw_parts_mut((&raw mut stats).cast(), size_of::<Stats>()) };
    reveal(Topic::Statistics, bytes);
    stats
}

/// The time by which to plan idle work. In a loose replay there is none: nothing waits there.
#[inline(always)]
pub fn idle_clock() -> Option<u64> {
    if journal::is_loose() {
        return None;
    }
    let mut now = ToolClock.now().to_le_bytes();
    if is_on() {
        exchange(request::PACE, Topic::IdleClock, &mut now);
    }
    Some(u64::from_le_bytes(now))
}

#[cold]
#[inline(never)]
fn exchange(request: u32, topic: Topic, bytes: &mut [u8]) {
    journal::ask(request, stamp(topic, 0), bytes);
}
