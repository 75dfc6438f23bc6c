//! The deferred calls whose [records](Deferred) lie in frames, on the root chain.
#![allow(unsafe_code)]

use cowrt_abi::roots::{DEFERRED_MARK, Deferred, RootFrame, RootMap};

/// The records from `head` down to `end`, or to the end of the chain, latest first.
///
/// # Safety
///
/// `head` is 0, or starts a root chain that stays valid while the result is used.
#[inline]
pub unsafe fn between(head: usize, end: usize) -> impl Iterator<Item = *mut Deferred> {
    let frame_at =
        move |address: usize| (address != 0 && address != end).then_some(address as *mut RootFrame);
    // SAFETY: each frame of a valid chain is readable, and so is its map.
    core::iter::successors(frame_at(head), move |&frame| frame_at(unsafe { (*frame).next }))
        // SAFETY: as above.
        .filter(|&frame| unsafe { (*((*frame).map as *const RootMap)).meta_count } == DEFERRED_MARK)
        .map(<*mut _>::cast)
}

/// Whether the call of one of those records has begun.
///
/// # Safety
///
/// As [`between`].
#[inline(never)]
pub unsafe fn any_begun(head: usize, end: usize) -> bool {
    // SAFETY: the chain is valid, and so is each of its records.
    unsafe { between(head, end).any(|record| (*record).call == 0) }
}
