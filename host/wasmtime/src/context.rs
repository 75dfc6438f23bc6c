//! What the library keeps in a store.

use std::fmt;
use std::num::NonZero;
use std::time::Duration;

use wasmtime::{Config, Instance, Memory, WasmBacktraceDetails};
use wasmtime_wasi::WasiCtxBuilder;
use wasmtime_wasi::p1::WasiP1Ctx;

use crate::GuestError;
use crate::clock::Clock;
use crate::limits::{MemoryLimit, Watch};
use crate::mailbox::Mailbox;
use crate::observe::Log;
use crate::pending::PendingCalls;
use crate::port::{Port, Protocol};
use crate::recording::{Playback, Session};
use crate::waiting::WaitingImports;

/// Wasmtime's defaults, with branch hints, which make polls cheaper; whole stacks, with lines; and
/// epochs, by which even a guest without polls can be stopped. Trusted guests run faster with
/// [`epoch_interruption`](Config::epoch_interruption) off.
pub fn config() -> Config {
    let mut config = Config::new();
    config.wasm_branch_hinting(true).epoch_interruption(true);
    // As many as the pass lets a goroutine have on the engine's stack.
    config.wasm_backtrace_max_frames(NonZero::new(2048));
    config.wasm_backtrace_details(WasmBacktraceDetails::Enable);
    config
}

/// A guest's limits and its clock.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// A call that has not returned after this long is cancelled, and fails with
    /// [`GuestError::TimedOut`]. The guest lives on.
    pub time_limit: Option<Duration>,
    /// A guest that keeps the thread for this long at once, in real time, is ended with
    /// [`GuestError::Stalled`]. So is one with a call that has timed out, cannot be cancelled, and
    /// computes for this long again. Left out, it is one second more than `time_limit`.
    pub stall_limit: Option<Duration>,
    /// The size beyond which linear memory fails to grow. It replaces the store's own limiter.
    pub max_memory_bytes: Option<usize>,
    /// How many goroutines may wait for imports at once; a million by default. One more is a
    /// failure of its import.
    pub max_waiting_imports: usize,
    /// How long goroutines run before the host gets its thread back; 1 ms by default.
    pub slice: Duration,
    /// Whether the host may write the address of a collected object to the guest's memory, as it may by
    /// default. The guest cannot see such a write, so it then stops the world to collect. Set this to
    /// false for short pauses. Arguments, results, strings and bytes never need it.
    pub stores_pointers: bool,
    /// For tests: the clock starts at zero, takes 10 µs to read, and jumps to the next timer
    /// whenever no goroutine can run, even if one waits for an import.
    pub virtual_clock: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            time_limit: None,
            stall_limit: None,
            max_memory_bytes: None,
            max_waiting_imports: 1_000_000,
            slice: Duration::from_millis(1),
            stores_pointers: true,
            virtual_clock: false,
        }
    }
}

/// The state of a store's one guest. It is the store's data, or a part of it: see [`CowrtView`].
pub struct CowrtCtx {
    pub(crate) options: Options,
    pub(crate) wasi: WasiP1Ctx,
    pub(crate) clock: Clock,
    pub(crate) watch: Watch,
    pub(crate) memory_limit: MemoryLimit,
    pub(crate) mailbox: Mailbox,
    pub(crate) instance: Option<Instance>,
    pub(crate) memory: Option<Memory>,
    /// Both are there if the module has a scheduler.
    pub(crate) port: Option<Port>,
    pub(crate) protocol: Option<Box<Protocol>>,
    /// The mode and the slice that the port has.
    pub(crate) mode: (u32, u64),
    /// How many calls into the guest are on the stack.
    pub(crate) depth: u32,
    /// What ended the guest.
    pub(crate) poison: Option<GuestError>,
    pub(crate) calls: PendingCalls,
    pub(crate) imports: WaitingImports,
    pub(crate) log: Option<Box<Log>>,
    pub(crate) recorder: Option<Box<Session>>,
    pub(crate) player: Option<Box<Playback>>,
}

impl CowrtCtx {
    /// For a guest with no arguments, environment, files or standard streams.
    pub fn new(options: Options) -> Self {
        Self::with_wasi(options, &mut WasiCtxBuilder::new())
    }

    /// For a guest with what `wasi` gives it, except that the monotonic clock is the library's.
    pub fn with_wasi(options: Options, wasi: &mut WasiCtxBuilder) -> Self {
        // `poll_oneoff` must measure deadlines on the clock that the guest reads.
        let clock = Clock::new(options.virtual_clock);
        Self {
            options,
            wasi: wasi.monotonic_clock(clock.clone()).build_p1(),
            clock,
            watch: Watch::new(&options),
            memory_limit: MemoryLimit::new(options.max_memory_bytes),
            mailbox: Mailbox::new(),
            instance: None,
            memory: None,
            port: None,
            protocol: None,
            mode: (0, 0),
            depth: 0,
            poison: None,
            calls: PendingCalls::default(),
            imports: WaitingImports::default(),
            log: None,
            recorder: None,
            player: None,
        }
    }

    /// The time on the guest's monotonic clock.
    pub fn now(&self) -> Duration {
        Duration::from_nanos(self.clock.peek())
    }

    /// What ended the guest, if anything has.
    pub fn poison(&self) -> Option<&GuestError> {
        self.poison.as_ref()
    }

    #[inline]
    pub(crate) fn check_alive(&self) -> Result<(), GuestError> {
        match &self.poison {
            None => Ok(()),
            Some(cause) => Err(GuestError::Poisoned(Box::new(cause.clone()))),
        }
    }

    /// Ends the guest, its calls and its imports. Gives the first cause, of which others follow.
    #[cold]
    pub(crate) fn end(&mut self, cause: GuestError) -> GuestError {
        let cause = self.poison.get_or_insert(cause).clone();
        self.end_recording_for(&cause);
        self.calls.fail_all(&cause);
        self.imports.stop_all();
        self.mailbox.close();
        cause
    }

    /// Ends a guest that has said what cannot be true.
    pub(crate) fn broke_protocol(&mut self, how: &'static str) -> GuestError {
        self.end(GuestError::Protocol(how))
    }
}

impl Default for CowrtCtx {
    fn default() -> Self {
        Self::new(Options::default())
    }
}

impl fmt::Debug for CowrtCtx {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("CowrtCtx");
        fields.field("options", &self.options).field("poison", &self.poison).finish_non_exhaustive()
    }
}

/// A store's data that holds a [`CowrtCtx`].
///
/// ```
/// use cowrt_wasmtime::{CowrtCtx, CowrtView};
///
/// struct State {
///     cowrt: CowrtCtx,
///     requests: u64,
/// }
///
/// impl CowrtView for State {
///     fn cowrt(&mut self) -> &mut CowrtCtx {
///         &mut self.cowrt
///     }
/// }
/// ```
pub trait CowrtView: 'static {
    /// Gives the same context every time.
    fn cowrt(&mut self) -> &mut CowrtCtx;

    /// The guest's WASI context. Override this if you keep one of your own.
    fn wasi(&mut self) -> &mut WasiP1Ctx {
        &mut self.cowrt().wasi
    }
}

impl CowrtView for CowrtCtx {
    #[inline]
    fn cowrt(&mut self) -> &mut CowrtCtx {
        self
    }
}
