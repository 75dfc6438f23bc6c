//! Keeps the runtime's symbols apart from those that an application may define too.
//!
//! The runtime is one object, so the linker cannot leave a part of it out as it would a member of
//! an archive. A symbol that is made local serves the runtime's own calls, and no other.

use anyhow::Result;
use wasmparser::{KnownCustom, Linking, Parser, Payload, SymbolFlags, SymbolInfo};

use super::inputs::Inputs;
use crate::object::BOEHM_PREFIX;

/// Helpers that LLVM calls from the runtime. A language may bring its own, which may allocate or
/// raise, and the collector can bear neither.
const HELPERS: [&str; 1] = ["__multi3"];

/// The runtime's object, with those helpers local, and the part of Boehm's interface that the
/// application supplies itself. With a `GC_malloc` of its own, that is all of it.
pub fn hide(runtime: &[u8], inputs: &Inputs) -> Result<Vec<u8>> {
    let has_collector = inputs.definition("GC_malloc").is_some();
    let is_private = |name: &str| {
        HELPERS.contains(&name)
            || name.starts_with(BOEHM_PREFIX)
                && (has_collector || inputs.definition(name).is_some())
    };
    let mut object = runtime.to_vec();
    for payload in Parser::new(0).parse_all(runtime) {
        let Payload::CustomSection(section) = payload? else { continue };
        let KnownCustom::Linking(linking) = section.as_known() else { continue };
        for subsection in linking {
            let Linking::SymbolTable(table) = subsection? else { continue };
            for entry in table.into_iter_with_offsets() {
                let (offset, symbol) = entry?;
                if let SymbolInfo::Func { flags, name: Some(name), .. }
                | SymbolInfo::Data { flags, name, .. } = symbol
                    && !flags.contains(SymbolFlags::UNDEFINED)
                    && is_private(name)
                {
                    // An entry is a byte for its kind, then its flags in LEB128.
                    object[offset + 1] |= SymbolFlags::BINDING_LOCAL.bits() as u8;
                }
            }
        }
    }
    Ok(object)
}
