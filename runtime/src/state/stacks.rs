//! The contiguous stacks of `main` and of threads, each of which is its goroutine's first segment.
#![allow(unsafe_code)]

use super::attachment::Attachment;
use super::{LazyHeap, Runtime, locals};
use crate::platform::{image, intrinsics};
use core::alloc::Layout;
use core::ptr::NonNull;
use cowrt_abi::part;
use cowrt_sched::{Allocator, Room};

/// Both ends of a stack are multiples of this.
pub const ALIGN: usize = 16;

/// The most memory that ended threads leave for the next ones.
const MOST_SPARE_BYTES: usize = 16 << 20;

/// Stacks that are kept, so that a new thread need not have one taken and zeroed.
pub struct SpareStacks([Option<NonNull<[u8]>>; 16]);

impl SpareStacks {
    /// A stack of this many bytes, which is a multiple of [`ALIGN`].
    pub fn take(&mut self, heap: &mut LazyHeap, bytes: usize) -> Option<NonNull<[u8]>> {
        let spare = self.0.iter_mut().find_map(|spare| spare.take_if(|stack| stack.len() == bytes));
        spare.or_else(|| {
            let start = heap.allocate(Layout::from_size_align(bytes, ALIGN).ok()?).ok()?;
            Some(NonNull::slice_from_raw_parts(start, bytes))
        })
    }

    /// # Safety
    ///
    /// The stack came from [`take`](Self::take), and is not used again.
    pub unsafe fn give_back(&mut self, heap: &mut LazyHeap, stack: NonNull<[u8]>) {
        let kept: usize = self.0.iter().flatten().map(|spare| spare.len()).sum();
        match self.0.iter_mut().find(|spare| spare.is_none()) {
            Some(place) if stack.len() <= MOST_SPARE_BYTES - kept => *place = Some(stack),
            // SAFETY: `take` allocated it, and it is not used again.
            _ => unsafe { release(heap, stack) },
        }
    }

    /// Returns them all to the heap.
    pub fn clear(&mut self, heap: &mut LazyHeap) {
        // SAFETY: `take` allocated each, and nothing uses a spare one.
        self.0.iter_mut().flat_map(Option::take).for_each(|stack| unsafe { release(heap, stack) });
    }
}

/// # Safety
///
/// The stack came from [`SpareStacks::take`], and is not used again.
unsafe fn release(heap: &mut LazyHeap, stack: NonNull<[u8]>) {
    // SAFETY: it was allocated with this layout, which was valid then.
    unsafe { heap.release(stack.cast(), Layout::from_size_align_unchecked(stack.len(), ALIGN)) };
}

/// Where the running goroutine's linear stack is.
#[inline(always)]
pub fn room() -> Room {
    Room { top: intrinsics::stack_pointer(), limit: intrinsics::stack_limit() }
}

/// # Safety
///
/// The room is that of the running goroutine, of a stack that none has, or is none.
#[inline(always)]
pub unsafe fn set_room(Room { top, limit }: Room) {
    // SAFETY: whatever runs next may use all of the room.
    unsafe {
        intrinsics::set_stack_pointer(top);
        intrinsics::set_stack_limit(limit);
    }
}

impl Runtime {
    /// As much of the [main stack](cowrt_abi::stack) as the setting `maxstack` allows.
    #[inline(always)]
    pub fn main_stack(&self) -> Option<NonNull<[u8]>> {
        let stack = image::main_stack();
        let bytes = (stack.end - stack.start).min(self.settings.max_stack_bytes) / ALIGN * ALIGN;
        let start = NonNull::new((stack.end - bytes) as *mut u8)?;
        (bytes > Room::OVERHEAD_BYTES).then(|| NonNull::slice_from_raw_parts(start, bytes))
    }

    #[inline(always)]
    fn free_main_stack(&self) -> Option<NonNull<[u8]>> {
        let holder = self.calls.stack_holder;
        self.main_stack().filter(|_| holder.0 == 0 || !self.scheduler.registry().contains(holder))
    }

    /// Starts the new call that has the turn on the main stack, unless an earlier call still has that.
    #[inline(always)]
    pub fn give_call_a_stack(&mut self) {
        let (stack, running) = (self.free_main_stack(), self.scheduler.running());
        let room = match stack.zip(self.scheduler.current()) {
            Some((stack, own)) => {
                self.calls.stack_holder = own;
                if part::threads::is_linked() {
                    running.attachment().inspect(|word| word.set(Attachment::MAIN.word()));
                }
                // SAFETY: the stack is aligned, and no other goroutine has it.
                unsafe { running.lend_stack(&mut self.heap, stack) }
            }
            None => running.first_room(),
        };
        // SAFETY: the room is the goroutine's, or is none.
        unsafe { set_room(room) };
    }

    /// Readies the machine for exports that are no goroutines, now that none has the turn. They too use the
    /// main stack if it is free.
    #[inline(always)]
    pub fn leave_goroutines(&self) {
        let ends = self.free_main_stack().map(|stack| (stack.addr().get(), stack.len()));
        let room = ends.map_or(Room { top: 0, limit: 0 }, |(start, bytes)| Room {
            top: start + bytes,
            limit: start + Room::OVERHEAD_BYTES,
        });
        // SAFETY: no goroutine has this room.
        unsafe { set_room(room) };
        locals::forget();
    }
}
