//! Futures, for callers that are not async.
//!
//! The caller may be on a thread of someone else's runtime, which cannot make progress while that
//! thread blocks. So what a blocking caller waits for is served by a runtime of the library's own.

use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Instant;

use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::coop::unconstrained;

/// One thread for the whole process, started at its first use.
pub(crate) fn runtime() -> &'static Handle {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(1).thread_name("cowrt").enable_all();
        builder.build().expect("the process can start a thread")
    });
    RUNTIME.handle()
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Blocks until the future is done, or gives it up at the deadline. Unlike Tokio's `block_on`, it
/// may be called inside a task.
pub(crate) fn block_on<F: Future>(future: F, deadline: Option<Instant>) -> Option<F::Output> {
    thread_local!(static WAKER: Waker = Arc::new(Unpark(thread::current())).into());
    // A task that has used its budget would be woken only after it has yielded.
    let mut future = pin!(unconstrained(future));
    WAKER.with(|waker| {
        loop {
            if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(waker)) {
                return Some(output);
            }
            match deadline {
                Some(end) => thread::park_timeout(end.checked_duration_since(Instant::now())?),
                None => thread::park(),
            }
        }
    })
}
