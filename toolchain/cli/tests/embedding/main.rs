//! The Wasmtime library, with guests that the command builds.

mod calls;
mod cancelling;
mod events;
mod failures;
mod imports;
mod liars;
mod limits;
mod memory;
mod observing;
mod recording;
mod rig;
mod rust;
#[path = "../../../../examples/server/server.rs"]
mod server;
mod tasks;
mod wasi;
