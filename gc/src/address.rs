//! The three things that a machine word can be to the collector, and access to memory by address.
//!
//! ```text
//!   Word ── the block table finds its slot ──► Object ──► Address ── load ──► Word
//! ```
#![allow(unsafe_code)]

use core::ops::{Add, AddAssign, Range, Sub};
use core::ptr::with_exposed_provenance_mut;

/// The size of a pointer.
pub const WORD: usize = size_of::<usize>();

/// What `gcstress` fills freed memory with. As a pointer it is misaligned and far out of bounds.
pub const POISON: u8 = 0xdb;

/// `memory.fill` is a host call on Wasmtime, which costs about as much as storing this many bytes.
const SHORT_FILL_BYTES: usize = 512;

/// An ambiguous word. It may be a number, or a pointer that is null, interior or stale, so it can
/// only be looked up and never followed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Word(pub usize);

/// A place in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Address(pub usize);

/// The start of a slot that held an object when the heap looked it up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Object(pub(crate) Address);

impl Word {
    /// The word that points at nothing.
    pub const NULL: Self = Self(0);

    /// The word as a pointer, for a caller that knows it to be one.
    pub fn pointer<T>(self) -> *mut T {
        Address(self.0).pointer()
    }
}

impl Object {
    /// The address of its first byte.
    #[inline(always)]
    pub fn start(self) -> Address {
        self.0
    }
}

impl Address {
    /// The address that ends a list of spans.
    pub const NULL: Self = Self(0);

    /// Whether it is [`NULL`](Self::NULL).
    #[inline(always)]
    pub fn is_null(self) -> bool {
        self == Self::NULL
    }

    /// A pointer to this place.
    #[inline(always)]
    pub fn pointer<T>(self) -> *mut T {
        with_exposed_provenance_mut(self.0)
    }

    /// Every `step`th address from this one up to `end`.
    #[inline(always)]
    pub(crate) fn up_to(self, end: Self, step: usize) -> impl Iterator<Item = Self> {
        (self.0..end.0).step_by(step).map(Self)
    }

    /// The part of `self..end` that aligned words fill.
    #[inline(always)]
    pub(crate) fn aligned_words(self, end: Self) -> Range<Self> {
        Self(self.0.saturating_add(WORD - 1) & !(WORD - 1))..Self(end.0 & !(WORD - 1))
    }

    /// The address of each aligned word within `self..end`.
    #[inline(always)]
    pub(crate) fn words(self, end: Self) -> impl Iterator<Item = Self> {
        let Range { start, end } = self.aligned_words(end);
        start.up_to(end, WORD)
    }

    /// # Safety
    ///
    /// The word is aligned and readable.
    #[inline(always)]
    pub(crate) unsafe fn load(self) -> Word {
        // SAFETY: the word is aligned and readable, and any bits are a `Word`.
        unsafe { self.pointer::<Word>().read() }
    }

    /// Loads a word only to bring it into the cache.
    ///
    /// # Safety
    ///
    /// The word is aligned and readable.
    #[inline(always)]
    pub(crate) unsafe fn touch(self) {
        // SAFETY: the word is aligned and readable, and any bits are a `Word`.
        unsafe { self.pointer::<Word>().read_volatile() };
    }

    /// # Safety
    ///
    /// The word is aligned and writable.
    #[inline(always)]
    pub(crate) unsafe fn store(self, word: Word) {
        // SAFETY: the word is aligned and writable.
        unsafe { self.pointer::<Word>().write(word) }
    }

    /// # Safety
    ///
    /// The bytes are writable.
    #[inline]
    pub(crate) unsafe fn fill(self, bytes: usize, value: u8) {
        // SAFETY: the bytes are writable, and need no alignment.
        unsafe { self.pointer::<u8>().write_bytes(value, bytes) }
    }

    /// Zeroes whole slots.
    ///
    /// # Safety
    ///
    /// The bytes are writable. The address and `bytes` are non-zero multiples of 8.
    #[inline(always)]
    pub(crate) unsafe fn zero_slots(self, bytes: usize) {
        // SAFETY: every store is aligned and within the bytes, which are writable.
        unsafe {
            if bytes > SHORT_FILL_BYTES {
                return self.fill(bytes, 0);
            }
            // Volatile, or LLVM turns the loop back into a fill.
            self.pointer::<u64>().write_volatile(0);
            let mut at = self + (bytes & 8);
            while at != self + bytes {
                at.pointer::<u64>().write_volatile(0);
                at.pointer::<u64>().add(1).write_volatile(0);
                at += 16;
            }
        }
    }
}

impl Add<usize> for Address {
    type Output = Self;

    #[inline(always)]
    fn add(self, bytes: usize) -> Self {
        Self(self.0 + bytes)
    }
}

impl AddAssign<usize> for Address {
    #[inline(always)]
    fn add_assign(&mut self, bytes: usize) {
        self.0 += bytes;
    }
}

impl Sub<usize> for Address {
    type Output = Self;

    #[inline(always)]
    fn sub(self, bytes: usize) -> Self {
        Self(self.0 - bytes)
    }
}

impl Sub for Address {
    type Output = usize;

    #[inline(always)]
    fn sub(self, earlier: Self) -> usize {
        self.0 - earlier.0
    }
}

impl From<Address> for Word {
    #[inline(always)]
    fn from(address: Address) -> Self {
        Self(address.0)
    }
}

impl From<Object> for Word {
    #[inline(always)]
    fn from(object: Object) -> Self {
        object.0.into()
    }
}

macro_rules! from_pointers {
    ($($pointer:ty => $target:ident),*) => {$(
        impl<T> From<$pointer> for $target {
            #[inline(always)]
            fn from(pointer: $pointer) -> Self {
                Self(pointer.expose_provenance())
            }
        }
    )*};
}

from_pointers!(*const T => Word, *mut T => Word, *const T => Address, *mut T => Address);
