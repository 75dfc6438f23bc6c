//! How a recording names a module.

/// A module's length and CRC-32. It distinguishes modules that differ by accident, and proves
/// nothing about one that was made to match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fingerprint(pub(crate) [u64; 2]);

impl Fingerprint {
    /// That of a module's bytes.
    pub fn of(wasm: &[u8]) -> Self {
        Self([wasm.len() as u64, crc32fast::hash(wasm).into()])
    }
}
