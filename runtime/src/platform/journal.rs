//! The [record](Journal) that the guest shares with a host that records or replays it.
#![allow(unsafe_code)]

use super::Clock;
use cowrt_abi::journal::{Journal, MAGIC, Stamp, VERSION, mode, origin};
use cowrt_sched::Host;

static mut JOURNAL: Journal<*const ()> = Journal {
    magic: MAGIC,
    version: VERSION,
    mode: mode::OFF,
    origin: origin::PROGRAM,
    request: 0,
    length: 0,
    start: 0,
    stamp: Stamp::NONE,
    due: Stamp::NONE,
    address: (&raw const JOURNAL).cast(),
};

/// Reads a field, or writes one. The host does both unseen by the optimiser.
macro_rules! field {
    ($name:ident) => {
        // SAFETY: there is one thread, and no reference to the journal.
        unsafe { (&raw const JOURNAL.$name).read_volatile() }
    };
    ($name:ident = $value:expr) => {{
        let value = $value;
        // SAFETY: as above.
        unsafe { (&raw mut JOURNAL.$name).write_volatile(value) }
    }};
}

/// Whether the guest is being recorded or replayed.
#[inline(always)]
pub fn is_on() -> bool {
    field!(mode) != mode::OFF
}

/// Whether it is being replayed with a collector that goes its own way.
#[inline(always)]
pub fn is_loose() -> bool {
    field!(mode) == mode::LOOSE
}

/// In a loose replay, the stamp of the next event if that is a mark.
#[inline(always)]
pub fn due() -> Stamp {
    field!(due)
}

#[inline(always)]
fn with_origin<T>(origin: u32, work: impl FnOnce() -> T) -> T {
    let outer = field!(origin);
    field!(origin = origin);
    let result = work();
    field!(origin = outer);
    result
}

/// Calls the host past the recorder. `work` does not suspend, and the program never learns what it
/// is told.
#[inline(always)]
pub fn unrecorded<T>(work: impl FnOnce() -> T) -> T {
    with_origin(origin::ASIDE, work)
}

/// Runs a pause of the collector, in which a recorder refuses every event.
#[inline(always)]
pub fn in_pause<T>(pause: impl FnOnce() -> T) -> T {
    with_origin(origin::COLLECTOR, pause)
}

/// The monotonic clock, read [`unrecorded`].
pub struct ToolClock;

impl ToolClock {
    pub fn now(self) -> u64 {
        unrecorded(|| Clock.now())
    }
}

/// Makes a [`request`](cowrt_abi::journal::request), and gives the answer. The mode is not off.
#[inline(never)]
pub fn ask(request: u32, stamp: Stamp, bytes: &mut [u8]) -> usize {
    if field!(origin) == origin::COLLECTOR {
        super::fatal("an event was recorded from inside the collector");
    }
    field!(request = request);
    field!(length = bytes.len() as u32);
    field!(start = bytes.as_mut_ptr().expose_provenance() as u64);
    field!(stamp = stamp);
    with_origin(origin::REQUEST, || Clock.now());
    // The journal is scanned, and a count may look like an address.
    field!(stamp = Stamp::NONE);
    field!(length) as usize
}
