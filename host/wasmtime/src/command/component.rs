//! A command that is a component of WASI 0.2 or 0.3.

use wasmtime::component::{Component, InstancePre, Linker};
use wasmtime::{Engine, Store};
use wasmtime_wasi::{I32Exit, WasiCtxView, WasiView, p2, p3};

use super::{Command, Error, Exit, Trap};
use crate::observe::component::{self as log, Observed};
use crate::{CowrtCtx, CowrtView, background};

/// How a component's bytes start.
pub(super) const PREAMBLE: &[u8] = b"\0asm\x0d\0\x01\0";

pub(super) struct Data {
    pub ctx: CowrtCtx,
    #[cfg(feature = "serve")]
    pub http: wasmtime_wasi_http::WasiHttpCtx,
}

impl WasiView for Data {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        self.ctx.wasi.ctx()
    }
}

impl CowrtView for Data {
    fn cowrt(&mut self) -> &mut CowrtCtx {
        &mut self.ctx
    }
}

/// Links a component to WASI, and to what `add` adds.
pub(super) fn link(
    component: &Component,
    add: fn(&mut Linker<Data>) -> wasmtime::Result<()>,
) -> Result<InstancePre<Data>, Error> {
    let mut linker = Linker::new(component.engine());
    [p2::add_to_linker_async, p3::add_to_linker, log::add_to_linker, add]
        .iter()
        .try_for_each(|add| add(&mut linker))
        .map_err(Error::Engine)?;
    linker.instantiate_pre(component).map_err(Error::Instantiate)
}

impl Command {
    pub(super) fn run_component(&self, wasm: &[u8]) -> Result<Exit, Error> {
        let component = self.compile_component(wasm, self.timeout.is_some())?;
        let exports = |prefix| {
            let ty = component.component_type();
            ty.exports(component.engine()).any(|(name, _)| name.starts_with(prefix))
        };
        if !exports("wasi:cli/run") {
            return Err(if exports("wasi:http/") { Error::AService } else { Error::NotACommand });
        }
        let prepared = link(&component, |_| Ok(()))?;
        let store = self.component_store(prepared.engine(), true)?;
        let command = self.clone();
        self.on_own_thread(store, move |store| {
            background::runtime().block_on(command.run_instance(store, prepared))
        })
    }

    pub(super) fn compile_component(
        &self,
        wasm: &[u8],
        has_epochs: bool,
    ) -> Result<Component, Error> {
        if self.record.is_some() {
            return Err(Error::RecordedComponent);
        }
        let engine = self.engine(has_epochs).map_err(Error::Engine)?;
        Component::new(&engine, wasm).map_err(Error::Compile)
    }

    pub(super) fn component_store(
        &self,
        engine: &Engine,
        may_block: bool,
    ) -> Result<Store<Data>, Error> {
        let data = Data {
            ctx: self.context(may_block)?,
            #[cfg(feature = "serve")]
            http: wasmtime_wasi_http::WasiHttpCtx::new(),
        };
        let mut store = Store::new(engine, data);
        store.limiter(|data| &mut data.ctx.memory_limit);
        Ok(store)
    }

    async fn run_instance(
        self,
        mut store: Store<Data>,
        prepared: InstancePre<Data>,
    ) -> Result<Exit, Error> {
        let instance = prepared.instantiate_async(&mut store).await.map_err(Error::Instantiate)?;
        let observed = match self.log {
            Some(log) => Some(Observed::start(&mut store, instance, log).await?),
            None => None,
        };
        let outcome = if let Ok(command) = p3::bindings::Command::new(&mut store, &instance) {
            store
                .run_concurrent(async |store| command.wasi_cli_run().call_run(store).await)
                .await
                .flatten()
        } else {
            let command =
                p2::bindings::Command::new(&mut store, &instance).or(Err(Error::NotACommand))?;
            command.wasi_cli_run().call_run(&mut store).await
        };
        if let Some(observed) = observed {
            observed.end(&mut store).await?;
        }
        let memory_bytes = store.data().ctx.memory_limit.memory_bytes();
        let status =
            outcome.map(|result| i32::from(result.is_err())).or_else(|error| {
                match error.downcast_ref() {
                    Some(&I32Exit(status)) => Ok(status),
                    None => Err(Error::Trap(Trap::new(&error, memory_bytes))),
                }
            })?;
        Ok(Exit { status, memory_bytes })
    }
}
