//! Texts in a `String`, and slots in a `Vec`.

use crate::lisp::Value;
use crate::{Cell, Shared};

pub type Text = Shared<String>;

pub fn text(string: String) -> Text {
    Shared::new(string)
}

traced! {
    pub struct Slots(Cell<Vec<Value>>);
}

impl Slots {
    pub fn new(count: usize) -> Self {
        Self(Cell::new(vec![Value::Nil; count]))
    }

    pub fn get(&self, slot: usize) -> Value {
        self.0.borrow()[slot].clone()
    }

    pub fn set(&self, slot: usize, value: Value) {
        self.0.borrow_mut()[slot] = value;
    }
}
