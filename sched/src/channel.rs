//! Channels, with Go's meaning.
//!
//! A channel is one block that its creator owns, a collected object in cowrt: a header, then a
//! ring of elements. The header holds no pointer to collected memory, and a slot of the ring that
//! holds no element is zero, so the block may be scanned conservatively.
//!
//! Receivers wait only while the ring is empty, senders only while it is full, and nobody waits
//! on a closed channel. Whoever finds a waiter finishes that one's operation too, copying the
//! value directly, so a woken goroutine has nothing left to do.
#![allow(unsafe_code)]

use crate::Memory;
use crate::copy::{copy, zero};
use crate::goroutine::{State, WaitQueue, Waiter, WaiterNode};
use crate::waker::Waker;
use core::cell::Cell;
use core::mem::offset_of;
use core::ptr::NonNull;
use cowrt_abi::part;

const WORD: usize = size_of::<usize>();

/// The size of a channel's elements, and how many it buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChannelShape {
    /// May be zero.
    pub element_bytes: usize,
    /// Zero for an unbuffered channel.
    pub capacity: usize,
}

impl ChannelShape {
    /// The size of the channel's block, unless that overflows.
    #[inline]
    pub fn bytes(self) -> Option<usize> {
        self.element_bytes.checked_next_multiple_of(WORD)?;
        self.stride().checked_mul(self.capacity)?.checked_add(size_of::<Header>())
    }

    /// Whether the block can ever hold a pointer that keeps something alive.
    #[inline]
    pub fn holds_pointers(self) -> bool {
        self.capacity != 0 && self.element_bytes >= WORD
    }

    /// Elements that can hold a pointer start on a word, where a collector looks for it.
    #[inline]
    fn stride(self) -> usize {
        let bytes = self.element_bytes;
        if bytes < WORD { bytes } else { bytes.next_multiple_of(WORD) }
    }
}

struct Header {
    shape: ChannelShape,
    senders: WaitQueue,
    receivers: WaitQueue,
    /// The slot of the oldest element.
    head: Cell<usize>,
    length: Cell<usize>,
    closed: Cell<bool>,
    /// Its embedder sends on it only when asked to, so a receiver must ask before it waits.
    is_lazy: Cell<bool>,
    /// The bytes between the header and the ring.
    padding: u16,
}

/// Points to a channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Channel(NonNull<Header>);

/// How a send ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sent {
    /// The value was taken.
    Done,
    /// The goroutine must suspend.
    Blocked,
    /// The channel is closed.
    Closed,
}

/// How a receive ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Received {
    /// The channel is closed and drained, and the value was zeroed.
    Closed = 0,
    /// The value was written.
    Value = 1,
    /// The goroutine must suspend. Its next turn's result is one of the other two, as a number.
    Blocked,
    /// The channel [is lazy](Channel::make_lazy) and empty, and nothing was done.
    Lazy,
}

/// The channel was already closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Closed;

impl Channel {
    /// Makes an open, empty channel in `block`.
    ///
    /// # Safety
    ///
    /// `block` is zeroed, aligned to a word and [`ChannelShape::bytes`] long. It stays valid while
    /// the channel is used, or reported as a root, and it is used with one scheduler only.
    #[inline]
    pub unsafe fn new(block: NonNull<u8>, shape: ChannelShape) -> Self {
        part::channels::link();
        let header = block.cast::<Header>();
        // SAFETY: the block has room for a header, and zero is right for every other field.
        unsafe { (*header.as_ptr()).shape = shape };
        Self(header)
    }

    /// The size of a header, after which the ring of a [`new`](Self::new) channel starts.
    pub const HEADER_BYTES: usize = size_of::<Header>();

    /// As [`new`](Self::new), with `padding` bytes before the ring.
    ///
    /// # Safety
    ///
    /// The block is longer by that much, and is otherwise as `new` requires.
    #[inline]
    pub unsafe fn padded(block: NonNull<u8>, shape: ChannelShape, padding: u16) -> Self {
        // SAFETY: the block has room for a header, and for the ring after the padding.
        unsafe {
            (*block.cast::<Header>().as_ptr()).padding = padding;
            Self::new(block, shape)
        }
    }

