//! The queue of host events: a buffered channel that lives as long as the guest.
#![allow(unsafe_code)]

use crate::platform::fatal;
use crate::state::{self, Runtime};
use cowrt_abi::host::EVENT_CAPACITY;
use cowrt_abi::part;
use cowrt_sched::{Channel, ChannelShape, channel};

/// What a host has posted. Its meaning is the program's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Event {
    /// Which event it is.
    pub kind: u32,
    /// A number, or the address of an object that the host has pinned.
    pub value: u64,
}

static mut QUEUE: Option<Channel> = None;

fn existing() -> Option<Channel> {
    // SAFETY: there is one thread, and no reference to it.
    unsafe { QUEUE }
}

#[inline(never)]
fn queue(runtime: &mut Runtime) -> Option<Channel> {
    existing().or_else(|| {
        let shape = ChannelShape { element_bytes: size_of::<Event>(), capacity: EVENT_CAPACITY };
        let block = runtime.heap.ready().lasting_buffer(shape.bytes()?)?;
        // SAFETY: the block is zero, fits the shape and is never released, and one thread uses the static.
        unsafe {
            QUEUE = Some(Channel::new(block, shape));
            QUEUE
        }
    })
}

/// The channel of [`Event`]s that the host posts to.
pub fn events() -> Channel {
    part::events::link();
    state::with(queue).unwrap_or_else(|| fatal("out of memory"))
}

pub(super) fn has_receiver() -> bool {
    existing().is_some_and(Channel::has_receiver)
}

/// A guest that has no use for events has no room for them.
pub(super) extern "C" fn post(kind: u32, value: u64) -> u32 {
    if !part::events::is_linked() {
        return 0;
    }
    // An event, with its padding set.
    let event = [u64::from(kind), value];
    state::with(|runtime| {
        // SAFETY: the value is as long as an element.
        queue(runtime).is_some_and(|queue| unsafe {
            channel::try_send_urgently(
                &mut runtime.scheduler,
                &mut runtime.heap,
                queue,
                event.as_ptr().cast(),
            )
        })
    })
    .into()
}
