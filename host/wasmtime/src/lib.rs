//! Runs WASI p1 commands on Wasmtime, set up as cowrt guests run best.
//!
//! ```no_run
//! let wasm = std::fs::read("app.wasm")?;
//! let command = cowrt_wasmtime::Command { args: vec!["app".into()], ..Default::default() };
//! let exit = command.run(&wasm)?;
//! println!("status {}, {} bytes of memory", exit.status, exit.memory_bytes);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod command;
mod error;
#[cfg(unix)]
mod output;
mod wasi;

pub use command::{Command, Dir, Exit};
pub use error::{Error, Trap};
