//! The log in which a guest tells what it does. `docs/reference/protocol.md` says what a host adds.
//!
//! The host calls [`OBSERVE`](crate::host::export::OBSERVE). The guest then hands it each record
//! as one write to the descriptor [`FIRST_DESCRIPTOR`] plus the record's [`kind`], and the host
//! appends it to the log:
//!
//! ```text
//! log:     MAGIC, VERSION: u32, records
//! record:  kind: u32, length: u32, nanoseconds: u64, that many bytes
//! ```
//!
//! Numbers are little-endian. Unless its kind says otherwise, a record holds [`FIELDS`] `u64`s, and
//! then up to [`TEXT_BYTES`] of text.

/// The first bytes of a log.
pub const MAGIC: [u8; 12] = *b"cowrt events";

/// Changes whenever a record's meaning does.
pub const VERSION: u32 = 1;

/// The descriptors from here to `i32::MAX` are the log's.
pub const FIRST_DESCRIPTOR: u32 = 0x7fff_ff00;

/// The size of a record's kind, length and time.
pub const RECORD_HEADER_BYTES: usize = 16;

/// How many numbers a record holds.
pub const FIELDS: usize = 4;

/// The most text that follows them.
pub const TEXT_BYTES: usize = 32;

/// The most bytes in any record.
pub const MAX_RECORD_BYTES: usize = 64 << 10;

/// A stack has at most this many saved frames, the innermost.
pub const MAX_SAVED_FRAMES: usize = 4096;

/// A stack has at most this many frames of the engine's, the innermost.
pub const MAX_ENGINE_FRAMES: usize = 4096;

/// The least bytes between two samples of allocation that the hosts ask for.
pub const ALLOCATION_PERIOD: u32 = 32 << 10;

/// A shorter call of an import gets no [record](kind::IMPORT), and counts as the guest's time.
pub const LEAST_IMPORT_NANOSECONDS: u64 = 10_000;

/// The functions that the command adds to a component, to reach the log of the guest inside it.
pub mod component {
    /// The import `func(kind: u32, origin: u32, bytes: list<u8>) -> u64`. It takes a record and the offset of the guest's module in
    /// the component, and gives the [clock](super::kind::CLOCK).
    pub const RECORD: &str = "cowrt-record";
    /// The guest's [`OBSERVE`](crate::host::export::OBSERVE).
    pub const OBSERVE: &str = "cowrt-observe";
}

/// The bits of the first argument of [`OBSERVE`](crate::host::export::OBSERVE).
pub mod want {
    /// Turns, pauses and the heap's size.
    pub const TIMELINE: u32 = 1;
    /// The snapshots that the program asks for.
    pub const SNAPSHOTS: u32 = 2;
    /// A snapshot at once.
    pub const SNAPSHOT_NOW: u32 = 4;
}

