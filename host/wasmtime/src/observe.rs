//! Keeping the [log](cowrt_abi::observe) of a guest, of which the crate `cowrt-observe` makes
//! timelines, profiles and heap snapshots.
//!
//! The guest's records arrive as writes to descriptors of their own. This adds what only the host
//! knows: the time, the engine's part of a stack, and how long imports take.

use std::io::{self, BufWriter, Write};
use std::num::NonZeroUsize;
use std::time::Duration;

use cowrt_abi::host::export::OBSERVE;
use cowrt_abi::observe::{self as abi, kind, want};
use wasmtime::error::Context;
use wasmtime::{AsContextMut, Caller, Result, StoreContextMut, TypedFunc, ValRaw, WasmBacktrace};

use crate::raw::Slots;
use crate::{CowrtCtx, CowrtView, GuestError};

/// A process that is killed loses no more than this of its log.
const FLUSH_NANOSECONDS: u64 = 100_000_000;

/// How many frames an engine must keep in a backtrace for a profile's stacks to be whole.
pub(crate) const ENGINE_FRAMES: Option<NonZeroUsize> = NonZeroUsize::new(abi::MAX_ENGINE_FRAMES);

/// What a guest is to tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Observe {
    /// Each turn of a goroutine, each pause, each wait in the host, and the heap's size.
    pub timeline: bool,
    /// A sample of the running goroutine's stack about this often; 1 ms suits most.
    pub cpu_period: Option<Duration>,
    /// Samples of the stacks that allocate collected objects.
    pub allocations: bool,
    /// A heap snapshot whenever the program calls `cowrt_heap_snapshot`.
    pub snapshots: bool,
    /// One after the first collection that leaves this many bytes in use.
    pub snapshot_above_bytes: Option<u64>,
}

