//! What a guest and the host that drives it exchange. `docs/reference/protocol.md` says how.

use static_assertions::const_assert_eq;

/// Changes whenever a host and a guest built before and after could not work together.
pub const PROTOCOL: u32 = 1;

/// The import module of WASI p1, whose functions never park a goroutine.
pub const WASI_MODULE: &str = "wasi_snapshot_preview1";

/// The calls of WASI that block only their goroutine even if the program imports them itself.
pub const BLOCKING_CALLS: [&str; 3] = ["fd_read", "fd_write", "poll_oneoff"];

/// The import module of the J32 and J64 targets, whose functions never park one either.
pub const BARE_MODULE: &str = "cowrt_host";

/// Before `module.name` of an import that has several results, it names a custom section with the
/// type of each, in a byte. A JavaScript host has no other way to know how many there are.
pub const RESULTS_SECTION: &str = "cowrt.results:";

/// How the names start of the exports with which a component's host allocates and frees. The Canonical ABI lets those call
/// no import, and calls them in the middle of other calls. So they never poll, collect or run as goroutines.
pub const CANONICAL_PREFIXES: [&str; 2] = ["cabi_realloc", "cabi_post_"];

/// A custom section with the types of the program's own imports and exports, which engines do not tell JavaScript. It is
/// laid out as a module that has only the sections for types, imports, functions and exports.
pub const SIGNATURES_SECTION: &str = "cowrt.signatures";

/// How many events the guest holds until it receives them.
pub const EVENT_CAPACITY: usize = 1024;

/// How much of a fatal condition's report, or of a backtrace, the [`Port`] keeps.
pub const MESSAGE_BYTES: usize = 2048;

/// In [`Port::nanoseconds`]: no timer is pending.
pub const NO_TIMER: u64 = u64::MAX;

/// The record in the guest's memory that both sides read and write. It never moves, and has one
/// layout on every target.
#[derive(Debug)]
#[repr(C)]
pub struct Port {
    /// [`PROTOCOL`].
    pub protocol: u32,
    /// From the host: a [`mode`], which says what the next calls of exports mean.
    pub mode: u32,
    /// From the guest, only if an export has not returned: [`state::RUNNABLE`],
    /// [`state::WAITING`], [`state::ENDED`] or [`state::BUSY`]. The host sets it back to [`state::RETURNED`].
    pub state: u32,
    /// From the guest: nonzero if an import is being called again, for the results that
    /// [`goroutine`](Self::goroutine) has waited for. The host clears it.
    pub resuming: u32,
    /// From the guest: the goroutine that the last answer is about.
    pub goroutine: u64,
    /// From the host: how long an export may run before it counts as pending; 0 for no limit.
    pub slice_nanoseconds: u64,
    /// From the guest: the time until its first timer, or [`NO_TIMER`].
    pub nanoseconds: u64,
    /// The guest's own: what the running goroutine is doing as a [`caller`] of imports.
    pub caller: u32,
    /// From the guest: how many bytes of the message are set.
    pub message_length: u32,
    /// From the guest: the report of a fatal condition, or a backtrace.
    pub message: [u8; MESSAGE_BYTES],
}

const_assert_eq!(size_of::<Port>(), 48 + MESSAGE_BYTES);
const_assert_eq!(core::mem::offset_of!(Port, goroutine), 16);

/// The values of [`Port::caller`], which the pass's code keeps around each call of an import.
pub mod caller {
    /// It is in no import that could park it.
    pub const NONE: u32 = 0;
    /// It is in one.
    pub const CALLING: u32 = 1;
    /// It must suspend once the import returns, and then call it again.
    pub const PARKED: u32 = 2;
    /// From here up, it is in one that has made a nested call, and this is the number of its call.
    pub const FIRST_NUMBER: u32 = 3;

    /// Whether it is in an import, and has not been parked.
    pub const fn is_calling(state: u32) -> bool {
        state != NONE && state != PARKED
    }
}

/// The values of [`Port::mode`].
pub mod mode {
    /// The export runs alone, until it returns or blocks.
    pub const SYNC: u32 = 0;
    /// The export runs until it returns, blocks or is preempted.
    pub const ASYNC: u32 = 1;
    /// As [`ASYNC`], for a command's `_start`: from now on, to be idle is a deadlock.
    pub const MAIN: u32 = 2;
    /// The export runs nothing, and gives the results of the call that has just returned.
    pub const RESULTS: u32 = 3;
    /// The guest's own: a function that starts with [`CANONICAL_PREFIXES`](super::CANONICAL_PREFIXES) is running.
    pub const CANONICAL: u32 = 4;
}

