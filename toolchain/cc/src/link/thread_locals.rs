//! Gives thread-local variables their addresses in a memory that is not shared.
//!
//! Code finds one by adding a constant to the global `__tls_base`. Without shared memory, wasm-ld gets that
//! sum wrong: in version 19 always, and later for a variable such as `errno`, which libc was compiled to keep
//! as a plain one. So the global is read as 0, and each constant becomes the variable's whole address. With
//! the runtime, the pass then moves those that are really thread-local to the running goroutine's copy.

use anyhow::{Context, Result};
use cowrt_instrument::ThreadLocals;
use wasmparser::RelocationType::{GlobalIndexLeb, MemoryAddrTlsSleb, MemoryAddrTlsSleb64};
use wasmparser::{
    DataKind, KnownCustom, Linking, Operator, Parser, Payload, RelocationEntry, SymbolFlags,
    SymbolInfo, ValType,
};

use crate::object::THREAD_LOCAL_BASE;

const I32_CONST: u8 = 0x41;
const I64_CONST: u8 = 0x42;

/// What a module that was linked with its relocations says of its data.
#[derive(Default)]
struct Layout<'a> {
    code_start: usize,
    relocations: Vec<RelocationEntry>,
    symbols: Vec<SymbolInfo<'a>>,
    /// The address and the size of each segment, or nothing for a passive one.
    segments: Vec<Option<(u64, usize)>>,
    /// The segment of thread-local variables, and the logarithm of its alignment.
    thread_local: Option<(usize, u32)>,
    is_wide: bool,
}

/// Rewrites the code in place, so that its debug information stays true.
pub fn resolve(wasm: &mut [u8]) -> Result<ThreadLocals> {
    let layout = Layout::read(wasm)?;
    let mut found = ThreadLocals { align: 1, ..ThreadLocals::default() };
    if let Some((index, align)) = layout.thread_local {
        // Only a shared memory has passive segments, and there the linker's own scheme works.
        let Some((start, bytes)) = layout.segments[index] else { return Ok(found) };
        (found.start, found.bytes, found.align) = (start as u32, bytes as u32, 1 << align);
    }
    let constant = if layout.is_wide { I64_CONST } else { I32_CONST };
    let mut patches = Vec::new();
    for entry in &layout.relocations {
        let value = match (entry.ty, layout.symbols.get(entry.index as usize)) {
            (GlobalIndexLeb, Some(SymbolInfo::Global { name: Some(THREAD_LOCAL_BASE), .. })) => 0,
            (
                MemoryAddrTlsSleb | MemoryAddrTlsSleb64,
                Some(&SymbolInfo::Data { flags, symbol, .. }),
            ) => {
                let Some(symbol) = symbol else { continue };
                let segment = layout.segments.get(symbol.index as usize).copied().flatten();
                let Some((start, _)) = segment else { return Ok(found) };
                found.sites.extend(flags.contains(SymbolFlags::TLS).then_some(entry.offset - 1));
                (start + u64::from(symbol.offset)).wrapping_add_signed(entry.addend)
            }
            _ => continue,
        };
        let range = entry.relocation_range().context("a relocation lies outside the code")?;
        patches.push((layout.code_start + range.start, range.len(), value));
    }
    for (at, length, value) in patches {
        let value = if constant == I32_CONST { (value as i32).into() } else { value as i64 };
        wasm[at - 1] = constant;
        for (index, byte) in wasm[at..][..length].iter_mut().enumerate() {
            *byte = (value >> (7 * index)) as u8 & 0x7f | u8::from(index + 1 < length) << 7;
        }
    }
    Ok(found)
}

impl<'a> Layout<'a> {
    fn read(wasm: &'a [u8]) -> Result<Self> {
        let mut layout = Self::default();
        for payload in Parser::new(0).parse_all(wasm) {
            match payload? {
                Payload::CodeSectionStart { range, .. } => layout.code_start = range.start,
                Payload::GlobalSection(globals) => {
                    // The first is the stack pointer, or another address.
                    let first = globals.into_iter().next().transpose()?;
                    layout.is_wide = first.is_some_and(|it| it.ty.content_type == ValType::I64);
                }
                Payload::DataSection(segments) => {
                    for segment in segments {
                        let segment = segment?;
                        let address = match segment.kind {
                            DataKind::Passive => None,
                            DataKind::Active { offset_expr, .. } => {
                                match offset_expr.get_operators_reader().read()? {
                                    Operator::I32Const { value } => Some((value as u32).into()),
                                    Operator::I64Const { value } => Some(value as u64),
                                    _ => None,
                                }
                            }
                        };
                        layout.segments.push(address.map(|address| (address, segment.data.len())));
                    }
                }
                Payload::CustomSection(section) => match section.as_known() {
                    KnownCustom::Reloc(relocations) if section.name() == "reloc.CODE" => {
                        layout.relocations =
                            relocations.entries().into_iter().collect::<Result<_, _>>()?;
                    }
                    KnownCustom::Linking(linking) => {
                        linking.into_iter().try_for_each(|it| layout.read_linking(it?))?
                    }
                    _ => {}
                },
                _ => {}
            }
        }
        Ok(layout)
    }

    fn read_linking(&mut self, subsection: Linking<'a>) -> Result<()> {
        match subsection {
            Linking::SymbolTable(table) => {
                self.symbols = table.into_iter().collect::<Result<_, _>>()?
            }
            Linking::SegmentInfo(segments) => {
                for (index, segment) in segments.into_iter().enumerate() {
                    let segment = segment?;
                    if segment.name == ".tdata" {
                        self.thread_local = Some((index, segment.alignment));
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }
}
