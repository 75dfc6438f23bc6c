//! The runtime's global state. The collector does not scan it.
#![allow(unsafe_code)]

pub mod attachment;
pub mod borrows;
mod calls;
mod driver;
mod heap;
pub mod locals;
mod nested;
pub mod stacks;
pub mod tasks;
pub mod thread;

pub use calls::Calls;
pub use driver::{Cause, Driver, PanicText, Request, load_context, read_context};
pub use heap::{
    Heap, LazyHeap, RUNS, is_lent, is_marking, refuse_if_marking, while_marking,
    with_heap_for_barrier,
};
pub use nested::Nested;

use crate::platform::intrinsics::HAS_PASS;
use crate::platform::{Line, linker};
use crate::settings::{KNOWN_KEYS, Settings};
use core::ops::Range;
use cowrt_abi::SETTINGS_VARIABLE;
use cowrt_abi::part;
use cowrt_pollbudget::Budget;
use cowrt_sched::{Id, Scheduler, Start};
use tasks::Tasks;
use thread::Threads;

/// The body of a goroutine, or a timer's callback.
pub type Body = extern "C" fn(*mut u8);

/// Says whether it has let go of something, so that another attempt is worthwhile.
pub type OutOfMemoryHandler = extern "C" fn() -> bool;

/// Is given an object, its size, and the bytes allocated since the last that it was given.
pub type Observer = extern "C" fn(*mut u8, usize, u64);

pub struct Runtime {
    pub heap: LazyHeap,
    /// Without the pass it never has a goroutine.
    pub scheduler: Scheduler,
    pub driver: Driver,
    pub calls: Calls,
    pub nested: Nested,
    pub tasks: Tasks,
    pub finalizers: Finalizers,
    pub threads: Threads,
    pub callbacks: Callbacks,
    pub budget: Budget,
    pub settings: Settings,
    /// The settings are read by whatever first depends on them.
    pub has_settings: bool,
    /// Slow paths since `gcstress` last made one collect.
    pub slow_paths: u32,
    /// The work that the next idle pause may do.
    pub idle_budget: u64,
}

pub struct Finalizers {
    /// Calls those that are due. There is none until one has been set.
    pub body: Option<Body>,
    /// The last goroutine that was started with that body.
    pub goroutine: Id,
    /// The goroutine that is calling them, unless it has ended.
    pub caller: Id,
    /// The goroutine that is calling ordered finalizers or those of a Rust guest, or 0 for code outside any.
    pub attendant: Option<Id>,
    /// Frees the coroutine of a dead owner. There is none until a coroutine has an owner.
    pub drop_coroutine: Option<extern "C" fn(*mut u8, *mut u8)>,
    /// Changes whenever a finalizer begins or ends.
    pub steps: u32,
    /// `malloc` has collected, and what it needs may be freed only once they have run.
    pub are_owed: bool,
}

/// The program's callbacks from the slow path of allocation.
pub struct Callbacks {
    pub handler: Option<OutOfMemoryHandler>,
    pub observer: Option<Observer>,
    pub in_handler: bool,
    pub in_observer: bool,
    /// The arguments that the observer is about to be given.
    pub sample: (usize, usize, u64),
}

static mut RUNTIME: Runtime = Runtime {
    heap: LazyHeap { barriers: false },
    scheduler: Scheduler::new(0),
    driver: Driver::NEW,
    calls: Calls::NONE,
    nested: Nested::NONE,
    tasks: Tasks::NONE,
    finalizers: Finalizers {
        body: None,
        goroutine: Id(0),
        caller: Id(0),
        attendant: None,
        drop_coroutine: None,
        steps: 0,
        are_owed: false,
    },
    threads: Threads::NONE,
    callbacks: Callbacks {
        handler: None,
        observer: None,
        in_handler: false,
        in_observer: false,
        sample: (0, 0, 0),
    },
    budget: Budget::new(Settings::DEFAULT.quantum),
    settings: Settings::DEFAULT,
    has_settings: false,
    slow_paths: 0,
    idle_budget: 0,
};

impl Runtime {
    /// Starts the goroutine for finalizers if it is needed, and says whether it did. Without room, the
    /// next pause tries again.
    #[inline(never)]
    pub fn start_finalizers(&mut self) -> bool {
        let Self { heap, scheduler, finalizers, .. } = self;
        if HAS_PASS
            && part::weak::is_linked()
            && let Some(body) = finalizers.body
            && heap.as_is().weak().has_due_finalizer(false)
            && !scheduler.registry().contains(finalizers.goroutine)
            && let Ok(id) = scheduler.spawn(heap, start(body, core::ptr::null_mut()))
        {
            finalizers.goroutine = id;
            return true;
        }
        false
    }
}

/// Lays a list over `settings`. A bad one is fatal.
pub fn parse_settings(settings: Settings, list: &[u8]) -> Settings {
    settings.with(list).unwrap_or_else(|bad| {
        let mut line = Line::fatal("bad setting \"");
        line.bytes(bad.item).text("\" in ").text(SETTINGS_VARIABLE).text(": ");
        line.text(bad.cause).text("; the known keys are ").text(KNOWN_KEYS).exit()
    })
}

/// A call of `body`, as the scheduler keeps it.
#[inline(always)]
pub fn start(body: Body, argument: *mut u8) -> Start {
    Start { body: body as usize, argument: argument as usize }
}

/// Until [`unblock_cancel`], the running goroutine is not ended by a cancellation. Calls nest.
#[inline(always)]
pub fn block_cancel() {
    with(|runtime| runtime.scheduler.running().block_cancel());
}

#[inline(always)]
pub fn unblock_cancel() {
    with(|runtime| runtime.scheduler.running().unblock_cancel());
}

/// Where the state lies. It is full of addresses that are not references.
pub fn extents() -> [Range<usize>; 2] {
    [heap::extent(), linker::extent(&raw const RUNTIME)]
}

/// Lends out the state. `work` must not suspend, call guest code or call `with`; a build with
/// debug assertions checks that.
///
/// A Rust guest's compiler inlines the runtime into the program, whose code gets polls and write barriers. There, this
/// call is the boundary by which the pass tells the two apart.
#[cfg_attr(feature = "owners", cowrt_attributes::never_suspends)]
#[cfg_attr(not(feature = "owners"), inline(always))]
pub fn with<T>(work: impl FnOnce(&mut Runtime) -> T) -> T {
    with_inline(work)
}

/// As [`with`], for a hook, a function that has one of the runtime's attributes, or what only those call.
#[inline(always)]
pub fn with_inline<T>(work: impl FnOnce(&mut Runtime) -> T) -> T {
    crate::platform::require_guest();
    #[cfg(debug_assertions)]
    let _loan = loan::Loan::take();
    let runtime = &raw mut RUNTIME;
    heap::set_lent(true);
    // SAFETY: there is one thread, and by the rule above no other reference.
    let result = work(unsafe { &mut *runtime });
    heap::set_lent(false);
    result
}

#[cfg(debug_assertions)]
mod loan {
    use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

    static LENT: AtomicBool = AtomicBool::new(false);

    pub struct Loan;

    impl Loan {
        pub fn take() -> Self {
            if LENT.swap(true, Relaxed) {
                crate::platform::fatal(
                    "internal error: the runtime was entered while it was in use",
                );
            }
            Self
        }
    }

    impl Drop for Loan {
        fn drop(&mut self) {
            LENT.store(false, Relaxed);
        }
    }
}
