//! Starting and joining goroutines.
#![allow(unsafe_code)]

use super::for_one_thread;
use alloc::boxed::Box;
use alloc::rc::Rc;
use core::cell::Cell;
use core::fmt;
use cowrt_runtime::{self as runtime, Body, Id, rust};

/// What a goroutine shares with its handle. It is in a buffer, so it can hold any value.
pub(super) struct Task<T> {
    body: Cell<Option<Box<dyn FnOnce() -> T>>>,
    result: Cell<Option<T>>,
    /// The call that it was started for. What it allocates is freed if that is cancelled, as the call's own memory is.
    client: Id,
}

impl<T: 'static> Task<T> {
    /// A task, with the body of the goroutine that is to run it, and the argument of that, which is a share of the task.
    pub fn new<F: FnOnce() -> T + 'static>(body: F) -> (Rc<Self>, Body, *mut u8) {
        #[cfg(target_os = "wasi")]
        rust::interpose();
        let (result, client) = (Cell::new(None), rust::buffers::client());
        let task = Rc::new(Self { body: Cell::new(Some(Box::new(body))), result, client });
        (Rc::clone(&task), Self::run::<F>, Rc::into_raw(task).cast_mut().cast())
    }

    extern "C" fn run<F>(share: *mut u8) {
        rust::name_goroutine(core::any::type_name::<F>());
        // SAFETY: `new` made it, and a body is called once.
        let task = unsafe { Rc::from_raw(share.cast::<Self>()) };
        rust::buffers::work_for(task.client);
        task.result.set(task.body.take().map(|body| body()));
    }

    /// Drops the body.
    ///
    /// # Safety
    ///
    /// A goroutine was to run it and never will. This is called once.
    pub unsafe fn abandon(self: &Rc<Self>) {
        // SAFETY: `new` leaked one count for the goroutine, which will never take it.
        unsafe { Rc::decrement_strong_count(Rc::as_ptr(self)) };
        self.body.take();
    }
}

/// Starts a goroutine. It first runs when the caller blocks, yields or [polls](crate::poll), and
/// the program does not wait for it at the end of `main`.
///
/// Goroutines share one thread, so the closure need not be `Send`.
///
/// ```
/// use std::{cell::RefCell, rc::Rc};
///
/// let log = Rc::new(RefCell::new(vec!["spawned"]));
/// let shared = Rc::clone(&log);
/// let worker = cowrt::spawn(move || {
///     shared.borrow_mut().push("ran");
///     7
/// });
/// assert_eq!(worker.join(), 7);
/// assert_eq!(*log.borrow(), ["spawned", "ran"]);
/// ```
pub fn spawn<T: 'static>(body: impl FnOnce() -> T + 'static) -> JoinHandle<T> {
    let (task, body, argument) = Task::new(body);
    JoinHandle { goroutine: runtime::go(body, argument), task }
}

/// The right to wait for a goroutine's result. To drop it lets the goroutine run on.
pub struct JoinHandle<T> {
    goroutine: Id,
    task: Rc<Task<T>>,
}

for_one_thread!(JoinHandle<T>);

impl<T> JoinHandle<T> {
    /// Blocks until the goroutine has returned, and gives its result. Panics if it was ended by
    /// [`raw::exit`](crate::raw::exit) instead.
    #[track_caller]
    pub fn join(self) -> T {
        runtime::join(self.goroutine);
        self.task.result.take().expect("the goroutine ended without a result")
    }

    /// Whether the goroutine has returned.
    pub fn is_finished(&self) -> bool {
        Rc::strong_count(&self.task) == 1
    }
}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("JoinHandle").field(&self.goroutine.number()).finish()
    }
}
