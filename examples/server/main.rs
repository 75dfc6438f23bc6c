//! A host whose guest serves 1,000 loopback connections, a goroutine each.

mod server;

use cowrt_wasmtime::wasmtime::error::Context;
use cowrt_wasmtime::wasmtime::{Engine, Module, Result};
use server::Report;

fn main() -> Result<()> {
    let path = std::env::args_os().nth(1).context("usage: server GUEST.wasm")?;
    let module = Module::from_file(&Engine::new(&cowrt_wasmtime::config())?, path)?;
    let runtime = tokio::runtime::Runtime::new()?;
    let Report { most_open, memory_bytes } =
        runtime.block_on(server::demonstrate(&module, 1000))?;
    println!("served {most_open} connections at once in {} KiB of memory", memory_bytes / 1024);
    Ok(())
}
