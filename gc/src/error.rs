//! What can go wrong, each with a fixed message so that a guest needs no formatting code.

/// Why a request was not served.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// Not a failure: call [`Heap::work`](crate::Heap::work), then repeat the request with [`Attempt::Last`](crate::Attempt).
    NeedsCollection,
    /// Memory cannot grow, and no free run is long enough.
    OutOfMemory,
    /// The size overflows when multiplied or rounded, or exceeds half the address space.
    TooLarge,
    /// The alignment is not a power of two.
    BadAlignment,
    /// The number does not name a layout.
    UnknownLayout,
    /// A layout has pointers, but its size is not a whole number of words.
    BadLayout,
    /// The address is in the heap, but in no object.
    NotAnObject,
    /// The object has no pin to remove.
    NotPinned,
    /// The range wraps around the address space, or starts at null.
    BadRange,
    /// A registered range already has this start.
    RangeExists,
    /// No registered range has this start.
    UnknownRange,
    /// The address did not come from `malloc`, or was already freed.
    BadFree,
    /// The address is not the start of a live collected object.
    NotCollected,
    /// The number does not name a weak reference.
    UnknownWeak,
    /// A disappearing link is null or misaligned.
    BadLink,
    /// Collection was enabled more often than it was disabled.
    NotDisabled,
    /// Barriers were asked for after a collected object was allocated.
    TooLateForBarriers,
}

impl Error {
    /// The cause, in words for the user.
    pub const fn message(self) -> &'static str {
        match self {
            Self::NeedsCollection => "a collection is due",
            Self::OutOfMemory => "out of memory",
            Self::TooLarge => "out of memory: the size is too large",
            Self::BadAlignment => "the alignment is not a power of two",
            Self::NotAnObject => "pin of an address that is in no live object",
            Self::NotPinned => "unpin of an object that is not pinned",
            Self::UnknownLayout => "the layout did not come from cowrt_layout_new",
            Self::BadLayout => "the size of a layout with pointers must be a multiple of a word",
            Self::BadRange => "the root range starts at null or wraps around memory",
            Self::RangeExists => "a root range with this start is already registered",
            Self::UnknownRange => "no root range with this start is registered",
            Self::BadFree => "free of memory that is already free or did not come from malloc",
            Self::NotCollected => "the address is not that of a live collected object",
            Self::UnknownWeak => "the weak reference was freed, or never made",
            Self::BadLink => "a disappearing link must be an aligned word",
            Self::NotDisabled => "collection was enabled more often than it was disabled",
            Self::TooLateForBarriers => "barriers must be turned on before the first allocation",
        }
    }
}

impl From<cowrt_collections::NoRoom> for Error {
    fn from(_: cowrt_collections::NoRoom) -> Self {
        Self::OutOfMemory
    }
}
