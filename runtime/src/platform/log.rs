//! Handing records to the host. Each is a call, so a trap loses none, and there is no buffer.
//! The host takes them before a recorder can see them.
#![allow(unsafe_code)]

use super::system::write_once;
use cowrt_abi::observe::{FIELDS, FIRST_DESCRIPTOR, MAX_RECORD_BYTES, MAX_SAVED_FRAMES};
use cowrt_abi::observe::{TEXT_BYTES, kind};
use cowrt_sched::Headers;

/// # Safety
///
/// The bytes are readable, and writable for [`kind::CLOCK`].
#[inline(never)]
unsafe fn write(kind: u32, start: *const u8, bytes: usize) {
    // SAFETY: the bytes are readable.
    unsafe { write_once(FIRST_DESCRIPTOR + kind, start, bytes) }
}

/// Nanoseconds, not counting those spent in slow imports.
#[inline(never)]
pub fn clock() -> u64 {
    let mut now = 0u64;
    // SAFETY: it is a local.
    unsafe { write(kind::CLOCK, (&raw mut now).cast(), size_of::<u64>()) };
    now
}

#[inline(never)]
pub fn send(kind: u32, first: u64, second: u64, third: u64, fourth: u64) {
    send_text(kind, [first, second, third, fourth], "");
}

#[inline(never)]
pub fn send_text(kind: u32, fields: [u64; FIELDS], text: &str) {
    #[repr(C)]
    struct Record([u64; FIELDS], [u8; TEXT_BYTES]);
    let mut record = Record(fields, [0; _]);
    let length = record.1.iter_mut().zip(text.bytes()).map(|(to, byte)| *to = byte).count();
    // SAFETY: within the local.
    unsafe { write(kind, (&raw const record).cast(), size_of_val(&fields) + length) }
}

/// Sends memory from where it lies.
///
/// # Safety
///
/// `start..end` is readable.
#[inline(never)]
pub unsafe fn send_contents(mut start: usize, end: usize) {
    while start < end {
        let bytes = (end - start).min(MAX_RECORD_BYTES);
        // SAFETY: the bytes are part of the readable range.
        unsafe { write(kind::CONTENTS, start as *const u8, bytes) };
        start += bytes;
    }
}

/// Sends a range of roots to a heap snapshot.
///
/// # Safety
///
/// `start..end` is readable.
#[inline(never)]
pub unsafe fn send_range(start: usize, end: usize, is_stack: bool) {
    let start = start.saturating_add(size_of::<usize>() - 1) & !(size_of::<usize>() - 1);
    send(kind::RANGE, start as u64, is_stack.into(), 0, 0);
    // SAFETY: rounding up has left only a part of the readable range.
    unsafe { send_contents(start, end) }
}

/// Sends the part of a goroutine's stack that the engine cannot see.
#[inline(never)]
pub fn send_saved_frames(mut frames: Headers) {
    let mut pairs = [[0u32; 2]; 64];
    for _ in 0..MAX_SAVED_FRAMES / pairs.len() {
        let filled = pairs.iter_mut().zip(&mut frames);
        let count = filled.map(|(pair, frame)| *pair = [frame.function(), frame.site]).count();
        if count == 0 {
            break;
        }
        // SAFETY: within the local.
        unsafe { write(kind::SAVED_FRAMES, pairs.as_ptr().cast(), count * size_of::<[u32; 2]>()) };
    }
}

/// Sends a record whose contents are a name.
pub fn send_named(kind: u32, first: usize, second: usize, name: &str) {
    send(kind, first as u64, second as u64, 0, 0);
    let bytes = name.as_bytes().as_ptr_range();
    // SAFETY: it is a slice.
    unsafe { send_contents(bytes.start as usize, bytes.end as usize) }
}
