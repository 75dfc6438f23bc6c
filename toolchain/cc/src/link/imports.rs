//! Whether a module wants the runtime for the sake of its imports. Only the linker knows which of
//! those are left.

use anyhow::Result;
use cowrt_abi::host::WASI_MODULE;
use wasmparser::{ExternalKind, Parser, Payload, TypeRef};

use crate::operators::shares_memory;

/// Whether it imports a function that the host may answer later, and the runtime could wait for
/// that. It cannot in a module that shares its memory between threads. One that shares its table is left alone too, since its
/// host may replace functions there.
pub fn may_wait(wasm: &[u8]) -> Result<bool> {
    let (mut calls_host, mut shares) = (false, false);
    for payload in Parser::new(0).parse_all(wasm) {
        match payload? {
            Payload::ImportSection(section) => {
                for import in section.into_imports() {
                    let import = import?;
                    match import.ty {
                        TypeRef::Func(_) => calls_host |= import.module != WASI_MODULE,
                        TypeRef::Table(_) => shares = true,
                        _ => {}
                    }
                }
            }
            Payload::ExportSection(section) => {
                for export in section {
                    shares |= export?.kind == ExternalKind::Table;
                }
            }
            _ => {}
        }
    }
    Ok(calls_host && !shares && !shares_memory(wasm))
}
