//! Handles: the form in which a Rust guest's `Gc`, and so a weak reference, a channel or a timer, holds its object.
//!
//! Safe code can put one at any address, by way of `repr(packed)`, so memory without a layout must be read at every
//! byte. But a small number `n` then reads as the addresses `n << 8` and `n << 16`, and one vector of indices would
//! keep every large object. So a handle is the object's start plus [`HANDLE_TAG`], and outside stacks a word at an odd
//! address counts only if it is exactly that.
#![allow(unsafe_code)]

use cowrt_abi::alloc::GRANULE_BYTES;
pub use cowrt_abi::alloc::HANDLE_TAG;

use crate::address::WORD;
use crate::space::{Span, Table};
use crate::{Address, Word};

const CHUNK_BYTES: usize = 16;

/// The bytes of a chunk at which no aligned word starts.
const ODD_BYTES: u16 = if WORD == 4 { 0xeeee } else { 0xfefe };

/// The span of the object that a word is the handle of, if it is one.
#[inline(always)]
pub fn span_of(table: &Table, word: Word) -> Option<&Span> {
    let span = table.span(word);
    let is_handle = || span.object_at(word).is_some_and(|it| it.start().0 + HANDLE_TAG == word.0);
    (span.kind.get().is_collected() && is_handle()).then_some(span)
}

/// Gives the words within a range that may be handles: those at odd addresses, and the `aligned` ones if asked.
///
/// # Safety
///
/// The aligned chunks of 16 bytes that the range overlaps are readable.
#[inline]
#[cfg_attr(target_arch = "wasm32", target_feature(enable = "simd128"))]
pub unsafe fn for_each(start: Address, end: Address, aligned: bool, mut visit: impl FnMut(Word)) {
    let (top_byte, wanted) = (top_byte(), if aligned { u16::MAX } else { ODD_BYTES });
    let Some(last) = end.0.checked_sub(WORD) else { return };
    let mut chunk = start.0 & !(CHUNK_BYTES - 1);
    while chunk <= last {
        // SAFETY: the chunk overlaps the range.
        let mut starts = unsafe { likely_starts(Address(chunk), top_byte) } & wanted;
        while starts != 0 {
            let address = chunk + starts.trailing_zeros() as usize;
            starts &= starts - 1;
            if (start.0..=last).contains(&address) {
                // SAFETY: the word is within the range.
                visit(unsafe { Address(address).pointer::<Word>().read_unaligned() });
            }
        }
        let Some(next) = chunk.checked_add(CHUNK_BYTES) else { return };
        chunk = next;
    }
}

/// The highest byte of the highest address.
#[cfg(target_arch = "wasm32")]
#[inline(always)]
fn top_byte() -> u8 {
    ((core::arch::wasm32::memory_size::<0>() - 1) >> 8) as u8
}

/// The bytes of a readable chunk that have the tag, unless they start a word that is no address.
#[cfg(target_arch = "wasm32")]
#[inline]
#[target_feature(enable = "simd128")]
unsafe fn likely_starts(chunk: Address, top_byte: u8) -> u16 {
    use core::arch::wasm32::*;
    // SAFETY: the chunk is aligned and readable.
    let bytes = unsafe { chunk.pointer::<v128>().read() };
    let low_bits = v128_and(bytes, u8x16_splat(GRANULE_BYTES as u8 - 1));
    let tagged = u8x16_bitmask(u8x16_eq(low_bits, u8x16_splat(HANDLE_TAG as u8)));
    tagged & !(u8x16_bitmask(u8x16_gt(bytes, u8x16_splat(top_byte))) >> (WORD - 1))
}

#[cfg(not(target_arch = "wasm32"))]
fn top_byte() -> u8 {
    0
}

#[cfg(not(target_arch = "wasm32"))]
unsafe fn likely_starts(chunk: Address, _: u8) -> u16 {
    // SAFETY: the chunk is readable.
    let bytes = unsafe { chunk.pointer::<[u8; CHUNK_BYTES]>().read() };
    let has_tag = |byte: u8| usize::from(byte) % GRANULE_BYTES == HANDLE_TAG;
    bytes.iter().rfold(0, |all, &byte| all << 1 | u16::from(has_tag(byte)))
}
