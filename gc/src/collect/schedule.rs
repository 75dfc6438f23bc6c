//! Which work is next, how much of it, and when the next is due.
//!
//! With barriers, a minor collection follows each nursery of growth, and a full one starts at three
//! quarters of the headroom. Its steps are spread over the last quarter by the work that is left.

use cowrt_abi::part;

use super::{Fault, Phase, UNBOUNDED};
use crate::pacer::{MIN_HEADROOM_BYTES, headroom};
use crate::{Heap, Memory, Roots};

/// The work of one step: scanning 128 KiB, or marking about 3,500 small objects.
pub const STEP_WORK: u64 = 128 << 10;

/// Under `gcstress`, steps are small, so that the program runs between many of them.
const STRESS_WORK: u64 = 1 << 10;

/// Under `gcstress`, there are this many minor collections to a full one.
const STRESS_MINORS: u64 = 4;

/// A step that stands in for several, before a large allocation, is at most this many.
const MAX_STEPS_AT_ONCE: i64 = 6;

/// Small enough to stay in cache, and for all of it to be swept in one step.
const NURSERY_BYTES: i64 = 4 << 20;

/// The growth between steps. At the least, marking gains on any program: a byte allocated is at
/// most 9 of work.
const MIN_INTERVAL_BYTES: i64 = 8 << 10;
const MAX_INTERVAL_BYTES: i64 = 128 << 10;

/// The growth between steps that sweep or are part of a minor collection.
const BRISK_INTERVAL_BYTES: i64 = 16 << 10;

/// In idle time, a new finalizer is worth a collection of this many live bytes.
const IDLE_BYTES_PER_FINALIZER: usize = 1 << 20;

/// What a pause does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// Starts a minor collection, and ends it too unless much has survived.
    Minor,
    /// A bounded part of a collection, which may be its first or its last.
    Step,
    /// All the rest of a collection that the program has outrun.
    Finish,
    /// A whole full collection, as [`Heap::collect`].
    Full,
}

impl<M: Memory> Heap<M> {
    fn growth(&self) -> i64 {
        self.pacer.growth(self.space.explicit_bytes)
    }

    /// The growth once the request that was refused is served.
    fn coming_growth(&self) -> i64 {
        self.growth() + self.pacer.wanted_bytes as i64
    }

    fn full_start(&self) -> i64 {
        self.pacer.headroom() - self.pacer.headroom() / 4
    }

    /// Whether most of the headroom is used, so that a full collection now would not be early.
    #[inline]
    pub fn is_nearly_due(&self) -> bool {
        self.growth() >= self.full_start()
    }

    /// The full and the minor collections so far. Much quicker than [`stats`](Self::stats).
    #[inline]
    pub fn collections(&self) -> (u64, u64) {
        (self.stats.collections, self.stats.minor_collections)
    }

    /// Whether to [`work`](Self::work) at the next safepoint, though no allocation has asked for it:
    /// explicit memory has run out, or something other than collected objects has grown.
    #[inline]
    pub fn wants_collection(&self) -> bool {
        (self.space.starved || self.pacer.urgent || self.growth() >= self.pacer.trigger())
            && self.is_worth_collecting()
    }

    /// A program that uses mostly `malloc` is not made to scan it all for a few objects.
    #[inline(never)]
    fn is_worth_collecting(&self) -> bool {
        let Self { pacer, cycle, .. } = self;
        let held = self.stats.live_bytes as i64 + pacer.claimed_bytes + pacer.carried_bytes;
        let pressing = self.space.starved || pacer.urgent || cycle.full_wanted;
        !pacer.is_disabled()
            && (cycle.phase != Phase::Idle
                || (pressing && held > 0)
                || held + pacer.outside_bytes >= pacer.headroom().min(MIN_HEADROOM_BYTES as i64))
    }

