//! What a guest sees of the host that drives it.
#![allow(unsafe_code)]

use cowrt::raw::Channel;

#[unsafe(no_mangle)]
extern "C" fn cowrt_events() -> Channel {
    cowrt::raw::events()
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_cancelled() -> bool {
    cowrt::raw::is_cancelled()
}
