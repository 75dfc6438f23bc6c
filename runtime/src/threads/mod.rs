//! Threads, each of which is a goroutine with a contiguous stack. [`crate::state::thread`] has their state.
#![cfg(feature = "pass")]

mod cancel;
mod destructors;
mod lifetime;

pub use crate::goroutines::addresses::WordLock;
pub use crate::state::thread::Thread;
pub use cancel::{cancel, cancellable, test_cancel};
pub use destructors::{KEYS, add_destructor, delete_key, key_value, new_key, set_key_value};
pub use lifetime::{
    Cleanup, DEFAULT_STACK_BYTES, Stack, create, detach, exit, join, pop_cleanup, push_cleanup,
    stack_of,
};

use crate::state::attachment::Attachment;
use crate::state::{self, is_marking};
use cowrt_abi::part;

/// The running goroutine's thread.
#[inline]
pub fn current() -> Thread {
    part::threads::link();
    if is_marking() { Thread::MAIN } else { state::with(|runtime| runtime.thread()) }
}

/// The number by which a lock knows the running goroutine as its owner. It is never 0.
#[inline]
pub fn lock_owner() -> u32 {
    state::with(|runtime| runtime.lock_owner())
}

/// The running goroutine's two words for libc++abi. They are null if it has none and none `is_needed`.
#[inline]
pub fn exception_state(is_needed: bool) -> *mut [usize; 2] {
    let attachment = match is_marking() {
        true => Some(Attachment::MAIN),
        false => state::with(|runtime| match is_needed || runtime.scheduler.current().is_none() {
            true => Some(runtime.attachment()),
            false => runtime.existing_attachment(),
        }),
    };
    attachment.map_or(core::ptr::null_mut(), |attachment| attachment.exceptions.as_ptr())
}
