//! The guest's imports: wasmtime-wasi's, with two replaced.

use std::time::Instant;

use wasmtime::{Caller, Engine, Linker, Memory, StoreLimits};
use wasmtime_wasi::p1::{self, WasiP1Ctx};
use wasmtime_wasi::{HostMonotonicClock, I32Exit, WasiCtxBuilder};

const MODULE: &str = "wasi_snapshot_preview1";

/// The store's data.
pub(crate) struct Host {
    wasi: WasiP1Ctx,
    pub limits: StoreLimits,
    pub memory: Option<Memory>,
}

impl Host {
    pub fn new(mut wasi: WasiCtxBuilder, limits: StoreLimits) -> Self {
        Self { wasi: wasi.build_p1(), limits, memory: None }
    }
}

pub(crate) fn linker(engine: &Engine) -> wasmtime::Result<Linker<Host>> {
    let mut linker = Linker::new(engine);
    p1::add_to_linker_sync(&mut linker, |host: &mut Host| &mut host.wasi)?;
    linker.allow_shadowing(true);
    linker.func_wrap(MODULE, "proc_exit", proc_exit)?;
    Ok(linker)
}

/// wasmtime-wasi turns a status above 125 into a trap, but C programs do call `exit(-1)`.
fn proc_exit(status: i32) -> wasmtime::Result<()> {
    Err(I32Exit(status).into())
}
