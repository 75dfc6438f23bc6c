//! Who has the thread: the host, a goroutine or the collector. The CPU profile needs to know the
//! first and the last, and the timeline all three.

use super::control::Logged;
use super::{logs, with_logged};
use crate::platform::intrinsics::HAS_PASS;
use crate::platform::log;
use crate::state::Cause;
use crate::state::{Heap, Runtime};
use cowrt_abi::observe::kind;
use cowrt_sched::{Id, Turn, Wait};

#[inline(never)]
fn send(heap: &Heap, kind: u32, first: u64, second: u64, text: &str) {
    let [used, owned] = heap.sizes();
    log::send_text(kind, [used as u64, owned as u64, first, second], text);
}

/// A step of the driver's.
#[derive(Clone, Copy)]
pub enum Event {
    /// It has got control from the host, and the current goroutine is about to run.
    Enter(Turn),
    /// The current goroutine is about to run.
    BeginTurn(Turn),
    /// That one has blocked, yielded or ended.
    EndTurn,
    /// It gives control back. If a turn has not been ended, its goroutine has.
    Leave,
}

#[inline(always)]
pub fn trace(runtime: &mut Runtime, event: Event) {
    if !logs(|logged| logged.times) {
        return;
    }
    if let Event::Enter(_) | Event::Leave = event {
        cross(runtime, !matches!(event, Event::Leave));
    }
    match event {
        Event::Enter(Turn::Start(start)) | Event::BeginTurn(Turn::Start(start)) => {
            begin_turn(runtime, start.body)
        }
        Event::Enter(_) | Event::BeginTurn(_) => begin_turn(runtime, 0),
        Event::EndTurn => end_turn(runtime),
        Event::Leave => {}
    }
}

#[inline(never)]
fn cross(runtime: &mut Runtime, enters: bool) {
    with_logged(|logged| logged.cpu.advance(if enters { 1 } else { -1 }));
    if with_logged(|logged| logged.timeline) {
        send(runtime.heap.as_is(), if enters { kind::ENTER } else { kind::LEAVE }, 0, 0, "");
    }
}

#[inline(never)]
fn begin_turn(Runtime { heap, scheduler, .. }: &mut Runtime, body: usize) {
    if with_logged(|logged| logged.timeline) {
        let number = scheduler.current().map_or(0, Id::number);
        send(heap.as_is(), kind::TURN, number.into(), body as u64, "");
    }
}

/// Says what the running goroutine runs.
#[inline(always)]
pub fn name_goroutine(name: &str) {
    if logs(|logged| logged.timeline) {
        log::send_named(kind::NAME, 0, 0, name);
    }
}

#[inline(never)]
fn end_turn(Runtime { heap, scheduler, .. }: &mut Runtime) {
    if with_logged(|logged| logged.timeline) {
        send(heap.as_is(), kind::STOP, 0, 0, scheduler.running().wait().map_or("", Wait::name));
    }
}

#[inline(always)]
pub(super) fn begin_pause(logged: &mut Logged, heap: &Heap, cause: Cause) {
    if HAS_PASS && logged.times {
        logged.cpu.advance(-1);
        send(heap, kind::PAUSE, heap.is_sweeping().into(), 0, cause.name());
    }
}

/// Marking has ended, within a pause.
#[inline(always)]
pub fn marked() {
    if logs(|logged| logged.times) {
        log::send(kind::MARKED, 0, 0, 0, 0);
    }
}

#[inline(always)]
pub(super) fn end_pause(logged: &mut Logged, heap: &Heap, [minor, full]: [u64; 2]) {
    if HAS_PASS && logged.times {
        send(heap, kind::PAUSE_END, minor, full, "");
        logged.cpu.advance(1);
    }
}
