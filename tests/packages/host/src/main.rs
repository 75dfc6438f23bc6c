//! A user's host, which calls the reactor that it is given.

use cowrt_wasmtime::wasmtime::{Engine, Linker, Module, Result, Store};
use cowrt_wasmtime::{CowrtCtx, Guest};

fn main() -> Result<()> {
    let engine = Engine::new(&cowrt_wasmtime::config())?;
    let module = Module::from_file(&engine, std::env::args().nth(1).unwrap())?;
    let mut linker = Linker::new(&engine);
    cowrt_wasmtime::add_to_linker(&mut linker)?;
    let mut store = Store::new(&engine, CowrtCtx::default());
    cowrt_wasmtime::instantiate(&mut store, &linker, &module)?;
    let total = store.export::<i32, i32>("total")?;
    assert_eq!(total.call(&mut store, 4)?, 2_002_000);
    Ok(())
}