    /// Has [`receive`] never wait on it, and has it seem unbuffered.
    #[inline]
    pub fn make_lazy(self) {
        part::alarms::link();
        self.header().is_lazy.set(true);
    }

    /// Whether it has been made lazy.
    #[inline(always)]
    pub fn is_lazy(self) -> bool {
        self.header().is_lazy.get() && part::alarms::is_linked()
    }

    /// Its [length](Self::length) and [capacity](Self::capacity), as a program is told them.
    #[inline]
    pub fn fullness(self) -> (usize, usize) {
        if self.is_lazy() { (0, 0) } else { (self.length(), self.capacity()) }
    }

    /// The address of its block.
    #[inline]
    pub fn address(self) -> usize {
        self.0.as_ptr() as usize
    }

    #[inline(always)]
    fn header(&self) -> &Header {
        // SAFETY: `new` requires that the block stays valid while the channel is used.
        unsafe { self.0.as_ref() }
    }

    #[inline(always)]
    pub(crate) fn element_bytes(self) -> usize {
        self.header().shape.element_bytes
    }

    /// How many elements are in its buffer.
    #[inline]
    pub fn length(self) -> usize {
        self.header().length.get()
    }

    /// How many elements it buffers.
    #[inline]
    pub fn capacity(self) -> usize {
        self.header().shape.capacity
    }

    /// Whether a goroutine waits to receive.
    #[inline]
    pub fn has_receiver(self) -> bool {
        !self.header().receivers.is_empty()
    }

    /// Where the elements in its buffer are, oldest first.
    pub fn buffered(self) -> impl Iterator<Item = *mut u8> {
        (0..self.length()).map(move |offset| self.slot(offset))
    }

    /// The channel on which a waiter sends or receives.
    #[inline]
    pub(crate) fn of(waiter: &WaiterNode, sends: bool) -> Option<Self> {
        let offset =
            if sends { offset_of!(Header, senders) } else { offset_of!(Header, receivers) };
        NonNull::new(waiter.object().saturating_sub(offset) as *mut Header).map(Self)
    }

    #[inline]
    pub(crate) fn queue(&self, sends: bool) -> &WaitQueue {
        if sends { &self.header().senders } else { &self.header().receivers }
    }

    /// Whether a send, or a receive, would not block.
    #[inline]
    pub(crate) fn is_ready(self, sends: bool) -> bool {
        let buffers = if sends { self.length() < self.capacity() } else { self.length() != 0 };
        buffers || !self.queue(!sends).is_empty() || self.header().closed.get()
    }

    /// The slot `offset` places after the oldest element's. `offset` is below the capacity.
    fn slot(self, offset: usize) -> *mut u8 {
        let header = self.header();
        let to_end = header.shape.capacity - header.head.get();
        let index = if offset < to_end { header.head.get() + offset } else { offset - to_end };
        // SAFETY: `index` is below the capacity, and the ring follows the header.
        unsafe {
            self.0
                .as_ptr()
                .add(1)
                .cast::<u8>()
                .add(usize::from(header.padding) + index * header.shape.stride())
        }
    }

    /// # Safety
    ///
    /// The ring is not full, and `value` is readable for an element.
    #[inline(never)]
    unsafe fn enqueue(self, memory: &mut impl Memory, value: *const u8) {
        let header = self.header();
        let length = header.length.get();
        // SAFETY: `value` holds an element, and the ring is not full, so this slot is free.
        unsafe { self.deliver(memory, value, self.slot(length)) };
        header.length.set(length + 1);
    }

    /// # Safety
    ///
    /// The ring is not empty, and `out` is null or writable for an element.
    unsafe fn dequeue(self, memory: &mut impl Memory, out: *mut u8) {
        let (header, slot) = (self.header(), self.slot(0));
        // SAFETY: the ring is not empty, so the slot holds an element, and `out` can take one.
        unsafe {
            self.deliver(memory, slot, out);
            zero(slot, header.shape.element_bytes);
        }
        let next = header.head.get() + 1;
        header.head.set(if next == header.shape.capacity { 0 } else { next });
        header.length.set(header.length.get() - 1);
    }

