//! The ways in which the use of a guest fails.

use std::sync::Arc;

use crate::Stack;

/// Why a guest did not do what was asked.
///
/// After those from [`Exit`](Self::Exit) on, the guest is *poisoned*: every pending call fails with
/// the same error, and every later one with [`Poisoned`](Self::Poisoned).
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GuestError {
    /// An import is missing or has another type, or the module starts with too much memory.
    #[error("cannot instantiate the module: {0:#}")]
    Instantiate(Arc<wasmtime::Error>),
    /// The guest exports no function of that name and type.
    #[error("the export `{name}` {problem}")]
    Export {
        /// The name that was asked for.
        name: Box<str>,
        /// What is wrong with it.
        problem: Box<str>,
    },
    /// The host asked for something at a time when it cannot be done.
    #[error("{0}")]
    Usage(&'static str),
    /// The module has no scheduler, which this needs.
    #[error("cannot {0}: the module has no scheduler; link it with --polls=all")]
    NoScheduler(&'static str),
    /// A call that may not wait had to. It was cancelled.
    #[error("the call would block")]
    WouldBlock,
    /// A blocking call waits for what only another call could bring. It was cancelled.
    #[error("the call would wait for ever: no timer, import or event can wake it")]
    Deadlock,
    /// The call outlasted [`time_limit`](crate::Options::time_limit), and was cancelled.
    #[error("the call timed out")]
    TimedOut,
    /// The export ended its goroutine, as `cowrt_exit` does.
    #[error("the call ended its goroutine without returning")]
    Ended,
    /// These bytes are not all in the guest's memory.
    #[error("{length} bytes at {address:#x} are outside the guest's memory")]
    OutOfBounds {
        /// Where they start.
        address: u32,
        /// How many they are.
        length: usize,
    },
    /// A string or a handle could not be passed, either way.
    #[error("{0}")]
    BadValue(&'static str),
    /// The guest has no room for a copy of this many bytes.
    #[error("the guest has no room for {0} bytes")]
    NoRoom(usize),
    /// The guest has not received the events that came before.
    #[error("the guest's queue of events is full")]
    QueueFull,
    /// The guest called `exit` with this status, or its `main` returned.
    #[error("the guest exited with status {0}")]
    Exit(i32),
    /// The runtime met a fatal condition, such as a panic or the end of memory.
    #[error("{cause}{stack}")]
    Fatal {
        /// The first line of its report, without `cowrt: `; or a Rust panic's place and message.
        cause: Box<str>,
        /// The other lines.
        stack: Stack,
    },
    /// The guest trapped.
    #[error("{trap}{stack}")]
    Trap {
        /// The kind of trap.
        trap: wasmtime::Trap,
        /// Where.
        stack: Stack,
    },
    /// An import failed or panicked, or the guest gave it a bad argument.
    #[error("{cause:#}{stack}")]
    Import {
        /// The import's error, which can be downcast.
        cause: Arc<wasmtime::Error>,
        /// Where the guest called it.
        stack: Stack,
    },
    /// The guest outlasted [`stall_limit`](crate::Options::stall_limit).
    #[error("the guest stalled: it ran on for longer than its limit{stack}")]
    Stalled {
        /// Where it was.
        stack: Stack,
    },
    /// [`Remote::stop`](crate::Remote::stop) ended the guest, or its store was dropped.
    #[error("the guest was stopped")]
    Stopped,
    /// The guest's runtime is damaged, or is of another version.
    #[error("the guest broke the host protocol: {0}")]
    Protocol(&'static str),
    /// The guest had already ended, for this reason.
    #[error("the guest is poisoned: {0}")]
    Poisoned(Box<GuestError>),
}

impl GuestError {
    /// The guest's stack, if it was running.
    pub fn stack(&self) -> Option<&Stack> {
        match self {
            Self::Fatal { stack, .. }
            | Self::Trap { stack, .. }
            | Self::Import { stack, .. }
            | Self::Stalled { stack } => Some(stack),
            Self::Poisoned(cause) => cause.stack(),
            _ => None,
        }
    }
}

/// Why the library itself fails an import or an epoch check. A type of its own distinguishes it from
/// an error that a user's import passes on from some other guest.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(crate) enum Halt {
    #[error("stalled")]
    Stalled,
    #[error("stopped")]
    Stopped,
    #[error("{0}")]
    Protocol(&'static str),
}
