//! Typed channels.
#![allow(unsafe_code)]

use super::heap::adopted;
use super::{Gc, GcRefCell, Pointers, Trace, Visitor, for_one_thread, select};
use core::fmt;
use core::marker::PhantomData;
use core::mem::{ManuallyDrop, MaybeUninit, needs_drop, offset_of, transmute};
use core::time::Duration;
use cowrt_runtime as runtime;

/// A channel, with Go's meaning. It is collected and `Copy`, so to drop it does not close it.
///
/// ```
/// use cowrt::Channel;
///
/// let lines = Channel::new(0);
/// cowrt::spawn(move || {
///     (1..=3).for_each(|number| lines.send(format!("line {number}")));
///     lines.close();
/// });
/// assert_eq!(lines.into_iter().last().as_deref(), Some("line 3"));
/// ```
pub struct Channel<T> {
    /// The runtime's channel or, if `T` needs dropping, a [`Buffered`].
    object: Gc<()>,
    element: PhantomData<fn(T) -> T>,
}

/// A [`Channel`] that can only be sent on and closed.
pub struct Sender<T>(pub(super) Channel<T>);

/// A [`Channel`] that can only be received from. As an iterator, it ends when that is closed.
pub struct Receiver<T>(pub(super) Channel<T>);

for_one_thread!(Channel<T>);

/// The owner of the values in a channel's buffer, which the runtime moves as bytes.
struct Buffered<T> {
    raw: runtime::Channel,
    /// It is borrowed at each use of the channel, which tells the collector of the change.
    uses: GcRefCell<()>,
    element: PhantomData<T>,
}

// SAFETY: it points at the channel, and stands for the values there. Whoever uses that has this on its stack.
unsafe impl<T: Trace> Trace for Buffered<T> {
    const POINTERS: Pointers =
        Pointers::NONE.with_field(offset_of!(Self, raw), Pointers::all::<usize>());
    const ONLY_FREES: bool = true;

    fn trace(&self, visitor: &mut Visitor) {
        self.uses.trace(visitor);
        for slot in self.raw.buffered().map(|slot| slot.cast::<T>()) {
            // SAFETY: each buffered slot holds a `T`.
            unsafe {
                if slot.is_aligned() { visitor.visit(&*slot) } else { visit_copy(slot, visitor) }
            }
        }
    }
}

/// It is a function of its own so that the copy takes no room on the stack unless it is needed.
#[inline(never)]
unsafe fn visit_copy<T: Trace>(slot: *const T, visitor: &mut Visitor) {
    // SAFETY: the caller's slot holds a `T`, and the copy is not dropped.
    visitor.visit(&*unsafe { slot.cast::<ManuallyDrop<T>>().read_unaligned() });
}

impl<T> Drop for Buffered<T> {
    fn drop(&mut self) {
        // SAFETY: each buffered slot holds a `T`, which is aligned only to a word.
        self.raw.buffered().for_each(|slot| drop(unsafe { slot.cast::<T>().read_unaligned() }));
    }
}

impl<T: Trace> Channel<T> {
    /// A channel that buffers `capacity` values. With 0, each send waits for its receiver.
    pub fn new(capacity: usize) -> Self {
        let raw = runtime::new_channel(size_of::<T>(), capacity);
        // SAFETY: the channel was just made for elements of `T`, and the other object is as new.
        unsafe {
            if const { !needs_drop::<T>() } {
                return Self::from_raw(raw);
            }
            let owner =
                Gc::new(Buffered::<T> { raw, uses: GcRefCell::new(()), element: PhantomData });
            Self { object: Gc::from_ptr(Gc::as_ptr(owner).cast()), element: PhantomData }
        }
    }

    /// # Safety
    ///
    /// Its elements are values of `T`, which needs no dropping.
    pub(super) unsafe fn from_raw(raw: runtime::Channel) -> Self {
        // SAFETY: a channel is the address of its object, or of memory that is never freed.
        Self { object: unsafe { Gc::from_ptr(raw.address() as *const ()) }, element: PhantomData }
    }

    /// The runtime's channel, which may be used for as long as this is borrowed.
    #[inline(always)]
    pub(super) fn raw(&self) -> runtime::Channel {
        // SAFETY: it undoes `new`.
        unsafe {
            if const { !needs_drop::<T>() } {
                return transmute::<*const (), runtime::Channel>(Gc::as_ptr(self.object));
            }
            let owner = &*core::ptr::from_ref(&*self.object).cast::<Buffered<T>>();
            drop(owner.uses.try_borrow_mut());
            owner.raw
        }
    }

