//! The runtime's global state, and its lazy set-up.
//!
//! `malloc` may be called before anything else, so the heap readies itself at its first use. The
//! settings are read later, by whatever first depends on them.
#![allow(unsafe_code)]

use super::callbacks::Callbacks;
use super::observe::Tools;
use super::platform::{Line, image, linker, with_settings};
use super::{mode, replay};
use crate::settings::{KNOWN_KEYS, Settings};
use core::alloc::Layout;
use core::ops::Range;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicU8, Ordering::Relaxed};
use cowrt_abi::SETTINGS_VARIABLE;
use cowrt_abi::image::LEAN;
use cowrt_gc::{LinearMemory, MallocMode};
use cowrt_pollbudget::Budget;
use cowrt_sched::{Memory, NoRoom};

pub type Heap = cowrt_gc::Heap<LinearMemory>;

/// Apart from [`RUNTIME`] because it is large and all zero, and so takes no room in a module.
/// The header's write barrier reads it by this name.
#[unsafe(export_name = "cowrt_heap")]
static mut HEAP: Heap = Heap::new(LinearMemory);

/// Apart from [`RUNTIME`] because root callbacks meet it while that is lent out.
static STAGE: AtomicU8 = AtomicU8::new(UNUSED);
const UNUSED: u8 = 0;
const READY: u8 = 1;
const MARKING: u8 = 2;

/// Whether a root callback is running.
#[inline(always)]
pub fn is_marking() -> bool {
    !LEAN && STAGE.load(Relaxed) == MARKING
}

#[inline(always)]
pub fn refuse_if_marking() {
    if is_marking() {
        super::fatal("a root callback used the heap: it may call only cowrt_trace_range");
    }
}

/// Runs the root callbacks, with the heap refusing them.
#[inline(always)]
pub fn while_marking(callbacks: impl FnOnce()) {
    STAGE.store(MARKING, Relaxed);
    callbacks();
    STAGE.store(READY, Relaxed);
}

/// The right to use the heap, which owns all of the runtime's memory. There is only one.
pub struct LazyHeap {
    /// Whether minor and incremental collection are on.
    pub barriers: bool,
}

impl LazyHeap {
    #[inline(always)]
    pub fn ready(&mut self) -> &mut Heap {
        if STAGE.load(Relaxed) != READY {
            self.prepare();
        }
        self.as_is()
    }

    /// For calls that take no new memory, and so are right on a heap that has never been used.
    #[inline(always)]
    pub fn as_is(&mut self) -> &mut Heap {
        let heap = &raw mut HEAP;
        // SAFETY: every reference to the heap borrows `self`.
        unsafe { &mut *heap }
    }

    #[cold]
    #[inline(never)]
    fn prepare(&mut self) {
        refuse_if_marking();
        STAGE.store(READY, Relaxed);
        let heap = self.as_is();
        let scanned = image::collects() && !image::roots_published();
        if !LEAN {
            heap.set_malloc_mode(if scanned { MallocMode::Scanned } else { MallocMode::Unscanned });
        }
        #[cfg(feature = "initial-memory")]
        {
            let Range { start, end } = linker::initial_memory();
            // SAFETY: whoever turns the feature on has replaced the allocator that would use it.
            unsafe { heap.donate(start, end) };
        }
    }
}

// SAFETY: the heap's system memory keeps the promises, and there is one heap.
unsafe impl Memory for LazyHeap {
    #[inline(never)]
    fn allocate(&mut self, layout: Layout) -> Result<NonNull<u8>, NoRoom> {
        NonNull::new(self.ready().system_alloc(layout)).ok_or(NoRoom)
    }

    #[inline(never)]
    unsafe fn release(&mut self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { self.as_is().system_free(block.as_ptr(), layout) }
    }

    #[inline(always)]
    fn has_barriers(&self) -> bool {
        !LEAN && self.barriers
    }

    #[inline(never)]
    unsafe fn wrote(&mut self, start: *const u8, bytes: usize) {
        mode::only_if_collecting();
        if LEAN {
            return;
        }
        // SAFETY: the caller's promise.
        unsafe { self.ready().write_range(start as usize, bytes) }
    }
}

pub struct Runtime {
    pub heap: LazyHeap,
    pub mode: mode::State,
    pub callbacks: Callbacks,
    pub replay: replay::State,
    pub budget: Budget,
    pub settings: Settings,
    pub tools: Tools,
    /// Slow paths since `gcstress` last made one collect.
    pub slow_paths: u32,
    /// The work that the next idle pause may do.
    pub idle_budget: u64,
    configured: bool,
}

impl Runtime {
    /// Reads the settings, the first time.
    #[inline]
    pub fn configure(&mut self) {
        if !self.configured {
            self.read_settings();
        }
    }

    #[cold]
    #[inline(never)]
    fn read_settings(&mut self) {
        self.configured = true;
        self.settings = with_settings(&mut self.heap, |list| parse_settings(self.settings, list));
        let keeps_pace = replay::overlay(&mut self.settings);
        self.budget = Budget::new(self.settings.quantum);
        super::collection::set_up(self);
        if !LEAN && self.settings.trace_gc {
            self.tools.start_tracing();
        }
        mode::start(self);
        replay::start(self, keeps_pace);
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

static mut RUNTIME: Runtime = Runtime {
    heap: LazyHeap { barriers: false },
    mode: mode::State::new(),
    callbacks: Callbacks::NONE,
    replay: replay::State::NEW,
    budget: Budget::new(Settings::DEFAULT.quantum),
    settings: Settings::DEFAULT,
    tools: Tools::OFF,
    slow_paths: 0,
    idle_budget: 0,
    configured: false,
};

/// The table of the inline allocation path, which the heap starts with.
pub const RUNS: *const () = (&raw const HEAP).cast();

/// Where the state lies. It is full of addresses that are not references.
pub fn extents() -> [Range<usize>; 2] {
    [linker::extent(&raw const HEAP), linker::extent(&raw const RUNTIME)]
}

/// Lends out the state. `work` must not suspend, call guest code or call `with`; a build with
/// debug assertions checks that.
#[inline(always)]
pub fn with<T>(work: impl FnOnce(&mut Runtime) -> T) -> T {
    #[cfg(debug_assertions)]
    let _loan = loan::Loan::take();
    let runtime = &raw mut RUNTIME;
    // SAFETY: there is one thread, and by the rule above no other reference.
    work(unsafe { &mut *runtime })
}

#[cfg(debug_assertions)]
mod loan {
    use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

    static LENT: AtomicBool = AtomicBool::new(false);

    pub struct Loan;

    impl Loan {
        pub fn take() -> Self {
            if LENT.swap(true, Relaxed) {
                crate::fatal("internal error: the runtime was entered while it was in use");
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
