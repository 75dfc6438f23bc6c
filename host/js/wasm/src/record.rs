//! The methods of [`Recorder`], as exports. Each does nothing once the recording has ended.
#![allow(unsafe_code, reason = "no other symbol has the name of an export")]

use std::cell::RefCell;

use cowrt_replay::{Recorder, RecordingError};

use crate::calls::{callee, with_values};
use crate::host::{self, GuestMemory, Sink};

thread_local! {
    static RECORDER: RefCell<Option<Recorder>> = const { RefCell::new(None) };
}

fn with_recorder<T: Default>(work: impl FnOnce(&mut Recorder) -> Result<T, RecordingError>) -> T {
    RECORDER.with_borrow_mut(|recorder| {
        let recorder = recorder.as_mut().filter(|recorder| !recorder.has_ended());
        recorder.map(|recorder| host::or_throw(work(recorder))).unwrap_or_default()
    })
}

fn with(work: impl FnOnce(&mut Recorder, &mut GuestMemory) -> Result<(), RecordingError>) {
    with_recorder(|recorder| work(recorder, &mut GuestMemory::current()));
}

/// The input is the module. The recording goes to the first sink.
#[unsafe(no_mangle)]
extern "C" fn record_start() {
    let recorder = Recorder::new(Box::new(Sink(0)), &host::input(), None, 0, host::real_time);
    RECORDER.set(host::or_throw(recorder.map(Some)));
}

#[unsafe(no_mangle)]
extern "C" fn record_touch(start: f64, length: f64, is_sure: bool) {
    with(|recorder, memory| {
        recorder.touch(memory, start as u64, length as u64, is_sure);
        Ok(())
    });
}

/// The input is the copy.
#[unsafe(no_mangle)]
extern "C" fn record_compare(start: f64) {
    with(|recorder, memory| {
        recorder.compare(memory, start as u64, &host::input());
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C" fn record_enter(export: usize) {
    let export = callee(export);
    with_values(&export.params, |bits| with(|it, memory| it.enter(memory, &export, bits)));
}

#[unsafe(no_mangle)]
extern "C" fn record_returned(export: usize) {
    let export = callee(export);
    with_values(&export.results, |bits| with(|it, memory| it.returned(memory, &export, bits)));
}

#[unsafe(no_mangle)]
extern "C" fn record_begin(import: usize) {
    let import = callee(import);
    with_values(&import.params, |bits| with(|it, memory| it.begin(memory, &import, bits)));
}

#[unsafe(no_mangle)]
extern "C" fn record_finish(import: usize) {
    let import = callee(import);
    with_values(&import.results, |bits| with(|it, memory| it.finish(memory, &import, bits)));
}

/// Gives -1 if the guest has none.
#[unsafe(no_mangle)]
extern "C" fn record_origin_address() -> f64 {
    let address = with_recorder(|recorder| recorder.origin_address(&mut GuestMemory::current()));
    address.map_or(-1.0, |address| address as f64)
}

#[unsafe(no_mangle)]
extern "C" fn record_clock(import: usize, id: u32, low: u32, high: u32) {
    let now = u64::from(high) << 32 | u64::from(low);
    with_recorder(|recorder| recorder.read_clock(&callee(import), id.into(), now));
}

/// The input is the message.
#[unsafe(no_mangle)]
extern "C" fn record_end(how: u32, status: u32) {
    with_recorder(|recorder| recorder.end(how.into(), status.into(), &host::input_text()));
}
