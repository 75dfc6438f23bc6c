//! Which work is next, how much of it, and when the next is due.
//!
//! With barriers, a minor collection follows each nursery of growth, and a full one starts at three
//! quarters of the headroom. Its steps are spread over the last quarter by the work that is left.

use core::num::NonZeroU32;

use cowrt_abi::part;

use super::mark::Progress;
use super::sweep::Sweep;
use super::{Fault, Phase, Roots, UNBOUNDED};
use crate::pacer::{MIN_HEADROOM_BYTES, headroom};
use crate::{Allocator, Heap, Memory, Stats};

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

/// The last pause queues all the destructors that are due, so the nursery is cut until it holds about this many.
const NURSERY_DESTRUCTORS: i64 = 8 << 10;

/// The growth between steps in a Rust guest that has that many, or has nearly used its headroom. The plan leaves out the visits
/// of owners, and one of 16 bytes with a destructor is about 450 of work.
const HASTY_INTERVAL_BYTES: i64 = 4 << 10;

/// Minor collections stop once two or more in a row were poor, and have examined one of this many parts of
/// the live bytes.
const PATIENCE_PARTS: usize = 8;

/// A heap is full once this many collections in a row were forced by a shortage, and each came after
/// less than [one part](FUTILE_PARTS) of the heap had been allocated.
const FUTILE_COLLECTIONS: u32 = 6;
const FUTILE_PARTS: usize = 64;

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

/// What earlier collections found, and the plan for the one under way.
pub struct Schedule {
    /// The counters as of the last collection.
    stats: Stats,
    /// The next collection is a full one, and is due.
    full_wanted: bool,
    /// The young bytes of the last few minor collections, if each kept most of what it examined.
    poor_bytes: i64,
    /// How many collections in a row have made next to no room.
    futile: u32,
    /// The growth at which steps give way to one pause.
    deadline: i64,
    /// The growth between steps.
    interval: i64,
    /// What was claimed between the last two ends of marking.
    young_bytes: i64,
    /// The growth that the next minor collection waits for, or that the one under way has.
    nursery_bytes: i64,
    /// Whether the last marking reached objects and buffers of more than half that size.
    has_kept_most: bool,
    /// The marking that the last full collection and the minor ones since have done.
    known_work: u64,
    /// What else the last full collection visited: roots that it read in steps, and weak records.
    other_bytes: usize,
    /// What the roots cost in the last collection, beside reading them in its last pause, that the next
    /// minor one is likely to cost again.
    charged_bytes: usize,
    /// What it kept only for finalizers. That earns no headroom, or such garbage would feed itself.
    finalizing_bytes: usize,
    /// The buffers that it reached from the roots.
    buffer_bytes: usize,
    /// If many owners have needed their destructors lately, the nursery that would hold [`NURSERY_DESTRUCTORS`] of them.
    short_nursery: Option<NonZeroU32>,
}

impl Schedule {
    pub const fn new() -> Self {
        Self {
            stats: Stats::ZERO,
            full_wanted: false,
            poor_bytes: 0,
            futile: 0,
            deadline: 0,
            interval: 0,
            young_bytes: 0,
            nursery_bytes: 0,
            has_kept_most: false,
            known_work: 0,
            other_bytes: 0,
            charged_bytes: 0,
            finalizing_bytes: 0,
            buffer_bytes: 0,
            short_nursery: None,
        }
    }

    pub fn stats(&self) -> &Stats {
        &self.stats
    }

    /// Whether minor collections are to stop, if one that examines these bytes is poor. They stop until after a full one,
    /// which is dear in a large heap, so that is more patient.
    fn is_out_of_patience(&self, young_bytes: i64) -> bool {
        self.poor_bytes != 0
            && self.poor_bytes + young_bytes > (self.stats.live_bytes / PATIENCE_PARTS) as i64
    }

    fn keeps_most(&self, progress: &Progress) -> bool {
        2 * progress.kept_bytes() > self.nursery_bytes
    }

    pub(super) fn full_has_begun(&mut self) {
        self.full_wanted = false;
    }

    pub(super) fn kept_for_finalizers(&mut self, bytes: usize) {
        self.finalizing_bytes = self.finalizing_bytes.saturating_add(bytes);
    }

