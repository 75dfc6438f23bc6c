//! Containers that take their memory from a [`Memory`](crate::Memory) and can report that it ran
//! short.

mod queue;
mod slots;
mod table;

pub use queue::{Linked, Queue};
pub use slots::{Id, Slots};
pub use table::{Table, TableCell};
