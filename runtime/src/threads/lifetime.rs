//! How threads are created, end and are joined.
#![allow(unsafe_code)]

use super::destructors::run_destructors;
use super::{cancellable, current, test_cancel};
use crate::goroutines::{abort, sync};
use crate::mode::{Active, Mode};
use crate::platform::image;
use crate::state::attachment::Attachment;
use crate::state::stacks::ALIGN;
use crate::state::thread::Thread;
use crate::state::{self, Body, Cause, Runtime, start};
use crate::tools;
use core::ptr::{NonNull, null_mut};
use cowrt_attributes::never_suspends;
use cowrt_sched::Id;

/// The stack of a thread that asks for no size. It is what `main` has by default.
pub const DEFAULT_STACK_BYTES: usize = 1 << 20;

/// Beside this many other threads, such a thread gets [`CROWDED_STACK_BYTES`] instead, or a few thousand
/// would fill a 32-bit memory. Like any stack, that goes on in segments.
const CROWD: usize = 256;
const CROWDED_STACK_BYTES: usize = 32 << 10;

type ThreadBody = extern "C" fn(*mut u8) -> *mut u8;

/// The stack that a thread asks for.
#[derive(Clone, Copy)]
pub struct Stack {
    /// The program's own memory for it, or null.
    pub start: *mut u8,
    /// Its size, or 0 for the default.
    pub bytes: usize,
}

/// Starts a thread that calls `body(argument)`, unless there is no memory for it.
///
/// # Safety
///
/// A size that is given is at least 64 bytes, and memory that is given is the thread's until it has ended.
#[inline]
pub unsafe fn create(body: ThreadBody, argument: *mut u8, stack: Stack) -> Option<Thread> {
    #[never_suspends]
    fn attempt(
        body: ThreadBody,
        argument: *mut u8,
        start: *mut u8,
        bytes: usize,
    ) -> Option<Thread> {
        state::with(|runtime| {
            let thread = Thread::new(&mut runtime.heap)?;
            thread.body.set(Some(body));
            thread.set_value(&mut runtime.heap, argument);
            launch(runtime, thread, Stack { start, bytes }).map(|()| thread)
        })
    }
    state::with(tools::safepoint);
    let attempt = || attempt(body, argument, stack.start, stack.bytes);
    attempt().or_else(|| {
        (!image::roots_published()).then(|| Active::collect(Cause::LastResort))?;
        attempt()
    })
}

/// Gives a new thread its stack and its goroutine, or frees it.
fn launch(runtime: &mut Runtime, thread: Thread, asked: Stack) -> Option<()> {
    let Some(attachment) = Attachment::new(runtime, 0, Some(thread)) else {
        thread.remove_user(runtime, Id(0));
        return None;
    };
    let Runtime { heap, scheduler, threads, settings, .. } = runtime;
    let stack = if asked.start.is_null() {
        let is_crowded = threads.created.count() >= CROWD;
        let default = if is_crowded { CROWDED_STACK_BYTES } else { DEFAULT_STACK_BYTES };
        let bytes = if asked.bytes == 0 { default } else { asked.bytes };
        let bytes = bytes.min(settings.max_stack_bytes.max(CROWDED_STACK_BYTES));
        thread.owns_stack.set(true);
        bytes.checked_next_multiple_of(ALIGN).and_then(|it| threads.spare_stacks.take(heap, it))
    } else {
        let skipped = asked.start.align_offset(ALIGN);
        let bytes = (asked.bytes - skipped) / ALIGN * ALIGN;
        NonNull::new(core::ptr::slice_from_raw_parts_mut(asked.start.wrapping_add(skipped), bytes))
    };
    let spawned = stack.and_then(|stack| {
        thread.stack.set(Some(stack));
        _ = threads.created.add(scheduler.run_queue(), 1);
        scheduler.running().note_sharing();
        // SAFETY: the stack is aligned and large enough, and is the thread's until its goroutine has ended.
        unsafe { scheduler.spawn_on(heap, start(run, null_mut()), stack, attachment.word()) }.ok()
    });
    let Some(goroutine) = spawned else {
        attachment.release(runtime, thread.goroutine.get());
        return None;
    };
    attachment.set_owner(goroutine);
    thread.goroutine.set(goroutine);
    thread.is_joinable.set(true);
    Some(())
}

