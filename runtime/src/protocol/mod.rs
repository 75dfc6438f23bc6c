//! The guest's side of the [host protocol](cowrt_abi::host).
//!
//! All that the host calls here is a hook: it never suspends. Ids and addresses come from the host,
//! and one that names nothing is ignored.
#![cfg(feature = "pass")]

mod calls;
mod events;
mod imports;
mod input;
mod memory;
pub mod panics;
mod slices;
mod writes;

pub use calls::run_export;
pub use events::{Event, events};
pub use imports::await_import;
pub use slices::{attach, run};

/// In the order of [`cowrt_abi::host::export::ALL`].
pub const EXPORTS: [*const (); cowrt_abi::host::export::ALL.len()] = [
    slices::attach as _,
    slices::run as _,
    imports::park as _,
    imports::wake as _,
    calls::cancel as _,
    events::post as _,
    memory::buffer as _,
    memory::release as _,
    memory::pin as _,
    memory::unpin as _,
    slices::backtrace as _,
    crate::tools::observe as _,
    writes::report_writes as _,
    writes::wrote as _,
    imports::fail as _,
    input::input as _,
];
