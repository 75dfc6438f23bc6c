//! The calls of libc that can block, for whoever takes over its symbols.
//!
//! Reads and writes go straight to the host unless [`interpose`] has been called. Only that
//! function leads to their suspending code, so the pass leaves stdio's writes alone in a guest that never
//! starts a goroutine. Even without it a sleep may suspend, so as not to hold up a host that drives the
//! guest, and so may a read, if the host has said to [`expect_input`].
#![allow(unsafe_code)]

use super::stdio::File;
use super::transfer::{self, is_alone, is_spurious};
use super::writers::WriteLock;
use super::{poller, wait_for_descriptor};
use crate::goroutines::goroutine::sleep;
use crate::heap::barrier::stored;
use crate::platform::image;
use crate::platform::stream::{self, Errno, Vector};
use crate::state;
use crate::threads::{WordLock, cancellable, pop_cleanup, push_cleanup, test_cancel};
use core::mem::MaybeUninit;
use core::slice::from_raw_parts;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use cowrt_abi::part;
use wasi::{Event, Subscription};

/// Which call it is. Its width gives the handler a type that few functions have: the pass takes an
/// indirect call to lead to every function of its type.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u64)]
pub enum Call {
    /// WASI's `fd_read`.
    Read,
    /// WASI's `fd_write`.
    Write,
    /// WASI's `poll_oneoff`.
    Poll,
    /// libc's `__stdio_read`.
    FileRead,
    /// libc's `__stdio_write`.
    FileWrite,
}

type Handler = unsafe extern "C" fn(usize, usize, usize, usize, Call) -> usize;

/// This is accessed as volatile, or the optimiser would call its one value directly.
static mut HANDLER: Option<Handler> = None;
static mut MAY_SWITCH: Option<bool> = None;
static EXPECTS_INPUT: AtomicBool = AtomicBool::new(false);

/// From now on, these calls may let other goroutines run.
#[inline(always)]
pub fn interpose() {
    unsafe extern "C" {
        fn atexit(function: extern "C" fn()) -> i32;
    }
    if cfg!(feature = "owners") {
        part::standard_streams::link();
    }
    // SAFETY: there is one thread, and no reference to it; `atexit` takes any such function.
    unsafe {
        if (&raw const HANDLER).read_volatile().is_none() {
            (&raw mut HANDLER).write_volatile(Some(handle));
            atexit(poller::stop_switching);
        }
    }
}

/// From now on a read waits in the guest, since the host cannot, and one that is waiting looks again. Returns whether
/// reads may do so by default.
pub fn expect_input() -> bool {
    EXPECTS_INPUT.store(true, Relaxed);
    if part::poller::is_linked() {
        poller::wake_all();
    }
    !image::roots_published()
}

/// Sets whether these calls may switch goroutines. By default they may, unless roots are published:
/// a switch is a safepoint, and such a program has promised nothing at a call of libc.
pub fn set_may_switch(may: bool) {
    // SAFETY: there is one thread, and no reference to the static.
    unsafe { MAY_SWITCH = Some(may) }
}

/// Whether these calls may switch goroutines.
#[inline(always)]
pub fn may_switch() -> bool {
    if cfg!(feature = "owners")
        && (state::is_lent()
            || state::with(|it| it.driver.is_panicking || it.scheduler.current().is_none()))
    {
        return false;
    }
    // SAFETY: there is one thread, and no reference to the static.
    unsafe { MAY_SWITCH }.unwrap_or_else(|| !image::roots_published())
}

