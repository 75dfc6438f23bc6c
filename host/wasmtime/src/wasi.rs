//! The guest's imports: wasmtime-wasi's, with two of them replaced.

use std::time::{Instant, SystemTime, UNIX_EPOCH};

use wasmtime::error::Context;
use wasmtime::{Caller, Engine, Linker, Memory, StoreLimits};
use wasmtime_wasi::p1::types::{Clockid, Errno};
use wasmtime_wasi::p1::{self, WasiP1Ctx};
use wasmtime_wasi::{HostMonotonicClock, I32Exit, WasiCtxBuilder};

const MODULE: &str = "wasi_snapshot_preview1";

/// The store's data.
pub(crate) struct Host {
    wasi: WasiP1Ctx,
    clock: Monotonic,
    pub limits: StoreLimits,
    pub memory: Option<Memory>,
}

impl Host {
    pub fn new(mut wasi: WasiCtxBuilder, limits: StoreLimits) -> Self {
        #[cfg(unix)]
        crate::output::make_pollable(&mut wasi);
        // `poll_oneoff` must measure deadlines on the clock that the guest reads.
        let clock = Monotonic(Instant::now());
        Self { wasi: wasi.monotonic_clock(clock).build_p1(), clock, limits, memory: None }
    }
}

#[derive(Clone, Copy)]
struct Monotonic(Instant);

impl HostMonotonicClock for Monotonic {
    fn resolution(&self) -> u64 {
        1
    }

    fn now(&self) -> u64 {
        self.0.elapsed().as_nanos() as u64
    }
}

pub(crate) fn linker(engine: &Engine) -> wasmtime::Result<Linker<Host>> {
    let mut linker = Linker::new(engine);
    p1::add_to_linker_sync(&mut linker, |host: &mut Host| &mut host.wasi)?;
    linker.allow_shadowing(true);
    linker.func_wrap(MODULE, "clock_time_get", clock_time_get)?;
    linker.func_wrap(MODULE, "proc_exit", proc_exit)?;
    Ok(linker)
}

/// While a timer is pending, a guest reads the clock at every slow path. wasmtime-wasi's version
/// looks the memory up by name at each call, which costs more than the clock does.
fn clock_time_get(
    mut caller: Caller<Host>,
    id: i32,
    _precision: u64,
    out: u32,
) -> wasmtime::Result<i32> {
    let now = match Clockid::try_from(id) {
        Ok(Clockid::Monotonic) => caller.data().clock.now(),
        Ok(Clockid::Realtime) => SystemTime::now().duration_since(UNIX_EPOCH)?.as_nanos() as u64,
        // What WASI has for a clock that the host does not offer.
        _ => return Ok(Errno::Inval as i32),
    };
    // A start function runs before the memory is known to us.
    let memory = caller.data().memory.or_else(|| caller.get_export("memory")?.into_memory());
    memory.context("the module exports no memory")?.write(
        caller,
        out as usize,
        &now.to_le_bytes(),
    )?;
    Ok(Errno::Success as i32)
}

/// wasmtime-wasi turns a status above 125 into a trap, but C programs do call `exit(-1)`.
fn proc_exit(status: i32) -> wasmtime::Result<()> {
    Err(I32Exit(status).into())
}
