//! Containers that take their memory from a [`Memory`](crate::Memory) and can report that it ran
//! short.

mod queue;
mod slots;
mod vector_cell;

pub use cowrt_collections::Vector;
pub use queue::{Linked, Queue};
pub use slots::{Id, Slots};
pub use vector_cell::VectorCell;
