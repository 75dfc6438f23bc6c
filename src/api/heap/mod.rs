//! How typed values live in the heap.
//!
//! | Term | Meaning |
//! |---|---|
//! | block | memory from the global allocator: that of a `Box`, a `Vec` or a map |
//! | owner | a collected object with a destructor, or that may hold a reference |
//! | census | the only kind of collection in which owners die |
//! | claim | during a census, a block and the owner that holds it |
//! | chain | during a census, copies of the pointers in an owner's blocks |
//! | handle | the word in a `Gc` |
//! | loan | a cell's content while it is borrowed mutably, or an owner while it is dropped |
#![allow(unsafe_code)]

pub mod allocate;
pub mod barrier;
pub mod census;
mod global;
pub mod owner;
mod visitor;

pub use census::collect;
pub use cowrt_runtime::owners::handle;
pub use visitor::Visitor;
