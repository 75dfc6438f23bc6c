//! The figures of the Wasmtime library. `run` builds its two modules.

use std::hint::black_box;
use std::time::Instant;
use std::{env, fs};

use cowrt_wasmtime::wasmtime::error::Context;
use cowrt_wasmtime::wasmtime::{Engine, Instance, Linker, Module, Result, Store, bail, ensure};
use cowrt_wasmtime::{CowrtCtx, Guest, Shared};

const INSTANCES: usize = 1000;

/// Short enough that a slow spell of the machine falls on both batches of a pair.
const CALLS_IN_A_BATCH: i32 = 2000;
/// Every kind of call has a pair in each round, so all of them see the whole run.
const ROUNDS: usize = 3000;

fn main() -> Result<()> {
    let [_, guest, bare] = &env::args().collect::<Vec<_>>()[..] else {
        bail!("usage: bench GUEST.wasm BARE.wasm");
    };
    let engine = Engine::new(&cowrt_wasmtime::config())?;
    let guest = Module::from_file(&engine, guest)?;
    let mut linker = Linker::new(&engine);
    cowrt_wasmtime::add_to_linker(&mut linker)?;
    println!("| Figure | Measured | Must reach | |\n|---|---|---|---|");
    calls(&linker, &guest, &Module::from_file(&Engine::default(), bare)?)?;
    idle_instances(&linker, &guest)
}

fn start(linker: &Linker<CowrtCtx>, module: &Module) -> Result<Store<CowrtCtx>> {
    let mut store = Store::new(module.engine(), CowrtCtx::default());
    cowrt_wasmtime::instantiate(&mut store, linker, module)?;
    Ok(store)
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "missed" }
}

/// The nanoseconds of one addition, in a batch.
fn time(mut add: impl FnMut((i32, i32)) -> Result<i32>) -> Result<f64> {
    let start = Instant::now();
    let sum = (0..CALLS_IN_A_BATCH).try_fold(0, |sum, _| add((sum, black_box(1))))?;
    ensure!(sum == CALLS_IN_A_BATCH, "the sum is wrong");
    Ok(start.elapsed().as_nanos() as f64 / f64::from(CALLS_IN_A_BATCH))
}

/// The quartiles of a figure of each pair.
fn quartiles(pairs: &[(f64, f64)], figure: impl Fn(f64, f64) -> f64) -> [f64; 3] {
    let mut all: Vec<_> = pairs.iter().map(|&(own, bare)| figure(own, bare)).collect();
    all.sort_by(f64::total_cmp);
    [1, 2, 3].map(|quarters| all[all.len() * quarters / 4])
}

fn calls(linker: &Linker<CowrtCtx>, guest: &Module, bare: &Module) -> Result<()> {
    let mut bare_store = Store::new(bare.engine(), ());
    let bare = Instance::new(&mut bare_store, bare, &[])?.get_typed_func(&mut bare_store, "add")?;
    let store = &mut start(linker, guest)?;
    let exports = [
        ("add", "no polls"),
        ("add_with_poll", "a poll"),
        ("add_with_frame", "a poll and a frame"),
    ];
    let mut rows = Vec::new();
    for (name, kind) in exports {
        let add = store.export::<(i32, i32), i32>(name)?;
        rows.extend(["try_call", "call"].map(|method| (method, kind, add, Vec::new())));
    }
    for _ in 0..ROUNDS {
        for (method, _, add, pairs) in &mut rows {
            let own = match *method {
                "call" => time(|terms| Ok(add.call(&mut *store, terms)?))?,
                _ => time(|terms| Ok(add.try_call(&mut *store, terms)?))?,
            };
            pairs.push((own, time(|terms| bare.call(&mut bare_store, terms))?));
        }
    }
    for (method, kind, _, pairs) in rows {
        let [_, bare, _] = quartiles(&pairs, |_, bare| bare);
        let [_, ratio, _] = quartiles(&pairs, |own, bare| own / bare);
        let [low, more, high] = quartiles(&pairs, |own, bare| own - bare);
        let measured = format!(
            "{ratio:.1}x of {bare:.0} ns; {more:.0} ns more (quartiles {low:.0} and {high:.0})"
        );
        let verdict = verdict(ratio <= 3.0 || more <= 100.0);
        println!(
            "| `{method}`, {kind}, against `TypedFunc` | {measured} | 3x, or 100 ns more | {verdict} |"
        );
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
        let each = (status("VmRSS:")? - before.0) * 1024 / INSTANCES / 1000;
        let (threads, verdict) = (status("Threads:")? - before.1, verdict(each <= 256));
        let measured = format!("{each} KB resident each; {threads} more threads in all");
        println!("| {INSTANCES} idle instances, after a call | {measured} | 256 KB | {verdict} |");
        Ok(())
    })
}
