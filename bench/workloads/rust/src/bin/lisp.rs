//! An interpreter that was written for `Rc`, with `Gc` in its place.
#![forbid(unsafe_code)]

macro_rules! traced {
    ($($item:item)*) => {$(#[derive(cowrt::Trace)] $item)*};
}

#[path = "../lisp/mod.rs"]
mod lisp;
#[path = "../lisp/owned.rs"]
mod owned;

use cowrt::{Gc as Shared, GcRefCell as Cell, poll};
use owned::{Slots, Text, text};

fn main() {
    lisp::main();
}
