//! cowrt's collector. Signatures first; the bodies follow.
#![no_std]
#![allow(unsafe_code, unused, missing_docs, clippy::missing_safety_doc)]

mod error;
mod memory;

use core::ptr::NonNull;
use cowrt_abi::alloc::{INLINE_RUNS, InlineKind, Run};
pub use error::Error;
#[cfg(target_arch = "wasm32")]
pub use memory::LinearMemory;
pub use memory::{Memory, PAGE_BYTES};

/// `cowrt_layout`. Any number is accepted and checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LayoutId(pub u32);

#[derive(Clone, Copy, Debug)]
pub enum Request {
    /// `align` is 1 for the default.
    Bytes { kind: InlineKind, size: usize, align: usize },
    /// A struct is an array of one.
    Array { layout: LayoutId, count: usize },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attempt {
    /// May answer `Error::NeedsCollection`.
    First,
    /// After a collection, or where none can run: grows instead, else `Error::OutOfMemory`.
    Last,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MallocMode { Scanned, Unscanned }

#[derive(Clone, Copy, Debug, Default)]
pub struct Stats {
    pub collections: u64,
    pub allocated_bytes: u64,
    pub live_bytes: usize,
    pub live_objects: usize,
    /// In blocks that are not free. Read `stats()` before and after `collect` for tracegc.
    pub used_bytes: usize,
    /// All memory the heap owns (committed).
    pub heap_bytes: usize,
}

/// Told of every root. Words in ranges are read at word alignment.
pub trait Tracer {
    fn word(&mut self, word: usize);
    unsafe fn range(&mut self, start: usize, end: usize);
    /// A stack or saved frames: a word also keeps the object that ends at that address.
    unsafe fn stack(&mut self, start: usize, end: usize);
    /// `head` is the value of `llvm_gc_root_chain`.
    unsafe fn chain(&mut self, head: usize);
}

/// The embedder's roots. Pins, registered ranges and scanned malloc memory are the heap's own job.
pub trait Roots {
    fn trace(&mut self, tracer: &mut impl Tracer);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault { pub message: &'static str, pub address: usize }

/// The inline run table is at offset 0.
#[repr(C)]
pub struct Heap<M> { runs: [Run; INLINE_RUNS], memory: M }

impl<M: Memory> Heap<M> {
    pub const fn new(memory: M) -> Self { Self { runs: [Run { cursor: 0, limit: 0 }; INLINE_RUNS], memory } }
    /// Before first use. Need not be aligned or zero.
    pub unsafe fn donate(&mut self, start: usize, end: usize) {}
    /// gcstress: every `period`th First attempt answers NeedsCollection; runs stay empty; poison. 0 is off.
    pub fn set_stress(&mut self, period: u32) {}
    /// Before the first malloc. The default is Scanned.
    pub fn set_malloc_mode(&mut self, mode: MallocMode) {}

    /// Any size; None means call `alloc`.
    #[inline(always)]
    pub fn alloc_fast(&mut self, kind: InlineKind, size: usize) -> Option<NonNull<u8>> { None }
    #[inline(always)]
    pub fn alloc_fast_array(&mut self, layout: LayoutId, count: usize) -> Option<NonNull<u8>> { None }
    pub fn alloc(&mut self, request: Request, attempt: Attempt) -> Result<NonNull<u8>, Error> { Err(Error::OutOfMemory) }
    /// `pointer_bits` shorter than the struct (e.g. empty) reads as zeros. Needs `size.div_ceil(8 * WORD)` bytes.
    pub fn new_layout(&mut self, size: usize, pointer_bits: &[u8]) -> Result<LayoutId, Error> { Err(Error::OutOfMemory) }

    pub fn collect(&mut self, roots: &mut impl Roots) {}
    /// Call right after `collect`, with the same roots.
    pub fn verify(&mut self, roots: &mut impl Roots) -> Result<(), Fault> { Ok(()) }
    /// The reserve was spent, or uncollectable memory used up the headroom: collect at the next safepoint.
    pub fn wants_collection(&self) -> bool { false }
    pub fn stats(&self) -> Stats { Stats::default() }

    pub fn pin(&mut self, address: usize) -> Result<(), Error> { Ok(()) }
    pub fn unpin(&mut self, address: usize) -> Result<(), Error> { Ok(()) }
    pub unsafe fn add_roots(&mut self, start: usize, size: usize) -> Result<(), Error> { Ok(()) }
    pub fn remove_roots(&mut self, start: usize) -> Result<(), Error> { Ok(()) }

    /// Not zeroed, not scanned; null on failure.
    pub fn system_alloc(&mut self, layout: core::alloc::Layout) -> *mut u8 { core::ptr::null_mut() }
    pub unsafe fn system_free(&mut self, memory: *mut u8, layout: core::alloc::Layout) {}

    pub fn malloc(&mut self, size: usize) -> *mut u8 { core::ptr::null_mut() }
    pub fn calloc(&mut self, count: usize, size: usize) -> *mut u8 { core::ptr::null_mut() }
    /// BadAlignment (EINVAL), else OutOfMemory or TooLarge (ENOMEM).
    pub fn malloc_aligned(&mut self, align: usize, size: usize) -> Result<NonNull<u8>, Error> { Err(Error::OutOfMemory) }
    /// Ok(null) when memory is short; Err only for BadFree. Null `memory` is malloc; size 0 keeps a block.
    pub unsafe fn realloc(&mut self, memory: *mut u8, size: usize) -> Result<*mut u8, Error> { Ok(core::ptr::null_mut()) }
    pub unsafe fn free(&mut self, memory: *mut u8) -> Result<(), Error> { Ok(()) }
    pub unsafe fn usable_size(&self, memory: *mut u8) -> Result<usize, Error> { Ok(0) }
}
