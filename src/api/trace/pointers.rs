//! A type's layout, worked out at compile time.

use super::Trace;

const WORD: usize = size_of::<usize>();
const HEAD_WORDS: usize = u32::BITS as usize;

/// Which words of a type may point at collected objects, or into buffers of the global allocator.
///
/// The first 32 words are told apart. Beyond them, all from the first pointer to the last count.
///
/// ```
/// use cowrt::{Gc, Pointers, Trace};
///
/// #[derive(Trace)]
/// #[repr(C)]
/// struct Entry {
///     hash: usize,
///     key: Gc<u32>,
/// }
///
/// let key = core::mem::offset_of!(Entry, key);
/// assert_eq!(Entry::POINTERS, Pointers::NONE.with_field(key, Gc::<u32>::POINTERS));
/// assert!(!Entry::POINTERS.has_word(0) && Entry::POINTERS.has_word(1));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointers {
    head: u32,
    /// A range of words past the head, or two zeros.
    tail: (usize, usize),
    /// Some are in a `'static` reference or an opaque field, which a destructor may follow.
    references: bool,
    /// A pointer may lie at any byte, as it may in an opaque field.
    anywhere: bool,
}

impl Pointers {
    /// No word.
    pub const NONE: Self = Self { head: 0, tail: (0, 0), references: false, anywhere: false };

    /// Those of a value of which nothing is known.
    pub const ANYWHERE: Self = Self { references: true, anywhere: true, ..Self::NONE };

    /// Those of a `T`, for a type that holds one. A type with a destructor of its own may point at its buffers
    /// from any word.
    pub const fn of<T: Trace>() -> Self {
        match core::mem::needs_drop::<T>() && !T::ONLY_FREES && align_of::<T>() >= WORD {
            true => T::POINTERS.with_words(0, size_of::<T>() / WORD),
            false => T::POINTERS,
        }
    }

    /// Every word of a `T`.
    pub(crate) const fn all<T>() -> Self {
        Self::NONE.with_words(0, size_of::<T>() / WORD)
    }

    pub(crate) const fn of_reference<T>() -> Self {
        Self { references: true, ..Self::all::<T>() }
    }

    /// Whether there is no such word.
    pub const fn is_none(self) -> bool {
        self.head == 0 && self.tail.1 == 0 && !self.anywhere
    }

    /// Whether the word with this index is one.
    pub const fn has_word(self, word: usize) -> bool {
        if word < HEAD_WORDS {
            self.head >> word & 1 != 0
        } else {
            self.tail.0 <= word && word < self.tail.1
        }
    }

    /// These, and those of a field that is `offset` bytes into the type.
    pub const fn with_field(mut self, offset: usize, field: Self) -> Self {
        assert!(
            field.is_none() || field.anywhere || offset.is_multiple_of(WORD),
            "a pointer is not aligned"
        );
        let (first, mut head) = (offset / WORD, field.head);
        while head != 0 {
            let word = first + head.trailing_zeros() as usize;
            self = self.with_words(word, word + 1);
            head &= head - 1;
        }
        self.references |= field.references;
        self.anywhere |= field.anywhere;
        self.with_words(first + field.tail.0, first + field.tail.1)
    }

    /// These, and those of a field that is somewhere in the type's `size` bytes, as an enum's is.
    pub const fn with_field_anywhere(mut self, size: usize, field: Self) -> Self {
        self.references |= field.references;
        self.anywhere |= field.anywhere;
        if field.is_none() { self } else { self.with_words(0, size / WORD) }
    }

    /// Those of an array of `count` such values, each of `size` bytes.
    pub(crate) const fn repeated(self, size: usize, count: usize) -> Self {
        let (mut all, mut index) = (Self::NONE, 0);
        if self.is_none() {
            return all;
        }
        while index < count && index * size < HEAD_WORDS * WORD {
            all = all.with_field(index * size, self);
            index += 1;
        }
        all.with_words(index * size / WORD, count * size / WORD)
    }

    pub(crate) const fn has_references(self) -> bool {
        self.references
    }

    /// Whether they are all the words of `size` bytes.
    pub(crate) const fn fill(self, size: usize) -> bool {
        let all = Self::NONE.with_words(0, size / WORD);
        self.head == all.head && self.tail.0 == all.tail.0 && self.tail.1 == all.tail.1
    }

    pub(crate) const fn are_anywhere(self) -> bool {
        self.anywhere
    }

    const fn with_words(mut self, mut start: usize, end: usize) -> Self {
        while start < end && start < HEAD_WORDS {
            self.head |= 1 << start;
            start += 1;
        }
        if start < end {
            let (first, last) = self.tail;
            self.tail.0 = if last == 0 || start < first { start } else { first };
            self.tail.1 = if end > last { end } else { last };
        }
        self
    }
}
