//! The symbols of Boehm's collector, as `include/gc/gc.h` declares them and `docs/manual/boehm.md`
//! describes them.
//!
//! Each piece of state is a static of its own, so that the linker keeps only what a program uses.
//! A call that cowrt cannot honour has no symbol.

mod alloc;
mod control;
mod debug;
mod descriptors;
mod finalizers;
mod kinds;
mod links;
mod roots;
mod statistics;
mod threads;

use crate::global::{Global, give};
