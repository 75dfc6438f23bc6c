//! The collector of the [lean](cowrt_abi::image::LEAN) runtime, which is made for size.
//!
//! It has the heap's blocks, spans, runs and pins, and puts the plainest algorithm on them: objects
//! without layouts, and collections in one pause. The heap's own calls lead here in that build, in
//! which nothing else of `alloc`, `collect` or `explicit` is used.
//!
//! A span's counts and the table's columns are not kept up.
#![allow(unsafe_code)]

mod alloc;
mod collect;
mod system;

pub use system::FreeLists;
