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

#[cfg(target_os = "wasi")]
#[unsafe(no_mangle)]
extern "C" fn cowrt_await(status: u32) {
    cowrt_runtime::component::await_call(status);
}

#[cfg(target_os = "wasi")]
#[unsafe(no_mangle)]
extern "C" fn cowrt_await_copy(
    status: u32,
    end: u32,
    cancel: Option<extern "C" fn(u32) -> u32>,
) -> u32 {
    cowrt_runtime::component::await_copy(status, end, cancel)
}
