//! The parts of [`select!`](crate::select!), for cases that are not known until the program runs.
//!
//! ```
//! use cowrt::Channel;
//! use cowrt::select::{RecvCase, wait_among};
//!
//! let channels: Vec<_> = (0..5).map(|_| Channel::new(1)).collect();
//! channels[3].send('x');
//! let mut cases: Vec<_> = channels.iter().map(RecvCase::new).collect();
//! assert_eq!(wait_among(cases.iter_mut().map(RecvCase::offer), None), Some(3));
//! assert_eq!(cases[3].take(), Some(Some('x')));
//! ```
#![allow(unsafe_code)]

use super::heap::adopted;
use super::time::nanoseconds;
use super::{Receiver, Sender, Trace};
use alloc::vec::Vec;
use core::mem::{MaybeUninit, replace};
use core::time::Duration;
use cowrt_runtime::{self as runtime, Case};

/// Waits until one of several channel operations can go ahead, does it, and runs its arm. Of those
/// that are ready together, each is as likely as any other.
///
/// | Arm | Runs when |
/// |---|---|
/// | `pattern = recv(channel) => ...` | a value has come, or `None` if the channel is closed |
/// | `send(channel, value) => ...` | the value was sent; if another arm runs, it is dropped |
/// | `timeout(duration) => ...` | nothing was ready for that long |
/// | `default => ...` | nothing is ready now |
///
/// `recv(..) if condition` and `send(..) if condition` leave a case out while the condition is
/// false. All arguments are evaluated first, in order. `timeout` or `default` comes last. There may
/// be 40 arms, and more with a higher `recursion_limit`.
///
/// ```
/// use core::time::Duration;
/// use cowrt::{Channel, select};
///
/// let (numbers, quit) = (Channel::new(0), Channel::<()>::new(0));
/// let counter = cowrt::spawn(move || {
///     let mut next = 0;
///     loop {
///         select! {
///             send(numbers, next) if next < 3 => next += 1,
///             _ = recv(quit) => break next,
///         }
///     }
/// });
/// let mut sum = 0;
/// loop {
///     select! {
///         number = recv(numbers) => sum += number.unwrap(),
///         timeout(Duration::from_millis(1)) => break,
///     }
/// }
/// quit.close();
/// assert_eq!((sum, counter.join()), (3, 3));
/// ```
#[macro_export]
macro_rules! select {
    ($($arms:tt)*) => { $crate::select_arms!(@arm [] [] $($arms)*) };
}

/// Carries the offers so far, and the start of the `if` that picks the arm. Each `match` keeps the
/// temporaries of its case alive to the end.
#[doc(hidden)]
#[macro_export]
macro_rules! select_arms {
    (@arm $offers:tt $arms:tt) => {
        $crate::select_arms!(@wait $offers $arms ::core::option::Option::None, ::core::unreachable!())
    };
    (@arm $offers:tt $arms:tt default => $body:expr $(,)?) => {
        $crate::select_arms!(@wait $offers $arms ::core::option::Option::Some(::core::time::Duration::ZERO), $body)
    };
    (@arm $offers:tt $arms:tt timeout($limit:expr) => $body:expr $(,)?) => {
        $crate::select_arms!(@wait $offers $arms ::core::option::Option::Some($limit), $body)
    };
    (@arm $offers:tt $arms:tt send($channel:expr, $value:expr $(,)?) $(if $wanted:expr)? => $($rest:tt)*) => {
        $crate::select_arms!(@body $offers $arms
            ($crate::select::SendCase::new($channel, $value), true $(&& $wanted)?, (), outcome) $($rest)*)
    };
    (@arm $offers:tt $arms:tt $(timeout($limit:expr))? $(default)? => $($rest:tt)*) => {
        ::core::compile_error!("in select!, `timeout` or `default` is the last arm")
    };
    (@arm $offers:tt $arms:tt $pattern:pat = recv($channel:expr) $(if $wanted:expr)? => $($rest:tt)*) => {
        $crate::select_arms!(@body $offers $arms
            ($crate::select::RecvCase::new($channel), true $(&& $wanted)?, $pattern, take) $($rest)*)
    };
    (@body $offers:tt $arms:tt $case:tt { $($body:tt)* } , $($rest:tt)*) => {
        $crate::select_arms!(@case $offers $arms $case { $($body)* }, $($rest)*)
    };
    (@body $offers:tt $arms:tt $case:tt { $($body:tt)* } $($rest:tt)*) => {
        $crate::select_arms!(@case $offers $arms $case { $($body)* }, $($rest)*)
    };
    (@body $offers:tt $arms:tt $case:tt $body:expr $(, $($rest:tt)*)?) => {
        $crate::select_arms!(@case $offers $arms $case $body, $($($rest)*)?)
    };
    (@case [$($offers:tt)*] [$($arms:tt)*] ($case:expr, $wanted:expr, $pattern:pat, $outcome:ident)
        $body:expr, $($rest:tt)*) => {
        match ($case, $wanted) {
            (mut case, wanted) => $crate::select_arms!(@arm
                [$($offers)* case.offer().only_if(wanted),]
                [$($arms)* if let ::core::option::Option::Some(outcome) = case.$outcome() {
                    let $pattern = outcome;
                    $body
                } else]
                $($rest)*),
        }
    };
    (@wait [$($offers:tt)*] [$($arms:tt)*] $limit:expr, $otherwise:expr) => {{
        $crate::select::wait([$($offers)*], $limit);
        $($arms)* { $otherwise }
    }};
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Holds {
    Nothing,
    Value,
    /// The channel is closed.
    End,
}

/// Room for a value that the scheduler moves in or out.
struct Place<T> {
    value: MaybeUninit<T>,
    holds: Holds,
}

impl<T> Place<T> {
    fn take(&mut self) -> Option<Option<T>> {
        match replace(&mut self.holds, Holds::Nothing) {
            Holds::Nothing => None,
            // SAFETY: the value was initialised, and is now marked as moved out.
            Holds::Value => Some(Some(unsafe { self.value.assume_init_read() })),
            Holds::End => Some(None),
        }
    }

    /// An offer that would overwrite a value, or send one twice, is never ready.
    fn offer(&mut self, channel: runtime::Channel, sends: bool) -> Offer<'_> {
        let channel =
            (self.holds == if sends { Holds::Value } else { Holds::Nothing }).then_some(channel);
        let case = Case { channel, value: self.value.as_mut_ptr().cast(), sends };
        Offer { case, holds: &mut self.holds }
    }
}

