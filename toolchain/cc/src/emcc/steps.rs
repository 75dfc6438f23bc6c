//! What runs in place of emcc's compiler, its linker and Binaryen.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Result, bail};
use wasm_encoder::{CustomSection, Encode, Section};
use wasmparser::{KnownCustom, Name, Parser, Payload};

use super::{COMPILER, LINKER, globals};
use crate::cc::options::Options;
use crate::link::{Link, Mode};
use crate::target::Target;
use crate::{arguments, cc, module};

/// Comes between the options for cowrt's link and emcc's arguments for its linker.
pub const END_OF_OPTIONS: &str = "--end-of-cowrt";

/// One of the former: stack traces are to have names.
pub const KEEP_NAMES: &str = "--keep-names";

/// How the options of Binaryen's start that only optimise, describe the module, or ask for what the link has done.
const NEEDLESS: [&str; 20] = [
    "-O",
    "-g",
    "--asyncify",
    "--bigint",
    "--detect-features",
    "--disable-",
    "--dwarf",
    "--enable-",
    "--graph-file",
    "--input-source-map",
    "--low-memory-unused",
    "--mvp-features",
    "--no-",
    "--optimize-",
    "--output-source-map=",
    "--pass-arg",
    "--post-emscripten",
    "--shrink-level",
    "--strip-",
    "--zero-filled-memory",
];

/// Acts as the tool that the first word names.
pub fn emcc_step(words: Vec<String>) -> Result<ExitCode> {
    match &words[..] {
        [tool, llvm, rest @ ..] if tool == LINKER => link(Path::new(llvm), rest),
        [tool, clang, args @ ..] if tool == COMPILER => cc::compile_for_driver(clang, args.into()),
        [tool, args @ ..] => skip_binaryen(tool, args).map(|()| ExitCode::SUCCESS),
        [] => bail!("only `cowrt emcc` runs this"),
    }
}

fn link(llvm: &Path, words: &[String]) -> Result<ExitCode> {
    let mut halves = words.splitn(2, |word| word == END_OF_OPTIONS).map(<[_]>::to_vec);
    let Options { mut mode, rest, .. } = Options::parse(halves.next().unwrap_or_default())?;
    let mut args = arguments::expand(halves.next().unwrap_or_default())?;
    let (clang, linker) = (&llvm.join("clang"), &llvm.join(LINKER));
    if args.iter().any(|arg| arg == "--relocatable") {
        let is_linked = Command::new(linker).args(args).status()?.success();
        return Ok(cc::exit_code(is_linked));
    }
    let target = if args.iter().any(|arg| arg == "-mwasm64") { Target::J64 } else { Target::J32 };
    (mode.pass.no_observe, mode.pass.for_emscripten) = (true, true);
    let mode = &Mode { target, ..mode };
    let directories = args.iter().filter_map(|arg| arg.strip_prefix("-L")).map(Path::new);
    let is_system =
        |dir: &&Path| dir.ends_with("wasm32-emscripten") || dir.ends_with("wasm64-emscripten");
    let sysroot =
        directories.filter(is_system).find_map(|dir| dir.ancestors().nth(2)).map(Path::to_owned);
    if !rest.iter().any(|option| option == KEEP_NAMES) {
        args.extend(["--strip-all", "--keep-section=target_features"].map(String::from));
    }
    let output = args.iter().skip_while(|arg| *arg != "-o").nth(1).map(PathBuf::from);
    let scratch = cc::scratch_dir()?;
    let (scratch, sysroot, sources) = (scratch.path(), sysroot.as_deref(), Default::default());
    Link { clang, linker, version: None, sysroot, mode, scratch, sources }.run(args)?;
    if let Some(output) = output.filter(|output| output.is_file()) {
        module::replace(&output, &globals::disguise(&module::read(&output)?)?, 0o777)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Binaryen would drop the pass's branch hints, and its own Asyncify must not run. So the module is only copied.
fn skip_binaryen(tool: &str, args: &[String]) -> Result<()> {
    let (mut input, mut output, mut map_url) = (None, None, None);
    let (mut args, mut prints_names) = (args.iter(), false);
    while let Some(arg) = args.next() {
        match arg.as_str() {
            "--version" => println!("{tool} version 0 (cowrt)"),
            "-o" => output = args.next(),
            "--print-function-map" => prints_names = true,
            "--quiet" => {}
            _ if let Some(url) = arg.strip_prefix("--output-source-map-url=") => {
                map_url = Some(url)
            }
            _ if NEEDLESS.iter().any(|start| arg.starts_with(start)) => {}
            _ if arg.starts_with('-') => bail!(
                "a setting asks for `{tool} {arg}`, and Binaryen cannot run on cowrt's output: leave that setting out"
            ),
            _ => input = Some(arg),
        }
    }
    if let Some(input) = input.filter(|_| prints_names) {
        print_names(&module::read(input.as_ref())?)?;
    }
    let Some((input, output)) = input.zip(output) else { return Ok(()) };
    let mut wasm = globals::restore(&module::read(input.as_ref())?)?;
    if let Some(url) = map_url.filter(|_| tool.ends_with("finalize")) {
        let mut data = Vec::new();
        url.encode(&mut data);
        CustomSection { name: "sourceMappingURL".into(), data: data.into() }.append_to(&mut wasm);
    }
    module::write(output.as_ref(), &wasm, None)
}

/// Writes the lines of emcc's symbol map.
fn print_names(wasm: &[u8]) -> Result<()> {
    for payload in Parser::new(0).parse_all(wasm) {
        let Payload::CustomSection(section) = payload? else { continue };
        let KnownCustom::Name(subsections) = section.as_known() else { continue };
        for subsection in subsections {
            let Name::Function(functions) = subsection? else { continue };
            functions.into_iter().flatten().for_each(|it| println!("{}:{}", it.index, it.name));
        }
    }
    Ok(())
}
