//! Components: a guest's module, with the adapter that turns its calls of WASI preview 1 into WASI 0.2's.

mod log;

use std::path::PathBuf;

use anyhow::{Context, Result};
use cowrt_abi::component::CLOCK_INTERFACE;
use wasi_preview1_component_adapter_provider as adapters;
use wasm_encoder::{Component, ComponentSectionId, RawSection};
use wasmparser::{Parser, Payload};
use wit_component::{ComponentEncoder, StringEncoding};
use wit_parser::{PackageId, Resolve};

pub use log::{expose_log, guest_module};

/// What the runtime imports for its timers, if the module makes async calls.
const TIMER_WORLD: &str = "
    package cowrt:runtime;
    world timer { import wasi:clocks/monotonic-clock@0.3.0; }
    package wasi:clocks@0.3.0 {
        interface types { type duration = u64; }
        interface monotonic-clock { use types.{duration}; wait-for: async func(how-long: duration); }
    }
";

/// What a link is told of the component that it is to make.
#[derive(Clone, Default)]
pub struct Worlds {
    /// Files or directories of WIT, each with one world that the module has. Bindings may have put others in the module.
    pub paths: Vec<PathBuf>,
}

impl Worlds {
    /// Makes a component of a module that has been through the pass.
    pub fn encode(&self, mut wasm: Vec<u8>) -> Result<Vec<u8>> {
        for path in &self.paths {
            embed(&mut wasm, |resolve| Ok(resolve.push_path(path)?.0))
                .with_context(|| format!("cannot read a world from {}", path.display()))?;
        }
        if imports_from(&wasm, CLOCK_INTERFACE) {
            embed(&mut wasm, |resolve| resolve.push_str("timer.wit", TIMER_WORLD))?;
        }
        let adapter = match exports(&wasm, "_start") {
            true => adapters::WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER,
            false => adapters::WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
        };
        // The adapter keeps its stack and state in its own globals, so it must not get them from the program's allocator.
        let encoder = ComponentEncoder::default().realloc_via_memory_grow(true).module(&wasm);
        encoder
            .and_then(|encoder| {
                encoder.adapter(adapters::WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, adapter)?.encode()
            })
            .context("cannot make a component of the module")
    }
}

/// Adds the one world of a package to those that the module has.
fn embed(wasm: &mut Vec<u8>, read: impl FnOnce(&mut Resolve) -> Result<PackageId>) -> Result<()> {
    let mut resolve = Resolve::default();
    let package = read(&mut resolve)?;
    let world = resolve.select_world(&[package], None)?;
    wit_component::embed_component_metadata(wasm, &resolve, world, StringEncoding::UTF8)
}

fn imports_from(wasm: &[u8], module: &str) -> bool {
    Parser::new(0).parse_all(wasm).map_while(Result::ok).any(|payload| match payload {
        Payload::ImportSection(all) => all.into_imports().flatten().any(|it| it.module == module),
        _ => false,
    })
}

fn exports(wasm: &[u8], name: &str) -> bool {
    Parser::new(0).parse_all(wasm).map_while(Result::ok).any(|payload| match payload {
        Payload::ExportSection(all) => all.into_iter().flatten().any(|it| it.name == name),
        _ => false,
    })
}

/// Copies a component, with what `change` makes of each of its core modules.
pub fn map_modules(wasm: &[u8], change: &impl Fn(&[u8]) -> Result<Vec<u8>>) -> Result<Vec<u8>> {
    let (mut component, mut next) = (Component::new(), 0);
    for payload in Parser::new(0).parse_all(wasm) {
        // The parser goes on into each nested module and component.
        let Some((id, range)) = payload?.as_section().filter(|(_, range)| range.start >= next)
        else {
            continue;
        };
        next = range.end;
        let original = wasm.get(range).context("the component is truncated")?;
        let data = match id {
            _ if id == ComponentSectionId::CoreModule as u8 => change(original)?,
            _ if id == ComponentSectionId::Component as u8 => map_modules(original, change)?,
            _ => original.into(),
        };
        component.section(&RawSection { id, data: &data });
    }
    Ok(component.finish())
}
