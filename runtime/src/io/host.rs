//! Asks the host which descriptors are ready.
//!
//! Hosts differ. Node does not look at descriptors unless the timeout is a millisecond or more, and
//! then returns only once all of them are ready or the time is up. So until a probe with no timeout
//! has been seen to find something, the host counts as *coarse*: a probe that finds nothing is
//! repeated with that millisecond, and a wait for several descriptors is cut into short waits.
#![allow(unsafe_code)]

use crate::platform::fatal;
use crate::platform::stream::{self, Errno};
use crate::state;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use cowrt_sched::Vector;
use wasi::{Event, Subscription};

pub const MILLISECOND: u64 = 1_000_000;

/// How late a coarse host may be with one of several descriptors.
const COARSE_WAIT: u64 = 5 * MILLISECOND;

static PROBES_AT_ONCE: AtomicBool = AtomicBool::new(false);

pub fn is_coarse() -> bool {
    !PROBES_AT_ONCE.load(Relaxed)
}

/// Waits up to `nanoseconds` for one of the descriptors among `wanted`, and tells `ready` of each
/// that is. With no time at all it is a probe. Returns how many were ready.
pub fn poll(
    wanted: impl Iterator<Item = Subscription>,
    nanoseconds: u64,
    mut ready: impl FnMut(Event),
) -> Result<usize, Errno> {
    let (mut asked, mut events) = (Vector::new(), Vector::<Event>::new());
    for subscription in wanted.filter(|each| stream::descriptor_of(each).is_some()) {
        push(&mut asked, subscription);
    }
    // Node crashes on a closed descriptor that others follow.
    let closed =
        |each: &Subscription| stream::descriptor_of(each).is_some_and(|fd| !stream::is_open(fd));
    let several = asked.len() > 1;
    let mut result =
        if several && asked.iter().any(closed) { Err(wasi::ERRNO_BADF.raw()) } else { Ok(0) };
    if result.is_ok() && !asked.is_empty() {
        push(&mut asked, stream::clock_subscription(0));
        // SAFETY: zero is a valid event.
        (0..asked.len()).for_each(|_| push(&mut events, unsafe { core::mem::zeroed() }));
        let timeout =
            if several && is_coarse() { nanoseconds.min(COARSE_WAIT) } else { nanoseconds };
        result = ask(&mut asked, &mut events, timeout);
        if nanoseconds == 0 && is_coarse() {
            match result {
                Ok(1..) => PROBES_AT_ONCE.store(true, Relaxed),
                _ => result = ask(&mut asked, &mut events, MILLISECOND),
            }
        }
    }
    events.iter().take(result.unwrap_or(0)).for_each(|&event| ready(event));
    state::with(|runtime| {
        asked.release(&mut runtime.heap);
        events.release(&mut runtime.heap);
    });
    result
}

/// `asked` ends with the clock. Leaves the descriptors' events first in `events`, and counts them.
#[inline(never)]
fn ask(asked: &mut [Subscription], events: &mut [Event], nanoseconds: u64) -> Result<usize, Errno> {
    if let Some(last) = asked.last_mut() {
        *last = stream::clock_subscription(nanoseconds);
    }
    let mut count = 0;
    // SAFETY: there are as many events as subscriptions.
    match unsafe { stream::poll(asked.as_ptr(), events.as_mut_ptr(), asked.len(), &mut count) } {
        0 => {}
        error if error == wasi::ERRNO_INTR.raw() => return Ok(0),
        error => return Err(error),
    }
    let mut kept = 0;
    for index in 0..count.min(events.len()) {
        if events[index].type_ != wasi::EVENTTYPE_CLOCK {
            events.swap(kept, index);
            kept += 1;
        }
    }
    Ok(kept)
}

/// Running out of memory is fatal here, since the tables are small and no safepoint is near.
pub fn push<T: Copy>(table: &mut Vector<T>, item: T) {
    state::with(|runtime| table.push(&mut runtime.heap, item))
        .unwrap_or_else(|_| fatal("out of memory"));
}