impl<T> Drop for Place<T> {
    fn drop(&mut self) {
        self.take();
    }
}

/// A receive that can be offered.
pub struct RecvCase<T>(Receiver<T>, Place<T>);

impl<T: Trace> RecvCase<T> {
    /// A receive from a channel or a [`Timer`](crate::time::Timer).
    pub fn new(from: impl Into<Receiver<T>>) -> Self {
        Self(from.into(), Place { value: MaybeUninit::uninit(), holds: Holds::Nothing })
    }

    /// Its offer. Once it has been chosen, it is not ready again before [`take`](Self::take).
    pub fn offer(&mut self) -> Offer<'_> {
        self.1.offer(self.0.0.raw(), false)
    }

    /// If it was chosen, what [`Channel::recv`](crate::Channel::recv) would have given.
    pub fn take(&mut self) -> Option<Option<T>> {
        self.1.take().map(adopted)
    }
}

/// A send that can be offered.
pub struct SendCase<T>(Sender<T>, Place<T>);

impl<T: Trace> SendCase<T> {
    /// A send of `value`.
    pub fn new(to: impl Into<Sender<T>>, value: T) -> Self {
        Self(to.into(), Place { value: MaybeUninit::new(value), holds: Holds::Value })
    }

    /// Its offer. Once it has been chosen, it is never ready again.
    pub fn offer(&mut self) -> Offer<'_> {
        self.1.offer(self.0.0.raw(), true)
    }

    /// The value, unless it was sent.
    pub fn into_unsent(mut self) -> Option<T> {
        self.1.take().flatten()
    }

    #[doc(hidden)]
    pub fn outcome(&mut self) -> Option<()> {
        (self.1.holds == Holds::Nothing).then_some(())
    }
}

/// One of the operations that [`wait`] chooses from.
pub struct Offer<'a> {
    case: Case,
    holds: &'a mut Holds,
}

impl Offer<'_> {
    /// The same, but never ready unless it is `wanted`.
    pub fn only_if(mut self, wanted: bool) -> Self {
        self.case.channel = self.case.channel.filter(|_| wanted);
        self
    }
}

/// Carries out one of the offers, and gives its index. Waits until one is ready, or gives `None`
/// after `limit`.
#[inline]
pub fn wait<const N: usize>(mut offers: [Offer; N], limit: Option<Duration>) -> Option<usize> {
    choose(&offers.each_ref().map(|offer| offer.case), &mut offers, limit)
}

/// As [`wait`], for any number of offers.
pub fn wait_among<'a>(
    offers: impl IntoIterator<Item = Offer<'a>>,
    limit: Option<Duration>,
) -> Option<usize> {
    let mut offers = Vec::from_iter(offers);
    choose(&Vec::from_iter(offers.iter().map(|offer| offer.case)), &mut offers, limit)
}

fn choose(cases: &[Case], offers: &mut [Offer], limit: Option<Duration>) -> Option<usize> {
    // SAFETY: each case's value is a place of its channel's type, which its offer borrows.
    let (chosen, received) = unsafe { runtime::select(cases, limit.map_or(-1, nanoseconds)) };
    let offer = &mut offers[chosen?];
    *offer.holds = match (offer.case.sends, received) {
        (true, _) => Holds::Nothing,
        (false, true) => Holds::Value,
        (false, false) => Holds::End,
    };
    chosen
}
