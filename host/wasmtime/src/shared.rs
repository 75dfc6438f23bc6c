//! A guest that many tasks call at once.
//!
//! The store is behind a fair lock. A call holds it for its first turn and the driver for one
//! slice, so nobody holds it while waiting.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, MutexGuard};
use tokio::task::yield_now;
use tokio::time::timeout_at;
use wasmtime::{AsContext, AsContextMut, Store, StoreContext, StoreContextMut};
use wasmtime_wasi::runtime::AbortOnDropJoinHandle;

use crate::export::exit_status;
use crate::mailbox::Sender;
use crate::{CowrtView, Guest, GuestError, State};

/// A store whose goroutines a Tokio task runs, and whose exports any task may
/// [call](crate::Export::call_async). Dropping the last clone ends the task and drops the store.
///
/// ```no_run
/// # use cowrt_wasmtime::{CowrtCtx, Guest, GuestError, Shared, wasmtime::Store};
/// # async fn example(mut store: Store<CowrtCtx>) -> Result<(), GuestError> {
/// let count = store.export::<i32, i32>("count")?;
/// let guest = Shared::spawn(store);
/// let counted = count.call_async(&guest, 42).await?;
/// # Ok(()) }
/// ```
pub struct Shared<T: 'static> {
    store: Arc<Mutex<Store<T>>>,
    driver: Arc<AbortOnDropJoinHandle<()>>,
}

impl<T: CowrtView + Send> Shared<T> {
    /// Starts the task.
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime, or in one that has no timers.
    pub fn spawn(mut store: Store<T>) -> Self {
        // Better to panic here than in the task, where calls would wait for ever.
        drop(tokio::time::sleep(Duration::ZERO));
        let ctx = store.data_mut().cowrt();
        ctx.imports.runtime = Some(tokio::runtime::Handle::current());
        let sender = ctx.mailbox.sender.clone();
        let store = Arc::new(Mutex::new(store));
        let driver = tokio::spawn(drive(store.clone(), sender));
        Self { store, driver: Arc::new(driver.into()) }
    }

    /// Waits for the store, between two slices. No goroutine runs until the guard is dropped, so do
    /// not await a call while holding it.
    pub async fn lock(&self) -> Locked<'_, T> {
        Locked(self.store.lock().await)
    }

    /// Runs a command's `main`, and gives its exit status.
    pub async fn run_main(&self) -> Result<i32, GuestError> {
        let start = self.lock().await.export::<(), ()>("_start")?;
        exit_status(start.call_async(self, ()).await)
    }
}

/// Runs until the guest has ended, which its calls have then been told.
async fn drive<T: CowrtView + Send>(store: Arc<Mutex<Store<T>>>, sender: Arc<Sender>) {
    let clock = store.lock().await.data_mut().cowrt().clock.clone();
    loop {
        let Ok(state) = store.lock().await.run_slice() else { return };
        let timer = match state {
            State::Runnable => Some(Instant::now()),
            State::Asleep(timer) => clock.sleep(timer),
            State::Waiting | State::Idle => None,
        };
        match timer {
            Some(end) if end <= Instant::now() => yield_now().await,
            Some(end) => _ = timeout_at(end.into(), sender.notify.notified()).await,
            None => sender.notify.notified().await,
        }
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self { store: self.store.clone(), driver: self.driver.clone() }
    }
}

impl<T> fmt::Debug for Shared<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shared").finish_non_exhaustive()
    }
}

/// The store of a [`Shared`] guest, held.
pub struct Locked<'a, T: CowrtView>(MutexGuard<'a, Store<T>>);

impl<T: CowrtView> Drop for Locked<'_, T> {
    /// Whatever was done may have given goroutines work.
    fn drop(&mut self) {
        self.0.data_mut().cowrt().mailbox.sender.notify.notify_one();
    }
}

impl<T: CowrtView> Deref for Locked<'_, T> {
    type Target = Store<T>;

    fn deref(&self) -> &Store<T> {
        &self.0
    }
}

impl<T: CowrtView> DerefMut for Locked<'_, T> {
    fn deref_mut(&mut self) -> &mut Store<T> {
        &mut self.0
    }
}

impl<T: CowrtView> AsContext for Locked<'_, T> {
    type Data = T;

    fn as_context(&self) -> StoreContext<'_, T> {
        self.0.as_context()
    }
}

impl<T: CowrtView> AsContextMut for Locked<'_, T> {
    fn as_context_mut(&mut self) -> StoreContextMut<'_, T> {
        self.0.as_context_mut()
    }
}

impl<T: CowrtView> fmt::Debug for Locked<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Locked").finish_non_exhaustive()
    }
}
