//! A command that is a component of WASI 0.2.

use wasmtime::Store;
use wasmtime::component::{Component, Linker};
use wasmtime_wasi::p2::bindings::sync;
use wasmtime_wasi::{I32Exit, WasiCtxView, WasiView};

use super::{Command, Error, Exit, Trap};
use crate::CowrtCtx;

/// How a component's bytes start.
pub(super) const PREAMBLE: &[u8] = b"\0asm\x0d\0\x01\0";

struct Data(CowrtCtx);

impl WasiView for Data {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        self.0.wasi.ctx()
    }
}

impl Command {
    pub(super) fn run_component(&self, wasm: &[u8]) -> Result<Exit, Error> {
        if self.record.is_some() {
            return Err(Error::NotForComponents("recording"));
        } else if self.log.is_some() {
            return Err(Error::NotForComponents("tracing, profiling or a heap snapshot"));
        }
        let engine = self.engine().map_err(Error::Engine)?;
        let component = Component::new(&engine, wasm).map_err(Error::Compile)?;
        let mut store = Store::new(&engine, Data(self.context()?));
        store.limiter(|data| &mut data.0.memory_limit);
        self.on_own_thread(store, move |store| run(store, &component))
    }
}

fn run(mut store: Store<Data>, component: &Component) -> Result<Exit, Error> {
    let mut linker = Linker::new(component.engine());
    wasmtime_wasi::p2::add_to_linker_sync(&mut linker).map_err(Error::Engine)?;
    let prepared = linker.instantiate_pre(component).map_err(Error::Instantiate)?;
    let prepared = sync::CommandPre::new(prepared).map_err(|_| Error::NotACommand)?;
    let command = prepared.instantiate(&mut store).map_err(Error::Instantiate)?;
    let outcome = command.wasi_cli_run().call_run(&mut store);
    let memory_bytes = store.data().0.memory_limit.memory_bytes();
    let status = outcome.map(|result| i32::from(result.is_err())).or_else(|error| {
        match error.downcast_ref() {
            Some(&I32Exit(status)) => Ok(status),
            None => Err(Error::Trap(Trap::new(&error, memory_bytes))),
        }
    })?;
    Ok(Exit { status, memory_bytes })
}
