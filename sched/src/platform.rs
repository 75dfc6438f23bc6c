//! The traits through which the scheduler gets memory and time, and reports roots.
#![allow(unsafe_code)]

use crate::wait::Wait;
use cowrt_collections::Allocator;

/// The scheduler's memory, and the write barrier for the values that it copies.
pub trait Memory: Allocator {
    /// Whether to tell [`wrote`](Self::wrote) of the values that channels copy.
    #[inline(always)]
    fn has_barriers(&self) -> bool {
        false
    }

    /// The write barrier: a value has just been copied to `start`, which may be in any memory.
    ///
    /// # Safety
    ///
    /// The range is readable, and within one object.
    unsafe fn wrote(&mut self, _start: *const u8, _bytes: usize) {}
}

/// The host's clock.
pub trait Host {
    /// Monotonic nanoseconds.
    fn now(&mut self) -> u64;

    /// Blocks for about `nanoseconds`, which is never zero. May return early.
    fn wait(&mut self, nanoseconds: u64);
}

/// Receives the roots of goroutines. Every range is readable while the visit lasts.
pub trait RootVisitor {
    /// The roots that follow are this goroutine's. Only [`crate::Roots::visit_all`] calls this.
    fn goroutine(&mut self, _number: u32, _wait: Wait) {}

    /// The next [`stack`](Self::stack) is this frame's locals.
    fn frame(&mut self, _header: cowrt_abi::frame::Header) {}

    /// A word that may point into an object.
    fn word(&mut self, word: usize);

    /// As [`word`](Self::word), for a word at an unaligned address of a stack.
    #[inline(always)]
    fn odd_word(&mut self, word: usize) {
        self.word(word);
    }

    /// Has [`next_marked`](Self::next_marked) give `token` once what is reported leads to the object that holds
    /// `address`. Returns false if it does so already, if the address is in no collected object, and in doubt.
    fn await_mark(&mut self, _address: usize, _token: u32) -> bool {
        false
    }

    /// One such token. Once there is none, the others are forgotten.
    fn next_marked(&mut self) -> Option<u32> {
        None
    }

    /// Counts the work of reaching a goroutine's record, as that of reading this many bytes.
    fn charge(&mut self, _bytes: usize) {}

    /// Whether the collected object at this address has not been marked so far.
    fn is_unmarked(&mut self, _object: usize) -> bool {
        false
    }

    /// Saved locals or live linear stack, in `start..end`.
    ///
    /// # Safety
    ///
    /// The range is readable.
    unsafe fn stack(&mut self, start: usize, end: usize);

    /// Asks that every store to the segment at `address` be seen by the write barrier from now on, so
    /// that it need not be reported again. Says whether they will be.
    fn watch_stack(&mut self, _address: usize) -> bool {
        false
    }

    /// A goroutine's root chain, which is not empty.
    ///
    /// # Safety
    ///
    /// `head` is as the goroutine left it in its [`Context`](crate::Context).
    unsafe fn chain(&mut self, head: usize);
}
