//! cowrt's collector: non-moving mark-sweep, with a root registry, the runtime's own memory and
//! the `malloc` family in one [`Heap`].
//!
//! The heap never suspends and never finds roots by itself. An allocation answers
//! [`Error::NeedsCollection`]; the embedder then calls [`Heap::collect`] with its [`Roots`].
//!
//! | Term | Meaning |
//! |---|---|
//! | block | 8 KiB, aligned; the unit in which memory changes use |
//! | span | consecutive blocks with one use: free, equal slots, or one large object |
//! | slot | the room for one object in a span |
//! | class | a slot size |
//! | run | consecutive free slots, zeroed, that allocation bumps through |
//! | white | allocated and not yet reached; after marking, dead |
//! | explicit | freed by a call and not by a collection |
//!
//! `space` owns the blocks. `alloc` (collected objects) and `explicit` (system memory and `malloc`)
//! draw on it, `collect` gives blocks back to it, and `pacer` says when.
//!
//! Guest code here makes no indirect call, has no recursion and uses no global allocator.
#![no_std]

#[cfg(test)]
extern crate std;

mod alloc;
mod class;
mod collect;
mod error;
mod explicit;
mod heap;
mod map;
mod memory;
mod pacer;
mod raw;
mod roots;
mod space;
#[cfg(test)]
mod tests;

pub use alloc::{Attempt, LayoutId, Request};
pub use collect::Fault;
pub use error::Error;
pub use explicit::MallocMode;
pub use heap::{Heap, Stats};
#[cfg(target_arch = "wasm32")]
pub use memory::LinearMemory;
pub use memory::{Memory, PAGE_BYTES};
pub use roots::{Roots, Tracer};
