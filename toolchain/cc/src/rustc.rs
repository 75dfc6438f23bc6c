//! `cowrt` as rustc's linker: Rust's own lld, and then the pass.

use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail};
use wasmparser::{Parser, Payload};

use crate::component::Worlds;
use crate::link::strip::{Strip, without_sections};
use crate::{arguments, module, pass};

/// What rustc gives a linker for wasm before its other arguments.
pub const LLD_FLAVOR: [&str; 2] = ["-flavor", "wasm"];

/// rustc puts it on the `PATH` of its linker.
const LLD: &str = "rust-lld";

/// In a module that wasm-bindgen has yet to process, which it can only do before the pass.
const BINDGEN_SECTION: &str = "__wasm_bindgen_unstable";

/// Links as lld would with `args`, which come after [`LLD_FLAVOR`]. A module that does not use cowrt is left as it is,
/// and one for wasm-bindgen is left, with its names, to `cowrt bindgen`.
pub fn link_for_rustc(args: Vec<String>) -> Result<ExitCode> {
    let mut args = arguments::expand(args)?;
    // rustc says nothing of the target, but its libraries are in a directory of that name.
    let is_component =
        args.iter().any(|arg| Path::new(arg).iter().any(|part| part == "wasm32-wasip2"));
    // The pass needs the names.
    let strips = args.extract_if(.., |arg| matches!(&**arg, "--strip-all" | "-s")).count() != 0;
    args.extend(strips.then(|| "--strip-debug".into()));
    let keep = args.iter().filter_map(|arg| arg.strip_prefix("--keep-section=")).map(String::from);
    let mut strip = Strip { all: strips, debug: strips, keep: keep.collect() };

    let scratch = tempfile::tempdir()?;
    let Some(place) = args.iter().rposition(|arg| arg == "-o").filter(|at| at + 1 < args.len())
    else {
        bail!("the linker's arguments name no output with -o");
    };
    // The file's name is also the module's, in its name section.
    let output = args[place + 1].clone();
    let linked = scratch.path().join(Path::new(&output).file_name().unwrap_or_default());
    args[place + 1] = linked.display().to_string();
    let words = arguments::command(Path::new(LLD), &args, scratch.path())?;
    let status = Command::new(LLD).args(LLD_FLAVOR).args(words.get_args()).status();
    if !status.with_context(|| format!("cannot run {LLD}, which comes with Rust"))?.success() {
        return Ok(ExitCode::FAILURE);
    }

    let mut wasm = module::read(&linked)?;
    let needs_pass = pass::is_needed(&wasm);
    if needs_pass && is_for_bindgen(&wasm) {
        strip.keep.extend(["name", "target_features"].map(String::from));
    } else if needs_pass {
        wasm = pass::Args::default()
            .instrument(&wasm, strip.removes("name"))
            .context(output.clone())?;
    }
    wasm = without_sections(&wasm, |name| strip.removes(name))?;
    if is_component {
        wasm = Worlds::default().encode(wasm)?;
    }
    module::write(Path::new(&output), &wasm, None)?;
    Ok(ExitCode::SUCCESS)
}

fn is_for_bindgen(wasm: &[u8]) -> bool {
    let mut payloads = Parser::new(0).parse_all(wasm).map_while(Result::ok);
    payloads.any(|it| matches!(it, Payload::CustomSection(it) if it.name() == BINDGEN_SECTION))
}
