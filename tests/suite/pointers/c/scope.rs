//! The values that a piece of C has, and the small statements that go between its steps.

use super::forms::Form;
use crate::pointers::writer::{Writer, fill};

/// Writes statements, which may declare variables, and which leave each object in some value.
pub type Step = fn(&mut Writer, &Scope) -> String;

#[derive(Clone)]
pub struct Scope {
    pub form: Form,
    /// The names of the variables, all of that form.
    pub values: Vec<String>,
    /// Whether this is the body of a coroutine.
    pub suspends: bool,
}

impl Scope {
    /// The scope of a helper function, which has one value, `v`.
    pub fn helper(&self) -> Self {
        Self { form: self.form.clone(), values: vec!["v".into()], suspends: false }
    }

    /// A statement that is a safepoint even where no polls are inserted.
    pub fn safepoint(&self, w: &mut Writer) -> String {
        if self.suspends && !w.one_in(4) {
            return "co_await std::suspend_always{};".into();
        }
        w.pick(&["cowrt_poll();", "cowrt_poll();", "churn();", "escape(cowrt_alloc(16));"]).into()
    }

    /// A safepoint, a loop that gets a poll, or nothing.
    pub fn pause(&self, w: &mut Writer) -> String {
        match w.number(0..=5) {
            0 | 1 => String::new(),
            2 => "for (int spin = zero; spin < zero + 2; spin++) MIX(spin);".into(),
            _ => self.safepoint(w),
        }
    }

    /// Statements that use other parts of a value than its pointer.
    pub fn touch(&self, w: &mut Writer, value: &str) -> String {
        if self.form.touches.is_empty() {
            return String::new();
        }
        w.some(0..=2, |w| fill(&w.pick(&self.form.touches), value)).join(" ")
    }

    /// A pause, with touches of a value on either side.
    pub fn work(&self, w: &mut Writer, value: &str) -> String {
        format!("{} {} {}", self.touch(w, value), self.pause(w), self.touch(w, value))
    }
}

/// An expression for a number, which the optimiser may or may not know.
pub fn number(w: &mut Writer, number: impl std::fmt::Display) -> String {
    fill(w.pick(&["(int)($)", "opaque($)", "(zero + (int)($))"]), &number.to_string())
}

/// Memory for values, which is declared as `T *cell`.
pub struct Cell {
    pub open: String,
    /// Afterwards the memory keeps no object.
    pub close: String,
}

impl Cell {
    pub fn new(w: &mut Writer, ty: &str, count: usize) -> Self {
        let size = format!("{count} * sizeof({ty})");
        let wipe = format!("wipe(cell, {size});");
        let (before, address, close) = match w.number(0..=4) {
            0 => (String::new(), format!("obtain({size})"), "release(cell);".into()),
            1 => (String::new(), format!("cowrt_alloc({size})"), wipe),
            2 => (format!("{ty} room[{count}];"), "escape(room)".into(), wipe),
            3 => (format!("static {ty} room[{count}];"), "escape(room)".into(), wipe),
            // The optimiser sees every use of this one, so it may split it up.
            _ => (format!("static {ty} room[{count}];"), "room".into(), "CLEAR(room);".into()),
        };
        Self { open: format!("{before} {ty} *cell = ({ty} *){address};"), close }
    }
}