/// What a record says. *Sizes* are two numbers: the heap's bytes in use, and all that it owns.
pub mod kind {
    /// No record. The host overwrites the eight bytes with its clock, less the time of all
    /// [`IMPORT`]s so far.
    pub const CLOCK: u32 = 0;
    /// Nanoseconds of the running goroutine; how many of them passed since the clock was last read;
    /// and the function and site of the poll. The host puts [`ENGINE_FRAMES`] before it.
    pub const SAMPLE: u32 = 1;
    /// Bytes allocated, the size of an object, and 1 if that is from `malloc`. With 0 bytes, this
    /// stack replaces that of the last collected one. The host puts [`ENGINE_FRAMES`] before it.
    pub const ALLOCATION: u32 = 2;
    /// Pairs of `u32`, a function and a site: more of the saved frames for the next record that has
    /// a stack, innermost first.
    pub const SAVED_FRAMES: u32 = 3;
    /// Observing starts or changes: nanoseconds that no sample has told of, the period of CPU
    /// samples, that of allocation samples, and the [`want`](super::want)ed bits.
    pub const SETTINGS: u32 = 4;
    /// Sizes. The driver gets control from the host.
    pub const ENTER: u32 = 5;
    /// Sizes. The driver gives it back. If a goroutine was running, that has ended.
    pub const LEAVE: u32 = 6;
    /// Sizes; a goroutine's number; and if this is its first turn, its body's function pointer.
    pub const TURN: u32 = 7;
    /// Sizes. The turn is over, and the text says what the goroutine waits for; none if it has ended.
    pub const STOP: u32 = 8;
    /// Sizes, and 1 if a collection is waiting to be swept. A pause begins; the text is its cause.
    pub const PAUSE: u32 = 9;
    /// Marking has ended.
    pub const MARKED: u32 = 10;
    /// Sizes, and how many minor and full collections have ended in the pause, which is over.
    pub const PAUSE_END: u32 = 11;
    /// A snapshot begins: the bytes in a word.
    pub const SNAPSHOT: u32 = 12;
    /// Raw memory: more of what the last record that has contents is about.
    pub const CONTENTS: u32 = 13;
    /// A layout's number and its size. The contents are its pointer bits.
    pub const LAYOUT: u32 = 14;
    /// Up to 64 slots: the first one's address, the size of each, a bit for each that holds an
    /// object, and their [`shape`](super::shape). The contents, if they can hold pointers, run to
    /// the end of the last object.
    pub const SLOTS: u32 = 15;
    /// Whose the following roots are: a [`holder`](super::holder), and two numbers about it.
    pub const HOLDER: u32 = 16;
    /// A root.
    pub const WORD: u32 = 17;
    /// Words that may be roots: the first one's address, and 1 if a pointer to an object's end counts.
    pub const RANGE: u32 = 18;
    /// A weak reference's owner or 0, its key, and the value that lives while both do, or 0.
    pub const WEAK: u32 = 19;
    /// The snapshot is whole.
    pub const SNAPSHOT_END: u32 = 20;
    /// One of a Rust guest's types: its layout's number, and 1 if its objects own buffers. The contents are its name.
    pub const TYPE: u32 = 21;
    /// The offset and the size of a field of the last [`TYPE`]. The contents are its name.
    pub const FIELD: u32 = 22;
    /// The contents are the name of what the running goroutine runs, in place of its body's.
    pub const NAME: u32 = 23;

    /// From the host. Pairs of `u32`, a function and an offset in the module, or 0 if that is not
    /// known: the engine's stack, innermost first.
    pub const ENGINE_FRAMES: u32 = 256;
    /// From the host. An import has returned: one `u64` for how long it took, and then its name.
    pub const IMPORT: u32 = 257;
    /// From the host, empty. The log is whole.
    pub const END: u32 = 258;
    /// From the host. The next bytes of the module that is running; none once it is whole.
    pub const MODULE: u32 = 259;
}

/// How the objects of [`kind::SLOTS`] are scanned.
pub mod shape {
    /// Any word may be a pointer.
    pub const SCAN: u64 = 0;
    /// No word is.
    pub const NO_SCAN: u64 = 1;
    /// The last word is a layout's number.
    pub const TAGGED: u64 = 2;
    /// As [`SCAN`], but from `malloc`, and so a root.
    pub const MALLOC: u64 = 3;
    /// Plus the number of the layout that all have.
    pub const LAYOUT: u64 = 4;

    /// In a Rust guest, the bits from here up say more. They are the number of a [type](super::kind::TYPE)'s layout,
    /// or for [`MALLOC`], one of the two below. Those blocks are buffers, and no roots.
    pub const DETAIL_SHIFT: u32 = 32;
    /// Any word may be a pointer.
    pub const WORDS: u32 = 1;
    /// Only a handle is, which may lie at any byte.
    pub const BYTES: u32 = 2;
}

/// Who holds a root.
pub mod holder {
    /// Writable static data.
    pub const STATICS: u64 = 0;
    /// The program's root callbacks.
    pub const CALLBACKS: u64 = 1;
    /// A [word](super::kind::WORD) is a pin, and a [range](super::kind::RANGE) was registered.
    pub const REGISTRY: u64 = 2;
    /// The data of finalizers, and the objects of those that are due.
    pub const FINALIZERS: u64 = 3;
    /// The runtime, for no goroutine.
    pub const RUNTIME: u64 = 4;
    /// A goroutine's number. The text says what it waits for.
    pub const GOROUTINE: u64 = 5;
    /// The function and the site of one of that goroutine's frames, for the next range alone.
    pub const FRAME: u64 = 6;
}
