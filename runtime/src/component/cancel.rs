//! What becomes of a task that its caller has cancelled.
//!
//! A goroutine that takes events gets one for this too. Any other is ended, as under any host. A Rust guest's always takes
//! events, since only its destructors can give its handles back.

use crate::state::Runtime;
use crate::state::tasks::{Stage, push};
use cowrt_sched::Cancel;

pub(super) fn request(Runtime { heap, scheduler, tasks, .. }: &mut Runtime, number: u32) {
    let task = &mut tasks.all[number];
    task.is_cancelled = true;
    if task.stage == Stage::Working {
        let call = task.call;
        tasks.local(heap, call).is_cancelled = true;
        scheduler.end_import(call);
        push(&mut tasks.cancelled, heap, call);
    }
}

/// Ends the cancelled calls that can now be ended.
pub(super) fn retry(Runtime { heap, scheduler, tasks, .. }: &mut Runtime) {
    for index in (0..tasks.cancelled.len()).rev() {
        let call = tasks.cancelled.get(index).copied().unwrap_or_default();
        let local = scheduler.registry().contains(call).then(|| tasks.local(heap, call));
        match local.filter(|local| local.task != 0 && !local.takes_events) {
            None => _ = tasks.cancelled.swap_remove(index),
            // Only the goroutine can stop its operation.
            Some(local) if scheduler.cancel(call, false) == Cancel::InImport => {
                local.must_end = true;
                scheduler.end_import(call);
            }
            Some(_) => {}
        }
    }
}
