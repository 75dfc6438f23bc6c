//! As `lisp`, with its texts and slots in collected slices.
#![forbid(unsafe_code)]

macro_rules! traced {
    ($($item:item)*) => {$(#[derive(cowrt::Trace)] $item)*};
}

#[path = "../lisp/mod.rs"]
mod lisp;

use cowrt::{Gc as Shared, GcCell, GcRefCell as Cell, poll};
use lisp::Value;

type Text = Shared<str>;

fn text(string: String) -> Text {
    string.as_str().into()
}

impl Copy for Value {}

#[derive(cowrt::Trace)]
struct Slots(Shared<[GcCell<Value>]>);

impl Slots {
    fn new(count: usize) -> Self {
        Self(Shared::from_fn(count, |_| GcCell::new(Value::Nil)))
    }

    fn get(&self, slot: usize) -> Value {
        self.0[slot].get()
    }

    fn set(&self, slot: usize, value: Value) {
        self.0[slot].set(value);
    }
}

fn main() {
    lisp::main();
}