    /// # Safety
    ///
    /// `value` is readable for an element, and `out` is null or writable for one.
    #[inline(always)]
    unsafe fn deliver(self, memory: &mut impl Memory, value: *const u8, out: *mut u8) {
        if !out.is_null() {
            let bytes = self.element_bytes();
            // SAFETY: both sides are valid for an element, since `out` is not null.
            unsafe {
                if memory.has_barriers() {
                    copy_with_barrier(memory, value, out, bytes)
                } else {
                    copy(value, out, bytes)
                }
            }
        }
    }

    /// # Safety
    ///
    /// `out` is null or writable for an element.
    #[inline(never)]
    unsafe fn deliver_zero(self, out: *mut u8) {
        if !out.is_null() {
            // SAFETY: `out` is not null, so it is writable for an element.
            unsafe { zero(out, self.element_bytes()) };
        }
    }
}

/// # Safety
///
/// As [`copy`].
#[inline(never)]
unsafe fn copy_with_barrier(memory: &mut impl Memory, from: *const u8, to: *mut u8, bytes: usize) {
    // SAFETY: both sides are valid for `bytes`, and `to` is one element within one object.
    unsafe {
        copy(from, to, bytes);
        memory.wrote(to, bytes);
    }
}

/// Sends from the running goroutine. Without a channel, it blocks for ever.
///
/// # Safety
///
/// `value` is readable for an element until the operation is over.
#[inline(always)]
pub unsafe fn send(
    waker: &mut impl Waker,
    memory: &mut impl Memory,
    channel: Option<Channel>,
    value: *const u8,
) -> Sent {
    let Some(channel) = channel else {
        wait_on(waker, core::ptr::null_mut(), State::Sending).queue.set(None);
        return Sent::Blocked;
    };
    let header = channel.header();
    if let Some(receiver) = header.receivers.pop() {
        // SAFETY: `value` holds an element, and a blocked receiver's `out` is null or writable.
        unsafe {
            rendezvous(
                waker,
                memory,
                channel,
                receiver,
                value,
                receiver.value.get(),
                State::Delivered,
            )
        };
    } else if header.closed.get() {
        return Sent::Closed;
    } else if header.length.get() < header.shape.capacity {
        // SAFETY: `value` holds an element, and the ring is not full.
        unsafe { channel.enqueue(memory, value) };
    } else {
        header.senders.push(wait_on(waker, value.cast_mut(), State::Sending));
        return Sent::Blocked;
    }
    Sent::Done
}

/// Receives for the running goroutine. Without a channel, it blocks for ever.
///
/// # Safety
///
/// `out` is null, or writable for an element until the goroutine goes on.
#[inline(always)]
pub unsafe fn receive(
    waker: &mut impl Waker,
    memory: &mut impl Memory,
    channel: Option<Channel>,
    out: *mut u8,
) -> Received {
    let Some(channel) = channel else {
        wait_on(waker, core::ptr::null_mut(), State::Receiving).queue.set(None);
        return Received::Blocked;
    };
    let header = channel.header();
    // SAFETY: `out` is null or writable, and a blocked sender's value stays readable.
    unsafe {
        if header.length.get() != 0 {
            receive_buffered(waker, memory, channel, out);
        } else if let Some(sender) = header.senders.pop() {
            rendezvous(waker, memory, channel, sender, sender.value.get(), out, State::Ready);
        } else if header.closed.get() {
            channel.deliver_zero(out);
            return Received::Closed;
        } else if channel.is_lazy() {
            return Received::Lazy;
        } else {
            header.receivers.push(wait_on(waker, out, State::Receiving));
            return Received::Blocked;
        }
    }
    Received::Value
}

/// Takes the oldest element, and lets the first sender that waits fill the room.
///
/// # Safety
///
/// As [`Channel::dequeue`].
#[inline(never)]
unsafe fn receive_buffered(
    waker: &mut impl Waker,
    memory: &mut impl Memory,
    channel: Channel,
    out: *mut u8,
) {
    // SAFETY: the ring has an element for `out`, and then room for a blocked sender's value.
    unsafe {
        channel.dequeue(memory, out);
        if let Some(sender) = channel.header().senders.pop() {
            complete(waker, sender, State::Ready);
            channel.enqueue(memory, sender.value.get());
        }
    }
}

