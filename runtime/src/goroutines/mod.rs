//! The calls for goroutines, coroutines, channels, locks, timers and panics.
#![cfg(feature = "pass")]

pub mod abort;
pub mod addresses;
pub mod alarm;
pub mod borrows;
pub mod callers;
pub mod channel;
pub mod coroutine;
pub mod diagnosis;
pub mod goroutine;
pub mod polls;
pub mod report;
pub mod scope;
pub mod stacks;
pub mod sync;
pub mod trace;

use crate::mode::{Active, Mode};
use crate::platform::{fatal, image, intrinsics};
use crate::state::{self, Cause, Request};
use crate::tools;

/// Repeats an attempt that found no memory, after a collection. Published roots are complete only
/// at a `safepoint`, while automatic roots are complete wherever a goroutine unwinds.
#[inline(always)]
pub fn with_room<T>(safepoint: bool, attempt: impl Fn() -> Option<T>) -> T {
    state::with(tools::safepoint);
    if let Some(result) = attempt() {
        return result;
    }
    if safepoint || !image::roots_published() {
        Active::collect(Cause::LastResort);
    }
    attempt().unwrap_or_else(|| fatal("out of memory"))
}

/// Has the driver serve the running goroutine, with all its frames saved.
#[inline(always)]
fn request(request: Request) {
    state::with(|runtime| runtime.driver.request = Some(request));
    intrinsics::suspend();
}
