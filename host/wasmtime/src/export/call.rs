//! A call that has begun.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use tokio::sync::oneshot::error::TryRecvError;
use tokio::sync::oneshot::{self, Receiver};
use wasmtime::{AsContextMut, StoreContextMut};

use crate::mailbox::{Message, Sender};
use crate::pending::Deliver;
use crate::{CowrtView, GuestError, State, Value, driver};

/// A call that [`Export::start`](crate::Export::start) has begun.
///
/// It is a future, which makes progress while something runs the guest, as [`Shared`](crate::Shared)
/// does. Dropping it cancels the call: in the next slice its goroutine makes its deferred calls and
/// ends. One that holds a lock goes on until it has released that.
#[must_use = "dropping a call cancels it"]
pub struct Call<R> {
    outcome: Receiver<Result<R, GuestError>>,
    /// There until the outcome is taken, if the call did not return at once.
    pending: Option<(u64, Arc<Sender>)>,
}

impl<R: Value> Call<R> {
    pub(super) fn returned(results: R) -> Self {
        let (sender, outcome) = oneshot::channel();
        _ = sender.send(Ok(results));
        Self { outcome, pending: None }
    }

    pub(super) fn pending(goroutine: u64, owner: Arc<Sender>) -> (Self, Deliver) {
        let (sender, outcome) = oneshot::channel();
        let deliver: Deliver = Box::new(|results| _ = sender.send(results.and_then(R::lift)));
        (Self { outcome, pending: Some((goroutine, owner)) }, deliver)
    }

    /// Whether [`wait`](Self::wait) would give the outcome without running anything.
    pub fn is_finished(&self) -> bool {
        !self.outcome.is_empty()
    }

    /// Runs the guest until this call has ended, and blocks the thread while no goroutine can run.
    /// Fails with [`GuestError::Deadlock`] if only another call could wake it.
    pub fn wait<T: CowrtView>(
        mut self,
        mut store: impl AsContextMut<Data = T>,
    ) -> Result<R, GuestError> {
        let store = &mut store.as_context_mut();
        let own = &store.data_mut().cowrt().mailbox.sender;
        if self.pending.as_ref().is_some_and(|(_, sender)| !Arc::ptr_eq(sender, own)) {
            return Err(GuestError::Usage("the call is another guest's"));
        }
        let mut last = Ok(State::Runnable);
        loop {
            let outcome = self.outcome.try_recv();
            if !matches!(outcome, Err(TryRecvError::Empty)) {
                self.pending = None;
                return outcome.unwrap_or(Err(GuestError::Usage("the call was already awaited")));
            }
            let ctx = store.data_mut().cowrt();
            match last? {
                state if !ctx.may_wake(state) => return self.give_up(store, GuestError::Deadlock),
                State::Runnable => {}
                State::Asleep(timer) => ctx.wait_for_news(Some(timer)),
                State::Waiting | State::Idle => ctx.wait_for_news(None),
            }
            last = driver::run_slice(store);
        }
    }

    /// Cancels the call, and gives it a slice to end in, since its host may never run another.
    #[cold]
    pub(super) fn give_up<T: CowrtView>(
        self,
        store: &mut StoreContextMut<T>,
        cause: GuestError,
    ) -> Result<R, GuestError> {
        drop(self);
        if store.data_mut().cowrt().depth == 0 {
            driver::run_slice(store)?;
        }
        Err(cause)
    }
}

impl<R> Future for Call<R> {
    type Output = Result<R, GuestError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Self::Output> {
        let outcome = ready!(Pin::new(&mut self.outcome).poll(context));
        self.pending = None;
        Poll::Ready(outcome.unwrap_or(Err(GuestError::Stopped)))
    }
}

impl<R> Drop for Call<R> {
    fn drop(&mut self) {
        if let Some((goroutine, sender)) = self.pending.take() {
            sender.send(Message::Cancel(goroutine));
        }
    }
}

impl<R> fmt::Debug for Call<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let goroutine = self.pending.as_ref().map(|(goroutine, _)| goroutine);
        f.debug_struct("Call").field("goroutine", &goroutine).finish_non_exhaustive()
    }
}
