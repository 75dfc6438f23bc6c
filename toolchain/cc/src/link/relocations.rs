//! What the linker's relocations show of how code and data name static variables.

use anyhow::Result;
use wasm_encoder::DataSection;
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasmparser::RelocationType::*;
use wasmparser::{BinaryReader, DataKind, KnownCustom, Parser, Payload};

use super::strip::replace_sections;

/// The argument with which the linker writes them.
pub const ARGUMENT: &str = "--emit-relocs";

/// Whether a custom section is there only because of that argument.
pub fn is_section(name: &str) -> bool {
    name == "linking" || name.starts_with("reloc.")
}

/// The address of each symbol that is named with an offset, and that offset, which may be negative.
pub fn offsets(wasm: &[u8]) -> Result<Vec<(u64, i64)>> {
    let (mut starts, mut found) = (Vec::new(), Vec::new());
    for payload in Parser::new(0).parse_all(wasm) {
        let payload = payload?;
        starts.extend(payload.as_section().map(|(_, range)| range.start));
        let Payload::CustomSection(section) = payload else { continue };
        let (KnownCustom::Reloc(relocations), "reloc.CODE" | "reloc.DATA") =
            (section.as_known(), section.name())
        else {
            continue;
        };
        for entry in relocations.entries() {
            let entry = entry?;
            let at = starts[relocations.section_index() as usize] + entry.offset as usize;
            let mut place = BinaryReader::new(&wasm[at..], 0);
            let address = match entry.ty {
                _ if entry.addend == 0 => continue,
                MemoryAddrLeb | MemoryAddrLeb64 => place.read_var_u64()?,
                MemoryAddrSleb | MemoryAddrSleb64 | MemoryAddrRelSleb | MemoryAddrRelSleb64 => {
                    place.read_var_i64()? as u64
                }
                MemoryAddrI32 | MemoryAddrI64 => place.read_u32()?.into(),
                _ => continue,
            };
            // All static data lies below 4 GiB.
            found.push((u64::from(address.wrapping_sub(entry.addend as u64) as u32), entry.addend));
        }
    }
    Ok(found)
}

/// Undoes what [`ARGUMENT`] does to the data: the linker then writes out the variables that are all zero,
/// which a memory of the module's own does not need. Their segments stay, but empty.
pub fn without_zeros(wasm: &[u8]) -> Result<Vec<u8>> {
    let mut owns_memory = false;
    replace_sections(wasm, |payload, module| {
        owns_memory |= matches!(payload, Payload::MemorySection(memories) if memories.count() != 0);
        let (Payload::DataSection(segments), true) = (payload, owns_memory) else {
            return Ok(false);
        };
        let mut section = DataSection::new();
        for segment in segments.clone() {
            let mut segment = segment?;
            if matches!(segment.kind, DataKind::Active { .. })
                && segment.data.iter().all(|&byte| byte == 0)
            {
                segment.data = &[];
            }
            RoundtripReencoder.parse_data(&mut section, segment)?;
        }
        module.section(&section);
        Ok(true)
    })
}
