//! Keeping the [log](cowrt_abi::observe) of a guest, of which the crate `cowrt-observe` makes
//! timelines, profiles and heap snapshots.

pub(crate) mod component;
mod log;

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::time::Duration;

use cowrt_abi::host::export::OBSERVE;
use cowrt_abi::observe::{self as abi, want};
use wasmtime::{AsContextMut, StoreContextMut};

use crate::{CowrtCtx, CowrtView, GuestError};
pub(crate) use log::{Log, Role};

/// How many frames an engine must keep in a backtrace for a profile's stacks to be whole.
pub(crate) const ENGINE_FRAMES: Option<NonZeroUsize> = NonZeroUsize::new(abi::MAX_ENGINE_FRAMES);

/// What a guest is to tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Observe {
    /// Each turn of a goroutine, each pause, each wait in the host, and the heap's size.
    pub timeline: bool,
    /// A sample of the running goroutine's stack about this often; 1 ms suits most.
    pub cpu_period: Option<Duration>,
    /// Samples of the stacks that allocate collected objects or call `malloc`.
    pub allocations: bool,
    /// A heap snapshot whenever the program calls `cowrt_heap_snapshot`.
    pub snapshots: bool,
    /// One after the first collection that leaves this many bytes in use.
    pub snapshot_above_bytes: Option<u64>,
}

impl Observe {
    fn arguments(self) -> Arguments {
        let flag = |is_wanted, bit| if is_wanted { bit } else { 0 };
        let nanoseconds = |period: Duration| period.as_nanos().clamp(1, u32::MAX.into()) as u32;
        (
            flag(self.timeline, want::TIMELINE) | flag(self.snapshots, want::SNAPSHOTS),
            self.cpu_period.map_or(0, nanoseconds),
            flag(self.allocations, abi::ALLOCATION_PERIOD),
            self.snapshot_above_bytes.map_or(0, |bytes| bytes.max(1)),
        )
    }
}

/// Why a guest's log could not be kept.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ObserveError {
    /// The module cannot tell anything.
    #[error(
        "the module cannot be observed: it has no runtime, or was linked with --no-pass or --no-observe"
    )]
    NotLinked,
    /// The call came at the wrong time.
    #[error("{0}")]
    Usage(&'static str),
    /// The guest failed while it told.
    #[error("the guest is too damaged to be observed: {0:#}")]
    Guest(wasmtime::Error),
    /// The log's output failed. The guest ran on.
    #[error("cannot write the log: {0}")]
    Output(#[from] io::Error),
}

/// The methods by which a [`Store`](wasmtime::Store)'s guest is observed. Call them between calls.
/// They work on a guest that has trapped or exited, too.
///
/// ```no_run
/// # use cowrt_wasmtime::{CowrtCtx, Guest, wasmtime::Store};
/// use cowrt_wasmtime::{Observe, Observing};
///
/// # fn example(store: &mut Store<CowrtCtx>) -> Result<(), Box<dyn std::error::Error>> {
/// let what = Observe { timeline: true, ..Observe::default() };
/// store.start_log(what, std::fs::File::create("app.log")?)?;
/// let status = store.run_main();
/// store.log_heap_snapshot()?;
/// store.end_log()?;
/// # Ok(())
/// # }
/// ```
pub trait Observing: AsContextMut<Data: CowrtView> {
    /// Starts a log, which goes to `output` through a buffer.
    fn start_log(
        &mut self,
        what: Observe,
        output: impl Write + Send + 'static,
    ) -> Result<(), ObserveError> {
        let store = &mut self.as_context_mut();
        let ctx = store.data_mut().cowrt();
        if ctx.log.is_some() || ctx.depth != 0 {
            return Err(ObserveError::Usage(
                "a log starts between calls, after the last has ended",
            ));
        }
        ctx.instance.ok_or(ObserveError::Usage("the store has no guest"))?;
        ctx.log = Some(Box::new(Log::new(Box::new(output))?));
        ask(store, what.arguments()).inspect_err(|_| store.data_mut().cowrt().log = None)
    }

    /// Adds a heap snapshot to the log, if the guest has collected objects.
    fn log_heap_snapshot(&mut self) -> Result<(), ObserveError> {
        ask(&mut self.as_context_mut(), (want::SNAPSHOT_NOW, 0, 0, 0))
    }

    /// Ends the log, and says whether all of it was written.
    fn end_log(&mut self) -> Result<(), ObserveError> {
        let store = &mut self.as_context_mut();
        // A guest that cannot answer is poisoned, and writes no more.
        if let Err(error @ ObserveError::Usage(_)) = ask(store, (0, 0, 0, 0)) {
            return Err(error);
        }
        let ctx = store.data_mut().cowrt();
        Ok(ctx.log.take().map_or(Ok(()), |log| log.end(ctx.clock.peek()))?)
    }
}

impl<S: AsContextMut<Data: CowrtView>> Observing for S {}

/// Ends a command's log, with a last snapshot if one is wanted and it has none.
pub(crate) fn end_command(
    store: &mut StoreContextMut<CowrtCtx>,
    what: Observe,
) -> Result<(), ObserveError> {
    // Its time may have run out.
    store.set_epoch_deadline(1);
    let has_none = store.data().log.as_ref().is_some_and(|log| log.snapshots == 0);
    let taken = if what.snapshots && has_none { store.log_heap_snapshot() } else { Ok(()) };
    store.end_log().and(taken)
}

type Arguments = (u32, u32, u32, u64);

/// This is no call of the program's: it goes past the limits and the recorder, and into a guest that
/// is poisoned.
fn ask<T: CowrtView>(
    store: &mut StoreContextMut<T>,
    arguments: Arguments,
) -> Result<(), ObserveError> {
    let ctx = store.data_mut().cowrt();
    let instance = ctx.instance.filter(|_| ctx.log.is_some() && ctx.depth == 0);
    let instance =
        instance.ok_or(ObserveError::Usage("there is no log, or a call is under way"))?;
    ctx.watch.restart();
    let export =
        instance.get_typed_func::<_, u32>(&mut *store, OBSERVE).or(Err(ObserveError::NotLinked))?;
    match export.call(&mut *store, arguments) {
        Ok(0) => Err(ObserveError::NotLinked),
        Ok(_) => Ok(()),
        Err(error) => {
            store.data_mut().cowrt().end(GuestError::Protocol("it failed while it was observed"));
            Err(ObserveError::Guest(error))
        }
    }
}
