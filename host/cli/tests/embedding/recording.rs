//! Recording an embedded guest, and replaying that with no host.

use std::io::{self, Cursor, Write};
use std::sync::{Arc, Mutex};

use cowrt_wasmtime::wasmtime::{Linker, Module, Store};
use cowrt_wasmtime::wasmtime_wasi::WasiCtxBuilder;
use cowrt_wasmtime::wasmtime_wasi::p2::pipe::MemoryOutputPipe;
use cowrt_wasmtime::{CowrtCtx, Error, Guest, Handle, Imports, Options};
use cowrt_wasmtime::{RecordingError, Replay, Span};

use crate::rig::{ByName, ENGINE, ms};

const REACTOR: &[u8] = include_bytes!("../../../../tests/recordings/v1/reactor.wasm");

/// Bytes that the test keeps a hold of. It is full at `capacity`, as a disk can be.
#[derive(Clone)]
struct Sink {
    bytes: Arc<Mutex<Vec<u8>>>,
    capacity: usize,
}

impl Sink {
    fn new(capacity: usize) -> Self {
        Self { bytes: Arc::default(), capacity }
    }

    fn contents(&self) -> Vec<u8> {
        self.bytes.lock().unwrap().clone()
    }
}

impl Write for Sink {
    fn write(&mut self, more: &[u8]) -> io::Result<usize> {
        let mut bytes = self.bytes.lock().unwrap();
        let length = more.len().min(self.capacity - bytes.len());
        bytes.write(&more[..length])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn linker() -> anyhow::Result<Linker<CowrtCtx>> {
    let mut linker = Linker::new(&ENGINE);
    cowrt_wasmtime::add_to_linker(&mut linker)?;
    linker.import_async("host", "fetch", |_, key: String| async move {
        tokio::time::sleep(ms(1)).await;
        Ok(key.to_uppercase())
    })?;
    linker.import("host", "fill", |caller, Span { address, length }| {
        caller.write_bytes(address, b"written")?;
        caller.bytes(address + length / 2, 6)?.copy_from_slice(b"viewed");
        Ok(())
    })?;
    linker.import("host", "reenter", |caller, (factor, wide): (f32, i64)| {
        let opened: u32 = caller.call("open", 0)?;
        let count: i32 = caller.call("show", (opened, b"nested".to_vec()))?;
        Ok(f64::from(count as f32 * factor) + (wide >> 40) as f64)
    })?;
    Ok(linker)
}

fn session(recording: Sink, stdout: MemoryOutputPipe) -> anyhow::Result<()> {
    let mut ctx = CowrtCtx::with_wasi(Options::default(), WasiCtxBuilder::new().stdout(stdout));
    ctx.record(recording, REACTOR)?;
    let app = &mut Store::new(&ENGINE, ctx);
    cowrt_wasmtime::instantiate(app, &linker()?, &Module::new(&ENGINE, REACTOR)?)?;
    app.run("listen", ())?;
    let opened: Handle = app.call("open", 5)?;
    for round in 0..3 {
        app.write_bytes(opened.address() + 4, format!("round {round}").as_bytes())?;
        app.call::<_, i32>("show", (opened.clone(), b"bytes".to_vec()))?;
        app.post(1, opened.address().into())?;
        app.call::<_, i32>("load", "key".to_owned())?;
    }
    Ok(())
}

fn replay(recording: &Sink, settings: &str) -> (Result<i32, Error>, Vec<u8>) {
    let stdout = Sink::new(usize::MAX);
    let replay = Replay::open(Cursor::new(recording.contents())).unwrap();
    let outcome = replay.settings(settings).stdout(stdout.clone()).run(REACTOR);
    (outcome.map(|exit| exit.status), stdout.contents())
}

#[test]
fn calls_buffers_handles_writes_and_events_replay_at_any_address() {
    let (recording, stdout) = (Sink::new(usize::MAX), MemoryOutputPipe::new(1 << 16));
    session(recording.clone(), stdout.clone()).unwrap();
    let output = String::from_utf8(stdout.contents().into()).unwrap();
    for line in ["box 7: round 2, bytes", "event 1: 8", "key is KEY, written, viewed, 0.5"] {
        assert!(output.contains(line), "no {line:?} in\n{output}");
    }
    for settings in ["", "gcstress=1", "gcstress=2"] {
        let (status, replayed) = replay(&recording, settings);
        assert_eq!((status.unwrap(), String::from_utf8(replayed).unwrap()), (0, output.clone()));
    }
}

#[test]
fn a_full_disk_ends_the_guest_and_leaves_a_recording_that_is_only_cut() {
    let (recording, stdout) = (Sink::new(1200), MemoryOutputPipe::new(1 << 16));
    let error = session(recording.clone(), stdout.clone()).unwrap_err();
    assert!(format!("{error:#}").contains("cannot write the recording"), "{error:#}");
    let (outcome, replayed) = replay(&recording, "");
    assert!(matches!(outcome, Err(Error::Recording(RecordingError::Cut(_)))), "{outcome:?}");
    assert!(!replayed.is_empty() && stdout.contents().starts_with(&replayed));
}
