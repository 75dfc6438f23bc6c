//! The guest's memory, which need not be in this address space.

use std::borrow::Cow;

/// A guest's linear memory. It is empty if the guest exports none.
///
/// Each range that the methods are given lies within [`size`](Self::size).
pub trait Memory {
    /// Its size in bytes.
    fn size(&self) -> u64;

    /// Fills `into` with the bytes at `start`.
    fn read(&self, start: u64, into: &mut [u8]);

    /// Copies `bytes` to `start`.
    fn write(&mut self, start: u64, bytes: &[u8]);

    /// The bytes at `start`, which are copied unless the memory can lend them.
    fn view(&self, start: u64, length: usize) -> Cow<'_, [u8]> {
        let mut copy = vec![0; length];
        self.read(start, &mut copy);
        copy.into()
    }
}

impl Memory for &mut [u8] {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read(&self, start: u64, into: &mut [u8]) {
        into.copy_from_slice(&self[start as usize..][..into.len()]);
    }

    fn write(&mut self, start: u64, bytes: &[u8]) {
        self[start as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    fn view(&self, start: u64, length: usize) -> Cow<'_, [u8]> {
        self[start as usize..][..length].into()
    }
}

/// Access to ranges that come from a guest or a file, and so may lie outside memory.
impl dyn Memory + '_ {
    fn contains(&self, start: u64, length: u64) -> bool {
        start.checked_add(length).is_some_and(|end| end <= self.size())
    }

    /// The bytes of a range. There are none outside memory, where the call that names them fails.
    pub(crate) fn bytes(&self, start: u64, length: u64) -> Cow<'_, [u8]> {
        match usize::try_from(length) {
            Ok(count) if self.contains(start, length) => self.view(start, count),
            _ => Cow::default(),
        }
    }

    /// The `N` bytes at `start`, or zeros outside memory.
    pub(crate) fn array<const N: usize>(&self, start: u64) -> [u8; N] {
        let mut bytes = [0; N];
        if self.contains(start, N as u64) {
            self.read(start, &mut bytes);
        }
        bytes
    }

    pub(crate) fn load_u32(&self, start: u64) -> u32 {
        u32::from_le_bytes(self.array(start))
    }

    pub(crate) fn load_u64(&self, start: u64) -> u64 {
        u64::from_le_bytes(self.array(start))
    }

    /// Writes bytes, unless they would leave memory.
    pub(crate) fn store(&mut self, start: u64, bytes: &[u8]) -> Option<()> {
        self.contains(start, bytes.len() as u64).then(|| self.write(start, bytes))
    }
}

/// The number in at most 8 little-endian bytes.
pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}
