//! Embeds cowrt guests in Wasmtime, with your own [`Linker`](wasmtime::Linker) and
//! [`Store`](wasmtime::Store).
//!
//! ```no_run
//! use cowrt_wasmtime::wasmtime::{Engine, Linker, Module, Store};
//! use cowrt_wasmtime::{CowrtCtx, Guest, Imports};
//!
//! let engine = Engine::new(&cowrt_wasmtime::config())?;
//! let mut linker = Linker::new(&engine);
//! cowrt_wasmtime::add_to_linker(&mut linker)?;
//! linker.import_async("host", "fetch", |_, key: i32| async move { Ok(key * 2) })?;
//! let mut store = Store::new(&engine, CowrtCtx::default());
//! cowrt_wasmtime::instantiate(&mut store, &linker, &Module::from_file(&engine, "app.wasm")?)?;
//! let greet = store.export::<String, String>("greet")?;
//! println!("{}", greet.call(&mut store, "world")?);
//! # Ok::<(), cowrt_wasmtime::wasmtime::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | give a guest WASI and limits | [`CowrtCtx`], [`Options`] |
//! | give it functions | [`Imports`] |
//! | call it, and use its memory | [`Guest`], [`Export`], [`Value`] |
//! | call it from Tokio's tasks | [`Shared`] |
//! | send it events, or stop it, from any thread | [`Remote`] |
//! | record it, and replay that | [`CowrtCtx::record`], [`Replay`] |
//! | trace it, profile it, or look at its heap | [`Observing`] |
//! | just run a WASI command | [`Command`] |
//!
//! Control crosses the boundary in two places only: `entry::call` going in, and `imports::define`
//! coming out. Slices return by themselves, so there are no fibers.

mod background;
mod clock;
mod command;
mod context;
mod driver;
mod entry;
mod error;
mod export;
mod guest;
mod imports;
mod limits;
mod mailbox;
mod observe;
mod pending;
mod port;
mod raw;
mod recording;
mod shared;
mod stack;
mod values;
mod waiting;
mod wasi;

#[cfg(feature = "serve")]
pub use command::Notice;
pub use command::{Command, Dir, Error, Exit, Trap};
pub use context::{CowrtCtx, CowrtView, Options, config};
pub use cowrt_replay::{Fingerprint, RecordingError};
pub use driver::State;
pub use error::GuestError;
pub use export::{Call, Export};
pub use guest::{Guest, instantiate};
pub use imports::Imports;
pub use mailbox::Remote;
pub use observe::{Observe, ObserveError, Observing};
pub use recording::Replay;
pub use shared::{Locked, Shared};
pub use stack::Stack;
pub use values::{Handle, PassAs, Span, Value};
pub use wasi::add_to_linker;
pub use {wasmtime, wasmtime_wasi};