/// Sends unless that would block or the channel is closed, on behalf of a timer or the host: a
/// receiver that is woken goes ahead of the run queue. Returns false if it would block.
///
/// # Safety
///
/// `value` is readable for an element.
pub unsafe fn try_send_urgently(
    waker: &mut impl Waker,
    memory: &mut impl Memory,
    channel: Channel,
    value: *const u8,
) -> bool {
    let is_ready = channel.is_ready(true);
    // SAFETY: `value` holds an element, a blocked receiver's `out` is null or writable, and a
    // channel that is ready, open and without receivers has room.
    unsafe {
        if let Some(receiver) = channel.header().receivers.pop() {
            leave_other_queues(waker, receiver);
            waker.mark_dirty(receiver.goroutine);
            waker.run_queue().wake_urgently(receiver.goroutine, State::Delivered);
            channel.deliver(memory, value, receiver.value.get());
        } else if is_ready && !channel.header().closed.get() {
            channel.enqueue(memory, value);
        }
    }
    is_ready
}

/// Empties a channel's buffer.
pub fn drain(waker: &mut impl Waker, memory: &mut impl Memory, channel: Channel) {
    while channel.length() != 0 {
        // SAFETY: the ring is not empty.
        unsafe { receive_buffered(waker, memory, channel, core::ptr::null_mut()) };
    }
}

/// Closes a channel and wakes all who wait on it.
pub fn close(waker: &mut impl Waker, channel: Channel) -> Result<(), Closed> {
    let header = channel.header();
    if header.closed.replace(true) {
        return Err(Closed);
    }
    while let Some(receiver) = header.receivers.pop() {
        // SAFETY: a blocked receiver's `out` stays null or writable.
        unsafe { channel.deliver_zero(receiver.value.get()) };
        complete(waker, receiver, State::Ready);
    }
    while let Some(sender) = header.senders.pop() {
        complete(waker, sender, State::SentOnClosed);
    }
    Ok(())
}

/// Wakes a waiter and copies the value. Any call comes last, so that an engine keeps no register
/// across it.
///
/// # Safety
///
/// As [`Channel::deliver`].
#[inline(always)]
unsafe fn rendezvous(
    waker: &mut impl Waker,
    memory: &mut impl Memory,
    channel: Channel,
    waiter: Waiter,
    value: *const u8,
    out: *mut u8,
    state: State,
) {
    let goroutine = waiter.goroutine;
    // SAFETY: `value` holds an element, and `out` is null or writable for one.
    unsafe {
        if waiter != goroutine.as_waiter() || goroutine.clean.get() {
            return rendezvous_slow(waker, memory, channel, waiter, value, out, state);
        }
        waker.run_queue().wake(goroutine, state);
        channel.deliver(memory, value, out);
    }
}

/// As [`rendezvous`], for a case of a select or a clean goroutine.
#[cold]
#[inline(never)]
unsafe fn rendezvous_slow(
    waker: &mut impl Waker,
    memory: &mut impl Memory,
    channel: Channel,
    waiter: Waiter,
    value: *const u8,
    out: *mut u8,
    state: State,
) {
    complete(waker, waiter, state);
    if waiter.goroutine.clean.get() {
        waker.mark_dirty(waiter.goroutine);
    }
    // SAFETY: `rendezvous` passes a readable `value`, and an `out` that is null or writable.
    unsafe { channel.deliver(memory, value, out) };
}

/// Wakes the goroutine of a waiter that has just left its queue.
#[inline(always)]
fn complete(waker: &mut impl Waker, waiter: Waiter, state: State) {
    leave_other_queues(waker, waiter);
    waker.run_queue().wake(waiter.goroutine, state);
}

#[inline(always)]
fn leave_other_queues(waker: &mut impl Waker, waiter: Waiter) {
    if waiter != waiter.goroutine.as_waiter() && part::select::is_linked() {
        core::hint::cold_path();
        waker.end_select(waiter.goroutine, Some(waiter));
    }
}

#[inline(always)]
fn wait_on(waker: &mut impl Waker, value: *mut u8, state: State) -> Waiter {
    let goroutine = waker.running().goroutine();
    goroutine.state.set(state);
    goroutine.waiter.value.set(value);
    goroutine.as_waiter()
}
