//! Calls with the wrong signature, which would trap.
//!
//! wasm-ld warns of them, but not between two bitcode files, which LTO has merged before it looks.
//! Types that differ in IR may still be one type in wasm, and a function whose address alone is
//! taken may have any. So two files that disagree are compiled apart, and wasm-ld is asked again.

use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use wasm_encoder::reencode::{Error, Reencode, utils};
use wasm_encoder::{NameMap, NameSection};
use wasmparser::{KnownCustom, Name, Naming, Payload};

use super::Link;
use super::inputs::Input;
use super::strip::replace_sections;

const WARNING: &str = "function signature mismatch: ";

/// With a function's name, that of the trap which wasm-ld puts in place of its wrong calls.
const TRAP: &str = "signature_mismatch:";

/// The signature with which autoconf, CMake and Meson declare any function, to learn whether it links.
const PROBE: &str = "() -> i32";

const WRONG: &str = "a function is declared with the wrong signature, so calling it would trap";

/// The function and the two signatures of each of wasm-ld's warnings.
fn mismatches(diagnostics: &str) -> impl Iterator<Item = (&str, [&str; 2])> {
    diagnostics.split(WARNING).skip(1).map(|warning| {
        let mut lines = warning.lines();
        let name = lines.next().unwrap_or_default();
        let signatures = [lines.next(), lines.next()]
            .map(|line| Some(line?.split_once("defined as ")?.1.split_once(" in ")?.0));
        (name, signatures.map(Option::unwrap_or_default))
    })
}

/// Fails for a wrong call that the program can reach, unless it is a probe. That stays a trap, which
/// gets both signatures in its name.
pub fn check(wasm: Vec<u8>, diagnostics: &str) -> Result<Vec<u8>> {
    let mismatches: Vec<_> = mismatches(diagnostics).collect();
    if mismatches.is_empty() {
        return Ok(wasm);
    }
    let mut renamer = Renamer { mismatches: &mismatches, has_wrong_call: false };
    let renamed = replace_sections(&wasm, |payload, module| {
        let Payload::CustomSection(section) = payload else { return Ok(false) };
        let KnownCustom::Name(names) = section.as_known() else { return Ok(false) };
        module.section(&renamer.custom_name_section(names)?);
        Ok(true)
    });
    ensure!(!renamer.has_wrong_call, WRONG);
    renamed
}

struct Renamer<'a> {
    mismatches: &'a [(&'a str, [&'a str; 2])],
    has_wrong_call: bool,
}

impl Reencode for Renamer<'_> {
    type Error = Infallible;

    fn parse_custom_name_subsection(
        &mut self,
        names: &mut NameSection,
        subsection: Name,
    ) -> Result<(), Error> {
        let Name::Function(functions) = subsection else {
            return utils::parse_custom_name_subsection(self, names, subsection);
        };
        let mut renamed = NameMap::new();
        for naming in functions {
            let Naming { index, name } = naming?;
            let Some(function) = name.strip_prefix(TRAP) else {
                renamed.append(index, name);
                continue;
            };
            let own = || self.mismatches.iter().filter(|it| it.0 == function).map(|it| it.1);
            let probe =
                own().next().filter(|_| own().all(|signatures| signatures.contains(&PROBE)));
            let [one, other] = probe.unwrap_or_default();
            self.has_wrong_call |= probe.is_none();
            renamed.append(index, &format!("{name}, which is both {one} and {other}"));
        }
        names.functions(&renamed);
        Ok(())
    }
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
    ensure!(!diagnostics.contains(WARNING), "{WRONG}\n{}", diagnostics.trim_end());
    Ok(())
}
