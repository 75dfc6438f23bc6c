//! What a function that has all of memory has written, found by comparing that with a copy.

use std::ops::Range;

/// Most of memory is as it was, and is passed over in pieces of this size.
const PIECE_BYTES: usize = 4096;

/// Fewer equal bytes than this between two changes hold no address of the guest's own, which would
/// be wrong in a loose replay. So they count as written.
const ADDRESS_BYTES: usize = 4;

/// The ranges in which two copies of one length differ.
pub fn between(before: &[u8], now: &[u8]) -> Vec<Range<usize>> {
    let pieces = before.chunks(PIECE_BYTES).zip(now.chunks(PIECE_BYTES)).enumerate();
    let changed =
        pieces.filter(|(_, (before, now))| before != now).flat_map(|(index, (piece, _))| {
            (index * PIECE_BYTES..).take(piece.len()).filter(|&at| before[at] != now[at])
        });
    let mut ranges: Vec<Range<usize>> = Vec::new();
    for at in changed {
        match ranges.last_mut() {
            Some(last) if at - last.end < ADDRESS_BYTES => last.end = at + 1,
            _ => ranges.push(at..at + 1),
        }
    }
    ranges
}
