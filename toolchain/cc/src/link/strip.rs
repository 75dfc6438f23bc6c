//! Removes parts of a linked module. The pass needs the names, so stripping waits until it has run.

use anyhow::Result;
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{ExportSection, Module, RawSection};
use wasmparser::{ExternalKind, Parser, Payload};

/// What wasm-ld's options ask to be stripped.
#[derive(Default)]
pub struct Strip {
    pub all: bool,
    pub debug: bool,
    pub keep: Vec<String>,
}

impl Strip {
    /// Whether wasm-ld would leave this custom section out. It has dropped debug information
    /// already, and it never drops a section that it does not know, such as branch hints.
    pub fn removes(&self, section: &str) -> bool {
        self.all
            && matches!(section, "name" | "producers" | "target_features")
            && !self.keep.iter().any(|kept| kept == section)
    }
}

/// Copies a module. `replace` says of each section whether it has written what is to take its place.
pub fn replace_sections(
    wasm: &[u8],
    mut replace: impl FnMut(&Payload, &mut Module) -> Result<bool>,
) -> Result<Vec<u8>> {
    let mut module = Module::new();
    for payload in Parser::new(0).parse_all(wasm) {
        let payload = payload?;
        if let Some((id, range)) = payload.as_section()
            && !replace(&payload, &mut module)?
        {
            module.section(&RawSection { id, data: &wasm[range] });
        }
    }
    Ok(module.finish())
}

pub fn without_sections(wasm: &[u8], removes: impl Fn(&str) -> bool) -> Result<Vec<u8>> {
    replace_sections(wasm, |payload, _| {
        Ok(matches!(payload, Payload::CustomSection(section) if removes(section.name())))
    })
}

/// The module without its exports of exception tags, which `--export-dynamic` adds. The pass lowers
/// exceptions, so no tag is left to export.
pub fn without_tag_exports(wasm: &[u8]) -> Result<Vec<u8>> {
    replace_sections(wasm, |payload, module| {
        let Payload::ExportSection(exports) = payload else { return Ok(false) };
        let mut kept = ExportSection::new();
        for export in exports.clone() {
            let export = export?;
            if export.kind != ExternalKind::Tag {
                RoundtripReencoder.parse_export(&mut kept, export)?;
            }
        }
        module.section(&kept);
        Ok(true)
    })
}
