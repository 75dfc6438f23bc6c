//! What is known of an owner.

use core::ops::Range;
use cowrt_gc::WeakId;

/// What can be done to an owner, given its address and its count of values.
pub struct Class {
    pub value_bytes: usize,
    pub words: Words,
    /// The offset of the word in which a census hangs the chain. Without one, it takes an ephemeron.
    pub link: Option<usize>,
    /// Its last argument is the safe API's visitor.
    pub trace: unsafe fn(*mut u8, usize, *mut ()),
    pub drop: unsafe fn(*mut u8, usize),
}

/// What an owner's own words may hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Words {
    /// No pointer to an object.
    Plain,
    /// Aligned handles.
    Handles,
    /// Also `'static` references.
    References,
    /// Also handles at odd addresses. Such an owner has no destructor.
    Anything,
}

#[derive(Clone, Copy)]
pub struct Owner {
    pub start: usize,
    pub count: usize,
    pub class: &'static Class,
    pub standing: Standing,
}

impl Owner {
    /// Is added to the start of one that a census has not reached, until the dead are gathered.
    pub const UNREACHED: usize = 1;

    pub fn extent(&self) -> Range<usize> {
        self.start..self.start + self.count * self.class.value_bytes
    }

    /// Whether it holds no pointer to an object, but for its chain.
    pub fn is_plain(&self) -> bool {
        self.class.words == Words::Plain && self.class.link.is_some()
    }

    /// Sets its link, and says whether it has one. Only a full collection may find a chain there.
    #[inline]
    pub fn set_link(&self, chain: usize) -> bool {
        let place = |offset| ((self.start & !Self::UNREACHED) + offset) as *mut usize;
        // SAFETY: the word is in the object, and past all that a reference covers.
        self.class.link.map(|offset| unsafe { place(offset).write(chain) }).is_some()
    }
}

/// What a census has found out about an owner: a constant, or the ephemeron that keeps its chain.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Standing(pub WeakId);

impl Standing {
    /// It has no chain.
    pub const PLAIN: Self = Self(WeakId(0));
    /// Its link holds its chain.
    pub const LINKED: Self = Self(WeakId(u32::MAX - 1));
    /// It could not be looked into, so it and its blocks are roots.
    pub const KEPT: Self = Self(WeakId(u32::MAX));
}
