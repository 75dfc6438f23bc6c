//! When and how owners die.
//!
//! A block is a root, since nobody knows who has its address. That alone would leak every cycle
//! through a `Vec`. And to drop an owner as soon as it is unreachable would free blocks that are
//! still borrowed: LLVM keeps the `&str`, and not the `Gc` that it came from. So in an ordinary
//! collection all owners are roots, and they die only in a census:
//!
//! 1. Each owner [claims](super::visitor) its blocks, and chains the pointers in them.
//! 2. In one full collection, claimed blocks are no roots, and a root that points
//!    into one keeps its owner. Weak references are cleared. Owners left unmarked are dead.
//! 3. The goroutine that took the census drops the dead, and collects again to free them.
//!
//! A goroutine need never switch, so the one that allocates owners takes the census, a little
//! before the heap would collect. For a program that has stopped allocating them, a *sentinel*
//! object's finalizer takes one after a full collection, and so does running out of memory.

use super::barrier::Loan;
use super::visitor::{forget_visit, visit_owners};
use core::cell::Cell;
use core::ptr::without_provenance;
use cowrt_runtime::owners::Topic;
use cowrt_runtime::owners::ledger::{self, Ledger};
use cowrt_runtime::owners::{Owner, Words};
use cowrt_runtime::{self as runtime, owners};

/// The second collection is worth its time if one owner in this many has died.
const DEAD_SHARE: usize = 8;

/// A stale word may keep one sentinel for good, so several are set, and the first to die counts.
const SENTINELS: usize = 4;

/// Keeps the number of a round, which its finalizers hold, from looking like an address.
const ROUNDS: usize = 1 << 16;

struct Timing {
    /// [`collections`] at the end of the last census.
    seen: Cell<u64>,
    /// Owners to allocate before the next attempt, after one found collection disabled.
    wait: Cell<usize>,
    /// The program has allocated since the last census.
    active: Cell<bool>,
    has_sentinel: Cell<bool>,
    /// Numbers the current set of sentinels. Those of an earlier one mean nothing.
    round: Cell<usize>,
    /// [`watch`], from the first owner on. A guest without owners does not carry it.
    watcher: Cell<Option<fn()>>,
}
crate::api::for_one_thread!(Timing);

static TIMING: Timing = Timing {
    seen: Cell::new(0),
    wait: Cell::new(0),
    active: Cell::new(false),
    has_sentinel: Cell::new(false),
    round: Cell::new(0),
    watcher: Cell::new(None),
};

/// Runs a full collection, and the destructors of what it finds dead. Roots are read conservatively,
/// so a stale word on a stack may keep an object for longer.
///
/// ```
/// use cowrt::{Gc, Weak};
///
/// let lost: Vec<_> = (0..100).map(|number| Weak::new(Gc::new(vec![number]))).collect();
/// cowrt::collect();
/// assert!(lost.iter().filter_map(|weak| weak.upgrade()).count() < 10);
/// ```
pub fn collect() {
    if ledger::with(|ledger| ledger.owners.is_empty()) {
        runtime::collect();
    } else {
        take(usize::MAX);
    }
}

/// Comes before the allocation of an owner. A safepoint, at which destructors may run.
#[inline(never)]
pub fn before_owner() {
    if TIMING.watcher.replace(Some(watch)).is_none() {
        runtime::on_out_of_memory(Some(make_room));
        TIMING.seen.set(collections());
    }
    if let Some(left) = TIMING.wait.get().checked_sub(1) {
        TIMING.wait.set(left);
    } else {
        let is_time = is_overdue() || owners::with_heap_as_is(|heap| heap.is_nearly_due());
        if owners::happens_first(Topic::Census, is_time) {
            take(DEAD_SHARE);
        }
    }
    watch();
}

/// Comes before the slow path of any allocation. A safepoint.
#[inline]
pub fn before_refill() {
    if let Some(watch) = TIMING.watcher.get()
        && !(TIMING.active.get() && TIMING.has_sentinel.get())
        && owners::takes_slow_path()
    {
        watch();
    }
}

