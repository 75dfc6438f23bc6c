//! The ways in which a command fails to reach its exit.

use std::path::PathBuf;

use wasmtime::WasmBacktrace;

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
    #[error("the module is not a WASI command: it exports no function `_start`")]
    NotACommand,
    /// The module imports something other than WASI p1, or starts with too much memory.
    #[error("cannot instantiate the module: {0:#}")]
    Instantiate(wasmtime::Error),
    /// The guest trapped.
    #[error(transparent)]
    Trap(Trap),
}

/// A trap: its cause, then the guest's backtrace.
#[derive(Debug, thiserror::Error)]
#[error("{cause}{}", backtrace.iter().map(|frame| format!("\n    at {frame}")).collect::<String>())]
pub struct Trap {
    /// What went wrong. The exhaustion of the engine's stack is "stack overflow".
    pub cause: String,
    /// The innermost frames, innermost first.
    pub backtrace: Vec<String>,
    /// The size of linear memory at the trap.
    pub memory_bytes: usize,
}

impl Trap {
    pub(crate) fn new(error: &wasmtime::Error, memory_bytes: usize) -> Self {
        let cause = match error.downcast_ref::<wasmtime::Trap>() {
            Some(wasmtime::Trap::StackOverflow) => "stack overflow".to_owned(),
            Some(trap) => trap.to_string(),
            None => format!("wasm trap: {}", error.root_cause()),
        };
        let frames = error.downcast_ref().map_or(&[][..], WasmBacktrace::frames);
        Self { cause, backtrace: frames.iter().map(describe).collect(), memory_bytes }
    }
}

fn describe(frame: &wasmtime::FrameInfo) -> String {
    let name =
        frame.func_name().map_or_else(|| format!("function {}", frame.func_index()), Into::into);
    let line = frame.symbols().first().and_then(|symbol| symbol.file().zip(symbol.line()));
    match (line, frame.module_offset()) {
        (Some((file, line)), _) => format!("{name} ({file}:{line})"),
        (None, Some(offset)) => format!("{name} ({offset:#x})"),
        (None, None) => name,
    }
}
