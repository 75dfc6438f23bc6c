//! When to collect. Only byte counts decide, never a clock, so runs repeat.

use crate::space::BLOCK_BYTES;

const MIB: usize = 1 << 20;

/// The least that is allocated between two collections.
pub const MIN_HEADROOM_BYTES: usize = 4 * MIB;

/// The square-root rule gives the least marking for a total of memory. At this many live bytes it
/// doubles the heap.
const BALANCE_BYTES: usize = 60 * MIB;

/// The bytes to allocate before the next collection, if the last had to visit `live_bytes`.
///
/// A small heap gets at most three times its live size, and a little for each object, since small
/// objects cost the most to mark. A large one gets at least half of its live size, which keeps the
/// total of marking linear in what is allocated.
pub fn headroom(live_bytes: usize, live_objects: usize) -> usize {
    // Past four times the balance, half of the live size is more than the root.
    let live_blocks = live_bytes.min(4 * BALANCE_BYTES) / BLOCK_BYTES;
    let balanced = (live_blocks * (BALANCE_BYTES / BLOCK_BYTES)).isqrt() * BLOCK_BYTES;
    let most = live_bytes.saturating_mul(3).saturating_add(live_objects * 8);
    balanced.min(most).max(live_bytes / 2).max(MIN_HEADROOM_BYTES)
}

pub struct Pacer {
    /// Collected memory claimed since the last collection, open runs included.
    pub claimed_bytes: usize,
    /// Kept as an excess over the minimum, so that a new heap is all zero.
    extra_headroom: usize,
    /// Explicit memory at the last collection. Only its net growth counts against the headroom.
    explicit_baseline: usize,
    /// `gcstress`, or 0.
    stress_period: u32,
    stress_count: u32,
}

impl Pacer {
    pub const fn new() -> Self {
        Self {
            claimed_bytes: 0,
            extra_headroom: 0,
            explicit_baseline: 0,
            stress_period: 0,
            stress_count: 0,
        }
    }

    /// What is left of the headroom.
    pub fn remaining(&self, explicit_bytes: usize) -> usize {
        (MIN_HEADROOM_BYTES + self.extra_headroom)
            .saturating_sub(self.claimed_bytes)
            .saturating_sub(explicit_bytes.saturating_sub(self.explicit_baseline))
    }

    /// Whether a full heap should collect a little early and not grow. Without this slack, a
    /// steady program would creep upwards with every small change in its live size.
    pub fn nearly_due(&self, explicit_bytes: usize) -> bool {
        self.remaining(explicit_bytes) < (MIN_HEADROOM_BYTES + self.extra_headroom) / 8
    }

    /// Starts a cycle. `live_bytes` includes the roots, since they are marking work too.
    pub fn restart(&mut self, live_bytes: usize, live_objects: usize, explicit_bytes: usize) {
        self.claimed_bytes = 0;
        self.extra_headroom = headroom(live_bytes, live_objects) - MIN_HEADROOM_BYTES;
        self.explicit_baseline = explicit_bytes;
    }

    pub fn set_stress(&mut self, period: u32) {
        (self.stress_period, self.stress_count) = (period, 0);
    }

    pub fn stressed(&self) -> bool {
        self.stress_period != 0
    }

    /// Counts an allocation, and says whether `gcstress` wants a collection before it.
    pub fn stress_due(&mut self) -> bool {
        if !self.stressed() {
            return false;
        }
        self.stress_count += 1;
        if self.stress_count == self.stress_period {
            self.stress_count = 0;
        }
        self.stress_count == 0
    }
}
