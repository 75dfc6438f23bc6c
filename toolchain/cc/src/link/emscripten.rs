//! What a link for Emscripten adds to its libc, and the names that its JavaScript can take.

use std::fs;

use anyhow::{Context, Result, bail};
use cowrt_abi::host::export::{self, CALL_PREFIX, PREFIX};
use cowrt_abi::host::{BARE_MODULE, WASI_MODULE};
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{ExportSection, ImportSection};
use wasmparser::{Payload, SymbolFlags};

use super::inputs::{Inputs, members};
use super::strip::replace_sections;
use super::{Link, Mode, Polls, private};
use crate::embedded;
use crate::object::{self, Object};

/// The module of Emscripten's own imports.
const ENV: &str = "env";

/// Starts the names that the runtime's imports and exports have in Emscripten's JavaScript.
const OWN_PREFIX: &str = "cowrt__";

/// The exports of the protocol that the driver uses.
const DRIVEN: [&str; 5] = [export::ATTACH, export::RUN, export::PARK, export::WAKE, export::CANCEL];

/// The runtime's timed waits reach this import where they cannot suspend.
const CLOCK: &str = "clock_time_get";

/// Whether the program has asked for goroutines or threads. Any other was written for one thread, and keeps libc's stubs.
pub fn is_concurrent(inputs: &Inputs, mode: &Mode) -> bool {
    mode.has_threads || mode.polls == Polls::All || inputs.objects().any(Object::uses_cowrt)
}

pub fn adapt(inputs: &mut Inputs, link: &Link) -> Result<()> {
    refuse_javascript_jumps(inputs)?;
    let sysroot = link.sysroot.context("the linker was given no sysroot of Emscripten's")?;
    let is_concurrent = is_concurrent(inputs, link.mode);
    let flags = [
        format!("-I{}", sysroot.join("include").display()),
        format!("-DIS_CONCURRENT={}", u8::from(is_concurrent)),
        format!("-DHAS_THREADS={}", u8::from(link.mode.has_threads)),
        format!("-DHAS_EXCEPTIONS={}", inputs.libraries_named("libunwind").count()),
        "-D__EMSCRIPTEN__".into(),
        "-matomics".into(),
    ];
    let flags = flags.each_ref().map(String::as_str);
    if is_concurrent {
        weaken_thread_stubs(inputs, link)?;
        // libc defines it beside what it needs for itself.
        inputs.args.push("--wrap=emscripten_main_runtime_thread_id".into());
    }
    // These come before libc, which then has nothing to add of what they define.
    inputs.add_library(0, &link.compile_support("libc", embedded::EMSCRIPTEN_LIBC, &flags)?);
    if inputs.symbols().any(|symbol| symbol.name == "emscripten_fiber_swap") {
        inputs
            .add_library(0, &link.compile_support("fibers", embedded::EMSCRIPTEN_FIBERS, &flags)?);
    }
    Ok(())
}

/// By default Emscripten catches exceptions and jumps in JavaScript, and a goroutine cannot be unwound through that.
fn refuse_javascript_jumps(inputs: &Inputs) -> Result<()> {
    let is_mark = |name: &str| name == "__THREW__" || name == "emscripten_longjmp";
    let jumps =
        |object: &Object| object.symbols.iter().any(|it| !it.is_defined && is_mark(&it.name));
    match inputs.application().filter(|input| jumps(&input.object)).map(|input| &input.name).min() {
        Some(name) => bail!(
            "{name} was compiled to catch exceptions or `longjmp` in JavaScript, through which nothing \
             can wait: compile it with `cowrt emcc` too"
        ),
        None => Ok(()),
    }
}

/// libc has its stubs for threads in one object with functions that it needs. A copy with weak symbols gives way to the
/// runtime.
fn weaken_thread_stubs(inputs: &mut Inputs, link: &Link) -> Result<()> {
    let libc = inputs.libraries_named("libc.a").chain(inputs.libraries_named("libc-")).next();
    let Some(libc) = libc.map(ToOwned::to_owned) else { return Ok(()) };
    let archive = fs::read(&libc)?;
    for (_, member) in members(&libc, &archive)? {
        if object::symbols(&member)?.iter().any(|it| it.is_defined && it.name == "pthread_create") {
            let path = link.scratch.join("cowrt-stubs.o");
            fs::write(&path, private::rebind(&member, SymbolFlags::BINDING_WEAK, |_| true)?)?;
            inputs.add_library(0, &path);
        }
    }
    Ok(())
}

/// Runs the pass, with the names that it needs before, and those that Emscripten needs after.
pub fn around_pass(wasm: &[u8], pass: impl FnOnce(Vec<u8>) -> Result<Vec<u8>>) -> Result<Vec<u8>> {
    // Emscripten's WASI is JavaScript like any other, which may wait or throw.
    let wasm = pass(move_imports(wasm, |module, name| {
        (module == WASI_MODULE && name != CLOCK).then(|| name.into())
    })?)?;
    let wasm = move_imports(&wasm, |module, name| {
        (module == BARE_MODULE).then(|| format!("{OWN_PREFIX}{name}"))
    })?;
    replace_sections(&wasm, |payload, module| {
        let Payload::ExportSection(exports) = payload else { return Ok(false) };
        let mut renamed = ExportSection::new();
        for export in exports.clone() {
            let export = export?;
            if let Some(name) = export_name(export.name) {
                RoundtripReencoder
                    .parse_export(&mut renamed, wasmparser::Export { name: &name, ..export })?;
            }
        }
        module.section(&renamed);
        Ok(true)
    })
}

/// Emscripten makes a variable of each export.
fn export_name(name: &str) -> Option<String> {
    match (name.strip_prefix(CALL_PREFIX), name.strip_prefix(PREFIX)) {
        (Some(letters), _) => Some(format!("dynCall_{letters}")),
        (_, Some(own)) => (DRIVEN.contains(&name) || export::EXCEPTION.contains(&name))
            .then(|| format!("{OWN_PREFIX}{own}")),
        _ => Some(name.into()),
    }
}

/// Moves the imports to which `rename` gives a name to [`ENV`].
fn move_imports(wasm: &[u8], rename: impl Fn(&str, &str) -> Option<String>) -> Result<Vec<u8>> {
    replace_sections(wasm, |payload, module| {
        let Payload::ImportSection(imports) = payload else { return Ok(false) };
        let mut moved = ImportSection::new();
        for import in imports.clone().into_imports() {
            let import = import?;
            let ty = RoundtripReencoder.entity_type(import.ty)?;
            match rename(import.module, import.name) {
                Some(name) => moved.import(ENV, &name, ty),
                None => moved.import(import.module, import.name, ty),
            };
        }
        module.section(&moved);
        Ok(true)
    })
}
