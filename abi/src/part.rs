//! The optional parts of the runtime, which the pass leaves out of a module that cannot use them.
//!
//! The linker cannot, because the code that all programs share names every part: marking ends by
//! looking at weak references, whether or not there are any. So whatever puts a part to use calls its
//! `link`, and shared code enters the part only behind its `is_linked`. The pass turns each such test
//! into a constant, and drops the code that is then unreachable.
//!
//! A test must be redundant: unless the part's `link` has run, the code behind it must do nothing.
//! A module that skips the pass therefore takes every part as linked. To the optimiser a test is an
//! opaque call, so on a hot path it comes after the check that it is redundant with.

/// With a part's name, the [intrinsic](crate::intrinsic) `fn()` that links it.
pub const LINK_PREFIX: &str = "link_";

/// With a part's name, the intrinsic `fn() -> bool` that tests it.
pub const TEST_PREFIX: &str = "has_";

/// Each part has imports of its own, so that the pass finds them in unoptimised code too.
macro_rules! parts {
    ($($(#[$doc:meta])* $part:ident,)*) => {
        /// The name of every part. The pass decides them in this order, so a part that is linked only
        /// behind the test of another comes after it.
        pub const ALL: &[&str] = &[$($part::NAME),*];

        $($(#[$doc])* pub mod $part {
            /// The name in its imports.
            pub const NAME: &str = stringify!($part);

            cfg_select! {
                all(target_family = "wasm", feature = "pass") => {
                    #[allow(unsafe_code)]
                    #[link(wasm_import_module = "cowrt")]
                    unsafe extern "C" {
                        /// Keeps the part in a module that can reach this call.
                        #[link_name = concat!("link_", stringify!($part))]
                        pub safe fn link();
                        /// Whether the module has the part.
                        #[link_name = concat!("has_", stringify!($part))]
                        pub safe fn is_linked() -> bool;
                    }
                }
                _ => {
                    /// Keeps the part in a module that can reach this call.
                    #[inline(always)]
                    pub fn link() {}

                    /// Whether the module has the part.
                    #[inline(always)]
                    pub fn is_linked() -> bool {
                        true
                    }
                }
            }
        })*
    };
}

parts! {
    /// Tracing, profiling and heap snapshots. The pass links it unless it is told not to.
    observing,
    /// Saved frames that hold references. The pass links it if any function has a reference.
    references,
    /// The pass links it if every application object promises to publish its roots.
    roots_promise,
    /// Calls that nest in the host's imports. The pass links it if the module has such an import.
    imports,
    /// An exception that nothing catches ends only its call, and goes to the host. The pass links it if it is told to.
    escaping_exceptions,
    /// What a component needs. The pass links it if the module exports functions of the Canonical ABI's own.
    canonical,
    /// A component's async calls. The pass links it if the module makes or takes any.
    tasks,
    /// The report of a deadlock among async calls. The pass links it for a command, to which no other call can come.
    only_task,
    /// Tags on a Rust guest's buffers. The pass links it if the host can call that guest, and so cancel a call.
    orphans,
    /// Collected objects.
    collector,
    /// Objects of Rust's safe API, with their handles and buffers.
    typed_objects,
    /// Objects that may hold pointers, and that Rust code has allocated through the raw API.
    raw_objects,
    /// The pass links it if every application object promises the write barrier.
    barriers_promise,
    /// The pass links it if the write barrier is inserted or promised.
    write_barrier,
    /// Cards, and notes of the words that hold numbers. The pass links it if it inserts the write barrier.
    inserted_barrier,
    /// Cards for static data. The pass links it if it inserts the barrier in a module with a large variable.
    large_statics,
    /// The pass links it if it inserts the barrier in a module whose host may store pointers too.
    host_writes,
    /// `malloc` is a safepoint. The pass links it in a module that collects and makes no promise.
    collecting_malloc,
    /// Minor and incremental collection.
    barriers,
    /// Words in the heap keep only the objects near whose start they point.
    near_pointers,
    /// The allocator of unscanned `malloc` memory.
    arena,
    /// Precise layouts.
    layouts,
    /// The program's out-of-memory handler and allocation observer.
    allocation_callbacks,
    /// Root callbacks.
    root_callbacks,
    /// The search for leaked goroutines.
    leaks,
    /// Weak references, disappearing links, identity hashes and finalizers.
    weak,
    /// Coroutines that a collected object owns.
    dependents,
    /// Finalizers that wait for each other.
    ordered_finalizers,

    /// The queue of host events.
    events,
    /// Alarms that send on a channel.
    alarms,
    /// Channels.
    channels,
    /// Select.
    select,
    /// Threads, and all else that a goroutine has of its own in C and C++.
    threads,
    /// The cancelling of threads.
    thread_cancel,
    /// Reports of the stacks, for a program that has a collector of its own.
    stack_reports,
    /// The gate and the backlog of a Rust guest's standard streams.
    standard_streams,
    /// Waits for descriptors.
    poller,
    /// Timers, those of sleeps and timeouts too.
    timers,
    /// Globals that each goroutine has its own value of.
    swapped_globals,
}
