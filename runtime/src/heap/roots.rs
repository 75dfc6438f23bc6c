//! Pins, registered ranges and the root chain.
#![allow(unsafe_code)]

use crate::platform::{linker, or_fatal};
use crate::state;

/// Makes the object that holds `address` a root until it is unpinned as often.
pub fn pin(address: *const u8) {
    or_fatal(state::with(|runtime| runtime.heap.ready().registry().pin(address.into())));
}

/// Undoes one [`pin`].
pub fn unpin(address: *const u8) {
    or_fatal(state::with(|runtime| runtime.heap.ready().registry().unpin(address.into())));
}

/// Makes every aligned word of the range a root.
///
/// # Safety
///
/// The range stays readable until it is removed.
pub unsafe fn add_roots(start: *const u8, size: usize) {
    // SAFETY: the range stays readable until it is removed.
    or_fatal(state::with(|runtime| unsafe {
        runtime.heap.ready().registry().add_range(start.into(), size)
    }));
}

/// Removes the range that was added with this start.
pub fn remove_roots(start: *const u8) {
    or_fatal(state::with(|runtime| runtime.heap.ready().registry().remove_range(start.into())));
}

/// The head of the running goroutine's root chain.
#[inline]
pub fn root_chain() -> *mut u8 {
    linker::root_chain() as *mut u8
}

/// Sets the head of the running goroutine's root chain.
///
/// # Safety
///
/// `head` is null, or starts a chain of [frames](cowrt_abi::roots) that are all still valid.
#[inline]
pub unsafe fn restore_root_chain(head: *mut u8) {
    linker::set_root_chain(head as usize);
}
