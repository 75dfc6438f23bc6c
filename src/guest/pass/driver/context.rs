//! The driver's state, and the machine state that it swaps with each goroutine.
#![allow(unsafe_code)]

use super::Request;
use crate::Body;
use crate::guest::collection::Cause;
use crate::guest::pass::hosted::Calls;
use crate::guest::pass::intrinsics;
use crate::guest::platform::{fatal, image, linker};
use crate::guest::state::Runtime;
use core::alloc::Layout;
use cowrt_abi::frame::Header;
use cowrt_abi::poll::MAX_POLLS;
use cowrt_sched::{Abort, Context, Frames, Id, Memory, Scheduler, Start};

pub struct State {
    pub scheduler: Scheduler,
    pub calls: Calls,
    /// The running goroutine is unwinding so that this collection can run.
    pub collection: Option<Cause>,
    /// The next collection is to find the leaked goroutines.
    pub finds_leaks: bool,
    pub request: Option<Request>,
    /// The abort that is beginning or ending. No collection runs while it is here.
    pub abort: Abort,
    /// Makes the deferred calls of an abort. There is none until a scope has been opened.
    pub abort_handler: Option<Body>,
    /// The deferred call that is about to be made.
    pub next_call: Start,
    /// Calls the finalizers that are due. There is none until one has been set.
    pub finalizing: Option<Body>,
    /// The last goroutine that was started with that body.
    pub finalizer: Id,
    reserve: *mut u8,
}

impl State {
    pub const fn new() -> Self {
        Self {
            scheduler: Scheduler::new(0),
            calls: Calls::NONE,
            collection: None,
            finds_leaks: false,
            request: None,
            abort: Abort::Exit,
            abort_handler: None,
            next_call: Start { body: 0, argument: 0 },
            finalizing: None,
            finalizer: Id(0),
            reserve: core::ptr::null_mut(),
        }
    }

    /// In the slow path, the header of the frame whose poll it is.
    #[inline(always)]
    pub fn polling_frame(&self) -> Header {
        // SAFETY: the reserve is there once a goroutine runs, and has room for any frame.
        unsafe { self.reserve.cast::<Header>().read() }
    }

    /// # Safety
    ///
    /// A goroutine has just unwound, and its frames end at `end`.
    #[inline(always)]
    pub(super) unsafe fn unwound(&self, end: usize) -> Frames {
        // SAFETY: the caller's promise.
        unsafe { Frames::new(self.reserve, end - self.reserve as usize) }
    }
}

/// Sets up what depends on the settings.
pub fn start(runtime: &mut Runtime) {
    runtime.mode.scheduler.set_max_stack_bytes(runtime.settings.max_stack_bytes);
    runtime.mode.scheduler.seed(runtime.settings.seed);
    let layout =
        image::reserve_bytes().and_then(|bytes| Layout::from_size_align(bytes.max(1), 16).ok());
    let layout = layout.unwrap_or_else(|| fatal("the module has not been instrumented"));
    let reserve = runtime.heap.allocate(layout).unwrap_or_else(|_| fatal("out of memory"));
    runtime.mode.reserve = reserve.as_ptr();
    // SAFETY: the block is fresh and never released, and no goroutine has run yet.
    unsafe {
        reserve.write_bytes(0, layout.size());
        intrinsics::start(reserve.as_ptr() as usize, runtime.budget.start(MAX_POLLS));
    }
}

#[inline(always)]
pub fn read_context() -> Context {
    Context {
        stack_pointer: intrinsics::stack_pointer(),
        stack_limit: intrinsics::stack_limit(),
        root_chain: linker::root_chain(),
        errno: linker::get_errno(),
    }
}

/// # Safety
///
/// `context` is as the current goroutine left it, or it is new and has all zeros.
#[inline(always)]
pub unsafe fn load_context(context: Context) {
    // SAFETY: the caller's promise.
    unsafe {
        intrinsics::set_stack_pointer(context.stack_pointer);
        intrinsics::set_stack_limit(context.stack_limit);
    }
    linker::set_root_chain(context.root_chain);
    linker::set_errno(context.errno);
}
