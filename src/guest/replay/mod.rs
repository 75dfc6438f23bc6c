//! The runtime's part in record and replay: what the program sees of the collector's timing.
//!
//! The host records every call of an import by itself. What it cannot see goes through the
//! [journal](super::platform::journal), always between pauses:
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
//! So every pause must directly follow a [`tick`] or [`before_pause_for_allocation`], and whether
//! there is a tick must not depend on the collector. A module without collected objects has nothing
//! to tell, and loses all of this but the settings.
#![allow(unsafe_code)]

mod allocation;
mod fates;
mod settings;

pub use allocation::*;
pub use fates::after_pause;
#[cfg(feature = "api")]
pub use journal::is_on;
pub use settings::{overlay, start};

use super::mode;
use super::platform::{ToolClock, journal};
use super::state::{self, Runtime};
use core::slice::from_raw_parts_mut;
use cowrt_abi::journal::{Stamp, request};
use cowrt_gc::Stats;

/// What a value or a mark is about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    /// Marks: what a pause made of weak references and finalizers.
    Fates = 1,
    /// The goroutine for finalizers was started.
    Finalizing,
    /// There was no memory for an object, or for `malloc`.
    Refusal,
    /// The program's observer was told of an object.
    Sample,
    /// An allocation took the slow path, and the program had work waiting for that.
    SlowPath,
    /// The Rust API began a census.
    #[cfg(feature = "api")]
    Census,
    /// Values: the heap's counters.
    Statistics,
    /// Whether the collector has a use for more time.
    WantsTime,
    /// How many goroutines have leaked.
    #[cfg(feature = "pass")]
    Leaks,
    /// Whether a census is overdue, and who has died in one.
    #[cfg(feature = "api")]
    Owners,
    /// The time by which idle work is planned.
    IdleClock,
}

/// Part of the runtime's state.
pub struct State {
    moment: u64,
    /// Whether the next pause is for an allocation.
    in_allocation: bool,
    /// In a loose replay: the attempt that has just failed was made to.
    has_refused: bool,
}

impl State {
    pub const NEW: Self = Self { moment: 0, in_allocation: false, has_refused: false };

    fn stamp(&self, topic: Topic, allocation: u64) -> Stamp {
        Stamp { topic: topic as u64, moment: self.moment, allocation }
    }

    /// Whether a loose replay has reached a mark about `topic`. If it has passed one, the answer is
    /// yes too: the host then sees that the stamps differ.
    fn is_due(&self, topic: Topic, allocation: u64) -> bool {
        let due = journal::due();
        let has_come =
            due.moment < self.moment || due.moment == self.moment && due.allocation == allocation;
        due.topic == topic as u64 && has_come
    }

    /// Records a mark, or in a loose replay takes the one that is due. Gives its length.
    fn mark(&self, topic: Topic, allocation: u64, bytes: &mut [u8]) -> usize {
        journal::ask(request::MARK, self.stamp(topic, allocation), bytes)
    }
}

/// Counts a place at which a pause may begin, and carries out what one did there.
#[inline(always)]
pub fn tick(runtime: &mut Runtime) {
    if journal::is_on() {
        count_moment(runtime);
    }
}

/// As [`tick`], where the state is not lent out.
#[inline(always)]
pub fn safepoint() {
    state::with(tick);
}

#[cold]
#[inline(never)]
fn count_moment(runtime: &mut Runtime) {
    mode::only_if_collecting();
    runtime.replay.moment += 1;
    runtime.replay.in_allocation = false;
    if journal::is_loose() {
        fates::carry_out(runtime, 0);
    }
}

/// Leaves what the program is to see in place of some bytes: they, or what they were in the recording.
#[inline(always)]
pub fn see(runtime: &Runtime, topic: Topic, bytes: &mut [u8]) {
    if journal::is_on() {
        exchange(runtime, request::VALUE, topic, bytes);
    }
}

/// As [`see`], for a number.
#[inline(always)]
pub fn seen(runtime: &Runtime, topic: Topic, number: u64) -> u64 {
    let mut bytes = number.to_le_bytes();
    see(runtime, topic, &mut bytes);
    u64::from_le_bytes(bytes)
}

/// As [`see`], for a flag.
#[inline(always)]
pub fn seen_flag(runtime: &Runtime, topic: Topic, flag: bool) -> bool {
    let mut bytes = [flag.into()];
    see(runtime, topic, &mut bytes);
    bytes != [0]
}

/// As [`see`], for the heap's statistics.
#[inline(never)]
pub fn statistics(runtime: &mut Runtime) -> Stats {
    let mut stats = runtime.heap.ready().stats();
    // SAFETY: they are all integers, and only the host reads the bytes.
    let bytes = unsafe { from_raw_parts_mut((&raw mut stats).cast(), size_of::<Stats>()) };
    see(runtime, Topic::Statistics, bytes);
    stats
}

/// The time by which to plan idle work. In a loose replay there is none: nothing waits there.
#[inline(always)]
pub fn idle_clock(runtime: &Runtime) -> Option<u64> {
    if journal::is_loose() {
        return None;
    }
    let mut now = ToolClock.now().to_le_bytes();
    if journal::is_on() {
        exchange(runtime, request::PACE, Topic::IdleClock, &mut now);
    }
    Some(u64::from_le_bytes(now))
}

#[cold]
#[inline(never)]
fn exchange(runtime: &Runtime, request: u32, topic: Topic, bytes: &mut [u8]) {
    mode::only_if_collecting();
    journal::ask(request, runtime.replay.stamp(topic, 0), bytes);
}
