//! The host of a guest that has no WASI: the imports of [`cowrt_abi::host::BARE_MODULE`].
#![allow(unsafe_code)]

use super::{fatal, trap};
use core::alloc::Layout;
use cowrt_sched::{Host, Memory};

mod host {
    imports! {
        "cowrt_host" if target_family = "wasm";

        safe fn now() -> u64;
        safe fn exit(status: u32);
        unsafe fn write(fd: u32, start: *const u8, bytes: usize);
        unsafe fn settings(start: *mut u8, capacity: usize) -> usize;
    }
}

pub use host::write as write_once;

/// There is no libc to define it.
#[unsafe(export_name = "cowrt_errno")]
pub(super) static mut ERRNO: i32 = 0;

/// The host's monotonic clock.
pub struct Clock;

impl Host for Clock {
    fn now(&mut self) -> u64 {
        host::now()
    }

    fn wait(&mut self, _: u64) {
        fatal("a guest without WASI cannot wait unless its host attaches")
    }
}

/// Monotonic nanoseconds.
pub fn now() -> i64 {
    host::now().cast_signed()
}

pub fn write_error(bytes: &[u8]) {
    const STANDARD_ERROR: u32 = 2;
    // SAFETY: the host only reads the slice.
    unsafe { host::write(STANDARD_ERROR, bytes.as_ptr(), bytes.len()) }
}

pub fn exit(status: u8) -> ! {
    host::exit(status.into());
    trap()
}

/// Gives `read` the text of the settings.
pub fn with_settings<T>(memory: &mut impl Memory, read: impl FnOnce(&[u8]) -> T) -> T {
    // SAFETY: with no capacity the host writes nothing.
    let bytes = unsafe { host::settings(core::ptr::null_mut(), 0) };
    let layout = Layout::array::<u8>(bytes).unwrap_or_else(|_| fatal("out of memory"));
    let block = memory.allocate(layout).unwrap_or_else(|_| fatal("out of memory"));
    // SAFETY: the host fills the block, which is released only after the last use.
    unsafe {
        host::settings(block.as_ptr(), bytes);
        let result = read(core::slice::from_raw_parts(block.as_ptr(), bytes));
        memory.release(block, layout);
        result
    }
}
