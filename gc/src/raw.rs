//! Access to memory by address.
#![allow(unsafe_code)]

use core::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

/// The size of a pointer.
pub const WORD: usize = size_of::<usize>();

/// What `gcstress` fills freed memory with. As a pointer it is misaligned and far out of bounds.
pub const POISON: u8 = 0xdb;

/// `memory.fill` is a host call on Wasmtime, which costs about as much as storing this many bytes.
const SHORT_FILL_BYTES: usize = 512;

pub fn pointer<T>(address: usize) -> *mut T {
    with_exposed_provenance_mut(address)
}

/// # Safety
///
/// The word is aligned and readable.
#[inline(always)]
pub unsafe fn load(address: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe { with_exposed_provenance::<usize>(address).read() }
}

/// Loads a word only to bring it into the cache.
///
/// # Safety
///
/// As for [`load`].
#[inline(always)]
pub unsafe fn touch(address: usize) {
    // SAFETY: the caller's promise.
    unsafe { with_exposed_provenance::<usize>(address).read_volatile() };
}

/// # Safety
///
/// The word is aligned and the caller's to write.
#[inline(always)]
pub unsafe fn store(address: usize, word: usize) {
    // SAFETY: the caller's promise.
    unsafe { pointer::<usize>(address).write(word) }
}

/// # Safety
///
/// The bytes are the caller's to write.
pub unsafe fn fill(start: usize, bytes: usize, value: u8) {
    // SAFETY: the caller's promise.
    unsafe { pointer::<u8>(start).write_bytes(value, bytes) }
}

/// Zeroes whole slots.
///
/// # Safety
///
/// The bytes are the caller's to write. `start` and `bytes` are non-zero multiples of 8.
#[inline(always)]
pub unsafe fn zero_slots(start: usize, bytes: usize) {
    // SAFETY: the caller's promise; every store is within the range.
    unsafe {
        if bytes > SHORT_FILL_BYTES {
            return fill(start, bytes, 0);
        }
        // Volatile, or LLVM turns the loop back into a fill.
        pointer::<u64>(start).write_volatile(0);
        let mut at = start + (bytes & 8);
        while at != start + bytes {
            pointer::<u64>(at).write_volatile(0);
            pointer::<u64>(at).add(1).write_volatile(0);
            at += 16;
        }
    }
}