/// The answers of [`export::RUN`].
pub mod state {
    /// A pending call has returned.
    pub const RETURNED: u32 = 0;
    /// The slice is over, and there is more to do. The port names the goroutine that ran last, or
    /// has 0.
    pub const RUNNABLE: u32 = 1;
    /// Only timers are pending.
    pub const ASLEEP: u32 = 2;
    /// A goroutine waits for an import or an event. Timers may be pending too.
    pub const WAITING: u32 = 3;
    /// Nothing happens until the next call.
    pub const IDLE: u32 = 4;
    /// A pending call has ended without results: it was cancelled, or exited its goroutine.
    pub const ENDED: u32 = 5;
    /// Only in the port, after a trap: the goroutine that the port names has not recovered from a [`FAIL`](super::export::FAIL).
    pub const FAILED: u32 = 6;
    /// Only in the port, from a Rust guest: the export has not begun, because a goroutine has stopped where no other may
    /// run. Call it again after a slice.
    pub const BUSY: u32 = 7;
    /// Only in the port: a Rust guest has panicked, and the message says why. It writes nothing to standard error,
    /// and will trap.
    pub const PANICKED: u32 = 8;
}

/// The answers of [`export::CANCEL`].
pub mod cancel {
    /// The goroutine will make its deferred calls and end.
    pub const ENDING: u32 = 0;
    /// It cannot be stopped where it is. Ask again after the next slice.
    pub const LATER: u32 = 1;
    /// It waits for an import. Stop that, then ask again and say so.
    pub const IN_IMPORT: u32 = 2;
}

/// The functions that the pass exports from every module that has the runtime. A word is `i32`, or
/// `i64` in a 64-bit memory.
pub mod export {
    /// The start of each of their names.
    pub const PREFIX: &str = "cowrt.";

    /// `() -> word`: from now on the host drives the guest. Returns the [`Port`](super::Port).
    pub const ATTACH: &str = "cowrt.attach";
    /// `(nanoseconds: i64) -> i32`: runs goroutines for a slice. Returns a [`state`](super::state).
    pub const RUN: &str = "cowrt.run";
    /// `() -> i64`: inside an import, has its caller wait. Returns that goroutine, or 0.
    pub const PARK: &str = "cowrt.park";
    /// `(goroutine: i64)`: the import that it waits for has its results.
    pub const WAKE: &str = "cowrt.wake";
    /// `(goroutine: i64, import_stopped: i32) -> i32`: see [`cancel`](super::cancel).
    pub const CANCEL: &str = "cowrt.cancel";
    /// `(kind: i32, value: i64) -> i32`: queues an event. Returns 0 if the queue is full.
    pub const POST: &str = "cowrt.post";
    /// `(bytes: word) -> word`: zeroed, pinned memory for the host to fill, or 0.
    pub const BUFFER: &str = "cowrt.buffer";
    /// `(buffer: word)`: the host is done with a buffer that it only lent.
    pub const RELEASE: &str = "cowrt.release";
    /// `(object: word)`: as `cowrt_pin`.
    pub const PIN: &str = "cowrt.pin";
    /// `(object: word)`: as `cowrt_unpin`.
    pub const UNPIN: &str = "cowrt.unpin";
    /// `()`: after a trap, writes the running goroutine's saved frames to the message.
    pub const BACKTRACE: &str = "cowrt.backtrace";
    /// `(wants: i32, nanoseconds: i32, bytes: i32, snapshot_above: i64) -> i32`: says what to
    /// [log](crate::observe), with the periods of the two profiles. Returns 0 if the guest cannot.
    pub const OBSERVE: &str = "cowrt.observe";
    /// `(promises: i32) -> i32`: the host promises to call [`WROTE`], or takes that back. Returns
    /// whether the guest relies on the promise.
    pub const REPORT_WRITES: &str = "cowrt.report_writes";
    /// `(start: word, bytes: word)`: the host may have stored pointers there.
    pub const WROTE: &str = "cowrt.wrote";

    /// `() -> i64`: inside an import that has failed, has its caller panic once the import has returned anything.
    /// Returns that goroutine, or 0 if it has no deferred call. Guests of earlier releases lack this one.
    pub const FAIL: &str = "cowrt.fail";

    /// Starts the name of `(pointer, arguments…) -> result`, which calls a function in an exported table. A letter follows
    /// for the result and for each argument: `i`, `j`, `f` and `d` for the four types of number, and `v` for no result.
    pub const CALL_PREFIX: &str = "cowrt.call:";

    /// Two globals, which a module has if [exceptions may leave its calls](crate::part::escaping_exceptions). The first is
    /// nonzero when such a call has [`ENDED`](super::state::ENDED), and the host must clear it. The second has the first
    /// four bytes of the exception's payload.
    pub const EXCEPTION: [&str; 2] = ["cowrt.thrown", "cowrt.payload"];

    /// `() -> i32`: standard input arrives over time, and more may have. Returns whether a read then waits for it.
    /// Guests of earlier releases lack this one.
    pub const INPUT: &str = "cowrt.input";

    /// Whether an export is for the host's user to call, and is neither the protocol's nor an entry point of WASI's.
    pub fn is_the_programs(name: &str) -> bool {
        !(name.starts_with(PREFIX) || matches!(name, "_start" | "_initialize"))
    }

    /// Those that every such module has, in the order of [`Image::exports`](crate::image::Image::exports).
    pub const ALL: [&str; 16] = [
        ATTACH,
        RUN,
        PARK,
        WAKE,
        CANCEL,
        POST,
        BUFFER,
        RELEASE,
        PIN,
        UNPIN,
        BACKTRACE,
        OBSERVE,
        REPORT_WRITES,
        WROTE,
        FAIL,
        INPUT,
    ];
}
