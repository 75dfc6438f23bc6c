//! [`Trace`] for boxed closures and errors, whose contents are unknown.
//!
//! What they point at is a root until the value has been dropped, as in an
//! [`Opaque`](crate::Opaque).

use super::{Leaf, Pointers, Trace, Visitor};
use alloc::boxed::Box;
use core::any::Any;
use core::error::Error;

macro_rules! unknown {
    ($([$($parameter:ident),*] $type:ty;)*) => {$(
        // SAFETY: all that its destructor reads is reached from its words, which it reports as roots.
        unsafe impl<$($parameter: 'static),*> Trace for $type {
            const POINTERS: Pointers = Pointers::NONE;

            #[inline]
            fn trace(&self, visitor: &mut Visitor) {
                visitor.roots(self);
            }
        }
        // SAFETY: as above.
        unsafe impl<$($parameter: 'static),*> Leaf for $type {}
    )*};
}

/// Each trait, with each set of the auto traits.
macro_rules! boxes {
    ($($parameters:tt $bound:path;)*) => {$(
        unknown! {
            $parameters Box<dyn $bound>;
            $parameters Box<dyn $bound + Send>;
            $parameters Box<dyn $bound + Send + Sync>;
        }
    )*};
}

macro_rules! closures {
    ($(($($argument:ident),*))*) => {$(
        boxes! {
            [R $(, $argument)*] Fn($($argument),*) -> R;
            [R $(, $argument)*] FnMut($($argument),*) -> R;
            [R $(, $argument)*] FnOnce($($argument),*) -> R;
        }
    )*};
}

closures!(()(A)(A, B)(A, B, C)(A, B, C, D));

boxes! {
    [] Any;
    [] Error;
}

#[cfg(feature = "std")]
unknown! {
    [] std::io::Error;
}
