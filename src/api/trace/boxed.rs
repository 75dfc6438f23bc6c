//! [`Trace`] for boxed closures and errors, and for other values whose contents are unknown.
//!
//! If such a value has a destructor, what it points at is a root until that has run, as in an
//! [`Opaque`](crate::Opaque).

use super::{Leaf, Pointers, Trace, Visitor};
use crate::api::JoinHandle;
use crate::api::time::Delayed;
use alloc::boxed::Box;
use core::any::Any;
use core::error::Error;
use core::ptr::from_ref;

macro_rules! unknown {
    ($($trace:path: [$($parameter:ident),*] $type:ty;)*) => {$(
        // SAFETY: all that its destructor reads is reached from its words, which it reports as roots.
        unsafe impl<$($parameter: 'static),*> Trace for $type {
            const POINTERS: Pointers = Pointers::all::<Self>();
            const ONLY_FREES: bool = true;

            #[inline]
            fn trace(&self, visitor: &mut Visitor) {
                $trace(visitor, self);
            }
        }
        // SAFETY: as above, for the destructor of a value that holds it too.
        unsafe impl<$($parameter: 'static),*> Leaf for $type {}
    )*};
}

/// A box whose content has no destructor is a buffer like any other.
#[inline]
#[allow(clippy::borrowed_box)]
fn trait_object<T: ?Sized>(visitor: &mut Visitor, boxed: &Box<T>) {
    if visitor.is_in_destructor() || may_have_destructor::<T>(boxed) {
        visitor.roots(boxed);
    } else if size_of_val::<T>(boxed) != 0 {
        // SAFETY: the box alone owns its block, and what is in that owns nothing.
        unsafe { visitor.claim(from_ref::<T>(boxed).cast::<u8>()) }
    }
}

/// rustc starts a vtable with the destructor, or null for none, and then the size and the alignment. It does not promise
/// that, so whatever looks otherwise may have a destructor.
#[inline]
fn may_have_destructor<T: ?Sized>(object: &T) -> bool {
    const { assert!(size_of::<&T>() == size_of::<[usize; 2]>()) };
    // SAFETY: a reference to a trait object is two pointers.
    let [data, vtable]: [*const [usize; 3]; 2] = unsafe { core::mem::transmute_copy(&object) };
    // SAFETY: the one that is not to the data is to the vtable, which has at least those three entries.
    !core::ptr::addr_eq(data, object)
        || unsafe { *vtable } != [0, size_of_val(object), align_of_val(object)]
}

/// Each trait, with each set of the auto traits.
macro_rules! boxes {
    ($($parameters:tt $bound:path;)*) => {$(
        unknown! {
            trait_object: $parameters Box<dyn $bound>;
            trait_object: $parameters Box<dyn $bound + Send>;
            trait_object: $parameters Box<dyn $bound + Send + Sync>;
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

unknown! {
    Visitor::roots: [T] JoinHandle<T>;
    Visitor::roots: [] Delayed;
}

#[cfg(feature = "std")]
unknown! {
    Visitor::roots: [] std::io::Error;
}