    /// Notes what marking did. A full collection also gives the size of the weak records.
    pub(super) fn marking_has_ended(
        &mut self,
        progress: Progress,
        young_bytes: i64,
        record_bytes: Option<usize>,
    ) {
        self.stats.scanned_bytes = progress.scanned_bytes;
        self.stats.root_bytes = progress.root_bytes;
        (self.young_bytes, self.charged_bytes) = (young_bytes, progress.charged_bytes);
        self.has_kept_most = self.keeps_most(&progress);
        if progress.destructors as i64 >= NURSERY_DESTRUCTORS / 2 {
            let bytes = young_bytes * NURSERY_DESTRUCTORS / progress.destructors as i64;
            self.short_nursery =
                NonZeroU32::new(bytes.clamp(MAX_INTERVAL_BYTES, NURSERY_BYTES) as u32);
        } else if record_bytes.is_none() {
            self.short_nursery = None;
        }
        if record_bytes.is_none() {
            self.charged_bytes = self.charged_bytes.saturating_add(progress.card_bytes);
        }
        if let Some(record_bytes) = record_bytes {
            self.known_work = 0;
            self.other_bytes = progress
                .stepped_bytes
                .saturating_add(record_bytes)
                .saturating_add(progress.charged_bytes)
                .saturating_add(progress.card_bytes);
            self.finalizing_bytes = progress.finalizing_bytes;
            self.buffer_bytes = progress.buffer_bytes;
        }
        self.known_work += progress.total_work();
    }
}

impl<M: Memory> Heap<M> {
    fn growth(&self) -> i64 {
        self.allocator.pacer.growth(self.allocator.space.explicit_growth())
    }

    /// The growth once the request that was refused is served.
    fn coming_growth(&self) -> i64 {
        self.growth() + self.allocator.pacer.wanted_bytes as i64
    }

    fn full_start(&self) -> i64 {
        self.allocator.pacer.headroom() - self.allocator.pacer.headroom() / 4
    }

    /// Whether most of the headroom is used, so that a full collection now would not be early.
    #[inline]
    pub fn is_nearly_due(&self) -> bool {
        self.growth() >= self.full_start()
    }

    /// The full and the minor collections so far. Much quicker than [`stats`](Self::stats).
    #[inline]
    pub fn collections(&self) -> (u64, u64) {
        (self.schedule.stats.collections, self.schedule.stats.minor_collections)
    }

    /// Whether to [`work`](Self::work) at the next safepoint, though no allocation has asked for it:
    /// explicit memory has run out, or something other than collected objects has grown.
    #[inline]
    pub fn wants_collection(&self) -> bool {
        (self.allocator.space.starved
            || self.allocator.pacer.urgent
            || self.growth() >= self.allocator.pacer.trigger())
            && self.is_worth_collecting()
    }

    /// A program that uses mostly `malloc` is not made to scan it all for a few objects, unless
    /// their finalizers or their deaths may be what frees it.
    #[inline(never)]
    fn is_worth_collecting(&self) -> bool {
        let (pacer, schedule) = (&self.allocator.pacer, &self.schedule);
        let held =
            self.schedule.stats.live_bytes as i64 + pacer.claimed_bytes + pacer.carried_bytes;
        let pressing = self.allocator.space.starved || pacer.urgent || schedule.full_wanted;
        !pacer.is_disabled()
            && (self.cycle.phase() != Phase::Idle
                || self.orphans.are_any()
                || (pressing || self.records.may_finalize() || self.allocator.layouts.has_owners)
                    && held > 0
                || held + pacer.outside_bytes >= pacer.headroom().min(MIN_HEADROOM_BYTES as i64))
    }

    /// What [`work`](Self::work) would do now.
    pub fn next_work(&self) -> Work {
        let Self { schedule, allocator: Allocator { pacer, space, .. }, .. } = self;
        let stats = &schedule.stats;
        let is_pressed = pacer.urgent || pacer.short || space.starved;
        if !pacer.has_barriers() || is_pressed || pacer.stressed() && pacer.stresses_whole {
            return Work::Full;
        }
        if self.cycle.phase() != Phase::Idle {
            return if self.coming_growth() > schedule.deadline {
                Work::Finish
            } else {
                Work::Step
            };
        }
        let stress_wants_full =
            pacer.stressed() && stats.minor_collections >= STRESS_MINORS * (stats.collections + 1);
        let full = schedule.full_wanted || stress_wants_full || !self.remembered.is_active;
        if full || self.coming_growth() >= self.full_start() { Work::Step } else { Work::Minor }
    }