    /// What [`work`](Self::work) would do now.
    pub fn next_work(&self) -> Work {
        let Self { cycle, stats, .. } = self;
        if !self.pacer.has_barriers() || self.pacer.urgent || self.pacer.short || self.space.starved
        {
            return Work::Full;
        }
        if cycle.phase != Phase::Idle {
            return if self.coming_growth() > cycle.deadline { Work::Finish } else { Work::Step };
        }
        let stress_wants_full = self.pacer.stressed()
            && stats.minor_collections >= STRESS_MINORS * (stats.collections + 1);
        let full = cycle.full_wanted || stress_wants_full || !cycle.remembering;
        if full || self.coming_growth() >= self.full_start() { Work::Step } else { Work::Minor }
    }

    /// Does the next work, at a safepoint, and says which it was. Needs no memory.
    ///
    /// Unless that was [`Work::Full`], a request that then finds no memory deserves a
    /// [`collect`](Self::collect) and one more attempt.
    pub fn work(&mut self, roots: &mut impl Roots) -> Work {
        self.perform(roots, false).unwrap_or(Work::Step)
    }

    /// As [`work`](Self::work), with the checks of [`verify`](Self::verify) whenever marking ends.
    /// They name a missed barrier. An integer that is scanned as a pointer can look like one.
    pub fn work_verified(&mut self, roots: &mut impl Roots) -> Result<Work, Fault> {
        self.perform(roots, true)
    }

    #[inline(never)]
    fn perform(&mut self, roots: &mut impl Roots, check: bool) -> Result<Work, Fault> {
        let work = self.next_work();
        match work {
            _ if self.pacer.is_disabled() => {}
            Work::Full if check => self.verify(roots)?,
            Work::Full => self.collect(roots),
            _ if !part::barriers::is_linked() => {}
            Work::Finish => self.step(roots, true, UNBOUNDED, check)?,
            Work::Minor | Work::Step => {
                let steps = 1 + self.pacer.wanted_bytes as i64 / self.cycle.interval.max(1);
                let budget = match self.pacer.stressed() {
                    true => STRESS_WORK,
                    false => STEP_WORK * steps.min(MAX_STEPS_AT_ONCE) as u64,
                };
                self.step(roots, work == Work::Step, budget, check)?;
            }
        }
        self.pacer.wanted_bytes = 0;
        Ok(work)
    }

    /// Advances the collection under way, or else a new one that is `full` or minor.
    fn step(
        &mut self,
        roots: &mut impl Roots,
        full: bool,
        budget: u64,
        check: bool,
    ) -> Result<(), Fault> {
        if self.cycle.phase == Phase::Idle {
            let headroom = self.pacer.headroom();
            self.cycle.deadline = self.coming_growth().max(headroom) + headroom / 2;
            self.begin(full);
        }
        let claimed_bytes = self.pacer.claimed_bytes;
        if self.cycle.phase != Phase::Sweeping {
            self.close_pools();
        }
        // The pools will claim about as much again at once, which must not bring on the next step.
        let returned_bytes = (claimed_bytes - self.pacer.claimed_bytes).min(MAX_INTERVAL_BYTES);
        self.advance(roots, budget, check)?;
        self.schedule();
        if self.cycle.phase != Phase::Idle {
            self.pacer.set_trigger(self.pacer.trigger() + returned_bytes);
        }
        Ok(())
    }

    /// Whether [`idle_work`](Self::idle_work) has a use for `budget`. Without barriers, a whole
    /// collection must fit in it.
    pub fn wants_idle_work(&self, budget: u64) -> bool {
        let Self { pacer, cycle, stats, .. } = self;
        let finalizers = self.records.new_finalizers.saturating_mul(IDLE_BYTES_PER_FINALIZER);
        let worthwhile = cycle.phase != Phase::Idle
            || cycle.full_wanted
            || self.growth() >= self.full_start()
            || pacer.carried_bytes + pacer.outside_bytes >= pacer.headroom() / 2
            || finalizers > stats.live_bytes.saturating_add(stats.root_bytes);
        let roots = stats.root_bytes as u64 + cycle.other_bytes as u64;
        let whole = cycle.known_work + roots + pacer.claimed_bytes as u64;
        worthwhile && !pacer.is_disabled() && budget != 0 && (pacer.barriers || whole <= budget)
    }

    /// Spends up to `budget`, in the unit of [`STEP_WORK`], on a collection that is under way or
    /// nearly due, or that new finalizers justify. Says whether it has a use for as much again.
    pub fn idle_work(&mut self, roots: &mut impl Roots, budget: u64) -> bool {
        _ = self.idle_work_verified(roots, budget, false);
        self.wants_idle_work(budget)
    }