macro_rules! blocking_calls {
    ($($name:ident => $call:ident,)*) => {
        $(
            /// The call of WASI's that has this name, for libc and for a program that imports it itself.
            ///
            /// # Safety
            ///
            /// The arguments are what that call needs.
            #[cfg_attr(feature = "owners", cowrt_attributes::never_inlined)]
            #[cfg_attr(not(feature = "owners"), inline)]
            pub unsafe extern "C" fn $name(a: usize, b: usize, c: usize, d: usize) -> usize {
                // SAFETY: the arguments are what the call needs.
                unsafe { call(Call::$call, [a, b, c, d]) }
            }
        )*

        /// In the order of [`cowrt_abi::host::BLOCKING_CALLS`].
        pub const BLOCKING_CALLS: [*const (); 3] = [$($name as _),*];
    };
}

blocking_calls! {
    fd_read => Read,
    fd_write => Write,
    poll_oneoff => Poll,
}

/// Makes a call, with its arguments and result as words.
///
/// # Safety
///
/// The arguments are what that call needs.
#[inline(always)]
pub unsafe fn call(call: Call, [a, b, c, d]: [usize; 4]) -> usize {
    // SAFETY: the words are valid arguments of the call, and only one thread uses the statics.
    unsafe {
        if matches!(call, Call::Read | Call::Write | Call::Poll) {
            test_cancel();
        }
        match (&raw const HANDLER).read_volatile() {
            _ if call == Call::Poll && c != 0 && may_switch() && !is_alone() => {
                poll(from_raw_parts(a as _, c), b as _, &mut *(d as *mut usize)).into()
            }
            Some(handler) if call != Call::Poll && may_switch() => handler(a, b, c, d, call),
            // Not by the handler, whose address in the table would keep it in every guest.
            _ if matches!(call, Call::Read | Call::FileRead)
                && EXPECTS_INPUT.load(Relaxed)
                && may_switch() =>
            {
                if cfg!(feature = "owners") {
                    part::standard_streams::link();
                }
                make_blocking(a, b, c, d, call)
            }
            _ => call_the_host(call, a, b, c, d),
        }
    }
}

#[inline(always)]
unsafe fn call_the_host(call: Call, a: usize, b: usize, c: usize, d: usize) -> usize {
    let (file, data) = (a as *const File, Vector { start: b as *mut u8, length: c });
    // SAFETY: `call` requires that the words are valid arguments of this WASI or stdio function.
    unsafe {
        match call {
            Call::Read | Call::Write => {
                stream::transfer(call == Call::Write, a as u32, b as _, c, d as _).into()
            }
            Call::Poll => stream::poll(a as _, b as _, c, d as _).into(),
            Call::FileRead => (*file)
                .read(data, |into, done| Some(stream::transfer(false, (*file).fd, &into, 1, done))),
            Call::FileWrite => (*file).write(data, |vectors, done| {
                stream::transfer(true, (*file).fd, vectors.as_ptr(), vectors.len(), done)
            }),
        }
    }
}

unsafe extern "C" fn handle(a: usize, b: usize, c: usize, d: usize, call: Call) -> usize {
    // SAFETY: only `call` calls the handler, with its own arguments.
    unsafe { make_blocking(a, b, c, d, call) }
}

/// Makes a call that blocks only its goroutine.
#[inline(always)]
unsafe fn make_blocking(a: usize, b: usize, c: usize, d: usize, call: Call) -> usize {
    let (fd, data) = (a as u32, Vector { start: b as *mut u8, length: c });
    // SAFETY: `call` requires that the words are valid arguments of this WASI or stdio function.
    unsafe {
        let vectors = || Vector::list(b, c);
        match call {
            #[cfg(feature = "owners")]
            Call::Read if fd == 0 => super::standard::read(vectors(), d as _).into(),
            #[cfg(feature = "owners")]
            Call::Write if matches!(fd, 1 | 2) => {
                super::standard::write(fd, vectors(), &mut *(d as *mut usize)).into()
            }
            Call::Read => transfer::read(fd, vectors(), d as _).into(),
            Call::Write => {
                let lock = WriteLock::take_for(fd);
                let error = transfer::write(fd, vectors(), &mut *(d as *mut usize), lock.is_some());
                lock.inspect(|lock| _ = lock.end(true));
                error.into()
            }
            Call::Poll => call_the_host(Call::Poll, a, b, c, d),
            Call::FileRead => read_file(&*(a as *const File), data),
            Call::FileWrite => {
                let file = &*(a as *const File);
                // No data means a flush, which ends a call of stdio.
                let ends_line = c == 0 || data.start.add(c - 1).read() == b'\n';
                let lock = WriteLock::take_for(file.fd);
                let written = file.write(data, |vectors, done| {
                    transfer::write(file.fd, vectors, done, lock.is_some())
                });
                if lock.is_some_and(|lock| lock.end(ends_line)) {
                    file.look_full();
                }
                written
            }
        }
    }
}

