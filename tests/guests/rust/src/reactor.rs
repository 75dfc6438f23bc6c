//! A reactor without `std`, for `reactor.mjs`. It is the same for every target.
#![no_std]

extern crate alloc;

use alloc::vec::Vec;
use cowrt::sync::Mutex;
use cowrt::time::{Duration, sleep};
use cowrt::{Gc, GcRefCell, Trace};

#[link(wasm_import_module = "host")]
unsafe extern "C" {
    safe fn fetch(key: u32) -> u32;
}

#[derive(Trace)]
struct Counter(GcRefCell<Vec<Gc<u32>>>);

static TOTAL: Mutex<u32> = Mutex::new(0);

#[unsafe(no_mangle)]
extern "C" fn counter_new() -> *const Counter {
    Gc::as_ptr(Gc::new(Counter(Vec::new().into())))
}

/// Waits for the host with the only pointer to an object, and then for a timer.
#[unsafe(no_mangle)]
unsafe extern "C" fn counter_add(counter: *const Counter, key: u32) -> u32 {
    // SAFETY: the host has pinned it.
    let counter = unsafe { Gc::from_ptr(counter) };
    let base = core::hint::black_box(Gc::new(100));
    let fetched = fetch(key);
    sleep(Duration::from_millis(1));
    cowrt::collect();
    counter.0.borrow_mut().push(Gc::new(*base + fetched));
    counter.0.borrow().iter().map(|number| **number).sum()
}

#[unsafe(no_mangle)]
extern "C" fn sum_events(count: u32) -> u64 {
    cowrt::host::events()
        .take(count as usize)
        .map(|event| u64::from(event.kind) * event.value)
        .sum()
}

/// Never returns, so the host cancels it.
#[unsafe(no_mangle)]
extern "C" fn hang() {
    let (owned, never) = (Gc::new(alloc::vec![1]), cowrt::Channel::<()>::new(0));
    *TOTAL.lock() += owned[0];
    never.recv();
}

#[unsafe(no_mangle)]
extern "C" fn total() -> u32 {
    cowrt::collect();
    *TOTAL.lock()
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    cowrt::raw::fatal("panic")
}
