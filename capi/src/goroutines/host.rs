//! What a guest sees of the host that drives it.
#![allow(unsafe_code)]

use cowrt_runtime::Channel;

#[unsafe(no_mangle)]
extern "C" fn cowrt_events() -> Channel {
    cowrt_runtime::events()
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_cancelled() -> bool {
    cowrt_runtime::is_cancelled()
}