    /// As [`idle_work`](Self::idle_work), with the checks of [`verify`](Self::verify) if `check`.
    pub fn idle_work_verified(
        &mut self,
        roots: &mut impl Roots,
        budget: u64,
        check: bool,
    ) -> Result<(), Fault> {
        match self.pacer.has_barriers() {
            _ if !self.wants_idle_work(budget) => {}
            true => self.step(roots, true, budget, check)?,
            false if check => self.verify(roots)?,
            false => self.collect(roots),
        }
        Ok(())
    }

    /// Learns from a collection whose sweep has ended.
    pub(super) fn conclude(&mut self) {
        let Self { cycle, stats, pacer, .. } = self;
        cycle.phase = Phase::Idle;
        if cycle.full || !part::barriers::is_linked() {
            // While the live heap grows, minor collections keep much, and nothing would do better.
            let steady = cycle.live_bytes as i64 - (stats.live_bytes as i64) < cycle.freed_bytes;
            cycle.on_probation = steady && cycle.minor_gain < 0;
            cycle.minor_gain = 0;
            (stats.live_bytes, stats.live_objects) = (cycle.live_bytes, cycle.live_objects);
            stats.collections += 1;
            let thrifty = pacer.frugal || pacer.soft_limit != 0;
            let visited = stats.live_bytes.saturating_add(stats.root_bytes);
            self.space.blacklist.conclude(if thrifty { 0 } else { visited });
            return self.replan();
        }
        let gain = 2 * cycle.freed_bytes - cycle.young_bytes;
        cycle.minor_gain += gain;
        if core::mem::take(&mut cycle.on_probation) && gain < 0 && !pacer.stressed() {
            cycle.remembering = false;
        }
        pacer.carried_bytes -= cycle.freed_bytes;
        stats.minor_collections += 1;
        self.schedule();
    }

    /// Sets the headroom from the last full collection and the settings.
    pub(crate) fn replan(&mut self) {
        let Self { stats, space, .. } = self;
        // Roots are marking work too.
        let roots = stats.root_bytes.saturating_add(self.cycle.other_bytes);
        let lasting = stats.live_bytes.saturating_sub(self.cycle.doomed_bytes);
        let ample = headroom(lasting.saturating_add(roots), stats.live_objects);
        let needed_bytes = stats.live_bytes.saturating_add(space.explicit_bytes);
        if space.owned_bytes > self.pacer.ceiling {
            self.pacer.ceiling = 0;
        }
        self.pacer.set_headroom(ample, needed_bytes, space.hard_limit);
        self.schedule();
    }

    /// Sets the growth at which the next work is due.
    pub(crate) fn schedule(&mut self) {
        let (growth, headroom) = (self.coming_growth(), self.pacer.headroom());
        if !self.pacer.has_barriers() {
            return self.pacer.set_trigger(headroom);
        }
        let cycle = &self.cycle;
        let interval = match cycle.phase {
            Phase::Whitening | Phase::Marking if cycle.full => {
                let expected = cycle.known_work + cycle.known_work / 4;
                let left = expected.saturating_sub(self.mark_buffers.progress.total_work());
                let steps = (left / STEP_WORK + 16) as i64;
                // Each failure to end means that the program adds too much between steps.
                let interval = ((headroom - growth) / steps.max(1)).min(MAX_INTERVAL_BYTES);
                (interval >> cycle.attempts.saturating_sub(1).min(8)).max(MIN_INTERVAL_BYTES)
            }
            _ => BRISK_INTERVAL_BYTES,
        };
        let nursery = NURSERY_BYTES.min(headroom / 2) + 2 * self.stats.root_bytes as i64;
        let trigger = match cycle.phase {
            Phase::Idle if cycle.full_wanted => i64::MIN / 2,
            Phase::Idle if cycle.remembering => self.full_start().min(growth + nursery),
            Phase::Idle => self.full_start(),
            _ => growth + interval,
        };
        self.cycle.interval = interval;
        self.pacer.set_trigger(trigger);
    }
}
