//! Ends a guest that keeps its thread, and bounds its memory.
//!
//! A running guest can be stopped only when it calls the host: at an import, which for one that
//! polls includes the clock, or at an epoch check.

use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::thread;
use std::time::{Duration, Instant};

use wasmtime::{Engine, ResourceLimiter, StoreContextMut, UpdateDeadline};

use crate::error::Halt;
use crate::{CowrtCtx, CowrtView, GuestError, Options, Stack};

/// How long a call that has timed out has to reach a place where it can be cancelled.
const GRACE: Duration = Duration::from_secs(1);

const TICK: Duration = Duration::from_millis(10);

/// Times the outermost call into the guest.
pub(crate) struct Watch {
    limit: Option<Duration>,
    /// When that call first came to the host, so that a short one reads no clock.
    since: Option<Instant>,
    ticker: Option<Arc<Ticker>>,
}

impl Watch {
    pub fn new(options: &Options) -> Self {
        let limit = options.stall_limit.or_else(|| options.time_limit?.checked_add(GRACE));
        Self { limit, since: None, ticker: None }
    }

    #[inline]
    pub fn restart(&mut self) {
        self.since = None;
    }

    /// When the running call will have stalled.
    pub fn deadline(&self) -> Option<Instant> {
        self.since?.checked_add(self.limit?)
    }

    /// A limit that nothing could enforce is refused.
    pub fn check_enforceable(&self, has_polls: bool) -> Result<(), GuestError> {
        if self.limit.is_none() || self.ticker.is_some() || has_polls {
            return Ok(());
        }
        Err(GuestError::Usage(
            "a limit on time needs an engine with epochs, or a module linked with --polls=all",
        ))
    }
}

/// Whether the running guest may go on.
#[inline]
pub(crate) fn check(ctx: &mut CowrtCtx) -> Result<(), Halt> {
    if ctx.mailbox.is_stopped() {
        return Err(Halt::Stopped);
    }
    let Some(limit) = ctx.watch.limit else { return Ok(()) };
    let now = Instant::now();
    if now - *ctx.watch.since.get_or_insert(now) > limit { Err(Halt::Stalled) } else { Ok(()) }
}

/// A slice counts against the goroutine that was running at its end. A call that computes on and on
/// past its time limit, where it cannot be cancelled, can only be ended with the guest.
pub(crate) fn check_overrun(ctx: &mut CowrtCtx, last: u64, slice: u64) -> Result<(), GuestError> {
    let overrun = ctx.calls.charge(last, slice, || ctx.clock.peek()).map(Duration::from_nanos);
    match overrun.zip(ctx.watch.limit) {
        Some((overrun, limit)) if overrun > limit => {
            Err(ctx.end(GuestError::Stalled { stack: Stack::default() }))
        }
        _ => Ok(()),
    }
}

/// Gives the store its limiter and its epoch callback, if they are called for.
pub(crate) fn install<T: CowrtView>(store: &mut wasmtime::Store<T>) {
    if store.data_mut().cowrt().options.max_memory_bytes.is_some() {
        store.limiter(|data| &mut data.cowrt().memory_limit);
    }
    let engine = store.engine().clone();
    if engine.get_epoch_interruption() {
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|mut store: StoreContextMut<T>| {
            check(store.data_mut().cowrt())?;
            Ok(UpdateDeadline::Continue(1))
        });
        let watch = &mut store.data_mut().cowrt().watch;
        watch.ticker = watch.limit.map(|_| Ticker::of(&engine));
    }
}

/// One thread that advances an engine's epoch, for as long as any guest holds this.
pub(crate) struct Ticker(Engine);

impl Ticker {
    pub fn of(engine: &Engine) -> Arc<Self> {
        static ALL: Mutex<Vec<Weak<Ticker>>> = Mutex::new(Vec::new());
        let mut all = ALL.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|ticker| ticker.strong_count() > 0);
        let found = all.iter().filter_map(Weak::upgrade).find(|each| Engine::same(&each.0, engine));
        found.unwrap_or_else(|| {
            let ticker = Arc::new(Self(engine.clone()));
            let held = Arc::downgrade(&ticker);
            all.push(held.clone());
            let tick = move || {
                while held.upgrade().map(|ticker| ticker.0.increment_epoch()).is_some() {
                    thread::sleep(TICK);
                }
            };
            let thread = thread::Builder::new().name("cowrt epochs".into());
            thread.spawn(tick).expect("the process can start a thread");
            ticker
        })
    }
}

/// Bounds the sum of a store's memories, and that of its tables, since a module may have many.
pub(crate) struct MemoryLimit {
    most_bytes: usize,
    memory_bytes_left: usize,
    table_elements_left: usize,
    /// The last growth of a memory that was allowed. The system may still refuse it.
    granted_bytes: usize,
}

impl MemoryLimit {
    pub fn new(bytes: Option<usize>) -> Self {
        let bytes = bytes.unwrap_or(usize::MAX);
        Self {
            most_bytes: bytes,
            memory_bytes_left: bytes,
            table_elements_left: bytes / size_of::<usize>(),
            granted_bytes: 0,
        }
    }

    /// The size of all the store's memories.
    pub fn memory_bytes(&self) -> usize {
        self.most_bytes - self.memory_bytes_left
    }
}

fn take(left: &mut usize, current: usize, desired: usize, maximum: Option<usize>) -> bool {
    let possible = maximum.is_none_or(|maximum| desired <= maximum);
    let rest = left.checked_sub(desired - current).filter(|_| possible);
    rest.map(|rest| *left = rest).is_some()
}

impl ResourceLimiter for MemoryLimit {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let is_granted = take(&mut self.memory_bytes_left, current, desired, maximum);
        self.granted_bytes = if is_granted { desired - current } else { 0 };
        Ok(is_granted)
    }

    fn memory_grow_failed(&mut self, _: wasmtime::Error) -> wasmtime::Result<()> {
        self.memory_bytes_left += std::mem::take(&mut self.granted_bytes);
        Ok(())
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        Ok(take(&mut self.table_elements_left, current, desired, maximum))
    }
}

#[test]
fn a_growth_that_the_system_refuses_costs_nothing() {
    let mut limit = MemoryLimit::new(Some(100));
    assert!(limit.memory_growing(0, 80, None).unwrap());
    limit.memory_grow_failed(wasmtime::Error::msg("no address space")).unwrap();
    assert!(limit.memory_growing(0, 80, None).unwrap());
    assert!(!limit.memory_growing(80, 160, None).unwrap());
}
