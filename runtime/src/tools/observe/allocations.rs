//! The allocation profile's samples.
//!
//! Points lie at random among the bytes that the heap claims, a period apart on average. A claim
//! that holds points is a sample, worth a period for each. A claim is a run of slots, and the slow
//! path sees only the first. So that one's stack is sent, and a tripwire is set at a slot chosen
//! evenly, whose stack replaces it if allocation gets there before the next sample.
//!
//! The bytes asked of `malloc` lie in the same row, and each call is seen.
//!
//! The period grows with what has been allocated, so a short run has samples and a long one few.

use super::control::Logged;
use super::{logs, with_logged};
use crate::platform::{log, port};
use crate::state::{self, Heap, Runtime};
use core::ptr::NonNull;
use cowrt_abi::observe::kind;
use cowrt_gc::{Address, Attempt, Error, Request};
use cowrt_sched::Scheduler;

/// The period is what has been allocated over this. Each doubling of that then takes 700 samples.
const PERIOD_SHIFT: u32 = 10;

pub struct Sampler {
    /// In bytes; 0 is off.
    period: u32,
    /// The bytes that samples have told of.
    told: u64,
    /// The next point, in bytes claimed since the start. Each `malloc` brings it nearer.
    point: i64,
    /// The slot that the last sample is to be about, or 0.
    chosen: usize,
}

impl Sampler {
    pub const OFF: Self = Self { period: 0, told: 0, point: 0, chosen: 0 };
}

#[inline(always)]
pub fn is_on() -> bool {
    logs(|logged| logged.allocations.period != 0)
}

#[inline(never)]
pub(super) fn set_period(logged: &mut Logged, heap: &mut Heap, period: u32) {
    heap.allocator.lift_tripwire();
    crate::tools::with_ignores_malloc(|ignores| *ignores = false);
    let point = heap.allocator.total_claimed().cast_signed() + i64::from(period / 2);
    logged.allocations = Sampler { period, point, ..Sampler::OFF };
}

/// Allocates as [`Heap::alloc`] does.
#[inline(never)]
pub fn alloc(
    runtime: &mut Runtime,
    request: Request,
    attempt: Attempt,
) -> Result<NonNull<u8>, Error> {
    let heap = runtime.heap.ready();
    heap.allocator.lift_tripwire();
    let object = heap.allocator.alloc(request, attempt)?;
    let address = object.as_ptr() as usize;
    with_logged(|logged| {
        let (bytes, mut slot_bytes, mut chosen) =
            (pass_points(logged, heap), 0, logged.allocations.chosen);
        if bytes != 0 {
            (Address(chosen), slot_bytes) =
                heap.allocator.choose_in_run(Address(address), logged.random() as usize);
        }
        if bytes != 0 || chosen == address {
            send(logged, &runtime.scheduler, [bytes, slot_bytes as u64, 0]);
        }
        logged.allocations.chosen = if chosen == address { 0 } else { chosen };
        // Safe Rust, ordered finalizers and the program's own observer all act when an allocation is slow.
        if !(cfg!(feature = "owners")
            || heap.weak().has_due_finalizer(true)
            || runtime.callbacks.observer.is_some())
        {
            heap.allocator.set_tripwire(Address(logged.allocations.chosen));
        }
    });
    Ok(object)
}

/// `malloc` has given a block of this size.
#[inline(never)]
pub fn count_malloc(size: usize) {
    state::with(|Runtime { heap, scheduler, .. }| {
        with_logged(|logged| {
            logged.allocations.point -= size as i64;
            let bytes = pass_points(logged, heap.as_is());
            if bytes != 0 {
                send(logged, scheduler, [bytes, size as u64, 1]);
            }
        })
    });
}

/// Moves past the points that have been reached, and gives the bytes that they stand for.
#[inline(never)]
fn pass_points(logged: &mut Logged, heap: &Heap) -> u64 {
    let Sampler { period, told, point, .. } = logged.allocations;
    let Ok(past) = u64::try_from(heap.allocator.total_claimed().cast_signed() - point) else {
        return 0;
    };
    let period = period.max((told >> PERIOD_SHIFT).min(1 << 30) as u32);
    let passed = past - past.checked_rem(period.into()).unwrap_or(0);
    logged.allocations.told += passed + u64::from(period);
    logged.allocations.point += passed.cast_signed() + i64::from(logged.around(period));
    passed + u64::from(period)
}

#[inline(never)]
fn send(logged: &mut Logged, scheduler: &Scheduler, [bytes, size, is_malloc]: [u64; 3]) {
    if port::is_canonical() {
        return;
    }
    logged.cpu.advance(-1);
    super::send_stack(scheduler);
    log::send(kind::ALLOCATION, bytes, size, is_malloc, 0);
    logged.cpu.advance(1);
}
