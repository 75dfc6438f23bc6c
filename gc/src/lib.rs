//! cowrt's collector: non-moving mark-sweep, generational and incremental where the program has
//! write barriers, with weak references, a root registry, the runtime's own memory and
//! the `malloc` family in one [`Heap`].
//!
//! The heap never suspends and never finds roots by itself. An allocation answers
//! [`Error::NeedsCollection`]; the embedder then calls [`Heap::work`] with its [`Roots`].
//! It calls nothing back either: the embedder asks it for finalizers and samples that are due.
//!
//! | Term | Meaning |
//! |---|---|
//! | block | 8 KiB, aligned; the unit in which memory changes use |
//! | span | consecutive blocks with one use: free, equal slots, or one large object |
//! | slot | the room for one object in a span |
//! | class | a slot size |
//! | run | consecutive free slots, zeroed, that allocation bumps through |
//! | white | allocated and not yet reached; after marking, dead |
//! | young | with barriers, allocated since the last collection, and so still white |
//! | suspect | a span that may hold white objects, and that the next sweep visits |
//! | guarded | a block in which a store takes the barrier's slow path |
//! | explicit | freed by a call and not by a collection |
//!
//! `space` owns the blocks. `alloc` (collected objects) and `explicit` (system memory and `malloc`)
//! draw on it, `collect` gives blocks back to it, and `pacer` says when. `weak` holds the
//! references that keep nothing alive, and `control` has the embedder's settings.
//!
//! Guest code here makes no indirect call, has no recursion and uses no global allocator.
#![no_std]
#![cfg_attr(target_arch = "wasm64", feature(simd_wasm64))]

#[cfg(test)]
extern crate std;

mod alloc;
mod class;
mod collect;
mod control;
mod error;
mod explicit;
mod heap;
mod inspect;
mod map;
mod memory;
mod pacer;
mod raw;
mod retained;
mod roots;
mod space;
#[cfg(test)]
mod tests;
mod weak;

pub use alloc::{Attempt, LayoutId, Request, Resize, STRUCT_RUNS, STRUCT_RUNS_OFFSET, Sample};
pub use collect::{Fault, Holder, Marker, STEP_WORK, Work};
pub use control::Pressure;
pub use error::Error;
pub use explicit::MallocMode;
pub use heap::{Heap, Stats};
pub use inspect::Inspector;
#[cfg(target_family = "wasm")]
pub use memory::LinearMemory;
pub use memory::{Memory, PAGE_BYTES};
pub use roots::{Roots, Tracer};
pub use weak::{Fate, Finalizer, Order, WeakId};
