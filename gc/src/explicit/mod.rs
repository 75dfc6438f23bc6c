//! Memory that is freed by a call. It comes from the same blocks as collected objects, so that a
//! collection can make room for it. Nothing here collects: when memory cannot grow it spends the
//! reserve, and [`Heap::wants_collection`](crate::Heap::wants_collection) turns true.
#![allow(unsafe_code)]

mod arena;
mod buffer;
mod claims;
mod malloc;
mod slots;
mod system;

pub use buffer::Buffer;
pub use malloc::{Malloc, MallocMode};
pub use system::System;
