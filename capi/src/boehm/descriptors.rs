//! Descriptors, which say where an object's pointers are, and typed allocation.
//!
//! The two low bits of a descriptor tell its form, as in Boehm's collector, since programs write some
//! themselves. One that fixes the pointers becomes a layout.
#![allow(unsafe_code)]

use core::ptr::NonNull;
use core::slice::from_raw_parts;
use cowrt_attributes::never_suspends;
use cowrt_runtime::{LayoutId, fatal, malloc, new_layout, try_alloc_array};

use super::alloc::{GC_malloc, OUT_OF_MEMORY, held_by_head, padded};
use super::{Global, finalizers};

const WORD: usize = size_of::<usize>();
const TAG_BITS: u32 = 2;
const TAGS: usize = (1 << TAG_BITS) - 1;
const BITMAP_TAG: usize = 1;
const PROCEDURE_TAG: usize = 2;

/// The bits of a descriptor, above its tag, that number a procedure.
pub const PROCEDURE_BITS: u32 = 6;

/// The number that stands for a bitmap which is too long for the descriptor itself.
pub const LONG_BITMAP: usize = 0;

/// The most words that a bitmap in the descriptor itself describes.
const SHORT_WORDS: usize = (usize::BITS - TAG_BITS) as usize;

/// What a descriptor says.
#[derive(Clone, Copy)]
pub enum Form {
    /// This many bytes at the start may be pointers.
    Length(usize),
    /// A bit for each word, from the lowest.
    Short(usize),
    Long(&'static [usize]),
    Procedure {
        number: usize,
        argument: usize,
    },
    /// The descriptor is at this offset in the object. If that is negative, it is in the object's type.
    PerObject(isize),
}

/// The long bitmaps, which are never freed.
static LONG: Global<&'static [&'static [usize]]> = Global::new(&[]);

impl Form {
    pub fn of(descriptor: usize) -> Self {
        let (rest, number) = (descriptor & !TAGS, (descriptor >> TAG_BITS) % (1 << PROCEDURE_BITS));
        let argument = descriptor >> (TAG_BITS + PROCEDURE_BITS);
        match descriptor & TAGS {
            0 => Self::Length(rest),
            BITMAP_TAG => Self::Short(rest.reverse_bits()),
            PROCEDURE_TAG if number == LONG_BITMAP => Self::Long(
                LONG.get().get(argument).unwrap_or_else(|| fatal("a descriptor names no bitmap")),
            ),
            PROCEDURE_TAG => Self::Procedure { number, argument },
            _ => Self::PerObject(rest.cast_signed()),
        }
    }

    /// Whether a word is a pointer, by a form that fixes that.
    pub fn has_pointer(self, word: usize) -> bool {
        let bit = |bits: &[usize]| {
            bits.get(word / (8 * WORD)).is_some_and(|it| it >> (word % (8 * WORD)) & 1 != 0)
        };
        match self {
            Self::Length(bytes) => word < bytes / WORD,
            Self::Short(bits) => bit(&[bits]),
            Self::Long(bits) => bit(bits),
            _ => false,
        }
    }

    /// The words up to the last that may be a pointer.
    pub fn words(self) -> usize {
        match self {
            Self::Length(bytes) => bytes / WORD,
            Self::Short(_) => SHORT_WORDS,
            Self::Long(bits) => 8 * size_of_val(bits),
            _ => 0,
        }
    }
}

fn resized<T>(block: *const T, count: usize) -> *mut T {
    // SAFETY: every caller gives null, or a block that came from here and is not used again.
    let block =
        unsafe { malloc::reallocate(block.cast_mut().cast(), count.max(1) * size_of::<T>()) };
    if block.is_null() { fatal("out of memory") } else { block.cast() }
}

