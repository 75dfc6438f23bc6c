//! Waiting on an address, for the atomic operators and for locks that are only a word.
#![allow(unsafe_code)]

use super::sync::{NEVER, note_released, note_taken, wait_until};
use crate::platform::Clock;
use crate::state;
use core::cell::Cell;
use cowrt_attributes::never_suspends;
use cowrt_sched::sync::Addresses;
use cowrt_sched::{Wait, deadline_after};

static mut WAITERS: Addresses = Addresses::new();

fn waiters() -> &'static Addresses {
    let waiters = &raw const WAITERS;
    // SAFETY: there is one thread, and the table changes only through its cells.
    unsafe { &*waiters }
}

#[inline(always)]
fn wait(address: usize, reason: Wait, deadline: u64) -> bool {
    wait_until(deadline, |running| {
        waiters().wait(running, address, reason);
        true
    })
}

#[inline(never)]
fn wake(address: usize, most: usize) -> usize {
    state::with(|runtime| waiters().wake(runtime.scheduler.run_queue(), address, most))
}

/// The wait of `memory.atomic.wait32` and `wait64`, with their result.
pub extern "C" fn atomic_wait(address: usize, nanoseconds: i64) -> u32 {
    const TIMED_OUT: u32 = 2;
    #[never_suspends]
    fn deadline(nanoseconds: i64) -> u64 {
        if nanoseconds < 0 { NEVER } else { deadline_after(&mut Clock, nanoseconds) }
    }
    if wait(address, Wait::Address, deadline(nanoseconds)) { 0 } else { TIMED_OUT }
}

/// Does what `memory.atomic.notify` does.
#[never_suspends]
pub extern "C" fn atomic_notify(address: usize, count: u32) -> u32 {
    wake(address, count as usize) as u32
}

/// A lock that is one word, and that 0 makes new. It may be spent, so that nobody takes it again.
#[derive(Default)]
#[repr(transparent)]
pub struct WordLock(Cell<u32>);

impl WordLock {
    const FREE: u32 = 0;
    /// Compilers test the lowest bit of a static local's guard themselves.
    const SPENT: u32 = 1;
    const TAKEN: u32 = 1 << 8;
    const WAITED_FOR: u32 = 1 << 9;

    /// Takes it if it is free.
    #[inline]
    pub fn try_take(&self) -> bool {
        let is_free = self.0.get() == Self::FREE;
        if is_free {
            self.0.set(Self::TAKEN);
            note_taken(self);
        }
        is_free
    }

    /// Waits while another has it. Returns false if it is then spent, and otherwise takes it.
    #[inline]
    pub fn take(&self) -> bool {
        while self.0.get() >= Self::TAKEN {
            self.0.set(Self::WAITED_FOR);
            wait(self.0.as_ptr() as usize, Wait::Once, NEVER);
        }
        self.try_take()
    }

    /// Releases it, for good if it `is_spent`.
    #[inline]
    pub fn release(&self, is_spent: bool) {
        note_released(self);
        if self.0.replace(if is_spent { Self::SPENT } else { Self::FREE }) == Self::WAITED_FOR {
            wake(self.0.as_ptr() as usize, usize::MAX);
        }
    }
}
