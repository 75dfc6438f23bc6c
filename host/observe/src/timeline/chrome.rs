//! Chrome's trace event format, which Perfetto opens. Each goroutine number is a thread.

use std::collections::HashSet;
use std::io::Write;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::intervals::{self, Activity, Event};
use crate::{Log, Names};

const RUNTIME: u32 = 1;
const GOROUTINES: u32 = 2;

/// The runtime's threads. Goroutines come after them, since a viewer may go by the number alone.
const HOST: u64 = 1;
const PAUSES: u64 = 2;
const COLLECTIONS: u64 = 3;
const FIRST_GOROUTINE: u64 = 1000;

#[derive(Serialize)]
struct Interval<'a> {
    ph: char,
    name: &'a str,
    cat: &'a str,
    pid: u32,
    tid: u64,
    ts: f64,
    dur: f64,
    args: Arguments<'a>,
}

#[derive(Default, Serialize)]
struct Arguments<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    then: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<&'a str>,
}

fn microseconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1000.0
}

fn write_event(output: &mut impl Write, event: &impl Serialize) -> Result<()> {
    output.write_all(b",\n")?;
    Ok(serde_json::to_writer(output, event)?)
}

fn name(what: &str, pid: u32, tid: u64, name: &str) -> serde_json::Value {
    json!({ "ph": "M", "name": what, "pid": pid, "tid": tid, "args": { "name": name } })
}

/// Writes the timeline as JSON, event by event. `output` should be buffered.
pub fn write_trace(log: &mut Log, names: &Names, mut output: impl Write) -> Result<()> {
    let output = &mut output;
    write!(output, "{{\"traceEvents\":[\n{}", name("process_name", RUNTIME, 0, "cowrt"))?;
    write_event(output, &name("process_name", GOROUTINES, 0, "goroutines"))?;
    for (tid, title) in [(HOST, "host"), (PAUSES, "pauses"), (COLLECTIONS, "collections")] {
        write_event(output, &name("thread_name", RUNTIME, tid, title))?;
    }
    let mut named = HashSet::new();
    intervals::read(log, names, &mut |event| match event {
        Event::Heap { time, sizes: [used, owned] } => {
            let args = json!({ "used": used, "free": owned.saturating_sub(used) });
            let ts = microseconds(time);
            write_event(
                output,
                &json!({ "ph": "C", "name": "heap", "pid": RUNTIME, "ts": ts, "args": args }),
            )
        }
        Event::Interval { start, end, activity } => {
            let mut args = Arguments::default();
            let (title, cat, tid) = match activity {
                Activity::Running(goroutine, then) => {
                    let tid = FIRST_GOROUTINE.saturating_add(goroutine.number);
                    if named.insert(tid) {
                        let title = format!("goroutine {}", goroutine.number);
                        write_event(output, &name("thread_name", GOROUTINES, tid, &title))?;
                    }
                    args.then = then;
                    (&*goroutine.name, "goroutine", tid)
                }
                Activity::Marking(cause) | Activity::Sweeping(cause) => {
                    args.cause = Some(cause);
                    (
                        if matches!(activity, Activity::Marking(_)) { "mark" } else { "sweep" },
                        "gc",
                        PAUSES,
                    )
                }
                Activity::Collection { is_minor: true } => ("Scavenge", "gc", COLLECTIONS),
                Activity::Collection { is_minor: false } => ("Mark-sweep", "gc", COLLECTIONS),
                Activity::Snapshot => ("heap snapshot", "gc", PAUSES),
                Activity::Import(import) => (import, "host", HOST),
                Activity::Outside => ("between calls", "host", HOST),
            };
            let pid = if tid < FIRST_GOROUTINE { RUNTIME } else { GOROUTINES };
            let (ts, dur) = (microseconds(start), microseconds(end - start));
            write_event(output, &Interval { ph: 'X', name: title, cat, pid, tid, ts, dur, args })
        }
    })?;
    Ok(output.write_all(b"\n]}\n")?)
}
