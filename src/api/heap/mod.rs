//! How typed values live in the heap.
//!
//! | Term | Meaning |
//! |---|---|
//! | block | memory from the global allocator: that of a `Box`, a `Vec` or a map |
//! | owner | a collected object with a destructor, or with a `'static` reference |
//! | census | the only kind of collection in which owners die |
//! | claim | during a census, a block and the owner that holds it |
//! | loan | a cell's content while it is borrowed mutably, or an owner while it is dropped |
#![allow(unsafe_code)]

pub mod allocate;
pub mod barrier;
pub mod census;
mod global;
mod ledger;
pub mod roots;
mod table;
mod visitor;

pub use census::collect;
pub use ledger::Class;
pub use visitor::Visitor;
