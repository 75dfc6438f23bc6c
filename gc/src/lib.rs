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
//! | sweep list | the spans that may hold white objects, which the next sweep visits |
//! | guarded | a block in which a store takes the barrier's slow path |
//! | explicit | freed by a call and not by a collection |
//! | buffer, owner | a block of a Rust guest's allocator, and an object that [frees such](Owners) when it dies |
//!
//! Each module uses only those above it:
//!
//! | Module | Job |
//! |---|---|
//! | `address` | tells an ambiguous [`Word`] from an [`Address`] and an [`Object`] |
//! | `space` | owns the blocks, and gives out spans and system memory |
//! | `handle` | finds a Rust guest's pointers at odd addresses |
//! | `pacer` | counts growth, and says when work is due |
//! | `alloc`, `malloc` | allocate collected objects, and memory that is freed by a call |
//! | `registry`, `weak` | hold registered roots, and the references that keep nothing alive |
//! | `heap`, `collect` | put the parts together, and mark and sweep |
//! | `control`, `inspect` | serve the embedder's settings and tools |
//!
//! Guest code here makes no indirect call, has no recursion and uses no global allocator.
#![no_std]
#![cfg_attr(target_arch = "wasm64", feature(simd_wasm64))]

#[cfg(test)]
extern crate std;

mod address;
mod alloc;
mod class;
mod collect;
mod control;
mod error;
mod handle;
mod heap;
mod inspect;
mod malloc;
mod map;
mod memory;
mod pacer;
mod registry;
mod space;
#[cfg(test)]
mod tests;
mod weak;

pub use address::{Address, Object, Word};
pub use alloc::{Allocator, Attempt, LayoutId, Request, Resize, Sample, Type};
pub use collect::{
    Batch, Fault, Holder, Marker, Owners, Retention, Roots, STEP_WORK, Suspect, TAG_BYTES, Tracer,
    Work,
};
pub use control::Pressure;
pub use error::Error;
pub use handle::HANDLE_TAG;
pub use heap::{Heap, Stats};
pub use inspect::Inspector;
pub use malloc::{Malloc, MallocMode};
#[cfg(not(target_family = "wasm"))]
pub use memory::needs_wasm;
pub use memory::{LinearMemory, Memory, PAGE_BYTES};
pub use registry::Registry;
pub use space::Contents;
pub use weak::{ClearingMode, Finalizer, Order, Outcome, Weak, WeakId};
