//! The peer of `lisp`. It names nothing of cowrt, so it has Rust's own allocator.

macro_rules! traced {
    ($($item:item)*) => {$($item)*};
}

#[path = "../lisp/mod.rs"]
mod lisp;
#[path = "../lisp/owned.rs"]
mod owned;

use owned::{Slots, Text, text};
use std::{cell::RefCell as Cell, rc::Rc as Shared};

fn poll() {}

fn main() {
    lisp::main();
}
