//! The image record: one static in the runtime's data, through which the runtime and the tools
//! tell each other what only they know.
//!
//! The tools find it by its magic and its own address, so it needs no export and survives
//! stripping. They overwrite some fields in place, so the runtime reads those with volatile
//! loads, and starts them as [`UNSET`], which no optimiser trims from a data segment.

use static_assertions::const_assert_eq;

/// The first bytes of the record.
pub const MAGIC: [u8; 12] = *b"cowrt image!";

/// The symbol of the record.
pub const SYMBOL: &str = "cowrt_image";

/// The value of a field that no tool has written.
pub const UNSET: u32 = u32::MAX;

/// Flag: every application object publishes its roots.
pub const ROOTS_PUBLISHED: u32 = 1;

/// Flag: the [write barrier](crate::barrier) is promised or inserted.
pub const BARRIERS: u32 = 2;

/// The record. `W` is a word, and `P` a pointer to data or to a function.
///
/// The hooks are null in the library that is linked without the pass. They never suspend, and
/// neither they nor what they call makes an indirect call, except on the way to a panic.
#[derive(Debug)]
#[repr(C)]
pub struct Image<W, P> {
    /// [`MAGIC`].
    pub magic: [u8; 12],
    /// [`VERSION`](crate::VERSION).
    pub version: u32,
    /// The record's own address.
    pub address: P,
    /// The table of [`Run`](crate::alloc::Run)s of the inline allocation path.
    pub runs: P,
    /// The head of the root chain, which an exception handler restores.
    pub root_chain: P,
    /// Hook `extern "C" fn(export: u32) -> bool`: what an export that may suspend calls instead. Starts a
    /// goroutine that calls [`CALL_EXPORT`](crate::intrinsic::CALL_EXPORT) with `export`, runs it
    /// first, and drives the scheduler until that goroutine has returned. It returns false if it ran
    /// other code instead, and must be called again with the arguments set anew.
    pub run_export: P,
    /// Hook `extern "C" fn() -> u32`: the poll budget has run out. Returns the next budget, in
    /// `1..=`[`MAX_POLLS`](crate::poll::MAX_POLLS), plus [`SUSPEND`](crate::poll::SUSPEND) if the
    /// goroutine must now unwind to the driver.
    pub slow_path: P,
    /// Hook `extern "C" fn(base: usize, bytes: usize) -> usize`: makes room on the goroutine's
    /// linear stack. `base` is its true top of stack: it lies in the current segment or an earlier
    /// one, and all below it is dead. Returns `base` if `bytes` (any value, zero too) fit below it
    /// in its segment, else the 16-aligned top of a following segment that holds them. Either way
    /// it sets the stack limit to that of the segment returned.
    pub grow_stack: P,
    /// Hook `extern "C" fn(word: usize)`: part of this word is being copied. If it points into an
    /// object, keeps that until the goroutine has no [torn](crate::frame::TORN) frame and has come to a
    /// safepoint of the program's own. A word of 0 says that it is at one.
    pub retain: P,
    /// Hook `extern "C" fn(start: usize, bytes: usize)`: the slow path of the
    /// [inserted barrier](crate::barrier#the-inserted-barrier).
    pub stored: P,
    /// Hook `extern "C" fn(start: usize)`: the same for as many bytes as a word has.
    pub stored_word: P,
    /// Hook `extern "C" fn(vectors: usize, count: usize)`: WASI has filled the buffers of a list of
    /// vectors, with as many bytes as the word at `count` says.
    pub received: P,
    /// Hook `extern "C" fn(list: usize)`: WASI has filled a list of addresses, of unknown length.
    pub received_list: P,
    /// Hook `extern "C" fn(slot: usize)`: this word now holds a number that looks like a pointer.
    pub stored_number: P,
    /// The word that holds the address of the running goroutine's thread-local variables, or 0.
    pub thread_locals: P,
    /// Hook `extern "C" fn() -> usize`: gives that address, when the word is 0.
    pub find_thread_locals: P,
    /// `extern "C" fn(address: usize, nanoseconds: i64) -> u32`: the wait of `memory.atomic.wait32` and
    /// `wait64`, once the value has been compared. It suspends.
    pub atomic_wait: P,
    /// Hook `extern "C" fn(address: usize, count: u32) -> u32`: does what `memory.atomic.notify` does.
    pub atomic_notify: P,
    /// What the application calls in place of each of [`BLOCKING_CALLS`](crate::host::BLOCKING_CALLS), or null
    /// without WASI. They suspend.
    pub blocking_calls: [P; crate::host::BLOCKING_CALLS.len()],
    /// The low end of [the linker's stack](crate::stack).
    pub stack_low: P,
    /// The [`Port`](crate::host::Port).
    pub port: P,
    /// `extern "C" fn()`: what follows an import that has [parked](crate::host::caller::PARKED) its
    /// goroutine. It suspends, and is never called through the table.
    pub await_import: P,
    /// Hooks, which the pass exports under the names in [`ALL`](crate::host::export::ALL).
    pub exports: [P; crate::host::export::ALL.len()],
    /// Written by the tools: [`ROOTS_PUBLISHED`] and [`BARRIERS`].
    pub flags: W,
    /// Written by the tools: the start of read-only data, which is never scanned.
    pub readonly_start: W,
    /// Written by the tools: the end of read-only data.
    pub readonly_end: W,
    /// Written by the pass: the low end of the [main stack](crate::stack).
    pub main_stack_start: W,
    /// Written by the pass: its size, which is 0 if there is none.
    pub main_stack_bytes: W,
    /// Written by the pass: where the linker put the thread-local variables.
    pub thread_locals_start: W,
    /// Written by the pass: their size.
    pub thread_locals_bytes: W,
    /// Written by the pass: their alignment.
    pub thread_locals_align: W,
    /// Written by the pass: the size of the buffer that unwinding writes to.
    pub unwind_bytes: W,
    /// For safe Rust, a function of the type of `core`'s `panic_fmt`, which calls it first with its own arguments.
    pub panicking: P,
    /// For safe Rust with WASI, `extern "C" fn(fd: u32)`: what `std`'s functions for a standard stream call first. It
    /// suspends.
    pub gate: P,
    /// For safe Rust, hook `extern "C" fn(value: u64)`: the host has seen this integer, as an argument of an import that has
    /// returned, or as an argument or a result of an export.
    pub shown: P,
    /// Each [`Hook`](crate::component::Hook) for a component's async calls, or nulls without WASI.
    pub component: [P; crate::component::Hook::COUNT],
}

/// The record as a 32-bit guest holds it.
pub type Image32 = Image<u32, u32>;

const_assert_eq!(size_of::<Image32>(), 292);
const_assert_eq!(core::mem::offset_of!(Image32, flags), 168);
