//! Threads themselves, and their keys.
#![allow(unsafe_code)]

use super::attributes::ThreadAttributes;
use super::time::{Clock, Timespec, timed};
use crate::errno::{EAGAIN, EBUSY, EDEADLK, EINVAL, ENOENT, ENOMEM, ENOTSUP, ERANGE};
use crate::global::{Global, give};
use core::ffi::{CStr, c_char};
use cowrt_runtime::Body;
use cowrt_runtime::sync::NEVER;
use cowrt_runtime::threads::{self, Cleanup, Stack, Thread};

pub type ThreadBody = extern "C" fn(*mut u8) -> *mut u8;

#[unsafe(no_mangle)]
pub unsafe extern "C" fn pthread_create(
    out: *mut Thread,
    attributes: Option<&ThreadAttributes>,
    body: ThreadBody,
    argument: *mut u8,
) -> i32 {
    crate::interpose_libc();
    let &ThreadAttributes { stack, detach_state, .. } =
        attributes.unwrap_or(&ThreadAttributes::DEFAULT);
    // SAFETY: the attributes allow no smaller stack, and the thread cannot end before the next switch.
    unsafe {
        let Some(thread) = threads::create(body, argument, stack) else { return EAGAIN };
        give(out, thread);
        if detach_state != 0 {
            threads::detach(thread);
        }
    }
    0
}

fn is_joinable(thread: Thread) -> bool {
    thread.is_joinable.get() || thread == Thread::MAIN
}

/// Why the caller cannot join a thread, if it cannot.
#[inline(always)]
fn refusal(thread: Thread) -> Option<i32> {
    if thread == threads::current() {
        Some(EDEADLK)
    } else {
        (!is_joinable(thread)).then_some(EINVAL)
    }
}

