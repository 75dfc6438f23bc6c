//! The parts of the C++ ABI that keep state for a thread. libc++abi has each in an object of its own,
//! which is then not linked.
#![allow(unsafe_code)]

use cowrt_runtime::Body;
use cowrt_runtime::threads::{self, WordLock};

#[unsafe(no_mangle)]
extern "C" fn __cxa_guard_acquire(guard: &WordLock) -> i32 {
    guard.take().into()
}

#[unsafe(no_mangle)]
extern "C" fn __cxa_guard_release(guard: &WordLock) {
    guard.release(true);
}

#[unsafe(no_mangle)]
extern "C" fn __cxa_guard_abort(guard: &WordLock) {
    guard.release(false);
}

#[unsafe(no_mangle)]
extern "C" fn __cxa_get_globals() -> *mut [usize; 2] {
    threads::exception_state(true)
}

#[unsafe(no_mangle)]
extern "C" fn __cxa_get_globals_fast() -> *mut [usize; 2] {
    threads::exception_state(false)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __cxa_thread_atexit(
    destructor: Body,
    object: *mut u8,
    module: *mut u8,
) -> i32 {
    unsafe extern "C" {
        fn __cxa_atexit(destructor: Body, object: *mut u8, module: *mut u8) -> i32;
    }
    if threads::add_destructor(destructor, object) {
        return 0;
    }
    // SAFETY: the main thread's objects last until the program ends.
    unsafe { __cxa_atexit(destructor, object, module) }
}
