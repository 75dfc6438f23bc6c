//! What a goroutine leaves for the driver when it unwinds, and the machine state that the driver swaps.
#![allow(unsafe_code)]

use super::Body;
use crate::platform::{intrinsics, linker};
use cowrt_abi::frame::Header;
use cowrt_abi::roots::RootMap;
use cowrt_sched::{Abort, Context, Frames, Start, Vector, records};

/// Is given the value of a panic, and gives a C string or null.
pub type PanicText = extern "C" fn(*mut u8) -> *const core::ffi::c_char;

/// Why a collection runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    AllocationLimit,
    /// Stacks, timers, `malloc` or external memory have grown, or the host has asked.
    MemoryPressure,
    /// A request has found no memory.
    LastResort,
    Idle,
    Stress,
    Requested,
    Verification,
    /// The program is about to end, with a message that says what holds the heap.
    OutOfMemory,
}

impl Cause {
    /// Whether it takes a whole collection, whatever the heap would do next.
    pub fn is_whole(self) -> bool {
        !matches!(self, Self::AllocationLimit | Self::MemoryPressure | Self::Idle | Self::Stress)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::AllocationLimit => "allocation limit",
            Self::MemoryPressure => "memory pressure",
            Self::LastResort | Self::OutOfMemory => "last resort",
            Self::Idle => "idle",
            Self::Stress => "stress",
            Self::Requested => "requested",
            Self::Verification => "verification",
        }
    }
}

/// What the running goroutine, which is unwinding, wants of the driver.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Request {
    /// To call the abort handler on top of its frames.
    BeginAbort,
    /// To report its panic, or to end it.
    EndAbort,
    /// To list all goroutines.
    Dump,
    /// To take a heap snapshot.
    Snapshot,
    /// To copy the words of all stacks.
    Stacks,
    /// To call the finalizers that are due, on top of its frames.
    Finalize,
}

pub struct Driver {
    /// The running goroutine is unwinding so that this collection can run.
    pub collection: Option<Cause>,
    /// The next collection is to find the leaked goroutines.
    pub finds_leaks: bool,
    pub request: Option<Request>,
    /// The abort that is beginning or ending. No collection runs while it is here.
    pub abort: Abort,
    /// Makes the deferred calls of an abort. There is none until a scope has been opened.
    pub abort_handler: Option<Body>,
    /// Gives the text of a panic that has none, once nothing has recovered from it.
    pub panic_text: Option<PanicText>,
    /// A stack has passed its limit, so this many more polls are each to take the slow path.
    pub watched_polls: u32,
    /// The import that is returning has failed.
    pub import_failed: bool,
    /// A Rust guest has begun a panic, and nothing may suspend its goroutine.
    pub is_panicking: bool,
    /// The deferred call that is about to be made.
    pub next_call: Start,
    /// The answer to [`Request::Stacks`].
    pub stack_words: Vector<usize>,
    /// Where unwinding writes frames.
    pub unwind_buffer: *mut u8,
}

impl Driver {
    pub const NEW: Self = Self {
        collection: None,
        finds_leaks: false,
        request: None,
        abort: Abort::Exit,
        abort_handler: None,
        panic_text: None,
        watched_polls: 0,
        import_failed: false,
        is_panicking: false,
        next_call: Start { body: 0, argument: 0 },
        stack_words: Vector::new(),
        unwind_buffer: core::ptr::null_mut(),
    };

    /// The handler of an abort that begins at this root chain, if there may be a deferred call.
    ///
    /// # Safety
    ///
    /// The chain is valid.
    #[inline(never)]
    pub unsafe fn handler(&self, chain: usize) -> Option<Body> {
        // SAFETY: the chain is valid, and the handler follows the map of each record.
        self.abort_handler.or_else(|| unsafe {
            let map = (*records::between(chain, 0).next()?).frame.map as *const RootMap;
            map.add(1).cast::<Option<Body>>().read()
        })
    }

    /// In the slow path, the header of the frame whose poll it is.
    #[inline(always)]
    pub fn polling_frame(&self) -> Header {
        // SAFETY: the unwind buffer exists once a goroutine runs, and has room for any frame.
        unsafe { self.unwind_buffer.cast::<Header>().read() }
    }

    /// # Safety
    ///
    /// A goroutine has just unwound, and its frames end at `end`.
    #[inline(always)]
    pub unsafe fn unwound(&self, end: usize) -> Frames {
        // SAFETY: unwinding wrote whole frames from the start of the buffer up to `end`.
        unsafe { Frames::new(self.unwind_buffer, end - self.unwind_buffer as usize) }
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
    // SAFETY: the pointer and the limit describe the current goroutine's stack, or are both 0.
    unsafe {
        intrinsics::set_stack_pointer(context.stack_pointer);
        intrinsics::set_stack_limit(context.stack_limit);
    }
    linker::set_root_chain(context.root_chain);
    linker::set_errno(context.errno);
    super::locals::forget();
}