extern "C" fn run(_: *mut u8) {
    let thread = current();
    if let Some(body) = thread.body.get() {
        set_result(body(thread.value.replace(null_mut())));
    }
}

#[never_suspends]
fn set_result(value: *mut u8) {
    state::with(|runtime| runtime.thread().set_value(&mut runtime.heap, value));
}

/// Waits for a joinable thread to end, and gives its result, unless `deadline` comes first.
///
/// # Safety
///
/// Nothing else joins or detaches it meanwhile, and after a result the handle is not used again.
#[inline(always)]
pub unsafe fn join(thread: Thread, deadline: u64) -> Option<*mut u8> {
    // SAFETY: the thread is joinable, so its record stays.
    let wait = || unsafe { sync::await_signal(&thread.end, deadline) };
    if !(thread.has_ended.get() || cancellable(wait)) {
        test_cancel();
        return None;
    }
    let result = thread.value.get();
    // SAFETY: the handle is not used again.
    unsafe { detach(thread) };
    Some(result)
}

/// Has a thread freed as soon as it has ended.
///
/// # Safety
///
/// The handle is not used again once the thread has ended.
#[never_suspends]
pub unsafe fn detach(thread: Thread) {
    state::with(|runtime| thread.give_up(&mut runtime.heap));
}

/// The contiguous stack of a thread, which one that was a plain goroutine does not have.
pub fn stack_of(thread: Thread) -> Option<NonNull<[u8]>> {
    if thread == Thread::MAIN {
        state::with(|runtime| runtime.main_stack())
    } else {
        thread.stack.get()
    }
}

/// A handler that is called if its goroutine exits. It lies in the frame that has pushed it.
#[repr(C)]
pub struct Cleanup {
    call: Option<Body>,
    argument: *mut u8,
    outer: *mut Cleanup,
}

/// # Safety
///
/// `place` is writable, and stays so until [`pop_cleanup`] or the goroutine's end.
pub unsafe fn push_cleanup(place: *mut Cleanup, call: Option<Body>, argument: *mut u8) {
    let outer = state::with(Runtime::attachment).cleanups.replace(place.cast()).cast();
    // SAFETY: the place is writable. It is on the running goroutine's stack, so it needs no barrier.
    unsafe { place.write(Cleanup { call, argument, outer }) };
}

/// Removes a handler and those that were pushed after it, and calls it if it `is_due`.
///
/// # Safety
///
/// The running goroutine has pushed it.
#[inline]
pub unsafe fn pop_cleanup(place: *mut Cleanup, is_due: bool) {
    // SAFETY: `push_cleanup` wrote it.
    let Cleanup { call, argument, outer } = unsafe { place.read() };
    state::with(Runtime::attachment).cleanups.set(outer.cast());
    if let Some(call) = call.filter(|_| is_due) {
        call(argument);
    }
}

/// Calls the running goroutine's handlers, and ends it with this result. If it is `main`, the program ends
/// by `exit_program` once all other threads have.
#[inline(never)]
pub fn exit(result: *mut u8) -> ! {
    unsafe extern "C" {
        #[link_name = "exit"]
        safe fn exit_program(status: i32) -> !;
    }
    let thread = current();
    thread.cancellation.is_disabled.set(true);
    set_result(result);
    while let Some(innermost) = NonNull::new(state::with(Runtime::attachment).cleanups.get()) {
        // SAFETY: this goroutine has pushed it, in a frame that has not returned.
        unsafe { pop_cleanup(innermost.as_ptr().cast(), true) };
    }
    let (is_main, others) = state::with(|Runtime { scheduler, calls, threads, .. }| {
        (scheduler.current() == Some(calls.main), &raw const threads.created)
    });
    if !is_main {
        abort::exit();
    }
    run_destructors();
    thread.has_ended.set(true);
    sync::signal(&thread.end, true);
    // SAFETY: the group is static, and changes only through its cells.
    unsafe { sync::wait_for_group(&*others) };
    exit_program(0)
}
