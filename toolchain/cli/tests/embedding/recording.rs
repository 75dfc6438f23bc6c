//! Recording an embedded guest, and replaying that with no host.

use std::io::{self, Cursor, Write};
use std::sync::{Arc, Mutex};

use cowrt_wasmtime::wasmtime::{Caller, Linker, Module, Store};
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

/// The same host, written as for any module, with a clock of its own in place of the library's.
fn foreign_linker() -> anyhow::Result<Linker<CowrtCtx>> {
    fn write(caller: &mut Caller<CowrtCtx>, address: u32, bytes: &[u8]) {
        let memory = caller.get_export("memory").unwrap().into_memory().unwrap();
        memory.write(caller, address as usize, bytes).unwrap();
    }
    let mut linker = linker()?;
    linker.allow_shadowing(true);
    linker.func_wrap("host", "fill", |mut caller: Caller<_>, address: u32, length: u32| {
        write(&mut caller, address, b"written");
        write(&mut caller, address + length / 2, b"viewed");
    })?;
    linker.func_wrap("host", "reenter", |mut caller: Caller<_>, factor: f32, wide: i64| {
        let [open, show] =
            ["open", "show"].map(|it| caller.get_export(it).unwrap().into_func().unwrap());
        let opened = open.typed::<i32, u32>(&caller)?.call(&mut caller, 0)?;
        write(&mut caller, opened + 4, b"foreign");
        let show = show.typed::<(u32, u32, u32), i32>(&caller)?;
        let count = show.call(&mut caller, (opened, opened, 0))?;
        Ok(f64::from(count as f32 * factor) + (wide >> 40) as f64)
    })?;
    let clock = |mut caller: Caller<CowrtCtx>, _: u32, _: u64, out: u32| {
        let now = caller.data().now().as_nanos() as u64;
        write(&mut caller, out, &now.to_le_bytes());
        0
    };
    linker.func_wrap("wasi_snapshot_preview1", "clock_time_get", clock)?;
    Ok(linker)
}

fn session(
    linker: &Linker<CowrtCtx>,
    recording: Sink,
    stdout: MemoryOutputPipe,
) -> anyhow::Result<()> {
    let mut ctx = CowrtCtx::with_wasi(Options::default(), WasiCtxBuilder::new().stdout(stdout));
    ctx.record(recording, REACTOR)?;
    let app = &mut Store::new(&ENGINE, ctx);
    cowrt_wasmtime::instantiate(app, linker, &Module::new(&ENGINE, REACTOR)?)?;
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

#[track_caller]
fn replays_at_any_address(linker: &Linker<CowrtCtx>, nested: &str) {
    let (recording, stdout) = (Sink::new(usize::MAX), MemoryOutputPipe::new(1 << 16));
    session(linker, recording.clone(), stdout.clone()).unwrap();
    let output = String::from_utf8(stdout.contents().into()).unwrap();
    for line in ["box 7: round 2, bytes", "event 1: 8", "key is KEY, written, viewed, 0.5", nested]
    {
        assert!(output.contains(line), "no {line:?} in\n{output}");
    }
    for settings in ["", "gcstress=1", "gcstress=2"] {
        let (status, replayed) = replay(&recording, settings);
        assert_eq!((status.unwrap(), String::from_utf8(replayed).unwrap()), (0, output.clone()));
    }
}

#[test]
fn calls_buffers_handles_writes_and_events_replay_at_any_address() {
    replays_at_any_address(&linker().unwrap(), "box 0: , nested");
}

#[test]
fn so_do_imports_that_were_defined_without_the_library() {
    replays_at_any_address(&foreign_linker().unwrap(), "box 0: foreign, ");
}

/// Records a module whose import `host.act` does `act`, and calls `run` through its instance.
fn record_text(
    text: &str,
    act: impl Fn(Caller<CowrtCtx>) + Send + Sync + 'static,
) -> anyhow::Result<(i32, i32)> {
    let wasm =
        wast::parser::parse::<wast::Wat>(&wast::parser::ParseBuffer::new(text)?)?.encode()?;
    let (recording, mut ctx) = (Sink::new(usize::MAX), CowrtCtx::default());
    ctx.record(recording.clone(), &wasm)?;
    let (mut app, mut linker) = (Store::new(&ENGINE, ctx), Linker::new(&ENGINE));
    linker.func_wrap("host", "act", act)?;
    linker.func_wrap("host", "other", || ())?;
    linker.func_wrap("host", "takes", |_: Option<cowrt_wasmtime::wasmtime::Func>| ())?;
    let instance = cowrt_wasmtime::instantiate(&mut app, &linker, &Module::new(&ENGINE, &wasm)?)?;
    let result = instance.get_typed_func(&mut app, "run")?.call(&mut app, ())?;
    drop(app);
    Ok((result, Replay::open(Cursor::new(recording.contents()))?.run(&wasm)?.status))
}

const ACTS: &str = r#"(module
    (import "host" "act" (func $act)) (import "host" "other" (func $other))
    (memory (export "memory") 2) (global (export "place") i32 (i32.const 70000))
    (table (export "table") funcref (elem $callback)) (func $callback call $other)
    (func (export "run") (result i32) call $act (i32.load (i32.const 70000)))
    (start $act))"#;

#[test]
fn a_foreign_import_has_the_guest_s_exports_from_its_start_function_on() {
    // A replay checks the result, so it has made the writes.
    let outcome = record_text(ACTS, |mut caller| {
        let place = caller.get_export("place").unwrap().into_global().unwrap().get(&mut caller);
        let memory = caller.get_export("memory").unwrap().into_memory().unwrap();
        memory.data_mut(&mut caller)[place.unwrap_i32() as usize] += 21;
    });
    assert_eq!(outcome.unwrap(), (42, 0));
}

#[test]
fn what_could_not_be_replayed_is_refused_by_name() {
    let refusal = |outcome: anyhow::Result<_>| format!("{:#}", outcome.unwrap_err());
    let takes = r#"(module (import "host" "takes" (func (param funcref))))"#;
    assert!(refusal(record_text(takes, |_| ())).contains("host.takes, which is not all numbers"));
    let grown = record_text(ACTS, |mut caller| {
        caller.get_export("memory").unwrap().into_memory().unwrap().grow(&mut caller, 1).unwrap();
    });
    assert!(refusal(grown).contains("an import that grows memory"));
    let called_back = record_text(ACTS, |mut caller| {
        let callback =
            caller.get_export("table").unwrap().into_table().unwrap().get(&mut caller, 0);
        _ = callback.unwrap().unwrap_func().unwrap().call(&mut caller, &[], &mut []);
    });
    assert!(refusal(called_back).contains("through a table, which cannot be recorded"));
}

#[test]
fn a_full_disk_ends_the_guest_and_leaves_a_recording_that_is_only_cut() {
    let (recording, stdout) = (Sink::new(1200), MemoryOutputPipe::new(1 << 16));
    let error = session(&linker().unwrap(), recording.clone(), stdout.clone()).unwrap_err();
    assert!(format!("{error:#}").contains("cannot write the recording"), "{error:#}");
    let (outcome, replayed) = replay(&recording, "");
    assert!(matches!(outcome, Err(Error::Recording(RecordingError::Cut(_)))), "{outcome:?}");
    assert!(!replayed.is_empty() && stdout.contents().starts_with(&replayed));
}
