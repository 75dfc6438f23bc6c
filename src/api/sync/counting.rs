//! The wait group and the semaphore.

use super::{Gate, raw};
use crate::Trace;

/// A count of jobs that goroutines can wait to see at zero.
///
/// ```
/// let jobs = cowrt::Gc::new(cowrt::sync::WaitGroup::new());
/// jobs.add(2);
/// let workers = [(); 2].map(|()| cowrt::spawn(move || jobs.done()));
/// jobs.wait();
/// assert!(workers.iter().all(|worker| worker.is_finished()));
/// ```
#[derive(Default, Trace)]
#[trace(leaf)]
pub struct WaitGroup(Gate<raw::WaitGroup>);

impl WaitGroup {
    /// One with no jobs.
    pub const fn new() -> Self {
        Self(Gate::<raw::WaitGroup>::new())
    }

    /// Counts more jobs.
    #[track_caller]
    pub fn add(&self, jobs: usize) {
        raw::add(&self.0.0, jobs.try_into().expect("more jobs than isize::MAX"));
    }

    /// Counts one less. If there is none, the program ends with a panic.
    pub fn done(&self) {
        raw::add(&self.0.0, -1);
    }

    /// Blocks until there is none.
    pub fn wait(&self) {
        // SAFETY: the borrow keeps the group in place until the call returns.
        unsafe { raw::wait_for_group(&self.0.0) }
    }
}

/// A stock of permits. A small request waits behind a large one.
///
/// ```
/// let connections = cowrt::sync::Semaphore::new(3);
/// let two = connections.acquire(2);
/// assert!(connections.try_acquire(2).is_none());
/// drop(two);
/// assert!(connections.try_acquire(3).is_some());
/// ```
#[derive(Default, Trace)]
#[trace(leaf)]
pub struct Semaphore(Gate<raw::Semaphore>);

/// Permits of a [`Semaphore`], which go back when this is dropped.
#[must_use]
pub struct Permits<'a>(&'a Semaphore, usize);

impl Semaphore {
    /// One that starts with `permits`.
    pub const fn new(permits: usize) -> Self {
        Self(Gate(raw::Semaphore::new(permits)))
    }

    /// Blocks until it can take `permits`.
    pub fn acquire(&self, permits: usize) -> Permits<'_> {
        // SAFETY: the borrow keeps the semaphore in place until the call returns.
        unsafe { raw::acquire(&self.0.0, permits) };
        Permits::new(self, permits)
    }

    /// Takes `permits`, unless that would block.
    pub fn try_acquire(&self, permits: usize) -> Option<Permits<'_>> {
        self.0.0.try_acquire(permits).then(|| Permits::new(self, permits))
    }

    /// Adds to the stock.
    pub fn add_permits(&self, permits: usize) {
        raw::release(&self.0.0, permits);
    }
}

impl<'a> Permits<'a> {
    /// They count as a borrow, so that a call is not cancelled before it has given them back.
    fn new(semaphore: &'a Semaphore, permits: usize) -> Self {
        cowrt_runtime::rust::count_borrow(1);
        Self(semaphore, permits)
    }
}

impl Drop for Permits<'_> {
    fn drop(&mut self) {
        self.0.add_permits(self.1);
        cowrt_runtime::rust::end_borrow();
    }
}
