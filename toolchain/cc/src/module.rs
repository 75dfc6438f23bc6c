//! Linked modules as files: nothing is read without a check, and nothing is half written.

use std::io::Write;
use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use wasmparser::{Parser, Payload, Validator, WasmFeatures};

/// The first of the two lines that make a module a script.
const SHELL: &str = "#!/bin/sh\n";

/// Reads a linked core module, and says what the file is if it is anything else.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let wasm = read_any(path)?;
    ensure!(
        !Parser::is_component(&wasm),
        "{}: this is a component, and only a core module will do here",
        path.display()
    );
    Ok(wasm)
}

/// As [`read`], but a component will do too.
pub fn read_any(path: &Path) -> Result<Vec<u8>> {
    let mut wasm = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    if wasm.starts_with(SHELL.as_bytes()) {
        // A module starts with a zero byte, and a script has none.
        wasm.drain(..wasm.iter().position(|&byte| byte == 0).unwrap_or(0));
    }
    check_kind(&wasm).with_context(|| path.display().to_string())?;
    Ok(wasm)
}

fn check_kind(wasm: &[u8]) -> Result<()> {
    if wasm.is_empty() {
        bail!("the file is empty");
    } else if Parser::is_component(wasm) {
        return Ok(());
    } else if wasm.starts_with(b"!<arch>") || wasm.starts_with(b"BC\xc0\xde") {
        bail!("this is an archive or LLVM bitcode: link it with `cowrt link`");
    } else if !wasm.starts_with(b"\0asm") {
        let kind = if str::from_utf8(wasm).is_ok() { "a text file, " } else { "" };
        bail!("this is {kind}not a binary WebAssembly module");
    }
    let (mut linking, mut exports) = (false, false);
    for payload in Parser::new(0).parse_all(wasm) {
        match payload.context("the module is truncated or damaged")? {
            Payload::CustomSection(section) => linking |= section.name() == "linking",
            // `wasm-ld --emit-relocs` keeps `linking`, but only a linked module exports memory.
            Payload::ExportSection(section) => {
                exports = section.into_iter().flatten().any(|export| export.name == "memory");
            }
            _ => {}
        }
    }
    if linking && !exports {
        bail!("this is an object file: link it with `cowrt link`");
    }
    Ok(())
}

/// Validates `wasm` and writes it to `path`, which on failure stays as it was. With a `runner`, the module comes
/// after a script that hands it to that program.
pub fn write(path: &Path, wasm: &[u8], runner: Option<&str>) -> Result<()> {
    Validator::new_with_features(WasmFeatures::all())
        .validate_all(wasm)
        .context("the output would not be a valid module")?;
    let runner = runner.map(shlex::try_quote).transpose()?;
    let script = runner.map_or_else(String::new, |it| format!("{SHELL}exec {it} \"$0\" \"$@\"\n"));
    replace_with(path, 0o777, |file| {
        file.write_all(script.as_bytes()).and_then(|()| file.write_all(wasm))
    })
    .with_context(|| format!("cannot write {}", path.display()))
}

/// Gives `path` these contents in one step. `mode` is its Unix permissions, before the umask.
pub fn replace(path: &Path, contents: &[u8], mode: u32) -> io::Result<()> {
    replace_with(path, mode, |file| file.write_all(contents))
}

/// Whether `path` is a file, or will be one. Renaming over a device such as /dev/null would remove it.
pub fn is_replaced(path: &Path) -> bool {
    path != Path::new("-") && !fs::metadata(path).is_ok_and(|metadata| !metadata.is_file())
}

/// As [`replace`], with the contents that `write` gives.
pub fn replace_with<E: From<io::Error>>(
    path: &Path,
    mode: u32,
    write: impl FnOnce(&mut dyn Write) -> Result<(), E>,
) -> Result<(), E> {
    if path == Path::new("-") {
        return write(&mut io::stdout().lock());
    }
    if !is_replaced(path) {
        return write(&mut fs::File::create(path)?);
    }
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(mode));
    let mut file = builder
        .tempfile_in(path.parent().unwrap_or(path))
        .map_err(|error| io::Error::from(error.kind()))?;
    write(&mut file)?;
    file.persist(path).map_err(io::Error::from)?;
    Ok(())
}