    /// Sends a value, and blocks until there is room for it. If the channel is closed, the program
    /// ends with a panic.
    #[inline]
    pub fn send(self, value: T) {
        let value = ManuallyDrop::new(value);
        // SAFETY: the value is an element, and is moved.
        unsafe { runtime::send(Some(self.raw()), (&raw const value).cast()) }
    }

    /// Blocks until there is a value. Gives `None` once the channel is closed and empty.
    #[inline]
    pub fn recv(self) -> Option<T> {
        let mut out = MaybeUninit::<T>::uninit();
        // SAFETY: there is room for an element, and the answer says whether one was written.
        unsafe {
            (runtime::receive_as_word(Some(self.raw()), out.as_mut_ptr().cast()) != 0)
                .then(|| adopted(out.assume_init()))
        }
    }

    /// As [`send`](Self::send), but gives the value back if that would block.
    ///
    /// ```
    /// let channel = cowrt::Channel::new(1);
    /// assert_eq!((channel.try_send(1), channel.try_send(2)), (Ok(()), Err(2)));
    /// assert_eq!((channel.try_recv(), channel.try_recv()), (Some(1), None));
    /// ```
    pub fn try_send(self, value: T) -> Result<(), T> {
        let mut case = select::SendCase::new(self, value);
        select::wait([case.offer()], Some(Duration::ZERO));
        case.into_unsent().map_or(Ok(()), Err)
    }

    /// A value, if there is one now. [`select!`](crate::select!) tells empty from closed.
    pub fn try_recv(self) -> Option<T> {
        let mut case = select::RecvCase::new(self);
        select::wait([case.offer()], Some(Duration::ZERO));
        case.take().flatten()
    }

    /// Says that no more will be sent. To do so twice ends the program with a panic.
    pub fn close(self) {
        // SAFETY: `self` has kept the channel reachable since it was made.
        unsafe { runtime::close(Some(self.raw())) }
    }

    /// How many values are in its buffer.
    pub fn len(self) -> usize {
        self.raw().fullness().0
    }

    /// Whether no value is in its buffer.
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// How many values it buffers.
    pub fn capacity(self) -> usize {
        self.raw().fullness().1
    }

    /// Its sending side.
    pub fn sender(self) -> Sender<T> {
        Sender(self)
    }

    /// Its receiving side.
    pub fn receiver(self) -> Receiver<T> {
        Receiver(self)
    }
}

impl<T: Trace> Sender<T> {
    /// As [`Channel::send`].
    #[inline]
    pub fn send(self, value: T) {
        self.0.send(value);
    }

    /// As [`Channel::try_send`].
    pub fn try_send(self, value: T) -> Result<(), T> {
        self.0.try_send(value)
    }

    /// As [`Channel::close`].
    pub fn close(self) {
        self.0.close();
    }
}

impl<T: Trace> Receiver<T> {
    /// As [`Channel::recv`].
    #[inline]
    pub fn recv(self) -> Option<T> {
        self.0.recv()
    }

    /// As [`Channel::try_recv`].
    pub fn try_recv(self) -> Option<T> {
        self.0.try_recv()
    }
}

impl<T: Trace> Iterator for Receiver<T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        self.recv()
    }
}

impl<T: Trace> IntoIterator for Channel<T> {
    type Item = T;
    type IntoIter = Receiver<T>;

    fn into_iter(self) -> Receiver<T> {
        Receiver(self)
    }
}

macro_rules! handles {
    ($($name:ident => $($field:tt).*;)*) => {$(
        // SAFETY: it is a pointer to a collected object.
        unsafe impl<T: 'static> Trace for $name<T> {
            const POINTERS: Pointers = Pointers::all::<Self>();

            fn trace(&self, _: &mut Visitor) {}
        }

        impl<T> Clone for $name<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $name<T> {}

        impl<T> PartialEq for $name<T> {
            fn eq(&self, other: &Self) -> bool {
                Gc::ptr_eq(self.$($field).*, other.$($field).*)
            }
        }

        impl<T> Eq for $name<T> {}

        impl<T> fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                write!(f, "{}({:p})", stringify!($name), self.$($field).*)
            }
        }
    )*};
}

handles! {
    Channel => object;
    Sender => 0 . object;
    Receiver => 0 . object;
}

macro_rules! sides {
    ($($side:ident),*) => {$(
        impl<T> From<Channel<T>> for $side<T> {
            fn from(channel: Channel<T>) -> Self {
                Self(channel)
            }
        }

        impl<T> From<&Channel<T>> for $side<T> {
            fn from(channel: &Channel<T>) -> Self {
                Self(*channel)
            }
        }

        impl<T> From<&Self> for $side<T> {
            fn from(side: &Self) -> Self {
                *side
            }
        }
    )*};
}

sides!(Sender, Receiver);
