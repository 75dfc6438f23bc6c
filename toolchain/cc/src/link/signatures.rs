//! Calls with the wrong signature, which would trap.
//!
//! wasm-ld warns of them, but not between two bitcode files, which LTO has merged before it looks.
//! Types that differ in IR may still be one type in wasm, and a function whose address alone is
//! taken may have any. So two files that disagree are compiled apart, and wasm-ld is asked again.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};

use super::Link;
use super::inputs::Input;

const WARNING: &str = "function signature mismatch";

pub fn check_diagnostics(diagnostics: &str) -> Result<()> {
    ensure!(
        !diagnostics.contains(WARNING),
        "a function is declared with the wrong signature, so calling it would trap"
    );
    Ok(())
}

pub fn check_bitcode(linked: &[&Input], link: &Link) -> Result<()> {
    let functions = || {
        let bitcode = linked.iter().enumerate().filter(|(_, input)| input.object.is_bitcode());
        bitcode.flat_map(|(file, input)| input.object.symbols.iter().map(move |s| (file, s)))
    };
    let definitions: HashMap<_, _> = functions()
        .filter(|(_, symbol)| symbol.is_defined)
        .map(|(file, symbol)| (&symbol.name, (file, symbol.signature)))
        .collect();
    let suspects: BTreeMap<_, _> = functions()
        .filter_map(|(file, symbol)| {
            let &(definer, signature) = definitions.get(&symbol.name)?;
            (signature != symbol.signature).then_some([file, definer])
        })
        .flatten()
        .map(|file| (file, link.scratch.join(format!("apart-{file}.o"))))
        .collect();
    if suspects.is_empty() {
        return Ok(());
    }

    for (&file, object) in &suspects {
        let source = object.with_extension("bc");
        fs::write(&source, linked[file].object.bitcode.as_deref().unwrap_or_default())?;
        link.compile(&source, &["-O0"])?;
    }
    let output = Command::new(link.linker)
        .args(["-r", "-o"])
        .arg(link.scratch.join("apart.o"))
        .args(suspects.values())
        .output()?;
    let mut diagnostics = String::from_utf8_lossy(&output.stderr).into_owned();
    for (&file, object) in &suspects {
        diagnostics = diagnostics.replace(&object.display().to_string(), &linked[file].name);
    }
    check_diagnostics(&diagnostics).inspect_err(|_| eprint!("{diagnostics}"))
}
