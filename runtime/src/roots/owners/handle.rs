//! Handles: the form in which a `Gc`, and so a weak reference, a channel or a timer, holds its object.
//!
//! Safe code can put one at any address, by way of `repr(packed)`, so roots must be read at every
//! byte. But a small number `n` then reads as the addresses `n << 8` and `n << 16`, and one vector of
//! indices would keep every large object. So a handle is the object's start plus [`TAG`], and outside
//! stacks a word at an odd address counts only if it is exactly that.

use cowrt_abi::alloc::GRANULE_BYTES;

/// Less than the smallest slot, so that a handle is a pointer into its object. Modulo
/// [`GRANULE_BYTES`] it is not the top byte of a small number, a negative one or a usual float.
pub const TAG: usize = 5;

const WORD: usize = size_of::<usize>();
const CHUNK_BYTES: usize = 16;

/// The bytes of a chunk at which no aligned word starts.
const ODD_BYTES: u16 = if WORD == 4 { 0xeeee } else { 0xfefe };

/// Gives the words at odd addresses of a range that may be handles.
///
/// # Safety
///
/// The range is in linear memory.
#[inline]
#[cfg_attr(target_arch = "wasm32", target_feature(enable = "simd128"))]
pub unsafe fn for_each_odd(start: usize, end: usize, mut visit: impl FnMut(usize)) {
    let top_byte = top_byte();
    for chunk in (start & !(CHUNK_BYTES - 1)..end).step_by(CHUNK_BYTES) {
        // SAFETY: memory is made of whole chunks.
        let mut starts = unsafe { likely_starts(chunk, top_byte) } & ODD_BYTES;
        while starts != 0 {
            let address = chunk + starts.trailing_zeros() as usize;
            starts &= starts - 1;
            if start <= address && WORD <= end.saturating_sub(address) {
                // SAFETY: the word is within the range.
                visit(unsafe { (address as *const usize).read_unaligned() });
            }
        }
    }
}

/// The highest byte of the highest address.
#[cfg(target_arch = "wasm32")]
fn top_byte() -> u8 {
    ((core::arch::wasm32::memory_size::<0>() - 1) >> 8) as u8
}

/// The bytes of a readable chunk that have the tag, unless they start a word that is no address.
#[cfg(target_arch = "wasm32")]
#[inline]
#[target_feature(enable = "simd128")]
unsafe fn likely_starts(chunk: usize, top_byte: u8) -> u16 {
    use core::arch::wasm32::*;
    // SAFETY: the chunk is aligned and readable.
    let bytes = unsafe { (chunk as *const v128).read() };
    let low_bits = v128_and(bytes, u8x16_splat(GRANULE_BYTES as u8 - 1));
    let tagged = u8x16_bitmask(u8x16_eq(low_bits, u8x16_splat(TAG as u8)));
    tagged & !(u8x16_bitmask(u8x16_gt(bytes, u8x16_splat(top_byte))) >> (WORD - 1))
}

#[cfg(not(target_arch = "wasm32"))]
fn top_byte() -> u8 {
    0
}

#[cfg(not(target_arch = "wasm32"))]
unsafe fn likely_starts(chunk: usize, _: u8) -> u16 {
    // SAFETY: the chunk is readable.
    let bytes = unsafe { (chunk as *const [u8; CHUNK_BYTES]).read() };
    bytes.iter().rfold(0, |all, &byte| all << 1 | u16::from(byte as usize % GRANULE_BYTES == TAG))
}