#[unsafe(no_mangle)]
#[never_suspends]
unsafe extern "C" fn GC_make_descriptor(bitmap: *const usize, words: usize) -> usize {
    if words == 0 {
        return 0;
    }
    let (count, spare_bits) = (words.div_ceil(8 * WORD), words.wrapping_neg() % (8 * WORD));
    let copy = resized::<usize>(core::ptr::null(), count);
    // SAFETY: the caller gives a bit for each word, the copy is fresh, and the list is a block of its own.
    unsafe {
        copy.copy_from_nonoverlapping(bitmap, count);
        *copy.add(count - 1) &= usize::MAX >> spare_bits;
        let (bits, all) = (from_raw_parts(copy, count), LONG.get());
        let long =
            |index: usize| (index << PROCEDURE_BITS | LONG_BITMAP) << TAG_BITS | PROCEDURE_TAG;
        let known = match words <= SHORT_WORDS {
            true => Some(bits[0].reverse_bits() | BITMAP_TAG),
            false => all.iter().position(|&known| known == bits).map(long),
        };
        if let Some(descriptor) = known {
            malloc::free(copy.cast());
            return descriptor;
        }
        let list =
            resized(if all.is_empty() { core::ptr::null() } else { all.as_ptr() }, all.len() + 1);
        list.add(all.len()).write(bits);
        LONG.set(from_raw_parts(list, all.len() + 1));
        long(all.len())
    }
}

/// The layouts that were used last, each with its descriptor and size. Layout 0 is none.
static RECENT: [Global<(usize, usize, u32)>; 61] = [const { Global::new((0, 0, 0)) }; _];

/// The layout of `size` bytes, by a descriptor that fixes the pointers.
#[inline(always)]
fn layout(descriptor: usize, size: usize) -> LayoutId {
    #[never_suspends]
    fn make(descriptor: usize, size: usize) -> u32 {
        let form = Form::of(descriptor);
        let count = form.words().min(size / WORD).div_ceil(8);
        let bits = resized::<u8>(core::ptr::null(), count);
        // SAFETY: the block is fresh, has that many bytes, and is not used after it is freed.
        unsafe {
            for index in 0..count {
                let bit = |bit| u8::from(form.has_pointer(8 * index + bit)) << bit;
                bits.add(index).write((0..8).map(bit).sum());
            }
            (new_layout(size, from_raw_parts(bits, count)).0, malloc::free(bits)).0
        }
    }
    let recent = &RECENT[(descriptor ^ size) % RECENT.len()];
    if !matches!(recent.get(), (known, bytes, 1..) if (known, bytes) == (descriptor, size)) {
        recent.set((descriptor, size, make(descriptor, size)));
    }
    LayoutId(recent.get().2)
}

/// `count` elements of `size` bytes, whose pointers the descriptor fixes.
#[inline(always)]
fn allocate_array(descriptor: usize, size: usize, count: usize) -> *mut u8 {
    finalizers::attend_before_allocating();
    let is_possible = size <= isize::MAX as usize / 2;
    let object = is_possible.then(|| try_alloc_array(layout(descriptor, size), count)).flatten();
    object.map_or_else(|| OUT_OF_MEMORY.get()(size.saturating_mul(count)), NonNull::as_ptr)
}

#[unsafe(no_mangle)]
pub extern "C" fn GC_malloc_explicitly_typed(size: usize, descriptor: usize) -> *mut u8 {
    // Layouts are never freed, so there are only eight sizes from one power of two to the next.
    let step = (1 << padded(size).max(1).ilog2() >> 3).max(WORD);
    allocate_array(
        descriptor,
        padded(size).max(1).checked_next_multiple_of(step).unwrap_or(usize::MAX),
        1,
    )
}

#[unsafe(no_mangle)]
extern "C" fn GC_malloc_explicitly_typed_ignore_off_page(
    size: usize,
    descriptor: usize,
) -> *mut u8 {
    held_by_head(GC_malloc_explicitly_typed(size, descriptor))
}

#[unsafe(no_mangle)]
extern "C" fn GC_calloc_explicitly_typed(count: usize, size: usize, descriptor: usize) -> *mut u8 {
    if size == 0 || !size.is_multiple_of(WORD) {
        return GC_malloc(count.saturating_mul(size));
    }
    allocate_array(descriptor, size, padded(count))
}
