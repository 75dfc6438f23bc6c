//! Input and output that block only the goroutine that asks.
//!
//! A goroutine first *probes* its descriptors. If none is ready it leaves them with the *poller*, a
//! goroutine that exists only while someone waits, and blocks. The scheduler knows nothing of any
//! of this, so a guest that waits for no descriptor does not carry it.
//!
//! Where the host cannot poll a descriptor, it counts as ready, and the call blocks everyone.
#![cfg(all(feature = "pass", target_os = "wasi"))]

mod host;
pub mod libc;
mod poller;
pub mod sockets;
pub(crate) mod standard;
mod stdio;
mod transfer;
mod writers;

use crate::platform::{Clock, stream};
use cowrt_sched::deadline_after;

/// Blocks until a read, or a write, on `fd` would not, or for at most `nanoseconds` unless that is
/// negative. Returns false if the time ran out.
#[inline]
pub fn wait_for_descriptor(fd: u32, writes: bool, nanoseconds: i64) -> bool {
    let deadline = (nanoseconds >= 0).then(|| deadline_after(&mut Clock, nanoseconds));
    let wanted = [stream::descriptor_subscription(0, fd, writes)];
    poller::wait(&wanted, deadline, core::ptr::null_mut(), !writes) != Ok(0)
}
