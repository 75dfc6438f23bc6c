//! Records a wasm guest and replays it, on any engine. `cowrt-wasmtime` links this crate, and the
//! npm package runs it as a wasm module. `docs/reference/recording-format.md` has the format.
//!
//! ```text
//! calls in and out ─► Recorder ─► file ─► Recording ─► Player ─► Step, which the host carries out
//! ```
//!
//! Nothing here calls the guest. A host reports each call as a [`Callee`] with the bits of its
//! values, zero-extended to `u64`, and lends the guest's [`Memory`] for the length of the report.

mod callee;
mod error;
mod fingerprint;
mod format;
mod journal;
mod memory;
mod record;
mod replay;
mod system;

pub use callee::{Callee, Number};
pub use error::RecordingError;
pub use fingerprint::Fingerprint;
pub use memory::Memory;
pub use record::Recorder;
pub use replay::{Player, Recording, Step};

/// Reads a monotonic clock. The host supplies it, because `Instant` does not work in a wasm module.
pub type Clock = fn() -> std::time::Duration;

type Result<T = (), E = RecordingError> = std::result::Result<T, E>;
