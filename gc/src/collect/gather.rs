//! Reading a range of words for those that may point at an object not yet reached.

use cowrt_abi::part;

use super::stack::Entry;
use crate::address::WORD;
use crate::alloc::{Layouts, PointerMap};
use crate::space::{Kind, Numbers, Span, Table};
use crate::{Address, Object, Word};

/// The layout of an object in a `Precise` or `Tagged` span. A write past the end of an object can
/// spoil its tag; if that leaves no layout, the object is scanned conservatively.
#[inline(always)]
pub fn pointer_map<'a>(
    layouts: &'a Layouts,
    span: &Span,
    object: Object,
) -> Option<PointerMap<'a>> {
    layouts.pointer_map(match span.kind.get() {
        Kind::Scan => return None,
        _ if !part::layouts::is_linked() => return None,
        // SAFETY: the last word of the object's slot.
        Kind::Tagged => unsafe { (object.start() + span.slot_bytes.get() - WORD).load() }.0,
        Kind::Precise => span.layout.get() as usize,
        _ => return None,
    })
}

/// Writes to `out` the words of an entry that pass the filter, and for which `is_pointer`, asked of
/// each in turn, holds. Returns the end of what it wrote.
///
/// # Safety
///
/// The entry is readable and not empty, and `out` has room for all of its words.
#[inline(always)]
pub unsafe fn gather_range(
    table: &Table,
    entry: Entry,
    mut out: *mut Word,
    mut is_pointer: impl FnMut() -> bool,
) -> *mut Word {
    let mut address = entry.start();
    loop {
        // SAFETY: the address is in the entry, and a filter byte is 0 or 1, so `out` advances by at
        // most one for each word of the entry.
        unsafe {
            let word = address.load();
            out.write(word);
            out = out.add(usize::from(table.filter(word).get()) * usize::from(is_pointer()));
        }
        address += WORD;
        if address == entry.end {
            return out;
        }
    }
}

/// As [`gather_range`] of every word but those that are noted as numbers.
///
/// # Safety
///
/// As [`gather_range`].
#[inline(never)]
pub unsafe fn gather_around(
    table: &Table,
    numbers: &Numbers,
    entry: Entry,
    mut out: *mut Word,
) -> *mut Word {
    let (table, mut start) = (*table, entry.start());
    while start != entry.end {
        let (mut noted, words) = numbers.from(start);
        let part = Entry::new(start, start + (words * WORD).min(entry.end - start), false);
        let is_pointer = || {
            let is_number = noted & 1 != 0;
            noted >>= 1;
            !is_number
        };
        // SAFETY: the part is in the entry and not empty, so it is readable and `out` has room for it.
        out = unsafe { gather_range(&table, part, out, is_pointer) };
        start = part.end;
    }
    out
}

/// The words that [`gather_long`] rejects at a time.
const CHUNK_BYTES: usize = 16 * WORD;

/// An entry of this size gains by [`gather_long`].
pub const LONG_BYTES: usize = 2 * CHUNK_BYTES;

/// As [`gather_range`] of every word, but skips the chunks in which none falls in the heap. Zeros
/// and small numbers, which fill most static data and buffers, then take an eighth of the time.
///
/// # Safety
///
/// As [`gather_range`].
#[inline(never)]
#[cfg_attr(target_arch = "wasm32", target_feature(enable = "simd128"))]
pub unsafe fn gather_long(table: &Table, entry: Entry, mut out: *mut Word) -> *mut Word {
    let (table, mut start) = (*table, entry.start());
    let extent = table.end() - table.base();
    while start != entry.end {
        let end = start + CHUNK_BYTES.min(entry.end - start);
        // SAFETY: the chunk is part of the entry, so it is readable and `out` has room for it.
        unsafe {
            if end - start < CHUNK_BYTES || any_within(start, table.base(), extent) {
                out = gather_range(&table, Entry::new(start, end, false), out, || true);
            }
        }
        start = end;
    }
    out
}

/// Whether a word of the readable chunk at `start` is less than `extent` above `base`.
#[cfg(target_arch = "wasm32")]
#[inline]
#[target_feature(enable = "simd128")]
unsafe fn any_within(start: Address, base: Address, extent: usize) -> bool {
    use core::arch::wasm32::*;
    // SAFETY: the chunk is readable, and has 16 words.
    let [a, b, c, d] = unsafe { start.pointer::<[v128; 4]>().read_unaligned() };
    let base = u32x4_splat(base.0 as u32);
    let lower = u32x4_min(u32x4_sub(a, base), u32x4_sub(b, base));
    let upper = u32x4_min(u32x4_sub(c, base), u32x4_sub(d, base));
    v128_any_true(u32x4_lt(u32x4_min(lower, upper), u32x4_splat(extent as u32)))
}

#[cfg(not(target_arch = "wasm32"))]
#[inline(always)]
unsafe fn any_within(start: Address, base: Address, extent: usize) -> bool {
    // SAFETY: the chunk is aligned and readable.
    let words = unsafe { start.pointer::<[usize; CHUNK_BYTES / WORD]>().read() };
    words.iter().any(|word| word.wrapping_sub(base.0) < extent)
}

/// Moves to the front the words of `first..end` that pass the filter, and returns their end.
///
/// # Safety
///
/// The words are initialised, and the caller's.
#[inline(always)]
pub unsafe fn keep_filtered(table: &Table, first: *mut Word, end: *mut Word) -> *mut Word {
    let (mut from, mut out) = (first, first);
    while from != end {
        // SAFETY: `out` never passes `from`, which is within the range.
        unsafe {
            let word = from.read();
            out.write(word);
            (from, out) = (from.add(1), out.add(table.filter(word).get().into()));
        }
    }
    out
}

/// As [`gather_range`], for part of an object with a layout.
#[inline(never)]
pub unsafe fn gather_precise(
    table: &Table,
    layouts: &Layouts,
    mut entry: Entry,
    out: *mut Word,
) -> *mut Word {
    let table = *table;
    let span = table.span(entry.start());
    let object = span.object_of(entry.start());
    if span.kind.get() == Kind::Tagged {
        entry.end = entry.end.min(object.start() + span.slot_bytes.get() - WORD);
        if entry.end == entry.start() {
            return out;
        }
    }
    let Some(map) = pointer_map(layouts, span, object) else {
        // SAFETY: the entry has only become shorter, and is not empty.
        return unsafe { gather_range(&table, entry, out, || true) };
    };
    let mut next = (entry.start() - object.start()) / WORD;
    if next != 0 {
        next = next.checked_rem(map.words).unwrap_or(0);
    }
    let is_pointer = || {
        let index = next;
        next = if index + 1 == map.words { 0 } else { index + 1 };
        map.is_pointer(index)
    };
    // SAFETY: the entry has only become shorter, and is not empty.
    unsafe { gather_range(&table, entry, out, is_pointer) }
}
