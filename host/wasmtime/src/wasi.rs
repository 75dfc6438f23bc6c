//! WASI p1: wasmtime-wasi's functions, linked so that they pass through [`imports::define`].
//!
//! Its own sync linker panics inside a Tokio task and cannot be interrupted, and its async one needs
//! fibers. It also looks the memory up by name at each call, which costs more than the clock does.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Instant;

use cowrt_abi::host::WASI_MODULE;
use wasmtime::error::Context;
use wasmtime::{AsContextMut, Caller, Linker, Memory, Result, ValRaw};
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::p1::types::{Clockid, Errno};
use wasmtime_wasi::p1::wasi_snapshot_preview1::{self as p1, WasiSnapshotPreview1};
use wasmtime_wasi::{HostMonotonicClock, I32Exit};
use wiggle::GuestMemory;

use crate::error::Halt;
use crate::mailbox::Sender;
use crate::raw::Number::{self, I32, I64};
use crate::raw::Signature;
use crate::{CowrtView, background, imports};

/// Adds WASI p1 to a linker, in place of `wasmtime_wasi`'s `add_to_linker_sync` or `_async`. The
/// guest gets what is in the context that [`CowrtView::wasi`] gives.
pub fn add_to_linker<T: CowrtView>(linker: &mut Linker<T>) -> Result<()> {
    for &(name, params, function) in FUNCTIONS {
        let signature = Signature::new(params, &[I32]);
        let is_clock = name == "clock_time_get";
        imports::define(linker, WASI_MODULE, name, &signature, move |caller, arguments, slots| {
            let errno = if is_clock && arguments[0].get_i32() == Clockid::Monotonic as i32 {
                read_clock(caller, arguments[2].get_u32())?
            } else {
                call(caller, function, arguments)?
            };
            slots.push(ValRaw::i32(errno));
            Ok(())
        })?;
    }
    // wasmtime-wasi turns a status above 125 into a trap, but C programs do call `exit(-1)`.
    imports::define(
        linker,
        WASI_MODULE,
        "proc_exit",
        &Signature::new(&[I32], &[]),
        |_, status, _| Err(I32Exit(status[0].get_i32()).into()),
    )
}

fn memory<T: CowrtView>(caller: &mut Caller<T>) -> Result<Memory> {
    // A start function runs before the memory is known to us.
    let known = caller.data_mut().cowrt().memory;
    let memory = known.or_else(|| caller.get_export("memory")?.into_memory());
    memory.context("the module exports no memory")
}

fn read_clock<T: CowrtView>(caller: &mut Caller<T>, out: u32) -> Result<i32> {
    let now = caller.data_mut().cowrt().clock.now();
    memory(caller)?.write(caller, out as usize, &now.to_le_bytes())?;
    Ok(Errno::Success as i32)
}

fn call<T: CowrtView>(caller: &mut Caller<T>, function: Body, arguments: &[ValRaw]) -> Result<i32> {
    let fuel = caller.as_context_mut().hostcall_fuel();
    let (bytes, data) = memory(caller)?.data_and_store_mut(caller);
    let ctx = data.cowrt();
    let limit = WaitLimit { sender: ctx.mailbox.sender.clone(), until: ctx.watch.deadline() };
    let wasi = data.wasi();
    wasi.set_hostcall_fuel(fuel);
    function(wasi, &mut GuestMemory::Unshared(bytes), arguments, limit)
}

/// How long a function may block: until the guest is stopped, or has stalled.
struct WaitLimit {
    sender: Arc<Sender>,
    until: Option<Instant>,
}

impl WaitLimit {
    fn wait(self, function: impl Future<Output = Result<i32>>) -> Result<i32> {
        let _current = background::runtime().enter();
        let (mut function, mut stopped) = (pin!(function), pin!(self.sender.on_stop.notified()));
        let either = poll_fn(|context| match function.as_mut().poll(context) {
            Poll::Pending => stopped.as_mut().poll(context).map(|()| Err(Halt::Stopped.into())),
            ready => ready,
        });
        background::block_on(either, self.until).ok_or(Halt::Stalled)?
    }
}

type Body = fn(&mut WasiP1Ctx, &mut GuestMemory, &[ValRaw], WaitLimit) -> Result<i32>;

macro_rules! functions {
    (@get I32 $value:expr) => { $value.get_i32() };
    (@get I64 $value:expr) => { $value.get_i64() };
    (@finish now $limit:ident $call:expr) => {{ drop($limit); $call }};
    (@finish waits $limit:ident $call:expr) => { $limit.wait($call) };
    ($($how:ident $name:ident($($param:ident)*);)*) => {
        &[$((stringify!($name), &[$($param),*], |wasi, memory, arguments, limit| {
            let mut _rest = arguments.iter();
            functions!(@finish $how limit p1::$name(
                wasi,
                memory,
                $(functions!(@get $param _rest.next().expect("the signature has it"))),*
            ))
        })),*]
    };
}

/// All that give an error number.
const FUNCTIONS: &[(&str, &[Number], Body)] = functions! {
    now args_get(I32 I32);
    now args_sizes_get(I32 I32);
    now environ_get(I32 I32);
    now environ_sizes_get(I32 I32);
    now clock_res_get(I32 I32);
    now clock_time_get(I32 I64 I32);
    waits fd_advise(I32 I64 I64 I32);
    now fd_allocate(I32 I64 I64);
    waits fd_close(I32);
    waits fd_datasync(I32);
    waits fd_fdstat_get(I32 I32);
    now fd_fdstat_set_flags(I32 I32);
    now fd_fdstat_set_rights(I32 I64 I64);
    waits fd_filestat_get(I32 I32);
    waits fd_filestat_set_size(I32 I64);
    waits fd_filestat_set_times(I32 I64 I64 I32);
    waits fd_pread(I32 I32 I32 I64 I32);
    now fd_prestat_get(I32 I32);
    now fd_prestat_dir_name(I32 I32 I32);
    waits fd_pwrite(I32 I32 I32 I64 I32);
    waits fd_read(I32 I32 I32 I32);
    waits fd_readdir(I32 I32 I32 I64 I32);
    waits fd_renumber(I32 I32);
    waits fd_seek(I32 I64 I32 I32);
    waits fd_sync(I32);
    now fd_tell(I32 I32);
    waits fd_write(I32 I32 I32 I32);
    waits path_create_directory(I32 I32 I32);
    waits path_filestat_get(I32 I32 I32 I32 I32);
    waits path_filestat_set_times(I32 I32 I32 I32 I64 I64 I32);
    waits path_link(I32 I32 I32 I32 I32 I32 I32);
    waits path_open(I32 I32 I32 I32 I32 I64 I64 I32 I32);
    waits path_readlink(I32 I32 I32 I32 I32 I32);
    waits path_remove_directory(I32 I32 I32);
    waits path_rename(I32 I32 I32 I32 I32 I32);
    waits path_symlink(I32 I32 I32 I32 I32);
    waits path_unlink_file(I32 I32 I32);
    waits poll_oneoff(I32 I32 I32 I32);
    now proc_raise(I32);
    now sched_yield();
    now random_get(I32 I32);
    now sock_accept(I32 I32 I32);
    now sock_recv(I32 I32 I32 I32 I32 I32);
    now sock_send(I32 I32 I32 I32 I32);
    now sock_shutdown(I32 I32);
};
