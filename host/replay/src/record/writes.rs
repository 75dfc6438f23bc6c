//! What the host has written to the guest's memory since the guest last ran.

use std::collections::BTreeMap;
use std::mem::{offset_of, take};
use std::ops::Range;

use cowrt_abi::host::Port;

use crate::format::Kind;
use crate::memory::little_endian;
use crate::{Memory, Result};

/// The fields of the port, which its message follows.
const PORT_BYTES: usize = offset_of!(Port, message);

/// Most of memory is unchanged, and a comparison skips it in pieces of this size.
const PIECE_BYTES: usize = 4096;

/// Fewer equal bytes than this between two changes count as written. They cannot hold an address of
/// the guest's own, which would be wrong in a loose replay.
const ADDRESS_BYTES: u64 = 4;

#[derive(Default)]
pub struct Writes {
    /// The ranges that comparisons have found changed.
    found: Vec<Range<u64>>,
    /// The ranges that the host has announced, by address and length. There is a copy of each that
    /// it may only have read.
    touched: BTreeMap<(u64, u64), Option<Vec<u8>>>,
    /// The port's address, and its fields as the guest last had them.
    port: Option<(u64, [u8; PORT_BYTES])>,
}

impl Writes {
    pub fn touch(&mut self, memory: &dyn Memory, start: u64, length: u64, is_sure: bool) {
        let is_in_port = self.port.is_some_and(|(address, _)| {
            address <= start && (start - address).saturating_add(length) <= PORT_BYTES as u64
        });
        if is_in_port {
            return;
        }
        let entry = self.touched.entry((start, length));
        let copy = entry.or_insert_with(|| (!is_sure).then(|| memory.bytes(start, length).into()));
        copy.take_if(|_| is_sure);
    }

    pub fn compare(&mut self, memory: &dyn Memory, start: u64, before: &[u8]) {
        let now = memory.bytes(start, before.len() as u64);
        let pieces = before.chunks(PIECE_BYTES).zip(now.chunks(PIECE_BYTES));
        for (first, (before, now)) in (start..).step_by(PIECE_BYTES).zip(pieces) {
            if are_equal(before, now) {
                continue;
            }
            let pairs = (first..).zip(before.iter().zip(now));
            for (at, _) in pairs.filter(|(_, (before, now))| before != now) {
                match self.found.last_mut() {
                    Some(last) if at.wrapping_sub(last.end) < ADDRESS_BYTES => last.end = at + 1,
                    _ => self.found.push(at..at + 1),
                }
            }
        }
    }

    pub fn set_port(&mut self, address: u64) {
        self.port = Some((address, [0; _]));
    }

    /// Notes the port's fields when the guest has given up control.
    pub fn save_port(&mut self, memory: &dyn Memory) {
        if let Some((address, fields)) = &mut self.port {
            *fields = memory.array(*address);
        }
    }

    /// Whether the saved port says that the last call of an export has not returned.
    pub fn is_call_pending(&self) -> bool {
        self.port.is_some_and(|(_, fields)| fields[offset_of!(Port, state)..][..4] != [0; 4])
    }

    /// Gives `emit` an event for each write, and forgets them.
    pub fn drain(
        &mut self,
        memory: &dyn Memory,
        mut emit: impl FnMut(Kind, &[u64], &[u8]) -> Result,
    ) -> Result {
        let found = self.found.drain(..).map(|it| ((it.start, it.end - it.start), None));
        for ((start, length), before) in found.chain(take(&mut self.touched)) {
            let now = memory.bytes(start, length);
            if !now.is_empty() && !before.is_some_and(|before| are_equal(&before, &now)) {
                emit(Kind::Write, &[start], &now)?;
            }
        }
        let Some((address, before)) = self.port else { return Ok(()) };
        let now: [u8; PORT_BYTES] = memory.array(address);
        let words = before.as_chunks::<4>().0.iter().zip(now.as_chunks::<4>().0);
        for (offset, (before, now)) in (0..).step_by(4).zip(words) {
            if before != now {
                emit(Kind::Port, &[offset, little_endian(now)], &[])?;
            }
        }
        Ok(())
    }
}

/// As `==`, which in a wasm module compares one byte at a time.
fn are_equal(left: &[u8], right: &[u8]) -> bool {
    let ((left, left_rest), (right, right_rest)) = (left.as_chunks(), right.as_chunks());
    let differences = left.iter().zip(right).fold(0, |bits, (&left, &right)| {
        bits | (u64::from_ne_bytes(left) ^ u64::from_ne_bytes(right))
    });
    differences == 0 && left.len() == right.len() && left_rest == right_rest
}
