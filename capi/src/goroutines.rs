//! Goroutines and channels.
#![allow(unsafe_code)]

use cowrt::{Body, Channel, Id};

#[unsafe(no_mangle)]
extern "C" fn cowrt_go(body: Option<Body>, arg: *mut u8) {
    cowrt::go(body.unwrap_or_else(|| cowrt::fatal("a goroutine's body is null")), arg);
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_yield() {
    cowrt::yield_now();
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_current() -> u64 {
    cowrt::current().map_or(0, |id| id.0)
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_park() {
    cowrt::park();
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_unpark(goroutine: u64) {
    cowrt::unpark(Id(goroutine));
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_chan_new(element_size: usize, capacity: usize) -> Channel {
    cowrt::new_channel(element_size, capacity)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cowrt_chan_send(chan: Option<Channel>, value: *const u8) {
    // SAFETY: the caller gives a live channel or null, and an element.
    unsafe { cowrt::send(chan, value) }
}

/// In wasm a C `bool` is this same word. Converting to one would leave work after the suspension.
#[unsafe(no_mangle)]
unsafe extern "C" fn cowrt_chan_recv(chan: Option<Channel>, out: *mut u8) -> usize {
    // SAFETY: the caller gives a live channel or null, and room for an element or null.
    unsafe { cowrt::receive_as_word(chan, out) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cowrt_chan_close(chan: Option<Channel>) {
    // SAFETY: the caller gives a live channel or null.
    unsafe { cowrt::close(chan) }
}