/// Readers take turns, so that one who has part of a line gets the rest. The turn ends here, but libc is not
/// preempted, so its caller can take the next one before any other goroutine runs.
///
/// # Safety
///
/// `out` is writable.
#[inline(never)]
unsafe fn read_file(file: &File, out: Vector) -> usize {
    extern "C" fn end_turn(turn: *mut u8) {
        // SAFETY: it is the lock below, which is never freed.
        unsafe { &*turn.cast::<WordLock>() }.release(false);
    }
    if !transfer::must_wait_to_read(file.fd) {
        // SAFETY: `out` is writable.
        return unsafe { fill(file, out, false) };
    }
    let (turn, mut cleanup) = (&WriteLock::of(file.fd).reading, MaybeUninit::uninit());
    turn.take();
    // SAFETY: `out` is writable, and the handler is popped before its frame is left.
    unsafe {
        if part::thread_cancel::is_linked() {
            push_cleanup(
                cleanup.as_mut_ptr(),
                Some(end_turn),
                core::ptr::from_ref(turn).cast_mut().cast(),
            );
        }
        let given = fill(file, out, !file.has_input());
        if part::thread_cancel::is_linked() {
            pop_cleanup(cleanup.as_mut_ptr(), false);
        }
        turn.release(false);
        given
    }
}

/// # Safety
///
/// `out` is writable.
#[inline(never)]
unsafe fn fill(file: &File, out: Vector, mut waits: bool) -> usize {
    loop {
        if core::mem::take(&mut waits) {
            wait_for_descriptor(file.fd, false, -1);
        }
        // SAFETY: `out` is writable, and `into` is either `out` or the file's own buffer.
        let given = unsafe {
            file.read(out, |into, done| {
                let error = stream::transfer(false, file.fd, &into, 1, done);
                waits = is_spurious(error, file.fd);
                (!waits).then_some(error)
            })
        };
        if !waits {
            return given;
        }
    }
}

/// As `poll_oneoff`, which is also how libc sleeps.
///
/// # Safety
///
/// There is room for an event for each subscription.
#[inline(never)]
unsafe fn poll(wanted: &[Subscription], events: *mut Event, done: &mut usize) -> Errno {
    let clocks = wanted.iter().filter_map(|each| Some((stream::time_left(each)?, each.userdata)));
    let (nanoseconds, userdata) = clocks.min_by_key(|clock| clock.0).unzip();
    *done = 0;
    if wanted.iter().all(|each| stream::descriptor_of(each).is_none()) {
        cancellable(|| sleep(nanoseconds.unwrap_or(0).try_into().unwrap_or(i64::MAX)));
        test_cancel();
    } else {
        let deadline =
            nanoseconds.map(|time| crate::platform::now().unsigned_abs().saturating_add(time));
        match poller::wait(wanted, deadline, events, true) {
            Ok(ready) => *done = ready,
            Err(error) => return error,
        }
    }
    if let (0, Some(userdata)) = (*done, userdata) {
        // SAFETY: the clock's subscription has room for an event. Zero means success and a clock.
        unsafe {
            events.write(Event { userdata, ..core::mem::zeroed() });
            stored(events as usize, size_of::<Event>());
        }
        *done = 1;
    }
    0
}
