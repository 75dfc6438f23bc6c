//! What the runtime and a host that records or replays it tell each other.
//! `docs/reference/recording-format.md` says how. Recordings outlive releases, so a host must go on
//! serving every version of this.

use static_assertions::const_assert_eq;

/// The first bytes of the [`Journal`].
pub const MAGIC: [u8; 12] = *b"cowrt record";

/// Changes with the layout or the meaning of the [`Journal`].
pub const VERSION: u32 = 1;

/// One static of the runtime's. A host finds it by its magic and its own address, so it needs no
/// export. The guest makes a request by filling it in and reading its clock, so it needs no import.
#[derive(Debug)]
#[repr(C)]
pub struct Journal<P> {
    /// [`MAGIC`].
    pub magic: [u8; 12],
    /// [`VERSION`].
    pub version: u32,
    /// From the host: a [`mode`].
    pub mode: u32,
    /// From the guest: the [`origin`] of the imports that it calls.
    pub origin: u32,
    /// From the guest: which [`request`] it makes.
    pub request: u32,
    /// From the guest, the length of the request's bytes. Some requests are answered here.
    pub length: u32,
    /// From the guest: where those bytes are.
    pub start: u64,
    /// From the guest: what the request is about, and when it is made.
    pub stamp: Stamp,
    /// From the host, in a loose replay: the next event's, if that is a [mark](request::MARK).
    pub due: Stamp,
    /// The journal's own address.
    pub address: P,
}

const_assert_eq!(core::mem::offset_of!(Journal<u32>, address), 88);

/// A place in a run that does not depend on when the collector works. Hosts only compare stamps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Stamp {
    /// The runtime's own name for what has happened. 0 is nothing.
    pub topic: u64,
    /// How many places have been passed at which a pause could begin, not counting allocations.
    pub moment: u64,
    /// The number of the allocation that it has happened in, from 1, or else 0.
    pub allocation: u64,
}

impl Stamp {
    /// All zero.
    pub const NONE: Self = Self { topic: 0, moment: 0, allocation: 0 };
}

/// The values of [`Journal::mode`].
pub mod mode {
    /// Nothing is recorded or replayed.
    pub const OFF: u32 = 0;
    /// A recording, or a replay in which the collector does just what it did then. The guest is not
    /// told which, so that its memory is the same in both.
    pub const EXACT: u32 = 1;
    /// A replay in which the collector goes its own way, and the recording says what comes of it.
    pub const LOOSE: u32 = 2;
}

/// The values of [`Journal::origin`].
pub mod origin {
    /// The program or the scheduler: the call is an event.
    pub const PROGRAM: u32 = 0;
    /// A pause of the collector: the call is an error.
    pub const COLLECTOR: u32 = 1;
    /// The runtime's diagnostics: the call is carried out, even in a replay, and is no event.
    pub const ASIDE: u32 = 2;
    /// The call, of the clock, stands for a [`request`](super::request).
    pub const REQUEST: u32 = 3;
}

/// The values of [`Journal::request`]. The first three are events.
pub mod request {
    /// The program is about to see these bytes. A replay overwrites them.
    pub const VALUE: u32 = 1;
    /// The same for bytes that only pace the collector. A loose replay has none.
    pub const PACE: u32 = 2;
    /// The collector's timing has had this effect. An exact replay compares the bytes. A loose one
    /// asks once the mark is due: it is given the bytes, and their length.
    pub const MARK: u32 = 3;
    /// Asks for the settings that a replay lays over the recorded ones. The answer is their length,
    /// and they are written if they fit.
    pub const SETTINGS: u32 = 4;
    /// Makes a replay loose. The answer is 1 if any mark is in an allocation, and else 0.
    pub const LOOSEN: u32 = 5;
}
