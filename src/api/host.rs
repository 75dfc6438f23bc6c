//! What a guest gets from a host that embeds it.
//!
//! A reactor is a `cdylib`. Each call of one of its `extern "C"` functions is a goroutine, and a
//! call of an import may block its caller while the host waits.
#![allow(unsafe_code)]

use super::{Channel, Receiver};
use cowrt_runtime as runtime;
pub use cowrt_runtime::{Event, is_cancelled};

/// The events that the host posts. Up to 1,024 wait there, and the channel is never closed.
///
/// ```
/// // Nothing posts to a command that `cowrt run` has started.
/// assert_eq!(cowrt::host::events().try_recv(), None);
/// ```
pub fn events() -> Receiver<Event> {
    // SAFETY: the runtime makes this channel with elements of `Event`.
    unsafe { Channel::from_raw(runtime::events()) }.receiver()
}