/// The collections that a census should follow. Under `gcstress` that is all of them.
fn collections() -> u64 {
    let (full, minor) = owners::with_heap_as_is(|heap| heap.collections());
    if owners::is_stressed() { full + minor } else { full }
}

fn is_overdue() -> bool {
    collections() != TIMING.seen.get()
}

/// Takes a census, and says whether any owner died. Collects again if one in `share` did.
#[inline(never)]
fn take(share: usize) -> bool {
    runtime::disable_preemption();
    // A `trace` may have been given a poll, and a claimed block is no root.
    runtime::disable_collection();
    visit_owners();
    runtime::enable_collection();
    runtime::collect();
    let taken = forget_visit();
    if taken {
        gather_the_dead();
    }
    let (dead, all) = ledger::with(|ledger| (ledger.dead, ledger.owners.len()));
    TIMING.wait.set(if taken { 0 } else { all });
    TIMING.seen.set(collections());
    TIMING.active.set(false);
    runtime::enable_preemption();
    drop_the_dead();
    if taken && dead != 0 && dead.saturating_mul(share) >= all {
        runtime::collect();
        TIMING.seen.set(collections());
    }
    dead != 0
}

/// Moves the owners that were not reached, or in a replay were not then, to the ledger's start.
#[inline(never)]
fn gather_the_dead() {
    const BATCH_BYTES: usize = 256;
    ledger::with(|Ledger { owners, dead, .. }| {
        for first in (*dead..owners.len()).step_by(8 * BATCH_BYTES) {
            let count = (owners.len() - first).min(8 * BATCH_BYTES);
            let bits = &mut [0; BATCH_BYTES][..count.div_ceil(8)];
            for (index, owner) in owners[first..][..count].iter_mut().enumerate() {
                bits[index / 8] |= u8::from(owner.start & Owner::UNREACHED != 0) << (index % 8);
                owner.start &= !Owner::UNREACHED;
            }
            owners::reveal(Topic::Owners, bits);
            for index in (0..count).filter(|index| bits[index / 8] >> (index % 8) & 1 != 0) {
                owners.swap(first + index, *dead);
                *dead += 1;
            }
        }
    });
}

/// A destructor may allocate, block, or never return: whoever takes the next census goes on.
#[inline(never)]
fn drop_the_dead() {
    while let Some(owner) = ledger::with(|ledger| {
        ledger.dead = ledger.dead.checked_sub(1)?;
        ledger.owners.swap_remove(ledger.dead)
    }) {
        // A census that the destructor causes must see what the values still refer to.
        let _loan =
            (owner.class.words == Words::References).then(|| Loan::of_range(owner.extent()));
        // SAFETY: nothing reaches or borrows it, and it has left the ledger.
        unsafe { (owner.class.drop)(owner.start as *mut u8, owner.count) };
    }
    ledger::with(|ledger| owners::with_system_memory(|memory| ledger.owners.shrink(memory)));
}

/// Sees to it that a census follows the next full collection.
fn watch() {
    TIMING.active.set(true);
    if !TIMING.has_sentinel.replace(true) {
        let round = without_provenance(TIMING.round.get());
        for _ in 0..SENTINELS {
            runtime::set_finalizer(runtime::alloc_noscan(1).as_ptr(), sentinel_died, round);
        }
    }
}

/// An idle program sets no new sentinel, which would have the heap collect again.
extern "C" fn sentinel_died(_: *mut u8, round: *mut u8) {
    if round.addr() != TIMING.round.get() {
        return;
    }
    TIMING.round.update(|round| (round + 1) % ROUNDS);
    TIMING.has_sentinel.set(false);
    if TIMING.active.get() && ledger::with(|ledger| !ledger.owners.is_empty()) {
        let is_overdue = is_overdue();
        let is_time = owners::reveal_flag(Topic::Owners, is_overdue);
        if is_time { _ = take(DEAD_SHARE) } else { watch() }
    }
}

extern "C" fn make_room() -> bool {
    take(usize::MAX)
}
