//! Who has the thread: the host, a goroutine or the collector. The CPU profile needs to know the
//! first and the last, and the timeline all three.

use super::control::Logged;
use super::log;
use crate::guest::collection::Cause;
use crate::guest::mode::{describe_wait, only_if_observing};
use crate::guest::state::{Heap, Runtime};
use cowrt_abi::image::LEAN;
use cowrt_abi::observe::kind;
use cowrt_sched::{Id, Turn};

#[inline(never)]
fn event(heap: &Heap, kind: u32, first: u64, second: u64, text: &str) {
    let [used, owned] = heap.sizes();
    log::send_text(kind, [used as u64, owned as u64, first, second], text);
}

#[inline(never)]
fn cross(Runtime { tools, heap, .. }: &mut Runtime, enters: bool) {
    only_if_observing();
    tools.logged.cpu.advance(if enters { 1 } else { -1 });
    if tools.logged.timeline {
        event(heap.as_is(), if enters { kind::ENTER } else { kind::LEAVE }, 0, 0, "");
    }
}

/// The driver has got control from the host, and the current goroutine is about to run.
#[inline(always)]
pub fn enter(runtime: &mut Runtime, turn: Turn) {
    if !LEAN && runtime.tools.logged.times {
        cross(runtime, true);
        begin_turn(runtime, turn);
    }
}

/// The driver gives control back. If a turn has not been ended, its goroutine has.
#[inline(always)]
pub fn leave(runtime: &mut Runtime) {
    if !LEAN && runtime.tools.logged.times {
        cross(runtime, false);
    }
}

/// The current goroutine is about to run.
#[inline(always)]
pub fn begin_turn(runtime: &mut Runtime, turn: Turn) {
    #[inline(never)]
    fn tell(Runtime { heap, mode, .. }: &mut Runtime, body: usize) {
        only_if_observing();
        let number = mode.scheduler.current().map_or(0, Id::number);
        event(heap.as_is(), kind::TURN, number.into(), body as u64, "");
    }
    if !LEAN && runtime.tools.logged.timeline {
        tell(runtime, if let Turn::Start(start) = turn { start.body } else { 0 });
    }
}

/// It has blocked, yielded or ended.
#[inline(always)]
pub fn end_turn(runtime: &mut Runtime) {
    #[inline(never)]
    fn tell(Runtime { heap, mode, .. }: &mut Runtime) {
        only_if_observing();
        let wait = mode.scheduler.current_wait().map_or("", describe_wait);
        event(heap.as_is(), kind::STOP, 0, 0, wait);
    }
    if !LEAN && runtime.tools.logged.timeline {
        tell(runtime);
    }
}

#[inline(always)]
pub(super) fn begin_pause(logged: &mut Logged, heap: &Heap, cause: Cause) {
    if logged.times {
        logged.cpu.advance(-1);
        event(heap, kind::PAUSE, heap.is_sweeping().into(), 0, cause.name());
    }
}

/// Marking has ended, within a pause.
#[inline(never)]
pub fn marked() {
    only_if_observing();
    log::send(kind::MARKED, 0, 0, 0, 0);
}

#[inline(always)]
pub(super) fn end_pause(logged: &mut Logged, heap: &Heap, [minor, full]: [u64; 2]) {
    if logged.times {
        event(heap, kind::PAUSE_END, minor, full, "");
        logged.cpu.advance(1);
    }
}
