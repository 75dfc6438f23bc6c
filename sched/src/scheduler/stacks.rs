//! The driver's access to the running goroutine's stacks and context.
#![allow(unsafe_code)]

use super::Scheduler;
use crate::{Context, Frames, Headers, Memory, Room, StackError};

impl Scheduler {
    /// Sets the most bytes that one goroutine's saved frames and linear stack may hold.
    pub fn set_max_stack_bytes(&mut self, bytes: usize) {
        self.max_stack_bytes = bytes;
    }

    /// The context that the running goroutine last saved.
    #[inline(always)]
    pub fn context(&self) -> Context {
        self.running().context.get()
    }

    /// The running goroutine's saved frames, below the `unsaved` ones that there was no room for.
    pub fn stack(&self, unsaved: Frames) -> Headers<'_> {
        self.current.as_ref().expect("a goroutine is running").frames.headers(unsaved)
    }

    /// Takes in the running goroutine, which has unwound: records `context`, moves `frames` onto
    /// its saved ones and zeroes where they were. After an error the frames are untouched.
    ///
    /// # Safety
    ///
    /// The context's stack limit is 0 or that of the goroutine's current segment, and its root
    /// chain is one that [`RootVisitor::chain`](crate::RootVisitor::chain) may be given.
    #[inline(always)]
    pub unsafe fn save(
        &mut self,
        memory: &mut impl Memory,
        context: Context,
        frames: Frames,
    ) -> Result<(), StackError> {
        let goroutine = self.running();
        goroutine.context.set(context);
        if goroutine.segments.is_large() {
            // SAFETY: the caller's promise.
            unsafe { goroutine.segments.trim(memory, context.stack_limit, true) };
        }
        if self.swaps_globals() {
            self.save_globals(memory)?;
        }
        if goroutine.frames.try_push(frames) { Ok(()) } else { self.push_frames(memory, frames) }
    }

    #[inline(never)]
    fn push_frames(&mut self, memory: &mut impl Memory, frames: Frames) -> Result<(), StackError> {
        let (goroutine, context) = (self.running(), self.context());
        // SAFETY: the promise made to `save`.
        let linear =
            unsafe { goroutine.segments.depth(context.stack_pointer, context.stack_limit) };
        goroutine.frames.push(memory, frames, self.max_stack_bytes.saturating_sub(linear))
    }

    /// Removes the running goroutine's innermost saved frame, which stays readable until its
    /// frames next change.
    #[inline(always)]
    pub fn pop_frame(&mut self, memory: &mut impl Memory) -> Option<*const u8> {
        self.running().frames.pop(memory)
    }

    /// Where the linear stack of the running goroutine, which is new, may start.
    #[inline]
    pub fn first_room(&self) -> Room {
        self.running().segments.first_room()
    }

    /// Makes room for `bytes` on the running goroutine's linear stack, as
    /// [`Image::grow_stack`](cowrt_abi::image::Image::grow_stack) says. `from` has the true top of
    /// the stack and the current limit.
    ///
    /// # Safety
    ///
    /// The limit is 0 or that of the goroutine's current segment.
    #[inline]
    pub unsafe fn grow_stack(
        &mut self,
        memory: &mut impl Memory,
        from: Room,
        bytes: usize,
    ) -> Result<Room, StackError> {
        let goroutine = self.running();
        let allowance = || self.max_stack_bytes.saturating_sub(goroutine.frames.bytes());
        // SAFETY: the caller's promise.
        unsafe { goroutine.segments.grow(memory, from, bytes, allowance) }
    }

    /// Releases every goroutine's spare segments.
    ///
    /// # Safety
    ///
    /// The running goroutine, if there is one, has not run since it was [saved](Self::save).
    pub unsafe fn release_spare_segments(&mut self, memory: &mut impl Memory) {
        for goroutine in self.all.iter() {
            // SAFETY: every context is up to date, by the caller's promise.
            unsafe { goroutine.segments.trim(memory, goroutine.context.get().stack_limit, false) };
        }
    }
}
