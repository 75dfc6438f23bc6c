//! Finding out what an owner holds.

use crate::api::Trace;
use crate::api::trace::must_visit;
use core::mem::{needs_drop, replace, take};
use core::ptr::{from_mut, from_ref, slice_from_raw_parts};
use cowrt_runtime::rust::{self, Vector};

/// A value is followed through this many buffers by calls, and further from a list.
const MOST_DEPTH: u32 = 16;

/// Items that are yet to be visited.
#[derive(Clone, Copy)]
struct Deferred {
    visit: unsafe fn(&mut Visitor, *const (), usize),
    start: *const (),
    count: usize,
    in_destructor: bool,
}

/// Is shown what a value holds. Only a [`Trace`] that is written by hand uses it.
pub struct Visitor {
    /// What [`finish`](Self::finish) has to do or say, as the bits below.
    news: u8,
    /// The value being visited is a part of one with a destructor, which may read it.
    in_destructor: bool,
    depth: u32,
    round: u32,
    deferred: Vector<Deferred>,
}

const IS_KEPT: u8 = 1;
const HAS_DESTRUCTOR: u8 = 2;
const HAS_DEFERRED: u8 = 4;

/// Visits the owners that the collector hands out.
pub extern "C" fn visit_all(_: *mut u8) {
    Visitor::with(|visitor| {
        while let Some((class, batch)) = rust::next_batch() {
            // SAFETY: the batch is of that class.
            class.visit.inspect(|visit| unsafe { visit(&batch, from_mut(visitor).cast()) });
        }
    });
}

/// Gives back a value that has been received. If a call has received it, its buffers are that call's from now on, and so
/// do not leak if it is cancelled.
#[inline(always)]
pub fn adopted<T: Trace>(value: T) -> T {
    if const { needs_drop::<T>() } && rust::buffers::adopts() {
        Visitor::with(|visitor| {
            visitor.visit(&value);
            visitor.finish();
        });
    }
    value
}

impl Visitor {
    #[inline(always)]
    fn with(work: impl FnOnce(&mut Self)) {
        let (round, deferred) = (rust::round(), Vector::new());
        let mut visitor = Self { news: 0, in_destructor: false, depth: 0, round, deferred };
        work(&mut visitor);
        rust::push(&mut visitor.deferred, None);
    }

    /// Shows it a field or an element.
    #[inline(always)]
    pub fn visit<T: Trace>(&mut self, value: &T) {
        if const { needs_drop::<T>() && !T::ONLY_FREES } {
            self.news |= HAS_DESTRUCTOR;
            let outer = replace(&mut self.in_destructor, true);
            value.trace(self);
            self.in_destructor = outer;
        } else if const { must_visit::<T>() } {
            value.trace(self);
        }
    }

    /// Shows it a field that is not [`Trace`]. If a destructor may read that, what it points at is a root.
    #[inline]
    pub fn opaque<T: 'static>(&mut self, value: &T) {
        if needs_drop::<T>() || self.in_destructor {
            self.hurry();
            self.roots(value);
        }
    }

    /// Has a value dropped, and takes what it points at as roots, since its destructor may follow any pointer there.
    #[inline]
    pub(crate) fn roots<T>(&mut self, value: &T) {
        self.must_drop();
        // SAFETY: it is a reference.
        unsafe { rust::hold(from_ref(value).cast(), size_of::<T>()) };
    }

    /// Whether the value being visited may be read by the destructor of one that it is a part of.
    #[inline(always)]
    pub(crate) fn is_in_destructor(&self) -> bool {
        self.in_destructor
    }

    /// Reports the block of the global allocator that `address` is in.
    ///
    /// # Safety
    ///
    /// The value that is being traced alone owns the block, and traces all that is in it.
    #[inline]
    pub unsafe fn block(&mut self, address: *const u8) {
        self.hurry();
        // SAFETY: that method has the same condition.
        unsafe { self.claim(address) }
    }

    /// Says that the value cannot be looked into now. Its object then survives this collection,
    /// with all that it points at.
    #[inline]
    pub fn keep(&mut self) {
        self.news |= IS_KEPT;
    }

    /// As [`block`](Self::block), for a value that gets no other block while it is shared.
    #[inline(always)]
    pub(crate) unsafe fn claim<T>(&mut self, address: *const T) {
        // SAFETY: the value alone owns the block.
        match unsafe { rust::claim(address.cast()) } {
            Some(true) => {}
            Some(false) => self.keep(),
            None => rust::buffers::adopt(address.cast()),
        }
    }

    /// Says that the value may change while it is shared, and nothing would tell of that.
    #[inline(always)]
    pub(crate) fn hurry(&mut self) {
        rust::hurry();
    }

    /// Says that the value's drop frees something which it cannot claim.
    #[inline(always)]
    pub(crate) fn must_drop(&mut self) {
        self.news |= HAS_DESTRUCTOR;
    }

    /// Reports a `'static` reference, which a destructor may follow.
    #[inline(always)]
    pub(crate) fn reference(&mut self, target: *const u8) {
        if self.in_destructor {
            rust::keep(target);
        }
    }

    /// What a cell must give to [`rust::disturb_claims`] if it changes after this visit.
    #[inline(always)]
    pub(crate) fn round(&self) -> u32 {
        self.round
    }

    /// Visits the items in a buffer, now or before the owner's visit ends.
    #[inline(always)]
    pub(crate) fn items<T: Trace>(&mut self, items: &[T]) {
        if const { must_visit::<T>() } && !items.is_empty() {
            self.descend(items);
        }
    }

    fn descend<T: Trace>(&mut self, items: &[T]) {
        if self.depth < MOST_DEPTH {
            self.depth += 1;
            items.iter().for_each(|item| self.visit(item));
            self.depth -= 1;
            return;
        }
        // SAFETY: it is given these items, which stay in place during the pause.
        let visit = |this: &mut Self, start: *const (), count| unsafe {
            this.descend(&*slice_from_raw_parts(start.cast::<T>(), count))
        };
        let (start, count, in_destructor) =
            (items.as_ptr().cast(), items.len(), self.in_destructor);
        let has_room =
            rust::push(&mut self.deferred, Some(Deferred { visit, start, count, in_destructor }));
        self.news |= if has_room { HAS_DEFERRED } else { IS_KEPT };
    }

    /// Whether the owner's visit needs a call of [`finish`](Self::finish).
    #[inline(always)]
    pub(super) fn has_more(&self) -> bool {
        self.news != 0
    }

    /// Ends an owner's visit. Says whether it is to be kept, and whether it has a destructor.
    pub(super) fn finish(&mut self) -> (bool, bool) {
        while let Some(Deferred { visit, start, count, in_destructor }) = self.deferred.pop() {
            self.in_destructor = in_destructor;
            // SAFETY: `descend` made it of these items.
            unsafe { visit(self, start, count) };
        }
        self.in_destructor = false;
        let news = take(&mut self.news);
        (news & IS_KEPT != 0, news & HAS_DESTRUCTOR != 0)
    }
}
