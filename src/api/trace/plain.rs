//! [`Trace`] for the types of `core`.

use super::{Leaf, Pointers, Trace, Visitor};
use core::cell::{Cell, RefCell};
use core::marker::PhantomData;
use core::mem::offset_of;
use core::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};
use core::num::*;
use core::ops::Range;
use core::sync::atomic::*;

macro_rules! pointer_free {
    ($([$($generics:tt)*] $($type:ty),*;)*) => {$(pointer_free!(@each [$($generics)*] $($type),*);)*};
    (@each $generics:tt $($type:ty),*) => {$(pointer_free!(@one $generics $type);)*};
    (@one [$($generics:tt)*] $type:ty) => {
        // SAFETY: it owns nothing, and points at no data.
        unsafe impl<$($generics)*> Trace for $type {
            const POINTERS: Pointers = Pointers::NONE;
            #[inline]
            fn trace(&self, _: &mut Visitor) {}
        }
        // SAFETY: as above.
        unsafe impl<$($generics)*> Leaf for $type {}
    };
}

pointer_free! {
    [] (), bool, char, f32, f64, u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize;
    [] NonZeroU8, NonZeroU16, NonZeroU32, NonZeroU64, NonZeroU128, NonZeroUsize;
    [] NonZeroI8, NonZeroI16, NonZeroI32, NonZeroI64, NonZeroI128, NonZeroIsize;
    [] AtomicBool, AtomicU8, AtomicU16, AtomicU32, AtomicU64, AtomicUsize;
    [] AtomicI8, AtomicI16, AtomicI32, AtomicI64, AtomicIsize;
    [] core::any::TypeId, core::cmp::Ordering, core::convert::Infallible, core::time::Duration;
    [] IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6;
    [] crate::raw::Event;
    [T: ?Sized + 'static] PhantomData<T>;
    [R: 'static] fn() -> R;
    [R: 'static, A: 'static] fn(A) -> R;
    [R: 'static, A: 'static, B: 'static] fn(A, B) -> R;
    [R: 'static, A: 'static, B: 'static, C: 'static] fn(A, B, C) -> R;
}

#[cfg(feature = "std")]
pointer_free! {
    [] std::hash::RandomState, std::time::Instant, std::time::SystemTime;
}

pointer_free! {
    [H: 'static] core::hash::BuildHasherDefault<H>;
}

// SAFETY: it may have been borrowed from a leaked `Gc`. So it is a pointer, and a root while a destructor may follow it.
unsafe impl<T: ?Sized> Trace for &'static T {
    const POINTERS: Pointers = Pointers::of_reference::<Self>();

    fn trace(&self, visitor: &mut Visitor) {
        visitor.reference(core::ptr::from_ref(*self).cast());
    }
}
// SAFETY: it is reported as a root.
unsafe impl<T: ?Sized> Leaf for &'static T {}

// SAFETY: it is its value, which has no destructor.
unsafe impl<T: Trace + Copy> Trace for Cell<T> {
    const POINTERS: Pointers = T::POINTERS;

    fn trace(&self, visitor: &mut Visitor) {
        visitor.hurry();
        visitor.visit(&self.get());
    }
}
// SAFETY: as its content.
unsafe impl<T: Leaf + Copy> Leaf for Cell<T> {}

// SAFETY: its value lies somewhere in it, and is not looked into while it is borrowed mutably.
unsafe impl<T: Trace> Trace for RefCell<T> {
    const POINTERS: Pointers =
        Pointers::NONE.with_field_anywhere(size_of::<Self>(), Pointers::of::<T>());
    const ONLY_FREES: bool = true;

    fn trace(&self, visitor: &mut Visitor) {
        visitor.hurry();
        match self.try_borrow() {
            Ok(value) => visitor.visit(&*value),
            Err(_) => visitor.keep(),
        }
    }
}
// SAFETY: as its content.
unsafe impl<T: Leaf> Leaf for RefCell<T> {}

// SAFETY: if it is no larger than its value, that is all of it.
unsafe impl<T: Trace> Trace for Option<T> {
    const POINTERS: Pointers = if size_of::<Self>() == size_of::<T>() {
        Pointers::of::<T>()
    } else {
        Pointers::NONE.with_field_anywhere(size_of::<Self>(), Pointers::of::<T>())
    };
    const ONLY_FREES: bool = true;

    #[inline]
    fn trace(&self, visitor: &mut Visitor) {
        self.iter().for_each(|item| visitor.visit(item));
    }
}
// SAFETY: as its content.
unsafe impl<T: Leaf> Leaf for Option<T> {}

// SAFETY: as the derive would have it.
unsafe impl<T: Trace, E: Trace> Trace for Result<T, E> {
    const POINTERS: Pointers = Pointers::NONE
        .with_field_anywhere(size_of::<Self>(), Pointers::of::<T>())
        .with_field_anywhere(size_of::<Self>(), Pointers::of::<E>());
    const ONLY_FREES: bool = true;

    #[inline]
    fn trace(&self, visitor: &mut Visitor) {
        match self {
            Ok(value) => visitor.visit(value),
            Err(error) => visitor.visit(error),
        }
    }
}
// SAFETY: as its content.
unsafe impl<T: Leaf, E: Leaf> Leaf for Result<T, E> {}

// SAFETY: its elements are all of it.
unsafe impl<T: Trace, const N: usize> Trace for [T; N] {
    const POINTERS: Pointers = Pointers::of::<T>().repeated(size_of::<T>(), N);
    const ONLY_FREES: bool = true;

    #[inline]
    fn trace(&self, visitor: &mut Visitor) {
        self.iter().for_each(|item| visitor.visit(item));
    }
}
// SAFETY: as its content.
unsafe impl<T: Leaf, const N: usize> Leaf for [T; N] {}

macro_rules! structs {
    ($(<$($parameter:ident),*> $type:ty { $($field:tt: $of:ident),* })*) => {$(
        // SAFETY: as the derive would have it.
        unsafe impl<$($parameter: Trace),*> Trace for $type {
            const POINTERS: Pointers =
                Pointers::NONE$(.with_field(offset_of!(Self, $field), Pointers::of::<$of>()))*;
            const ONLY_FREES: bool = true;

            #[inline]
            fn trace(&self, visitor: &mut Visitor) {
                $(visitor.visit(&self.$field);)*
            }
        }
        // SAFETY: as its content.
        unsafe impl<$($parameter: Leaf),*> Leaf for $type {}
    )*};
}

structs! {
    <A> Range<A> { start: A, end: A }
    <A> Wrapping<A> { 0: A }
    <A> core::cmp::Reverse<A> { 0: A }
    <A> (A,) { 0: A }
    <A, B> (A, B) { 0: A, 1: B }
    <A, B, C> (A, B, C) { 0: A, 1: B, 2: C }
    <A, B, C, D> (A, B, C, D) { 0: A, 1: B, 2: C, 3: D }
    <A, B, C, D, E> (A, B, C, D, E) { 0: A, 1: B, 2: C, 3: D, 4: E }
    <A, B, C, D, E, F> (A, B, C, D, E, F) { 0: A, 1: B, 2: C, 3: D, 4: E, 5: F }
    <A, B, C, D, E, F, G> (A, B, C, D, E, F, G) { 0: A, 1: B, 2: C, 3: D, 4: E, 5: F, 6: G }
    <A, B, C, D, E, F, G, H> (A, B, C, D, E, F, G, H) { 0: A, 1: B, 2: C, 3: D, 4: E, 5: F, 6: G, 7: H }
}
