//! The [record](Port) that the guest shares with a host that drives it.
#![allow(unsafe_code)]

use cowrt_abi::host::{Port, mode};
use cowrt_abi::part;

// SAFETY: it is all integers. Being zero, it takes no room in a module.
static mut PORT: Port = unsafe { core::mem::zeroed() };

pub const ADDRESS: *const () = (&raw const PORT).cast();

/// Lends it out. `work` calls neither this nor the host, which writes to it.
#[inline(always)]
pub fn with<T>(work: impl FnOnce(&mut Port) -> T) -> T {
    let port = &raw mut PORT;
    // SAFETY: there is one thread, and by the rule above no other reference.
    work(unsafe { &mut *port })
}

/// Whether a component's host is allocating or freeing. It allows no call of an import meanwhile.
#[inline(always)]
pub fn is_canonical() -> bool {
    part::canonical::is_linked() && with(|port| port.mode) == mode::CANONICAL
}

/// Adds to the message as much as there is room for.
pub fn add_to_message(bytes: &[u8]) {
    with(|port| {
        let room = port.message.iter_mut().skip(port.message_length as usize);
        for (slot, &byte) in room.zip(bytes) {
            *slot = byte;
            port.message_length += 1;
        }
    });
}
