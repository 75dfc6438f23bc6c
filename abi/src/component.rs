//! What the pass and the runtime share about the Canonical ABI's async calls. `docs/internals/components.md` has the design.

/// Starts the name of a module from which the runtime itself imports. The pass takes it off, or drops the import if
/// nothing calls it.
pub const OWN_PREFIX: &str = "cowrt:";

/// The interface from which the runtime imports `wait-for`.
pub const CLOCK_INTERFACE: &str = "wasi:clocks/monotonic-clock@0.3.0";

/// The most arguments that an async-lowered import has: four parameters, and the address for its result.
pub const MOST_ARGUMENTS: usize = 5;

/// The status of a read or a write that has yet to finish.
pub const BLOCKED: u32 = u32::MAX;

/// From [`Hook::Start`]: other code ran instead, and the arguments must be set again.
pub const AGAIN: u32 = u32::MAX;

/// From [`Hook::NextEvent`]: the program has ended its task.
pub const NO_MORE_EVENTS: u64 = u64::MAX;

/// An event in one integer has its code in the low half, its waitable from this bit on, and its kind from [`KIND_SHIFT`] on.
pub const WAITABLE_SHIFT: u32 = 32;

/// See [`WAITABLE_SHIFT`].
pub const KIND_SHIFT: u32 = 60;

/// The largest handle that the Canonical ABI allows.
pub const LAST_HANDLE: u32 = (1 << 28) - 1;

/// The runtime's functions for a module that makes or takes async calls, in the order of
/// [`Image::component`](crate::image::Image::component).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hook {
    /// `fn(export: u32) -> u32`: what an async export calls in place of `run_export`. It gives the callback code, or [`AGAIN`].
    Start,
    /// `fn(kind: u32, waitable: u32, code: u32) -> u32`: the callback of every async export.
    Resume,
    /// `fn(export: u32) -> bool`: what any other export calls in place of `run_export`.
    Call,
    /// `fn()`: the goroutine of an async export has begun.
    Enter,
    /// `fn(status: u32, arguments: [usize; MOST_ARGUMENTS])`: follows a call of an async-lowered import.
    BeganCall,
    /// `fn(status: u32, end: u32, buffer: usize, is_read: bool)`: follows a read or a write of a stream or a future.
    BeganCopy,
    /// `fn(waitable: u32) -> u32`: comes before an operation is cancelled. It gives the result if the operation is over, and
    /// otherwise [`BLOCKED`].
    Withdraw,
    /// `fn(waitable: u32)`: comes before a waitable is dropped.
    Forget,
    /// `fn(code: u32) -> u64`: waits as a callback code says, and gives the event, or [`NO_MORE_EVENTS`].
    NextEvent,
    /// `fn()`: comes before `task.return` and `task.cancel`, and waits until the host is running the caller's task.
    Resolve,
    /// Takes the place of `waitable-set.new`.
    NewSet,
    /// Takes the place of `waitable-set.drop`.
    DropSet,
    /// Takes the place of `waitable-set.wait`.
    Wait,
    /// Takes the place of `waitable-set.poll`.
    Poll,
    /// Takes the place of `waitable.join`.
    Join,
    /// Takes the place of `context.get`.
    GetContext,
    /// Takes the place of `context.set`.
    SetContext,
    /// Takes the place of `thread.yield`.
    Yield,
    /// Takes the place of wit-bindgen's function `wasip3_task_set`.
    SwapExecutor,
}

impl Hook {
    /// How many there are.
    pub const COUNT: usize = Self::SwapExecutor as usize + 1;

    /// Those that the host reaches outside any goroutine.
    pub const OUTSIDE: [Self; 3] = [Self::Start, Self::Resume, Self::Call];
}
