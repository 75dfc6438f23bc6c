//! How news reaches a guest from those who do not hold its store.
//!
//! Letters are read before a call and before a slice, never at a time of the sender's choosing.

use std::collections::VecDeque;
use std::fmt;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, OnceLock, Weak};

use cowrt_abi::host::EVENT_CAPACITY;
use tokio::sync::Notify;
use wasmtime::Engine;

use crate::GuestError;
use crate::limits::Ticker;
use crate::waiting::Finished;

pub(crate) enum Letter {
    /// An import's future is done.
    Finished(Finished),
    /// Nobody waits for the call of this goroutine any more.
    Cancel(u64),
    /// The last handle to this object was dropped.
    Unpin(u32),
    /// The last handle to this buffer was dropped.
    Release(u32),
    Event(Event),
}

#[derive(Clone, Copy)]
pub(crate) struct Event {
    pub kind: u32,
    pub value: u64,
}

/// The senders' side.
pub(crate) struct Address {
    letters: Sender<Letter>,
    /// Cheaper to test than the channel is.
    has_mail: AtomicBool,
    /// Wakes whoever drives the guest.
    pub bell: Notify,
    stopped: AtomicBool,
    /// Wakes a guest that is blocked in WASI.
    pub alarm: Notify,
    /// A single new epoch could be missed by a check that is under way.
    ticker: OnceLock<Arc<Ticker>>,
    /// Those sent and not yet in the guest's queue.
    events: AtomicUsize,
}

impl Address {
    /// A letter to a guest that has ended is dropped.
    pub fn send(&self, letter: Letter) {
        _ = self.letters.send(letter);
        self.has_mail.store(true, SeqCst);
        self.bell.notify_one();
    }
}

/// The store's side.
pub(crate) struct Mailbox {
    pub address: Arc<Address>,
    letters: Option<Receiver<Letter>>,
    /// Events for which the guest's queue has no room yet.
    held: VecDeque<Event>,
    remote: Weak<Link>,
}

impl Mailbox {
    pub fn new() -> Self {
        let (sender, receiver) = mpsc::channel();
        let address = Arc::new(Address {
            letters: sender,
            has_mail: AtomicBool::new(false),
            bell: Notify::new(),
            stopped: AtomicBool::new(false),
            alarm: Notify::new(),
            ticker: OnceLock::new(),
            events: AtomicUsize::new(0),
        });
        Self { address, letters: Some(receiver), held: VecDeque::new(), remote: Weak::new() }
    }

    #[inline]
    pub fn has_mail(&self) -> bool {
        self.address.has_mail.load(SeqCst)
    }

    #[inline]
    pub fn is_stopped(&self) -> bool {
        self.address.stopped.load(Relaxed)
    }

    /// The letters that have come.
    pub fn take(&mut self) -> Vec<Letter> {
        self.address.has_mail.swap(false, SeqCst);
        self.letters.iter().flat_map(Receiver::try_iter).collect()
    }

    /// Drops all letters, now and later.
    pub fn close(&mut self) {
        self.letters = None;
        self.address.stopped.store(true, SeqCst);
        self.address.bell.notify_one();
    }

    pub fn hold(&mut self, event: Event) {
        self.held.push_back(event);
    }

    pub fn first_held(&self) -> Option<Event> {
        self.held.front().copied()
    }

    pub fn drop_first_held(&mut self) {
        self.held.pop_front();
        self.address.events.fetch_sub(1, Relaxed);
    }

    pub fn remote(&mut self, engine: &Engine) -> Remote {
        Remote(self.remote.upgrade().unwrap_or_else(|| {
            let link = Arc::new(Link { address: self.address.clone(), engine: engine.clone() });
            self.remote = Arc::downgrade(&link);
            link
        }))
    }

    pub fn has_remote(&self) -> bool {
        self.remote.strong_count() > 0
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        self.close();
    }
}

/// Reaches a guest from any thread, without its store. [`Guest::remote`](crate::Guest::remote)
/// gives one.
#[derive(Clone)]
pub struct Remote(Arc<Link>);

struct Link {
    address: Arc<Address>,
    engine: Engine,
}

impl Drop for Link {
    /// A blocking call that waits for an event now waits in vain.
    fn drop(&mut self) {
        self.address.bell.notify_one();
    }
}

impl Remote {
    /// Sends an event to the guest's `cowrt_events()`, where it arrives before the next slice.
    ///
    /// Fails with [`GuestError::QueueFull`] if 1,024 wait for room in the guest's own queue, and
    /// with [`GuestError::Stopped`] if the guest has ended.
    pub fn post(&self, kind: u32, value: u64) -> Result<(), GuestError> {
        let address = &self.0.address;
        if address.stopped.load(SeqCst) {
            return Err(GuestError::Stopped);
        }
        let room = |count| (count < EVENT_CAPACITY).then_some(count + 1);
        address.events.fetch_update(Relaxed, Relaxed, room).map_err(|_| GuestError::QueueFull)?;
        address.send(Letter::Event(Event { kind, value }));
        Ok(())
    }

    /// Ends the guest with [`GuestError::Stopped`]. If it is running, that happens at a poll, an
    /// import or an epoch check.
    pub fn stop(&self) {
        let Link { address, engine } = &*self.0;
        address.stopped.store(true, SeqCst);
        address.has_mail.store(true, SeqCst);
        address.bell.notify_one();
        address.alarm.notify_one();
        if engine.get_epoch_interruption() {
            address.ticker.get_or_init(|| Ticker::of(engine));
        }
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Remote").finish_non_exhaustive()
    }
}
