//! Messages to a guest from code that has no access to its store.
//!
//! They are read before a call and before a slice, never at a time of the sender's choosing.

use std::collections::VecDeque;
use std::fmt;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, OnceLock, Weak};

use cowrt_abi::host::EVENT_CAPACITY;
use tokio::sync::Notify;
use wasmtime::Engine;

use crate::GuestError;
use crate::limits::Ticker;
use crate::waiting::Finished;

pub(crate) enum Message {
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
pub(crate) struct Sender {
    messages: mpsc::Sender<Message>,
    /// Cheaper to test than the channel is.
    has_mail: AtomicBool,
    /// Wakes whoever drives the guest.
    pub notify: Notify,
    stopped: AtomicBool,
    /// Wakes a guest that is blocked in WASI.
    pub on_stop: Notify,
    /// A single new epoch could be missed by a check that is under way.
    ticker: OnceLock<Arc<Ticker>>,
    /// Those sent and not yet in the guest's queue.
    events: AtomicUsize,
}

impl Sender {
    /// A message to a guest that has ended is dropped.
    pub fn send(&self, message: Message) {
        _ = self.messages.send(message);
        self.has_mail.store(true, SeqCst);
        self.notify.notify_one();
    }
}

/// The store's side.
pub(crate) struct Mailbox {
    pub sender: Arc<Sender>,
    messages: Option<Receiver<Message>>,
    /// Events for which the guest's queue has no room yet.
    queued: VecDeque<Event>,
    remote: Weak<Link>,
}

impl Mailbox {
    pub fn new() -> Self {
        let (channel, receiver) = mpsc::channel();
        let sender = Arc::new(Sender {
            messages: channel,
            has_mail: AtomicBool::new(false),
            notify: Notify::new(),
            stopped: AtomicBool::new(false),
            on_stop: Notify::new(),
            ticker: OnceLock::new(),
            events: AtomicUsize::new(0),
        });
        Self { sender, messages: Some(receiver), queued: VecDeque::new(), remote: Weak::new() }
    }

    #[inline]
    pub fn has_mail(&self) -> bool {
        self.sender.has_mail.load(SeqCst)
    }

    #[inline]
    pub fn is_stopped(&self) -> bool {
        self.sender.stopped.load(Relaxed)
    }

    /// The messages that have come.
    pub fn take(&mut self) -> Vec<Message> {
        self.sender.has_mail.swap(false, SeqCst);
        self.messages.iter().flat_map(Receiver::try_iter).collect()
    }

    /// Drops all messages, now and later.
    pub fn close(&mut self) {
        self.messages = None;
        self.sender.stopped.store(true, SeqCst);
        self.sender.notify.notify_one();
    }

    pub fn queue_event(&mut self, event: Event) {
        self.queued.push_back(event);
    }

    pub fn first_queued(&self) -> Option<Event> {
        self.queued.front().copied()
    }

    pub fn drop_first_queued(&mut self) {
        self.queued.pop_front();
        self.sender.events.fetch_sub(1, Relaxed);
    }

    pub fn remote(&mut self, engine: &Engine) -> Remote {
        Remote(self.remote.upgrade().unwrap_or_else(|| {
            let link = Arc::new(Link { sender: self.sender.clone(), engine: engine.clone() });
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
    sender: Arc<Sender>,
    engine: Engine,
}

impl Drop for Link {
    /// A blocking call that waits for an event now waits in vain.
    fn drop(&mut self) {
        self.sender.notify.notify_one();
    }
}

impl Remote {
    /// Sends an event to the guest's `cowrt_events()`, where it arrives before the next slice.
    ///
    /// Fails with [`GuestError::QueueFull`] if 1,024 wait for room in the guest's own queue, and
    /// with [`GuestError::Stopped`] if the guest has ended.
    pub fn post(&self, kind: u32, value: u64) -> Result<(), GuestError> {
        let sender = &self.0.sender;
        if sender.stopped.load(SeqCst) {
            return Err(GuestError::Stopped);
        }
        let room = |count| (count < EVENT_CAPACITY).then_some(count + 1);
        sender.events.fetch_update(Relaxed, Relaxed, room).map_err(|_| GuestError::QueueFull)?;
        sender.send(Message::Event(Event { kind, value }));
        Ok(())
    }

    /// Ends the guest with [`GuestError::Stopped`]. If it is running, that happens at a poll, an
    /// import or an epoch check.
    pub fn stop(&self) {
        let Link { sender, engine } = &*self.0;
        sender.stopped.store(true, SeqCst);
        sender.has_mail.store(true, SeqCst);
        sender.notify.notify_one();
        sender.on_stop.notify_one();
        if engine.get_epoch_interruption() {
            sender.ticker.get_or_init(|| Ticker::of(engine));
        }
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Remote").finish_non_exhaustive()
    }
}
