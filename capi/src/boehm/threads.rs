//! Threads. cowrt knows every goroutine and its stack, so none has to be registered or stopped.
#![allow(unsafe_code)]

use cowrt_runtime::{disable_preemption, enable_preemption};

const SUCCESS: i32 = 0;

/// `struct GC_stack_base`.
type StackBase = *const u8;

type Call = extern "C" fn(*mut u8) -> *mut u8;

#[cfg(feature = "pass")]
mod posix {
    use crate::threads::posix::ThreadAttributes;
    use crate::threads::posix::lifetime::*;
    use cowrt_runtime::threads::Thread;

    #[unsafe(no_mangle)]
    unsafe extern "C" fn GC_pthread_create(
        out: *mut Thread,
        attributes: Option<&ThreadAttributes>,
        body: ThreadBody,
        argument: *mut u8,
    ) -> i32 {
        // SAFETY: both ask the same of the caller.
        unsafe { pthread_create(out, attributes, body, argument) }
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn GC_pthread_join(thread: Thread, out: *mut *mut u8) -> i32 {
        // SAFETY: both ask the same of the caller.
        unsafe { pthread_join(thread, out) }
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn GC_pthread_detach(thread: Thread) -> i32 {
        // SAFETY: both ask the same of the caller.
        unsafe { pthread_detach(thread) }
    }

    #[unsafe(no_mangle)]
    extern "C" fn GC_pthread_cancel(thread: Thread) -> i32 {
        pthread_cancel(thread)
    }

    #[unsafe(no_mangle)]
    extern "C" fn GC_pthread_exit(result: *mut u8) -> ! {
        pthread_exit(result)
    }

    #[cfg(target_os = "wasi")]
    #[unsafe(no_mangle)]
    extern "C" fn GC_pthread_sigmask(how: i32, set: *const u8, old: Option<&mut u8>) -> i32 {
        crate::threads::posix::pthread_sigmask(how, set, old)
    }
}

#[cfg(feature = "pass")]
#[unsafe(no_mangle)]
unsafe extern "C" fn GC_get_stack_base(out: *mut StackBase) -> i32 {
    use cowrt_runtime::threads::{current, stack_of};
    const UNIMPLEMENTED: i32 = 3;
    let Some(stack) = stack_of(current()) else { return UNIMPLEMENTED };
    // SAFETY: the caller gives room for the result.
    unsafe { super::give(out, stack.as_ptr().cast::<u8>().wrapping_add(stack.len())) };
    SUCCESS
}

#[cfg(feature = "pass")]
#[unsafe(no_mangle)]
unsafe extern "C" fn GC_get_my_stackbottom(out: *mut StackBase) -> cowrt_runtime::threads::Thread {
    // SAFETY: the caller gives room for the result.
    unsafe { GC_get_stack_base(out) };
    cowrt_runtime::threads::current()
}

#[unsafe(no_mangle)]
extern "C" fn GC_set_stackbottom(_: *const (), _: *const StackBase) {}

#[unsafe(no_mangle)]
extern "C" fn GC_call_with_stack_base(
    call: extern "C" fn(*mut StackBase, *mut u8) -> *mut u8,
    data: *mut u8,
) -> *mut u8 {
    let mut base: StackBase = core::ptr::null();
    base = (&raw const base).cast();
    call(&raw mut base, data)
}

#[unsafe(no_mangle)]
extern "C" fn GC_do_blocking(call: Call, data: *mut u8) -> *mut u8 {
    call(data)
}

#[unsafe(no_mangle)]
extern "C" fn GC_call_with_gc_active(call: Call, data: *mut u8) -> *mut u8 {
    call(data)
}

#[unsafe(no_mangle)]
extern "C" fn GC_allow_register_threads() {}

#[unsafe(no_mangle)]
extern "C" fn GC_register_my_thread(_: *const StackBase) -> i32 {
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn GC_unregister_my_thread() -> i32 {
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn GC_thread_is_registered() -> i32 {
    1
}

#[unsafe(no_mangle)]
extern "C" fn GC_stop_world_external() {
    disable_preemption();
}

#[unsafe(no_mangle)]
extern "C" fn GC_start_world_external() {
    enable_preemption();
}

/// No other thread helps to mark.
#[unsafe(no_mangle)]
extern "C" fn GC_get_parallel() -> i32 {
    0
}

#[unsafe(no_mangle)]
extern "C" fn GC_set_markers_count(_: u32) {}

#[unsafe(no_mangle)]
extern "C" fn GC_start_mark_threads() {}
