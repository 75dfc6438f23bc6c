//! Copies and fills that are usually a few words long.
//!
//! `memory.copy` and `memory.fill` are host calls on Wasmtime and cost more than a switch, so short
//! ones are loops. Stores of zero are volatile only so that LLVM does not turn them back; it
//! leaves the copies alone because their two sides might overlap.
#![allow(unsafe_code)]

/// Up to this size, a loop is faster than the host call.
const LOOP_BYTES: usize = 128;

/// The limit for [`take_words`], which would make two host calls.
pub const TAKE_LOOP_BYTES: usize = 2 * LOOP_BYTES;

/// # Safety
///
/// `from` is readable and `to` writable for a `T` at `offset`.
#[inline(always)]
unsafe fn copy_one<T: Copy>(from: *const u8, to: *mut u8, offset: usize) {
    // SAFETY: both sides are valid for a `T` at `offset`, and neither access needs alignment.
    unsafe {
        to.add(offset).cast::<T>().write_unaligned(from.add(offset).cast::<T>().read_unaligned())
    }
}

/// Copies `bytes` at any alignment.
///
/// # Safety
///
/// `from` is readable and `to` writable for `bytes`, and they are equal or do not overlap.
#[inline(always)]
pub unsafe fn copy(from: *const u8, to: *mut u8, bytes: usize) {
    // SAFETY: both sides are valid for `bytes`, which is the size of a `u32` in the first case.
    unsafe { if bytes == 4 { copy_one::<u32>(from, to, 0) } else { copy_any(from, to, bytes) } }
}

#[inline(never)]
unsafe fn copy_any(from: *const u8, to: *mut u8, bytes: usize) {
    // SAFETY: `copy` gives two sides valid for `bytes`, and each offset leaves room for its type.
    unsafe {
        if bytes > LOOP_BYTES {
            return to.copy_from(from, bytes);
        }
        let mut offset = 0;
        while offset + 8 <= bytes {
            copy_one::<u64>(from, to, offset);
            offset += 8;
        }
        if offset + 4 <= bytes {
            copy_one::<u32>(from, to, offset);
            offset += 4;
        }
        while offset < bytes {
            copy_one::<u8>(from, to, offset);
            offset += 1;
        }
    }
}

/// Zeroes `bytes` at any alignment.
///
/// # Safety
///
/// `to` is writable for `bytes`.
#[inline]
pub unsafe fn zero(to: *mut u8, bytes: usize) {
    // SAFETY: `to` is writable for `bytes`, and each store is aligned and ends within them.
    unsafe {
        if bytes > LOOP_BYTES {
            return to.write_bytes(0, bytes);
        }
        let mut offset = 0;
        while to.cast::<u32>().is_aligned() && offset + 4 <= bytes {
            to.add(offset).cast::<u32>().write_volatile(0);
            offset += 4;
        }
        while offset < bytes {
            to.add(offset).write_volatile(0);
            offset += 1;
        }
    }
}

/// Copies `bytes` and zeroes their source.
///
/// # Safety
///
/// Both are writable for `bytes` and do not overlap. They and `bytes` are multiples of four.
#[inline(always)]
pub unsafe fn take_words(from: *mut u8, to: *mut u8, bytes: usize) {
    // SAFETY: the sides are disjoint, aligned and writable, and each word ends within `bytes`.
    unsafe {
        if bytes > TAKE_LOOP_BYTES {
            to.copy_from_nonoverlapping(from, bytes);
            return from.write_bytes(0, bytes);
        }
        let mut offset = 0;
        while offset + 16 <= bytes {
            for word in 0..4 {
                take_word(from, to, offset + 4 * word);
            }
            offset += 16;
        }
        while offset < bytes {
            take_word(from, to, offset);
            offset += 4;
        }
    }
}

/// # Safety
///
/// Both are writable and aligned for a `u32` at `offset`.
#[inline(always)]
unsafe fn take_word(from: *mut u8, to: *mut u8, offset: usize) {
    // SAFETY: both sides are writable and aligned for the `u32` at `offset`.
    unsafe {
        copy_one::<u32>(from, to, offset);
        from.add(offset).cast::<u32>().write_volatile(0);
    }
}
