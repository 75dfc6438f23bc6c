//! When to collect. Only byte counts decide, never a clock, so runs repeat.
//!
//! *Growth* is what the program has added since the last full collection: collected objects that no
//! minor collection freed, explicit and external memory, and a weight for each finalizer. A full
//! collection should be over by the time that it reaches the *headroom*. Work of some kind is due
//! when it reaches the *trigger*, which without barriers is the same.

use cowrt_abi::part;

use crate::class::MAX_SMALL_BYTES;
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
    let balanced = root(live_blocks * (BALANCE_BYTES / BLOCK_BYTES)) * BLOCK_BYTES;
    let most = live_bytes.saturating_mul(3).saturating_add(live_objects * 8);
    balanced.min(most).max(live_bytes / 2).max(MIN_HEADROOM_BYTES)
}

/// The least headroom of a heap that is frugal or at its limit.
const TIGHT_HEADROOM_BYTES: usize = MIB;

pub struct Pacer {
    /// Collected memory claimed since marking last ended, open runs included.
    pub claimed_bytes: i64,
    /// Collected memory claimed before that.
    pub earlier_bytes: u64,
    /// The slots claimed since the start, less those given back unused.
    pub claimed_slots: u64,
    /// What minor collections have kept, less what was freed by calls.
    pub carried_bytes: i64,
    /// Growth that is not in the heap: finalizers' weights, and external memory.
    pub outside_bytes: i64,
    /// This and the trigger are kept relative to the minimum, so that a new heap is all zero.
    extra_headroom: i64,
    extra_trigger: i64,
    /// The size of the request that was last refused, until work is done.
    pub wanted_bytes: usize,
    /// The next work is a whole collection in one pause.
    pub urgent: bool,
    /// A request found no span, and only such a collection can make one.
    pub short: bool,
    pub barriers: bool,
    /// The program has not promised those barriers itself.
    pub is_unpromised: bool,
    pub frugal: bool,
    /// The sampler must see every allocation.
    pub samples_all: bool,
    /// The count of allocations must be quick to read.
    pub counts_all: bool,
    /// How many calls have disabled collection.
    pub disabled: u32,
    /// 0 for none.
    pub soft_limit: usize,
    /// What the heap owned when memory refused a small request, or 0.
    pub ceiling: usize,
    /// `gcstress`, or 0.
    stress_period: u32,
    stress_count: u32,
    /// Whether `gcstress` makes whole collections, even with barriers.
    pub stresses_whole: bool,
}

impl Pacer {
    pub const fn new() -> Self {
        Self {
            claimed_bytes: 0,
            earlier_bytes: 0,
            claimed_slots: 0,
            carried_bytes: 0,
            outside_bytes: 0,
            extra_headroom: 0,
            extra_trigger: 0,
            wanted_bytes: 0,
            urgent: false,
            short: false,
            barriers: false,
            is_unpromised: false,
            frugal: false,
            samples_all: false,
            counts_all: false,
            disabled: 0,
            soft_limit: 0,
            ceiling: 0,
            stress_period: 0,
            stress_count: 0,
            stresses_whole: false,
        }
    }

    #[inline(always)]
    pub fn growth(&self, explicit_growth: usize) -> i64 {
        self.claimed_bytes + self.carried_bytes + self.outside_bytes + explicit_growth as i64
    }

    /// Collected memory claimed since the start.
    pub fn total_claimed(&self) -> u64 {
        self.earlier_bytes + self.claimed_bytes as u64
    }

    /// Counts growth that is not in the heap. A negative amount never delays a collection.
    pub fn add_outside(&mut self, bytes: i64) {
        // Any amount this large makes a collection due, and sums with it cannot overflow.
        const MOST: i64 = 1 << 48;
        self.outside_bytes = self.outside_bytes.saturating_add(bytes).clamp(0, MOST);
    }

    /// Starts counting claims anew when marking ends, and returns the bytes claimed until now.
    pub fn carry_claims(&mut self) -> i64 {
        let bytes = core::mem::take(&mut self.claimed_bytes);
        self.earlier_bytes += bytes as u64;
        self.carried_bytes += bytes;
        bytes
    }

    /// Takes back bytes that a call has freed. Their slots serve only their own size until the next
    /// full collection, so they never put that off by more than they have hastened it.
    pub fn discount(&mut self, bytes: usize) {
        self.carried_bytes = (self.carried_bytes - bytes as i64).max(-self.claimed_bytes);
    }

