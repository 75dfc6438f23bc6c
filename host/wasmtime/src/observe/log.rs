//! A log that is being kept.
//!
//! The guest's records arrive as writes to descriptors of their own. This adds what only the host
//! knows: the time, the engine's part of a stack, and how long imports take.

use std::io::{self, BufWriter, Write};

use cowrt_abi::host::export::OBSERVE;
use cowrt_abi::observe::{self as abi, kind};
use wasmtime::error::{Context, ensure};
use wasmtime::{AsContext, Caller, Result, ValRaw, WasmBacktrace};

use crate::CowrtView;
use crate::raw::Slots;
use crate::recording::is_relay;

/// A process that is killed loses no more than this of its log.
const FLUSH_NANOSECONDS: u64 = 100_000_000;

const NOT_VALID: &str = "a record of the log is not valid";

pub(crate) struct Log {
    output: BufWriter<Box<dyn Write + Send>>,
    /// The first, after which nothing is written.
    error: Option<io::Error>,
    flushed_at: u64,
    /// The nanoseconds of the imports that it has told of.
    in_imports: u64,
    /// How often the guest has come here.
    writes: u64,
    pub(super) snapshots: usize,
}

impl Log {
    pub(super) fn new(output: Box<dyn Write + Send>) -> io::Result<Self> {
        let mut output = BufWriter::with_capacity(1 << 16, output);
        output.write_all(&[&abi::MAGIC[..], &abi::VERSION.to_le_bytes()].concat())?;
        Ok(Self { output, error: None, flushed_at: 0, in_imports: 0, writes: 0, snapshots: 0 })
    }

    /// Adds the module that is running, for those who will have only the pass's input.
    pub(crate) fn add_module(&mut self, time: u64, wasm: &[u8]) {
        for piece in wasm.chunks(abi::MAX_RECORD_BYTES).chain([&[][..]]) {
            self.add(kind::MODULE, time, piece);
        }
        self.flush();
    }

    pub(super) fn end(mut self, time: u64) -> io::Result<()> {
        self.add(kind::END, time, &[]);
        self.flush();
        self.error.map_or(Ok(()), Err)
    }

    /// Takes a record of the guest's, and gives the time for [`kind::CLOCK`].
    pub(super) fn take(
        &mut self,
        kind: u32,
        now: u64,
        frames: Option<Vec<u8>>,
        record: &[u8],
    ) -> Result<u64> {
        ensure!(kind < kind::ENGINE_FRAMES && record.len() <= abi::MAX_RECORD_BYTES, NOT_VALID);
        self.writes += 1;
        self.snapshots += usize::from(kind == kind::SNAPSHOT_END);
        if let Some(frames) = frames {
            self.add(kind::ENGINE_FRAMES, now, &frames);
        }
        if kind != kind::CLOCK {
            self.add(kind, now, record);
        }
        Ok(now - self.in_imports)
    }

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

    /// If this call of the import hands over a record, takes that. It works in a guest that is
    /// poisoned, too.
    #[inline(never)]
    pub fn take_record<T: CowrtView>(
        &self,
        caller: &mut Caller<T>,
        arguments: &[ValRaw],
        results: &mut Slots,
    ) -> Option<Result<()>> {
        let (Self::Write, [descriptor, vector, ..]) = (self, arguments) else { return None };
        let kind = descriptor
            .get_u32()
            .checked_sub(abi::FIRST_DESCRIPTOR)
            .filter(|&kind| kind < kind::ENGINE_FRAMES)?;
        results.push(ValRaw::i32(0));
        Some(receive(caller, kind, vector.get_u32() as usize))
    }

    /// Makes any other call of the import while there is a log.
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
            Self::Write => "fd_write",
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
    let frames = engine_frames(&*caller, kind, 0);
    let memory = caller.data_mut().cowrt().memory.context("the module exports no memory")?;
    let (memory, data) = memory.data_and_store_mut(caller);
    let ctx = data.cowrt();
    let (now, Some(log)) = (ctx.clock.peek(), &mut ctx.log) else { return Ok(()) };
    let vector =
        memory.get(vector..).and_then(<[u8]>::first_chunk).map(|&it| u64::from_le_bytes(it));
    let record =
        vector.and_then(|it| memory.get_mut(it as u32 as usize..)?.get_mut(..(it >> 32) as usize));
    let record = record.context(NOT_VALID)?;
    let clock = log.take(kind, now, frames, record)?;
    if let Some(time) = record.first_chunk_mut().filter(|_| kind == kind::CLOCK) {
        *time = clock.to_le_bytes();
    }
    Ok(())
}

/// The guest's frames, if this kind of record has a stack. The guest's module starts at `origin` in the file that the engine was given.
pub(super) fn engine_frames(store: impl AsContext, kind: u32, origin: u32) -> Option<Vec<u8>> {
    matches!(kind, kind::SAMPLE | kind::ALLOCATION).then_some(())?;
    let backtrace = WasmBacktrace::force_capture(store);
    let frames = backtrace
        .frames()
        .iter()
        .filter(|it| !is_relay(it) && it.module().get_export_index(OBSERVE).is_some());
    let pairs = frames.take(abi::MAX_ENGINE_FRAMES).flat_map(|frame| {
        [frame.func_index(), (frame.module_offset().unwrap_or(0) as u32).saturating_sub(origin)]
    });
    Some(pairs.flat_map(u32::to_le_bytes).collect())
}
