//! Record and replay; `docs/reference/recording-format.md` has the format.
//!
//! ```text
//! entry::call ─────┐                                        ┌─► the guest's exports
//! relay ───────────┴─► hooks ─► recorder ─► format ─► replay ┴─◄ its imports
//! ```
//!
//! Both ends know a system call by its [meaning](system), and speak to the guest's runtime through
//! its [journal]. Only `hooks`, `relay` and `replay::drive` know of Wasmtime: the rest has numbers and
//! memory.

mod changes;
mod error;
mod fingerprint;
mod format;
pub(crate) mod hooks;
mod journal;
mod recorder;
mod relay;
mod replay;
mod system;

pub use error::RecordingError;
pub use fingerprint::Fingerprint;
pub(crate) use recorder::Recorder;
pub(crate) use relay::{instantiate, is_relay};
pub use replay::Replay;
pub(crate) use replay::{Player, add_to_linker, drive};

/// A range of the guest's memory, if it lies in that.
fn range(memory: &[u8], start: u64, length: u64) -> Option<std::ops::Range<usize>> {
    let end = start.checked_add(length).filter(|&end| end <= memory.len() as u64)?;
    Some(start as usize..end as usize)
}

/// The bytes of such a range. There are none outside memory, where the call that names them fails.
fn bytes(memory: &[u8], start: u64, length: u64) -> &[u8] {
    range(memory, start, length).map_or(&[], |range| &memory[range])
}

/// A little-endian number of at most 8 bytes, or 0 outside memory.
fn load(memory: &[u8], start: u64, length: u64) -> u64 {
    bytes(memory, start, length).iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// Writes bytes, unless they would leave memory.
fn store(memory: &mut [u8], start: u64, bytes: &[u8]) -> Option<()> {
    range(memory, start, bytes.len() as u64).map(|range| memory[range].copy_from_slice(bytes))
}
