//! Removes custom sections. The pass needs the names, so stripping waits until it has run.

use anyhow::Result;
use wasm_encoder::{Module, RawSection};
use wasmparser::{Parser, Payload};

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

pub fn without_sections(wasm: &[u8], removes: impl Fn(&str) -> bool) -> Result<Vec<u8>> {
    let mut module = Module::new();
    for payload in Parser::new(0).parse_all(wasm) {
        let payload = payload?;
        let removed =
            matches!(&payload, Payload::CustomSection(section) if removes(section.name()));
        if let (false, Some((id, range))) = (removed, payload.as_section()) {
            module.section(&RawSection { id, data: &wasm[range] });
        }
    }
    Ok(module.finish())
}
