//! The ways in which a command fails to reach its exit.

use std::path::PathBuf;

use wasmtime::WasmBacktrace;

use crate::stack::frames_of_panic;

const SHOWN_FRAMES: usize = 20;

/// What the engine must keep, to have those beyond the frames of a Rust panic.
pub(super) const KEPT_FRAMES: usize = 2 * SHOWN_FRAMES;

/// Why a command gave no exit status.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The host could not set up the engine.
    #[error("cannot start the engine: {0:#}")]
    Engine(wasmtime::Error),
    /// A directory could not be opened for the guest.
    #[error("cannot open the directory {}: {cause:#}", path.display())]
    Dir {
        /// The host's path.
        path: PathBuf,
        /// What the host said.
        cause: wasmtime::Error,
    },
    /// The bytes are not a module that Wasmtime accepts.
    #[error("the module is not valid: {0:#}")]
    Compile(wasmtime::Error),
    /// The module has no entry point.
    #[error(
        "the module is not a WASI command: it exports no function `_start`, or as a component no `wasi:cli/run`"
    )]
    NotACommand,
    /// A component that was to be run handles HTTP requests instead.
    #[error("it is an HTTP service and not a command: use `cowrt serve`")]
    AService,
    /// The file is not a component that handles HTTP.
    #[error(
        "it is not a component that exports `wasi:http/handler` or `wasi:http/incoming-handler`"
    )]
    NotAService,
    /// A server could not take its address.
    #[error("cannot listen on {address}: {cause}")]
    Listen {
        /// The address.
        address: std::net::SocketAddr,
        /// What the system said.
        cause: std::io::Error,
    },
    /// A component was to be recorded.
    #[error("recording needs a core module, and this is a component: build it for wasm32-wasip1")]
    RecordedComponent,
    /// The module imports something other than WASI, or starts with too much memory.
    #[error("cannot instantiate the module: {0:#}")]
    Instantiate(wasmtime::Error),
    /// The time ran out while the guest waited in a call to the host, such as a read or a sleep.
    /// Its thread lives on until that call returns, and runs no further loop or call of the guest's.
    #[error("timed out while waiting in a call to the host")]
    Blocked,
    /// A recording could not be written, or a replay stopped before the guest's end.
    #[error(transparent)]
    Recording(#[from] crate::RecordingError),
    /// The guest's log could not be kept.
    #[error(transparent)]
    Observe(#[from] crate::ObserveError),
    /// The guest trapped, or its time ran out.
    #[error(transparent)]
    Trap(Trap),
}

/// A trap: its cause, then the guest's backtrace.
#[derive(Debug, thiserror::Error)]
#[error("{cause}{backtrace}")]
pub struct Trap {
    /// What went wrong. The exhaustion of the engine's stack is "stack overflow", and that of the
    /// time is "timed out".
    pub cause: String,
    /// The innermost frames as Wasmtime shows them, less those of a Rust panic, each line after a line break.
    pub backtrace: String,
    /// The size of linear memory at the trap.
    pub memory_bytes: usize,
}

impl Trap {
    pub(crate) fn new(error: &wasmtime::Error, memory_bytes: usize) -> Self {
        if let Some(wasmtime_wasi::I32Exit(status)) = error.downcast_ref() {
            let cause = format!("the guest exited with status {status}");
            return Self { cause, backtrace: String::new(), memory_bytes };
        }
        let cause = match error.downcast_ref::<wasmtime::Trap>() {
            Some(wasmtime::Trap::StackOverflow) => "stack overflow".to_owned(),
            Some(wasmtime::Trap::Interrupt) => "timed out".to_owned(),
            Some(trap) => trap.to_string(),
            None => format!("wasm trap: {}", error.root_cause()),
        };
        let backtrace = error.downcast_ref().map(innermost_frames).unwrap_or_default();
        Self { cause, backtrace, memory_bytes }
    }
}

fn innermost_frames(all: &WasmBacktrace) -> String {
    let first = frames_of_panic(all.frames().iter().map(|frame| frame.func_name().unwrap_or("")));
    let begins = |line: &str, frame: usize| line.trim_start().starts_with(&format!("{frame}:"));
    let text = all.to_string();
    let lines = text.lines().skip_while(|line| !begins(line, first));
    lines
        .take_while(|line| !begins(line, first + SHOWN_FRAMES))
        .flat_map(|line| ["\n", line])
        .collect()
}
