//! A command without `std`. It exits with what a goroutine sends it.
#![no_std]
#![no_main]

use cowrt::{Channel, Gc};

/// wasi-libc's `_start` calls this.
#[unsafe(no_mangle)]
extern "C" fn __main_void() -> i32 {
    let answer = Channel::new(0);
    cowrt::spawn(move || answer.send(Gc::new(42)));
    cowrt::yield_now();
    cowrt::collect();
    answer.recv().map_or(1, |status| *status)
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    cowrt::raw::fatal("panic")
}
