//! Whose turn it is to write to a descriptor.
//!
//! A goroutine that is in the middle of a line goes first if no write is under way, since others
//! would write into the same line. At the end of a line, or after many writes with none, the turn
//! goes to whoever has waited longest.
#![allow(unsafe_code)]

use super::host;
use crate::fatal;
use crate::guest::pass::sync::{self, Condition, Mutex};
use crate::guest::state;
use core::alloc::Layout;
use core::cell::Cell;
use core::ptr::NonNull;
use cowrt_sched::{Memory, Table};

/// After this many writes in a row before a waiter, a buffered writer is made to show each piece
/// of its output, so that the end of its line is seen.
const MANY_OVERTAKES: u32 = 8;

/// After this many the turn passes anyway: the output may have no lines.
const MAX_OVERTAKES: u32 = 64;

#[derive(Default)]
pub struct Turn {
    /// Nobody is suspended while holding it.
    mutex: Mutex,
    is_free: Condition,
    waiters: Cell<u32>,
    overtakes: Cell<u32>,
    is_taken: Cell<bool>,
    /// The next turn is a waiter's.
    is_promised: Cell<bool>,
}

/// One for each descriptor that has needed one. They are never freed.
static mut TURNS: Table<(u32, NonNull<Turn>)> = Table::new();

impl Turn {
    #[inline(never)]
    pub fn of(fd: u32) -> &'static Self {
        let turns = &raw mut TURNS;
        // SAFETY: there is one thread, only this function uses the table, and a turn is never freed.
        unsafe {
            if let Some((_, turn)) = (*turns).iter().find(|(known, _)| *known == fd) {
                return turn.as_ref();
            }
            let turn = state::with(|runtime| runtime.heap.allocate(Layout::new::<Self>()));
            let turn = turn.unwrap_or_else(|_| fatal("out of memory")).cast::<Self>();
            turn.write(Self::default());
            host::push(&mut *turns, (fd, turn));
            turn.as_ref()
        }
    }

    #[inline(never)]
    pub fn take(&'static self) {
        sync::hold();
        let mut waits = self.is_taken.get() || self.is_promised.get();
        while waits {
            self.waiters.update(|count| count + 1);
            // SAFETY: neither is ever freed.
            unsafe {
                sync::lock(&self.mutex);
                sync::wait_for_signal(&self.is_free, &self.mutex);
            }
            sync::unlock(&self.mutex);
            self.waiters.update(|count| count - 1);
            waits = self.is_taken.get();
        }
        self.is_taken.set(true);
        self.is_promised.set(false);
    }

    /// Returns whether the next piece of output must ask for a turn, however small it is.
    pub fn end(&self, at_end_of_line: bool) -> bool {
        sync::let_go();
        let waited_for = self.waiters.get() != 0;
        let promised = waited_for && (at_end_of_line || self.overtakes.get() == MAX_OVERTAKES);
        self.overtakes.update(|count| if waited_for && !promised { count + 1 } else { 0 });
        self.is_taken.set(false);
        self.is_promised.set(promised);
        sync::signal(&self.is_free, false);
        promised || self.overtakes.get() >= MANY_OVERTAKES
    }
}
