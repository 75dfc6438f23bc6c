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
    let (last_address, wanted) = (last_address(), if aligned { u16::MAX } else { ODD_BYTES });
    let Some(last) = end.0.checked_sub(WORD) else { return };
    let mut chunk = start.0 & !(CHUNK_BYTES - 1);
    while chunk <= last {
        // SAFETY: the chunk overlaps the range.
        let mut starts = unsafe { likely_starts(Address(chunk), last_address) } & wanted;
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

#[cfg(target_arch = "wasm32")]
#[inline(always)]
fn last_address() -> usize {
    (core::arch::wasm32::memory_size::<0>() * crate::PAGE_BYTES).wrapping_sub(1)
}

/// The bytes of a readable chunk that have the tag, unless they start a word that is no object's address.
#[cfg(target_arch = "wasm32")]
#[inline]
#[target_feature(enable = "simd128")]
unsafe fn likely_starts(chunk: Address, last_address: usize) -> u16 {
    use core::arch::wasm32::*;
    // Objects lie above static data, and so above the first page: the heap's own state is larger than that.
    const { assert!(size_of::<crate::Heap<crate::LinearMemory>>() > crate::PAGE_BYTES) };
    let is_last = chunk.0 | (CHUNK_BYTES - 1) == last_address;
    // SAFETY: the chunk is readable, and so are the bytes after it unless it ends the memory.
    let [first, third, fourth] = [0, 2, 3].map(|byte| unsafe {
        (chunk + byte * usize::from(!is_last)).pointer::<v128>().read_unaligned()
    });
    let low_bits = v128_and(first, u8x16_splat(GRANULE_BYTES as u8 - 1));
    let tagged = u8x16_bitmask(u8x16_eq(low_bits, u8x16_splat(HANDLE_TAG as u8)));
    let is_low = u8x16_eq(v128_or(third, fourth), u8x16_splat(0));
    let is_in_memory = u8x16_le(fourth, u8x16_splat((last_address >> 24) as u8));
    tagged & (u8x16_bitmask(v128_andnot(is_in_memory, is_low)) | u16::from(is_last).wrapping_neg())
}

#[cfg(not(target_arch = "wasm32"))]
fn last_address() -> usize {
    0
}

#[cfg(not(target_arch = "wasm32"))]
unsafe fn likely_starts(chunk: Address, _: usize) -> u16 {
    // SAFETY: the chunk is readable.
    let bytes = unsafe { chunk.pointer::<[u8; CHUNK_BYTES]>().read() };
    let has_tag = |byte: u8| usize::from(byte) % GRANULE_BYTES == HANDLE_TAG;
    bytes.iter().rfold(0, |all, &byte| all << 1 | u16::from(has_tag(byte)))
}