/// Why a guest's log could not be kept.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ObserveError {
    /// The module cannot tell anything.
    #[error(
        "the module cannot be observed: it has no runtime, or was linked with --no-pass or --no-observe"
    )]
    NotLinked,
    /// The call came at the wrong time.
    #[error("{0}")]
    Usage(&'static str),
    /// The guest failed while it told.
    #[error("the guest is too damaged to be observed: {0:#}")]
    Guest(wasmtime::Error),
    /// The log's output failed. The guest ran on.
    #[error("cannot write the log: {0}")]
    Output(#[from] io::Error),
}

/// The methods by which a [`Store`](wasmtime::Store)'s guest is observed. Call them between calls.
/// They work on a guest that has trapped or exited, too.
///
/// ```no_run
/// # use cowrt_wasmtime::{CowrtCtx, Guest, wasmtime::Store};
/// use cowrt_wasmtime::{Observe, Observing};
///
/// # fn example(store: &mut StoreContextMut<CowrtCtx>) -> Result<(), Box<dyn std::error::Error>> {
/// let what = Observe { timeline: true, ..Observe::default() };
/// store.start_log(what, std::fs::File::create("app.log")?)?;
/// let status = store.run_main();
/// store.log_heap_snapshot()?;
/// store.end_log()?;
/// # Ok(())
/// # }
/// ```
pub trait Observing: AsContextMut<Data: CowrtView> {
    /// Starts a log, which goes to `output` through a buffer.
    fn start_log(
        &mut self,
        what: Observe,
        output: impl Write + Send + 'static,
    ) -> Result<(), ObserveError> {
        let store = &mut self.as_context_mut();
        let ctx = store.data_mut().cowrt();
        if ctx.log.is_some() || ctx.depth != 0 {
            return Err(ObserveError::Usage(
                "a log starts between calls, after the last has ended",
            ));
        }
        let instance = ctx.instance.ok_or(ObserveError::Usage("the store has no guest"))?;
        let export =
            instance.get_typed_func(&mut *store, OBSERVE).or(Err(ObserveError::NotLinked))?;
        let mut output =
            BufWriter::with_capacity(1 << 16, Box::new(output) as Box<dyn Write + Send>);
        output.write_all(&[&abi::MAGIC[..], &abi::VERSION.to_le_bytes()].concat())?;
        let log = Log {
            export,
            output,
            error: None,
            flushed_at: 0,
            in_imports: 0,
            writes: 0,
            snapshots: 0,
        };
        store.data_mut().cowrt().log = Some(Box::new(log));
        let flag = |is_wanted, bit| if is_wanted { bit } else { 0 };
        let nanoseconds = |period: Duration| period.as_nanos().clamp(1, u32::MAX.into()) as u32;
        let arguments = (
            flag(what.timeline, want::TIMELINE) | flag(what.snapshots, want::SNAPSHOTS),
            what.cpu_period.map_or(0, nanoseconds),
            flag(what.allocations, abi::ALLOCATION_PERIOD),
            what.snapshot_above_bytes.map_or(0, |bytes| bytes.max(1)),
        );
        ask(store, arguments).inspect_err(|_| store.data_mut().cowrt().log = None)
    }

    /// Adds a heap snapshot to the log, if the guest has collected objects.
    fn log_heap_snapshot(&mut self) -> Result<(), ObserveError> {
        ask(&mut self.as_context_mut(), (want::SNAPSHOT_NOW, 0, 0, 0))
    }

    /// Ends the log, and says whether all of it was written.
    fn end_log(&mut self) -> Result<(), ObserveError> {
        let store = &mut self.as_context_mut();
        // A guest that cannot answer is poisoned, and writes no more.
        if let Err(error @ ObserveError::Usage(_)) = ask(store, (0, 0, 0, 0)) {
            return Err(error);
        }
        let ctx = store.data_mut().cowrt();
        let Some(mut log) = ctx.log.take() else { return Ok(()) };
        log.add(kind::END, ctx.clock.peek(), &[]);
        log.flush();
        log.error.map_or(Ok(()), |error| Err(error.into()))
    }
}

impl<S: AsContextMut<Data: CowrtView>> Observing for S {}

/// Ends a command's log, with a last snapshot if one is wanted and it has none.
pub(crate) fn end_command(
    store: &mut StoreContextMut<CowrtCtx>,
    what: Observe,
) -> Result<(), ObserveError> {
    // Its time may have run out.
    store.set_epoch_deadline(1);
    let has_none = store.data().log.as_ref().is_some_and(|log| log.snapshots == 0);
    let taken = if what.snapshots && has_none { store.log_heap_snapshot() } else { Ok(()) };
    store.end_log().and(taken)
}

type Arguments = (u32, u32, u32, u64);

/// This is no call of the program's: it goes past the limits and the recorder, and into a guest that
/// is poisoned.
fn ask<T: CowrtView>(
    store: &mut StoreContextMut<T>,
    arguments: Arguments,
) -> Result<(), ObserveError> {
    let ctx = store.data_mut().cowrt();
    let log = ctx.log.as_ref().filter(|_| ctx.depth == 0);
    let export =
        log.ok_or(ObserveError::Usage("there is no log, or a call is under way"))?.export.clone();
    ctx.watch.restart();
    match export.call(&mut *store, arguments) {
        Ok(0) => Err(ObserveError::NotLinked),
        Ok(_) => Ok(()),
        Err(error) => {
            store.data_mut().cowrt().end(GuestError::Protocol("it failed while it was observed"));
            Err(ObserveError::Guest(error))
        }
    }
}

pub(crate) struct Log {
    export: TypedFunc<Arguments, u32>,
    output: BufWriter<Box<dyn Write + Send>>,
    /// The first, after which nothing is written.
    error: Option<io::Error>,
    flushed_at: u64,
    /// The nanoseconds of the imports that it has told of.
    in_imports: u64,
    /// How often the guest has come here.
    writes: u64,
    snapshots: usize,
}

impl Log {
    fn add(&mut self, kind: u32, time: u64, bytes: &[u8]) {
        let header = u128::from(kind) | (bytes.len() as u128) << 32 | u128::from(time) << 64;
        if self.error.is_none() {
            let output = &mut self.output;
            self.error = output
                .write_all(&header.to_le_bytes())
                .and_then(|()| output.write_all(bytes))
                .err();
        }
        if time.saturating_sub(self.flushed_at) > FLUSH_NANOSECONDS {
            self.flushed_at = time;
            self.flush();
        }
    }

    fn flush(&mut self) {
        if self.error.is_none() {
            self.error = self.output.flush().err();
        }
    }
}

/// What the log makes of an import.
pub(crate) enum Role {
    /// It may be given a record.
    Write,
    /// It is too quick and too frequent to time.
    Clock,
    /// It may never return, so the log is flushed first.
    Wait(&'static str),
    Other(String),
}

impl Role {
    pub fn of(module: &str, name: &str) -> Self {
        match name {
            _ if module != cowrt_abi::host::WASI_MODULE => Self::Other(format!("{module}.{name}")),
            "fd_write" => Self::Write,
            "clock_time_get" => Self::Clock,
            "fd_read" => Self::Wait("fd_read"),
            "poll_oneoff" => Self::Wait("poll_oneoff"),
            _ => Self::Other(name.into()),
        }
    }

    /// Stands in for the import while there is a log.
    #[inline(never)]
    pub fn call<T: CowrtView>(
        &self,
        caller: &mut Caller<T>,
        arguments: &[ValRaw],
        results: &mut Slots,
        import: impl FnOnce(&mut Caller<T>, &[ValRaw], &mut Slots) -> Result<()>,
    ) -> Result<()> {
        let name = match self {
            Self::Clock => return import(caller, arguments, results),
            Self::Write => {
                match arguments[0].get_i32().cast_unsigned().checked_sub(abi::FIRST_DESCRIPTOR) {
                    Some(kind @ ..kind::ENGINE_FRAMES) => {
                        results.push(ValRaw::i32(0));
                        return receive(caller, kind, arguments[1].get_u32() as usize);
                    }
                    _ => "fd_write",
                }
            }
            Self::Wait(name) => name,
            Self::Other(name) => name.as_str(),
        };
        let ctx = caller.data_mut().cowrt();
        let writes = ctx.log.as_mut().map(|log| {
            if matches!(self, Self::Wait(_)) {
                log.flush();
            }
            log.writes
        });
        let start = ctx.clock.peek();
        let outcome = import(caller, arguments, results);
        let ctx = caller.data_mut().cowrt();
        let end = ctx.clock.peek();
        // If it has called the guest, the guest has told of that time.
        let log = ctx.log.as_mut().filter(|log| Some(log.writes) == writes);
        if let Some(log) = log.filter(|_| end - start >= abi::LEAST_IMPORT_NANOSECONDS) {
            log.in_imports += end - start;
            let name = &name.as_bytes()[..name.len().min(1024)];
            log.add(kind::IMPORT, end, &[&(end - start).to_le_bytes(), name].concat());
        }
        outcome
    }
}

/// Takes the record that WASI's vector at `vector` names.
fn receive<T: CowrtView>(caller: &mut Caller<T>, kind: u32, vector: usize) -> Result<()> {
    let frames = matches!(kind, kind::SAMPLE | kind::ALLOCATION).then(|| engine_frames(caller));
    let memory = caller.data_mut().cowrt().memory.context("the module exports no memory")?;
    let (memory, data) = memory.data_and_store_mut(caller);
    let ctx = data.cowrt();
    let (now, Some(log)) = (ctx.clock.peek(), &mut ctx.log) else { return Ok(()) };
    let vector =
        memory.get(vector..).and_then(<[u8]>::first_chunk).map(|&it| u64::from_le_bytes(it));
    let record =
        vector.and_then(|it| memory.get_mut(it as u32 as usize..)?.get_mut(..(it >> 32) as usize));
    let record = record
        .filter(|it| it.len() <= abi::MAX_RECORD_BYTES)
        .context("a record of the log is not valid")?;
    log.writes += 1;
    log.snapshots += usize::from(kind == kind::SNAPSHOT_END);
    if let Some(frames) = frames {
        log.add(kind::ENGINE_FRAMES, now, &frames);
    }
    match record.first_chunk_mut().filter(|_| kind == kind::CLOCK) {
        Some(time) => *time = (now - log.in_imports).to_le_bytes(),
        None => log.add(kind, now, record),
    }
    Ok(())
}

fn engine_frames<T>(caller: &Caller<T>) -> Vec<u8> {
    let backtrace = WasmBacktrace::force_capture(caller);
    let frames = backtrace.frames().iter().take(abi::MAX_ENGINE_FRAMES);
    let pairs =
        frames.flat_map(|frame| [frame.func_index(), frame.module_offset().unwrap_or(0) as u32]);
    pairs.flat_map(u32::to_le_bytes).collect()
}
