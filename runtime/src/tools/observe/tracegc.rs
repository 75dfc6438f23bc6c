//! The setting `tracegc`: a line for each collection, in the shape of V8's `--trace-gc`.

use crate::platform::{Line, ToolClock};
use crate::state::Cause;
use crate::state::Heap;

const MILLISECOND: u64 = 1_000_000;
const MEGABYTE: u64 = 1 << 20;

/// A smaller heap is not searched for false pointers.
const LEAST_EXPLAINED_BYTES: usize = 64 << 20;

pub struct Tracing {
    pub is_on: bool,
    started_at: u64,
    paused_at: u64,
    /// Why the collection under way began.
    cause: Cause,
    /// The heap's sizes when most was in use during that collection.
    peak: [usize; 2],
    steps: Steps,
    /// The live bytes when false pointers were last looked for.
    explained_bytes: usize,
}

/// The pauses of a collection before its last.
#[derive(Clone, Copy)]
struct Steps {
    count: u64,
    total: u64,
    longest: u64,
}

const NO_STEPS: Steps = Steps { count: 0, total: 0, longest: 0 };

impl Tracing {
    pub const OFF: Self = Self {
        is_on: false,
        started_at: 0,
        paused_at: 0,
        cause: Cause::AllocationLimit,
        peak: [0; 2],
        steps: NO_STEPS,
        explained_bytes: 0,
    };

    #[inline(never)]
    pub fn start(&mut self) {
        (self.is_on, self.started_at) = (true, ToolClock.now());
    }

    /// Whether the live bytes have doubled since this last said so.
    #[inline(never)]
    pub fn has_doubled(&mut self, heap: &Heap) -> bool {
        let live_bytes = heap.live_bytes();
        let has_doubled = live_bytes / 2 >= self.explained_bytes.max(LEAST_EXPLAINED_BYTES / 2);
        if has_doubled {
            self.explained_bytes = live_bytes;
        }
        has_doubled
    }

    #[inline(always)]
    pub fn begin_pause(&mut self, heap: &Heap, cause: Cause) {
        if !self.is_on {
            return;
        }
        if !heap.is_collecting() {
            (self.cause, self.peak, self.steps) = (cause, [0; 2], NO_STEPS);
        }
        if heap.sizes()[0] >= self.peak[0] {
            self.peak = heap.sizes();
        }
        self.paused_at = ToolClock.now();
    }

    /// `minor` and `full` collections have ended in the pause.
    #[inline(always)]
    pub fn end_pause(&mut self, heap: &Heap, cause: Cause, [minor, full]: [u64; 2]) {
        if !self.is_on {
            return;
        }
        let pause = ToolClock.now().saturating_sub(self.paused_at);
        if minor + full == 0 {
            let Steps { count, total, longest } = self.steps;
            self.steps =
                Steps { count: count + 1, total: total + pause, longest: longest.max(pause) };
            return;
        }
        // A whole collection first ends the sweep of the one before, whose time it counts as its own.
        let is_second = minor + full > 1;
        if is_second {
            self.print(minor != 0, self.peak, 0);
            self.steps = NO_STEPS;
        }
        if is_second || cause.is_whole() {
            self.cause = cause;
        }
        self.print(full == 0, heap.sizes(), pause);
    }

    #[inline(never)]
    fn print(&self, is_minor: bool, after: [usize; 2], pause: u64) {
        let mut line = Line::new("[1:0] ");
        line.number(self.paused_at.saturating_sub(self.started_at) / MILLISECOND);
        line.text(if is_minor { " ms: Scavenge " } else { " ms: Mark-sweep " });
        sizes(&mut line, self.peak).text(") -> ");
        sizes(&mut line, after).text(") MB, ").tenths(pause, MILLISECOND).text(" / 0.0 ms ");
        let Steps { count, total, longest } = self.steps;
        if count != 0 {
            line.text("(+ ").tenths(total, MILLISECOND).text(" ms in ").number(count);
            line.text(" steps since start of marking, biggest step ");
            line.tenths(longest, MILLISECOND).text(" ms) ");
        }
        line.text("[").text(self.cause.name()).text("]").print();
    }
}

fn sizes(line: &mut Line, [used, owned]: [usize; 2]) -> &mut Line {
    line.tenths(used as u64, MEGABYTE).text(" (").tenths(owned as u64, MEGABYTE)
}