/// Returns whether the thread had ended by `deadline`.
///
/// # Safety
///
/// The thread is joinable, and `out` is null or writable.
#[inline(always)]
unsafe fn join(thread: Thread, out: *mut *mut u8, deadline: u64) -> bool {
    // SAFETY: POSIX lets only one caller join a thread, and then not use it again.
    unsafe { threads::join(thread, deadline).map(|result| give(out, result)).is_some() }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn pthread_join(thread: Thread, out: *mut *mut u8) -> i32 {
    refusal(thread).unwrap_or_else(|| {
        // SAFETY: the thread is joinable, and the caller gives null or room for its result.
        while !unsafe { join(thread, out, NEVER) } {}
        0
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_timedjoin_np(
    thread: Thread,
    out: *mut *mut u8,
    time: &Timespec,
) -> i32 {
    refusal(thread).unwrap_or_else(|| {
        // SAFETY: the thread is joinable, and the caller gives null or room for its result.
        timed(time, Clock::REAL_TIME, |deadline| unsafe { join(thread, out, deadline) })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_tryjoin_np(thread: Thread, out: *mut *mut u8) -> i32 {
    // SAFETY: the caller gives null or room for the result.
    if thread.has_ended.get() { unsafe { pthread_join(thread, out) } } else { EBUSY }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn pthread_detach(thread: Thread) -> i32 {
    if !is_joinable(thread) {
        return EINVAL;
    }
    // SAFETY: POSIX lets the caller use the handle only while the thread runs.
    unsafe { threads::detach(thread) };
    0
}

#[unsafe(no_mangle)]
pub extern "C" fn pthread_exit(result: *mut u8) -> ! {
    threads::exit(result)
}

#[unsafe(no_mangle)]
extern "C" fn pthread_self() -> Thread {
    threads::current()
}

#[unsafe(no_mangle)]
extern "C" fn pthread_equal(one: usize, other: usize) -> i32 {
    (one == other).into()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_getattr_np(thread: Thread, attributes: *mut ThreadAttributes) -> i32 {
    let Some(stack) = threads::stack_of(thread) else { return ENOTSUP };
    let mut found = ThreadAttributes::DEFAULT;
    found.stack = Stack { start: stack.cast().as_ptr(), bytes: stack.len() };
    found.detach_state = (!is_joinable(thread)).into();
    // SAFETY: the caller gives room for them.
    unsafe { give(attributes, found) };
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_setname_np(thread: Thread, name: *const c_char) -> i32 {
    // SAFETY: the caller gives a string.
    let (name, mut padded) = (unsafe { CStr::from_ptr(name) }.to_bytes_with_nul(), [0; _]);
    let Some(place) = padded.get_mut(..name.len()) else { return ERANGE };
    place.copy_from_slice(name);
    thread.name.set(padded);
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_getname_np(thread: Thread, out: *mut [u8; 16], bytes: usize) -> i32 {
    if bytes < size_of_val(&thread.name) {
        return ERANGE;
    }
    // SAFETY: the caller gives that much room.
    unsafe { out.write(thread.name.get()) };
    0
}

#[unsafe(no_mangle)]
pub extern "C" fn pthread_cancel(thread: Thread) -> i32 {
    threads::cancel(thread);
    0
}

#[unsafe(no_mangle)]
extern "C" fn pthread_testcancel() {
    threads::test_cancel();
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_setcancelstate(is_disabled: u32, old: *mut i32) -> i32 {
    if is_disabled > 1 {
        return EINVAL;
    }
    let was_disabled = threads::current().cancellation.is_disabled.replace(is_disabled == 1);
    // SAFETY: the caller gives null or room for it.
    unsafe { give(old, was_disabled.into()) };
    0
}

/// Cancellation is always deferred.
#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_setcanceltype(is_asynchronous: u32, old: *mut i32) -> i32 {
    // SAFETY: the caller gives null or room for it.
    unsafe { give(old, 0) };
    [0, ENOTSUP].get(is_asynchronous as usize).copied().unwrap_or(EINVAL)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn _pthread_cleanup_push(
    place: *mut Cleanup,
    call: Option<Body>,
    argument: *mut u8,
) {
    // SAFETY: the macro gives a local, and pops it in the same block.
    unsafe { threads::push_cleanup(place, call, argument) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn _pthread_cleanup_pop(place: *mut Cleanup, is_due: i32) {
    // SAFETY: the macro gives what it has pushed.
    unsafe { threads::pop_cleanup(place, is_due != 0) }
}

#[unsafe(no_mangle)]
pub extern "C" fn pthread_key_create(out: &mut u32, destructor: Option<Body>) -> i32 {
    threads::new_key(destructor).map(|key| *out = key as u32).map_or(EAGAIN, |()| 0)
}

#[unsafe(no_mangle)]
pub extern "C" fn pthread_key_delete(key: u32) -> i32 {
    if threads::delete_key(key as usize) { 0 } else { EINVAL }
}

#[unsafe(no_mangle)]
pub extern "C" fn pthread_getspecific(key: u32) -> *mut u8 {
    threads::key_value(key as usize)
}

#[unsafe(no_mangle)]
pub extern "C" fn pthread_setspecific(key: u32, value: *mut u8) -> i32 {
    threads::set_key_value(key as usize, value)
        .map_or(EINVAL, |is_set| if is_set { 0 } else { ENOMEM })
}

/// There is no `fork`, so the handlers are never due.
#[unsafe(no_mangle)]
extern "C" fn pthread_atfork(_: usize, _: usize, _: usize) -> i32 {
    0
}

static CONCURRENCY: Global<i32> = Global::new(0);

#[unsafe(no_mangle)]
extern "C" fn pthread_getconcurrency() -> i32 {
    CONCURRENCY.get()
}

#[unsafe(no_mangle)]
extern "C" fn pthread_setconcurrency(level: i32) -> i32 {
    (level >= 0).then(|| CONCURRENCY.set(level)).map_or(EINVAL, |()| 0)
}

/// A thread has no clock of its own.
#[unsafe(no_mangle)]
extern "C" fn pthread_getcpuclockid(_: Thread, _: *mut u8) -> i32 {
    ENOENT
}

/// Every thread has the policy `SCHED_OTHER` and the priority 0, which are both 0.
#[unsafe(no_mangle)]
extern "C" fn pthread_getschedparam(_: Thread, policy: &mut i32, priority: &mut i32) -> i32 {
    (*policy, *priority) = (0, 0);
    0
}

#[unsafe(no_mangle)]
extern "C" fn pthread_setschedparam(thread: Thread, policy: i32, priority: &i32) -> i32 {
    pthread_setschedprio(thread, policy | priority)
}

#[unsafe(no_mangle)]
extern "C" fn pthread_setschedprio(_: Thread, priority: i32) -> i32 {
    if priority == 0 { 0 } else { ENOTSUP }
}
