//! Measures the Wasmtime library for `bench/run wasmtime`, which builds its two modules. Each line
//! that it prints is a name, a colon and the samples of one figure.

use std::hint::black_box;
use std::time::Instant;
use std::{env, fs};

use cowrt_wasmtime::wasmtime::error::Context;
use cowrt_wasmtime::wasmtime::{Engine, Instance, Linker, Module, Result, Store, bail, ensure};
use cowrt_wasmtime::{CowrtCtx, Guest, Shared};

const INSTANCES: usize = 1000;

/// Short enough that a slow spell of the machine falls on the guest's batches and the bare ones.
const CALLS_IN_A_BATCH: i32 = 2000;
/// Every kind of call has a batch in each round, so all of them see the whole run.
const ROUNDS: usize = 3000;

fn main() -> Result<()> {
    let [_, guest, bare] = &env::args().collect::<Vec<_>>()[..] else {
        bail!("usage: bench GUEST.wasm BARE.wasm");
    };
    let engine = Engine::new(&cowrt_wasmtime::config())?;
    let guest = Module::from_file(&engine, guest)?;
    let mut linker = Linker::new(&engine);
    cowrt_wasmtime::add_to_linker(&mut linker)?;
    calls(&linker, &guest, &Module::from_file(&Engine::default(), bare)?)?;
    idle_instances(&linker, &guest)
}

fn start(linker: &Linker<CowrtCtx>, module: &Module) -> Result<Store<CowrtCtx>> {
    let mut store = Store::new(module.engine(), CowrtCtx::default());
    cowrt_wasmtime::instantiate(&mut store, linker, module)?;
    Ok(store)
}

/// The nanoseconds of one addition, in a batch.
fn time(mut add: impl FnMut((i32, i32)) -> Result<i32>) -> Result<f64> {
    let start = Instant::now();
    let sum = (0..CALLS_IN_A_BATCH).try_fold(0, |sum, _| add((sum, black_box(1))))?;
    ensure!(sum == CALLS_IN_A_BATCH, "the sum is wrong");
    Ok(start.elapsed().as_nanos() as f64 / f64::from(CALLS_IN_A_BATCH))
}

fn calls(linker: &Linker<CowrtCtx>, guest: &Module, bare: &Module) -> Result<()> {
    let mut bare_store = Store::new(bare.engine(), ());
    let bare = Instance::new(&mut bare_store, bare, &[])?.get_typed_func(&mut bare_store, "add")?;
    let store = &mut start(linker, guest)?;
    let mut rows = Vec::new();
    for name in ["add", "add_with_poll", "add_with_frame"] {
        let add = store.export::<(i32, i32), i32>(name)?;
        rows.extend(["try_call", "call"].map(|method| (method, name, add, Vec::new())));
    }
    let mut bare_times = Vec::new();
    for _ in 0..ROUNDS {
        for (method, _, add, times) in &mut rows {
            let own = match *method {
                "call" => time(|terms| Ok(add.call(&mut *store, terms)?))?,
                _ => time(|terms| Ok(add.try_call(&mut *store, terms)?))?,
            };
            times.push(own);
            bare_times.push(time(|terms| bare.call(&mut bare_store, terms))?);
        }
    }
    println!("bare: {bare_times:?}");
    for (method, name, _, times) in rows {
        println!("{method} {name}: {times:?}");
    }
    Ok(())
}

/// A number from Linux's account of this process.
fn status(field: &str) -> Result<usize> {
    let text = fs::read_to_string("/proc/self/status")?;
    let line = text.lines().find_map(|line| line.strip_prefix(field));
    Ok(line.and_then(|rest| rest.split_whitespace().next()).context("no such field")?.parse()?)
}

fn idle_instances(linker: &Linker<CowrtCtx>, module: &Module) -> Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let before = (status("VmRSS:")?, status("Threads:")?);
        let mut guests = Vec::new();
        for number in 0..INSTANCES as i32 {
            let mut store = start(linker, module)?;
            let settle = store.export::<i32, i32>("settle")?;
            let guest = Shared::spawn(store);
            ensure!(settle.call_async(&guest, number).await? == number, "the answer is wrong");
            guests.push(guest);
        }
        println!("resident: [{}]", (status("VmRSS:")? - before.0) * 1024 / INSTANCES);
        println!("threads: [{}]", status("Threads:")? - before.1);
        Ok(())
    })
}
