//! Calls of a guest's exports.

mod call;
mod refused;

use std::fmt;
use std::marker::PhantomData;

use cowrt_abi::host::{mode, state};
use wasmtime::{AsContextMut, StoreContextMut};

pub use self::call::Call;
use self::refused::Refused;
use crate::clock::{FOR_EVER, nanoseconds};
use crate::pending::Pending;
use crate::raw::{Function, Slots};
use crate::values::{self, Loans, Reader};
use crate::{CowrtCtx, CowrtView, GuestError, PassAs, Shared, Value, driver, entry, port};

/// Far more than a program needs, and few enough to fit the engine's stack and to unwind quickly.
const MAX_NESTING: u32 = 32;

/// A function of the guest's with parameters `P` and results `R`, both [`Value`]s.
/// [`Guest::export`](crate::Guest::export) gives one. Using it with another store panics.
///
/// | | Waits | Other goroutines run meanwhile |
/// |---|---|---|
/// | [`try_call`](Self::try_call) | never | no |
/// | [`call`](Self::call) | by blocking the thread | yes |
/// | [`call_async`](Self::call_async) | as a future | yes |
/// | [`start`](Self::start) | when you choose | yes |
///
/// A Rust guest takes no call while a goroutine has stopped between two of its own polls, or a cancelled call has a cell
/// borrowed. Each of these methods first lets the guest go on from there, for no longer than the time limit.
pub struct Export<P, R> {
    function: Function,
    /// Whether it is a command's `_start`, whose return is the guest's end.
    is_main: bool,
    types: PhantomData<fn(P) -> R>,
}

/// What a call's first turn is given: its [`mode`], and its time slice in nanoseconds.
#[derive(Clone, Copy)]
struct Turn {
    mode: u32,
    slice: u64,
}

/// How far a call got on its first turn.
enum Begun<R> {
    Returned(R),
    Pending { goroutine: u64, has_blocked: bool, loans: Loans },
}

/// A call has begun, or must be made again.
type Attempt<R> = Result<Begun<R>, Box<Refused>>;

impl<P: Value, R: Value> Export<P, R> {
    pub(crate) fn find<T: CowrtView>(
        store: &mut StoreContextMut<T>,
        name: &str,
    ) -> Result<Self, GuestError> {
        let instance = store.data_mut().cowrt().instance;
        let instance = instance.ok_or(GuestError::Usage("the store has no guest yet"))?;
        let function = Function::find(store, instance, name, &values::signature::<P, R>())?;
        Ok(Self { function, is_main: name == "_start", types: PhantomData })
    }

    /// Runs the export alone, to its end. If it has to wait, it is cancelled, and fails with
    /// [`GuestError::WouldBlock`] after one slice in which its deferred calls can run.
    #[inline]
    pub fn try_call<T: CowrtView>(
        &self,
        mut store: impl AsContextMut<Data = T>,
        arguments: impl PassAs<P>,
    ) -> Result<R, GuestError> {
        let store = &mut store.as_context_mut();
        // With a slice, however long, the guest reads the clock, and so can be stopped.
        let limit = store.data_mut().cowrt().options.time_limit;
        let slice = limit.map_or(FOR_EVER, |limit| nanoseconds(limit).max(1));
        match self.begin(store, arguments, Turn { mode: mode::SYNC, slice })? {
            Begun::Returned(results) => Ok(results),
            Begun::Pending { goroutine, has_blocked, loans } => {
                let cause = if has_blocked { GuestError::WouldBlock } else { GuestError::TimedOut };
                self.register(store, goroutine, loans)?.give_up(store, cause)
            }
        }
    }

    /// Runs the export, and all other goroutines while it waits or is preempted, and blocks the
    /// thread while none can run. From inside an import it is [`try_call`](Self::try_call).
    #[inline]
    pub fn call<T: CowrtView>(
        &self,
        mut store: impl AsContextMut<Data = T>,
        arguments: impl PassAs<P>,
    ) -> Result<R, GuestError> {
        let store = &mut store.as_context_mut();
        match self.begin_beside_others(store, arguments)? {
            Begun::Returned(results) => Ok(results),
            Begun::Pending { goroutine, loans, .. } => {
                let call = self.register(store, goroutine, loans)?;
                match store.data_mut().cowrt().depth {
                    0 => call.wait(store),
                    _ => call.give_up(store, GuestError::WouldBlock),
                }
            }
        }
    }

    /// Gives the export its first turn, of at most a slice. If it has not returned by then, it goes
    /// on whenever the guest runs. An import may start a call too.
    pub fn start<T: CowrtView>(
        &self,
        mut store: impl AsContextMut<Data = T>,
        arguments: impl PassAs<P>,
    ) -> Result<Call<R>, GuestError> {
        let store = &mut store.as_context_mut();
        let begun = self.begin_beside_others(store, arguments)?;
        self.call_of(store, begun)
    }

    /// Calls the export of a guest that tasks share. Dropping the future cancels the call.
    pub async fn call_async<T: CowrtView + Send>(
        &self,
        guest: &Shared<T>,
        arguments: impl PassAs<P>,
    ) -> Result<R, GuestError> {
        let call = {
            let mut locked = guest.lock().await;
            let turn = self.shared_turn(locked.data_mut().cowrt());
            let mut attempt = self.attempt(&mut locked.as_context_mut(), arguments, turn)?;
            loop {
                let refused = match attempt {
                    Ok(begun) => break self.call_of(&mut locked.as_context_mut(), begun)?,
                    Err(refused) => refused,
                };
                // The driver's task runs the slices.
                drop(locked);
                tokio::task::yield_now().await;
                locked = guest.lock().await;
                attempt = self.retry(&mut locked.as_context_mut(), refused, turn)?;
            }
        };
        call.await
    }

