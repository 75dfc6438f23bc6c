//! Connects Wasmtime to the recorder and the player of [`cowrt_replay`].
//!
//! ```text
//! entry::call ─┐
//! relay ───────┴─► hooks ─► session ─► Recorder          Player ◄─► drive ◄─► the guest
//! ```

mod drive;
pub(crate) mod hooks;
mod relay;
mod replay;
mod session;
mod values;

use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub(crate) use drive::{Playback, add_to_linker, drive};
pub(crate) use relay::{instantiate, is_relay};
pub use replay::Replay;
pub(crate) use session::Session;

/// The clock of recorders and players. It is never the guest's, which may be virtual.
fn real_time() -> Duration {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed()
}