    pub fn headroom(&self) -> i64 {
        MIN_HEADROOM_BYTES as i64 + self.extra_headroom
    }

    #[inline(always)]
    pub fn trigger(&self) -> i64 {
        MIN_HEADROOM_BYTES as i64 + self.extra_trigger
    }

    pub fn set_trigger(&mut self, growth: i64) {
        self.extra_trigger = growth - MIN_HEADROOM_BYTES as i64;
    }

    /// Whether work is due before `bytes` more are claimed.
    #[inline(always)]
    pub fn refuses(&mut self, bytes: usize, explicit_growth: usize) -> bool {
        let due = self.urgent || self.growth(explicit_growth) + bytes as i64 > self.trigger();
        if due {
            self.wanted_bytes = bytes;
        }
        due
    }

    /// Whether a heap with no free span should collect and not grow. Without barriers it does so a
    /// little early, or a steady program would creep upwards with every change in its live size.
    pub fn prefers_collecting(&self, owned_bytes: usize, explicit_growth: usize) -> bool {
        let growth = self.growth(explicit_growth);
        let at_limit = self.soft_limit != 0 && owned_bytes >= self.soft_limit;
        match self.barriers {
            true => at_limit && growth > self.headroom(),
            false => growth > self.headroom() - self.headroom() / if at_limit { 2 } else { 8 },
        }
    }

    /// Grows by what this cycle will still need, but not far ahead of a program that may end.
    pub fn growth_step(&self, owned_bytes: usize, explicit_growth: usize) -> usize {
        let step = (owned_bytes / 16).max(MIN_HEADROOM_BYTES) as i64;
        (self.headroom() - self.growth(explicit_growth)).min(step).max(0) as usize
    }

    /// Notes that no span of `bytes` was had, and what the heap owns if it tried to grow.
    pub fn ran_out(&mut self, owned_bytes: Option<usize>, bytes: usize) {
        self.short = true;
        if let (Some(owned_bytes), ..=MAX_SMALL_BYTES) = (owned_bytes, bytes) {
            self.ceiling = owned_bytes;
        }
    }

    /// Counts growth from nothing again, when the marking of a full collection ends.
    pub fn restart(&mut self) {
        (self.carried_bytes, self.outside_bytes) = (0, 0);
        (self.urgent, self.short) = (false, false);
    }

    /// Sets the headroom to `ample`, or less if the heap is frugal or has `needed_bytes` of a limit.
    pub fn set_headroom(&mut self, ample: usize, needed_bytes: usize, hard_limit: usize) {
        let mut bytes = if self.frugal { ample / 4 } else { ample };
        // Without barriers, running into a cap costs only the collection that was due anyway.
        let caps = if self.barriers { [hard_limit, self.ceiling] } else { [0, 0] };
        for limit in [self.soft_limit, caps[0], caps[1]] {
            if limit != 0 {
                // The eighth is for the table and for slots of the wrong size.
                bytes = bytes.min((limit - limit / 8).saturating_sub(needed_bytes));
            }
        }
        // A heap that has outgrown its limit must still get on with the program.
        let least = (needed_bytes / 16).max(TIGHT_HEADROOM_BYTES).min(ample);
        self.extra_headroom = bytes.max(least) as i64 - MIN_HEADROOM_BYTES as i64;
    }

    #[inline(always)]
    pub fn has_barriers(&self) -> bool {
        self.barriers && part::barriers::is_linked()
    }

    pub fn is_disabled(&self) -> bool {
        self.disabled != 0
    }

    /// Whether every allocation must take the slow path.
    pub fn one_by_one(&self) -> bool {
        self.stressed() || self.samples_all || self.counts_all
    }

    pub fn set_stress(&mut self, period: u32) {
        (self.stress_period, self.stress_count) = (period, 0);
    }

    pub fn stressed(&self) -> bool {
        self.stress_period != 0
    }

    /// Whether `gcstress` makes steps, in which the verifier looks for missed barriers.
    #[inline(always)]
    pub fn checks_barrier(&self) -> bool {
        self.stressed() && !self.stresses_whole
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

/// The square root, rounded down. `isqrt` would add a table to every guest.
fn root(square: usize) -> usize {
    let with_bit =
        |root: usize, bit: u32| Some(root | 1usize << bit).filter(|it| it * it <= square);
    (0..16).rev().fold(0, |root, bit| with_bit(root, bit).unwrap_or(root))
}