    fn call_of<T: CowrtView>(
        &self,
        store: &mut StoreContextMut<T>,
        begun: Begun<R>,
    ) -> Result<Call<R>, GuestError> {
        match begun {
            Begun::Returned(results) => Ok(Call::returned(results)),
            Begun::Pending { goroutine, loans, .. } => self.register(store, goroutine, loans),
        }
    }

    #[inline]
    fn shared_turn(&self, ctx: &CowrtCtx) -> Turn {
        Turn {
            mode: if self.is_main { mode::MAIN } else { mode::ASYNC },
            slice: ctx.slice_nanoseconds(),
        }
    }

    #[inline]
    fn begin_beside_others<T: CowrtView>(
        &self,
        store: &mut StoreContextMut<T>,
        arguments: impl PassAs<P>,
    ) -> Result<Begun<R>, GuestError> {
        let turn = self.shared_turn(store.data_mut().cowrt());
        self.begin(store, arguments, turn)
    }

    #[inline]
    fn begin<T: CowrtView>(
        &self,
        store: &mut StoreContextMut<T>,
        arguments: impl PassAs<P>,
        turn: Turn,
    ) -> Result<Begun<R>, GuestError> {
        let attempt = self.attempt(store, arguments, turn)?;
        attempt.or_else(|refused| self.insist(store, refused, turn))
    }

    #[cold]
    fn insist<T: CowrtView>(
        &self,
        store: &mut StoreContextMut<T>,
        mut refused: Box<Refused>,
        turn: Turn,
    ) -> Result<Begun<R>, GuestError> {
        loop {
            driver::run_slice(store)?;
            match self.retry(store, refused, turn)? {
                Ok(begun) => return Ok(begun),
                Err(again) => refused = again,
            }
        }
    }

    #[inline]
    fn attempt<T: CowrtView>(
        &self,
        store: &mut StoreContextMut<T>,
        arguments: impl PassAs<P>,
        turn: Turn,
    ) -> Result<Attempt<R>, GuestError> {
        if store.data_mut().cowrt().depth >= MAX_NESTING {
            return Err(GuestError::Usage("calls into a guest nest at most 32 deep"));
        }
        driver::read_any_mail(store)?;
        let mut slots = Slots::new();
        let loans = values::lend(store, arguments, &mut slots)?;
        self.enter(store, &slots, loans, turn)
    }

    #[cold]
    fn retry<T: CowrtView>(
        &self,
        store: &mut StoreContextMut<T>,
        mut refused: Box<Refused>,
        turn: Turn,
    ) -> Result<Attempt<R>, GuestError> {
        let loans = refused.take_loans(store.data_mut().cowrt())?;
        let attempt = self.enter(store, &refused.arguments, loans, turn)?;
        Ok(attempt.map_err(|again| again.after(&refused)))
    }

    #[inline]
    fn enter<T: CowrtView>(
        &self,
        store: &mut StoreContextMut<T>,
        arguments: &Slots,
        loans: Loans,
        turn: Turn,
    ) -> Result<Attempt<R>, GuestError> {
        let mut slots = arguments.clone();
        port::set_mode(store, turn.mode, turn.slice);
        entry::call(store, self.function, &mut slots)?;
        if let Some(port) = store.data_mut().cowrt().port {
            let mut fields = port.open(store);
            match fields.take_state() {
                state::RETURNED => {}
                state::BUSY => {
                    return Ok(Err(Refused::new(store.data_mut().cowrt(), arguments, loans)));
                }
                state => {
                    let goroutine = fields.goroutine();
                    return Self::not_returned(store, state, goroutine, loans).map(Ok);
                }
            }
        }
        let results = R::lift(&mut Reader::new(slots.values(), store));
        loans.end(store)?;
        if self.is_main {
            store.data_mut().cowrt().end(GuestError::Exit(0));
        }
        results.map(|results| Ok(Begun::Returned(results)))
    }

    #[cold]
    fn not_returned<T: CowrtView>(
        store: &mut StoreContextMut<T>,
        state: u32,
        goroutine: u64,
        loans: Loans,
    ) -> Result<Begun<R>, GuestError> {
        match state {
            state::RUNNABLE | state::WAITING => {
                Ok(Begun::Pending { goroutine, has_blocked: state == state::WAITING, loans })
            }
            state::ENDED => loans.end(store).and(Err(GuestError::Ended)),
            _ => Err(store.data_mut().cowrt().broke_protocol("a call ended in no known state")),
        }
    }

    #[inline(never)]
    fn register<T: CowrtView>(
        &self,
        store: &mut StoreContextMut<T>,
        goroutine: u64,
        loans: Loans,
    ) -> Result<Call<R>, GuestError> {
        let ctx = store.data_mut().cowrt();
        let deadline = ctx.deadline();
        let (call, deliver) = Call::pending(goroutine, ctx.mailbox.sender.clone());
        let Self { function, is_main, .. } = *self;
        let deliver = Some(deliver);
        let pending = Pending { function, is_main, loans, deadline, overrun: 0, deliver };
        if !ctx.calls.add(goroutine, pending) {
            return Err(ctx.broke_protocol("it gave two calls one goroutine"));
        }
        Ok(call)
    }
}

impl<P, R> Clone for Export<P, R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P, R> Copy for Export<P, R> {}

impl<P, R> fmt::Debug for Export<P, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Export").field(&self.function).finish()
    }
}

/// A command's status, from the outcome of its `_start`.
pub(crate) fn exit_status(outcome: Result<(), GuestError>) -> Result<i32, GuestError> {
    match outcome {
        Ok(()) => Ok(0),
        Err(GuestError::Exit(status)) => Ok(status),
        Err(error) => Err(error),
    }
}