    /// Does the next work, at a safepoint, and says which it was. Needs no memory.
    ///
    /// Unless that was [`Work::Full`], a request that then finds no memory should have a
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
            _ if self.allocator.pacer.is_disabled() => {}
            Work::Full if check => self.verify(roots)?,
            Work::Full => self.collect(roots),
            _ if !part::barriers::is_linked() => {}
            Work::Finish => self.step(roots, true, UNBOUNDED, check)?,
            Work::Minor | Work::Step => {
                let steps =
                    1 + self.allocator.pacer.wanted_bytes as i64 / self.schedule.interval.max(1);
                let budget = match self.allocator.pacer.stressed() {
                    true => STRESS_WORK,
                    false => STEP_WORK * steps.min(MAX_STEPS_AT_ONCE) as u64,
                };
                self.step(roots, work == Work::Step, budget, check)?;
            }
        }
        self.allocator.pacer.wanted_bytes = 0;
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
        if self.cycle.phase() == Phase::Idle {
            let headroom = self.allocator.pacer.headroom();
            self.schedule.deadline = self.coming_growth().max(headroom) + headroom / 2;
            self.begin(full);
        }
        let claimed_bytes = self.allocator.pacer.claimed_bytes;
        if self.cycle.phase() != Phase::Sweeping {
            self.allocator.close_pools();
        }
        // The pools will claim about as much again at once, which must not bring on the next step.
        let returned_bytes =
            (claimed_bytes - self.allocator.pacer.claimed_bytes).min(MAX_INTERVAL_BYTES);
        self.advance(roots, budget, check)?;
        if self.allocator.space.has_handles() && self.is_minor_in_vain() {
            self.abandon_minor();
        }
        self.set_trigger();
        if self.cycle.phase() != Phase::Idle {
            self.allocator.pacer.set_trigger(self.allocator.pacer.trigger() + returned_bytes);
        }
        Ok(())
    }

    /// Whether the minor collection under way has kept so much that it is likely to be the poor one that stops them.
    fn is_minor_in_vain(&self) -> bool {
        let (schedule, progress) = (&self.schedule, &self.mark_buffers.progress);
        self.cycle.phase() == Phase::Marking
            && !self.cycle.is_full()
            && schedule.short_nursery.is_none()
            && schedule.keeps_most(progress)
            && schedule.is_out_of_patience(2 * progress.kept_bytes())
    }

    /// Whether [`idle_work`](Self::idle_work) has a use for `budget`. Without barriers, a whole
    /// collection must fit in it.
    pub fn wants_idle_work(&self, budget: u64) -> bool {
        let (pacer, schedule, stats) =
            (&self.allocator.pacer, &self.schedule, &self.schedule.stats);
        let finalizers = self.records.new_finalizers.saturating_mul(IDLE_BYTES_PER_FINALIZER);
        let worthwhile = self.cycle.phase() != Phase::Idle
            || schedule.full_wanted
            || self.growth() >= self.full_start()
            || pacer.carried_bytes + pacer.outside_bytes >= pacer.headroom() / 2
            || finalizers > stats.live_bytes.saturating_add(stats.root_bytes);
        let roots = stats.root_bytes as u64 + schedule.other_bytes as u64;
        let whole = schedule.known_work + roots + pacer.claimed_bytes as u64;
        worthwhile && !pacer.is_disabled() && budget != 0 && (pacer.barriers || whole <= budget)
    }

    /// Spends up to `budget`, in the unit of [`STEP_WORK`], on a collection that is under way or
    /// nearly due, or that new finalizers justify. With `check`, it has the checks of
    /// [`verify`](Self::verify).
    pub fn idle_work(
        &mut self,
        roots: &mut impl Roots,
        budget: u64,
        check: bool,
    ) -> Result<(), Fault> {
        match self.allocator.pacer.has_barriers() {
            _ if !self.wants_idle_work(budget) => {}
            true => self.step(roots, true, budget, check)?,
            false if check => self.verify(roots)?,
            false => self.collect(roots),
        }
        Ok(())
    }

    /// Whether the heap is so nearly full that a request should fail, rather than have the program
    /// spend all its time in collections. It answers yes once for each such run of them.
    pub fn take_futility(&mut self) -> bool {
        let is_futile = self.schedule.futile >= FUTILE_COLLECTIONS;
        self.schedule.futile *= u32::from(!is_futile);
        is_futile
    }

    /// Counts a full collection whose marking has ended towards [`take_futility`](Self::take_futility).
    pub(super) fn count_futility(&mut self) {
        let Self { schedule, allocator: Allocator { pacer, space, .. }, .. } = self;
        if !pacer.short || pacer.carried_bytes > (space.owned_bytes / FUTILE_PARTS) as i64 {
            schedule.futile = 0;
        } else if pacer.carried_bytes > 0 {
            schedule.futile += 1;
        }
    }

    /// Updates the plan when a sweep has ended.
    pub(super) fn conclude(&mut self, sweep: Sweep) {
        let (pacer, schedule) = (&mut self.allocator.pacer, &mut self.schedule);
        let stats = &mut schedule.stats;
        if self.cycle.is_full() || !part::barriers::is_linked() {
            (stats.live_bytes, stats.live_objects) = (sweep.live_bytes, sweep.live_objects);
            stats.collections += 1;
            schedule.poor_bytes = schedule.poor_bytes.min(1);
            if sweep.freed_bytes > (self.allocator.space.owned_bytes / FUTILE_PARTS) as i64 {
                schedule.futile = 0;
            }
            let thrifty = pacer.frugal || pacer.soft_limit != 0;
            let visited = stats.live_bytes.saturating_add(stats.root_bytes);
            self.allocator.space.blacklist.conclude(if thrifty { 0 } else { visited });
            return self.replan();
        }
        // An owner that awaits its destructor is not freed, but its collection was not in vain.
        let is_poor = (2 * sweep.freed_bytes < schedule.young_bytes
            || self.allocator.space.has_handles() && schedule.has_kept_most)
            && !pacer.stressed()
            && schedule.short_nursery.is_none();
        if is_poor && schedule.is_out_of_patience(schedule.young_bytes) {
            self.remembered.is_active = false;
        }
        schedule.poor_bytes = if is_poor { schedule.poor_bytes + schedule.young_bytes } else { 0 };
        pacer.carried_bytes -= sweep.freed_bytes;
        schedule.stats.minor_collections += 1;
        self.set_trigger();
    }

    /// Has a full collection start at the next safepoint.
    pub(crate) fn want_full_collection(&mut self) {
        self.schedule.full_wanted = true;
        self.set_trigger();
    }

    /// Sets the headroom from the last full collection and the settings.
    pub(crate) fn replan(&mut self) {
        let (Allocator { pacer, space, .. }, stats) = (&mut self.allocator, &self.schedule.stats);
        // Roots are marking work too.
        let roots = stats.root_bytes.saturating_add(self.schedule.other_bytes);
        let buffer_bytes = if space.has_handles() { self.schedule.buffer_bytes } else { 0 };
        let lasting = stats
            .live_bytes
            .saturating_sub(self.schedule.finalizing_bytes)
            .saturating_add(buffer_bytes);
        let mut ample = headroom(lasting.saturating_add(roots), stats.live_objects);
        if space.cards().is_some() {
            // Minor collections are cheap and free what dies young, so a small heap needs less.
            ample =
                ample.min(lasting.saturating_add(roots).saturating_add(MIN_HEADROOM_BYTES * 3 / 2));
        }
        let needed_bytes = stats.live_bytes.saturating_add(space.explicit_bytes);
        if space.owned_bytes > pacer.ceiling {
            pacer.ceiling = 0;
        }
        pacer.set_headroom(ample, needed_bytes, space.hard_limit);
        self.set_trigger();
    }

    /// Sets the growth at which the next work is due.
    fn set_trigger(&mut self) {
        let (growth, headroom) = (self.coming_growth(), self.allocator.pacer.headroom());
        if !self.allocator.pacer.has_barriers() {
            return self.allocator.pacer.set_trigger(headroom);
        }
        let schedule = &self.schedule;
        let interval = match self.cycle.phase() {
            Phase::Whitening | Phase::Marking
                if self.cycle.is_full() && !self.claims.are_begun() =>
            {
                let expected = schedule.known_work + schedule.known_work / 4;
                let left = expected.saturating_sub(self.mark_buffers.progress.total_work());
                let steps = (left / STEP_WORK + 16) as i64;
                // Each failure to end means that the program adds too much between steps.
                let interval = ((headroom - growth) / steps.max(1)).min(MAX_INTERVAL_BYTES);
                (interval >> self.cycle.attempts().saturating_sub(1).min(8)).max(MIN_INTERVAL_BYTES)
            }
            // Much of what is allocated while owners are visited survives, and has its span visited twice.
            Phase::Marking if self.allocator.space.has_handles() => HASTY_INTERVAL_BYTES,
            _ => BRISK_INTERVAL_BYTES,
        };
        // Without cards, a minor collection reads all that `malloc` holds.
        let Allocator { pacer, space, .. } = &self.allocator;
        let reads_blocks = pacer.is_unpromised && space.cards().is_none();
        let root_bytes =
            schedule.stats.root_bytes.max(if reads_blocks { space.explicit_bytes } else { 0 });
        let nursery = NURSERY_BYTES.min(headroom / 2)
            + 2 * (root_bytes as i64 + schedule.charged_bytes as i64);
        let short_nursery = schedule.short_nursery.filter(|_| space.has_handles());
        let nursery = short_nursery.map_or(nursery, |bytes| nursery.min(bytes.get().into()));
        let is_behind = space.has_handles() && growth > headroom - headroom / 8;
        let interval =
            if is_behind || short_nursery.is_some() { HASTY_INTERVAL_BYTES } else { interval };
        let trigger = match self.cycle.phase() {
            Phase::Idle if schedule.full_wanted => i64::MIN / 2,
            Phase::Idle if self.remembered.is_active => self.full_start().min(growth + nursery),
            Phase::Idle => self.full_start(),
            _ => growth + interval,
        };
        self.schedule.interval = interval;
        if self.cycle.phase() == Phase::Idle {
            self.schedule.nursery_bytes = nursery;
        }
        self.allocator.pacer.set_trigger(trigger);
    }
}
