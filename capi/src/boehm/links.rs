//! Disappearing links.
#![allow(unsafe_code)]

use cowrt_runtime::conservative::link_target;
use cowrt_runtime::{add_link, fatal, object_extent, remove_link};

const SUCCESS: i32 = 0;
const DUPLICATE: i32 = 1;
const NOT_FOUND: i32 = 4;

#[unsafe(no_mangle)]
unsafe extern "C" fn GC_general_register_disappearing_link(
    link: *mut *mut u8,
    target: *const u8,
) -> i32 {
    let result = if link_target(link).is_some() { DUPLICATE } else { SUCCESS };
    // SAFETY: the caller keeps the link writable.
    unsafe { add_link(link, target) };
    result
}

/// The target is the object that holds the link.
#[unsafe(no_mangle)]
unsafe extern "C" fn GC_register_disappearing_link(link: *mut *mut u8) -> i32 {
    let (holder, _) = object_extent(link.cast())
        .unwrap_or_else(|| fatal("GC_register_disappearing_link: the link is in no object"));
    // SAFETY: the link is in a collected object.
    unsafe { GC_general_register_disappearing_link(link, holder) }
}

#[unsafe(no_mangle)]
extern "C" fn GC_unregister_disappearing_link(link: *mut *mut u8) -> i32 {
    remove_link(link).into()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn GC_move_disappearing_link(from: *mut *mut u8, to: *mut *mut u8) -> i32 {
    let Some(target) = link_target(from) else { return NOT_FOUND };
    if from != to {
        if link_target(to).is_some() {
            return DUPLICATE;
        }
        remove_link(from);
        // SAFETY: the caller keeps the new link writable.
        unsafe { add_link(to, target) };
    }
    SUCCESS
}
