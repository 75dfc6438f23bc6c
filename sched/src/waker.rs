//! What a channel operation needs of the scheduler.
//!
//! This is a trait and not a struct of references, so that it is one pointer, which stays in a
//! register on the hot path.

use crate::goroutine::{Goroutine, Waiter};
use crate::run_queue::RunQueue;
use crate::running::Running;

pub trait Waker {
    fn running(&self) -> &Running;

    fn run_queue(&self) -> &RunQueue;

    /// Ends a select and stops its timer. The `winner`, if any, has already left its queue.
    fn end_select(&mut self, goroutine: Goroutine, winner: Option<Waiter>);

    /// Has incremental marking scan a goroutine again.
    fn mark_dirty(&mut self, goroutine: Goroutine);
}
