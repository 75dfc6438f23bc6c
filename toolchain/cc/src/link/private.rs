//! Keeps the runtime's symbols apart from those that an application may define too.
//!
//! The runtime is one object, so the linker cannot leave a part of it out as it would a member of
//! an archive. A symbol that is made local serves the runtime's own calls, and no other.

use std::collections::HashSet;

use anyhow::Result;
use wasmparser::{KnownCustom, Linking, Parser, Payload, SymbolFlags, SymbolInfo};

use super::inputs::Inputs;
use crate::object::BOEHM_PREFIX;

/// Helpers that LLVM calls from the runtime. A language may bring its own, which may allocate or
/// raise, and the collector can bear neither.
const HELPERS: [&str; 1] = ["__multi3"];

/// How the names start that threaded code needs, and that a sysroot may lack.
const THREADS: [&str; 10] = [
    "pthread_",
    "_pthread_",
    "sem_",
    "thrd_",
    "mtx_",
    "cnd_",
    "tss_",
    "call_once",
    "__cxa_thread_",
    "__atomic_",
];

/// How the other names start that the runtime takes over for threads.
const BESIDE_THREADS: [&str; 7] = [
    "__cxa_",
    "sched_yield",
    "flockfile",
    "ftrylockfile",
    "funlockfile",
    "sig",
    "__imported_wasi_snapshot_preview1_sock_",
];

fn starts_with_any(name: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| name.starts_with(start))
}

/// Whether a name is one for whose sake a program gets the runtime, if nothing else defines it.
pub fn is_for_threads(name: &str) -> bool {
    starts_with_any(name, &THREADS)
}

/// The runtime's object, with those helpers local, and what the application supplies itself of threads
/// and of Boehm's interface. With a `GC_malloc` of its own, that is all of the latter. With `hides_threads`,
/// only what C++ keeps for each goroutine is left of the former.
pub fn hide(runtime: &[u8], inputs: &Inputs, hides_threads: bool) -> Result<Vec<u8>> {
    let has_collector = inputs.definition("GC_malloc").is_some();
    let defined: HashSet<_> =
        inputs.symbols().filter(|it| it.is_defined).map(|it| &*it.name).collect();
    let is_private = |name: &str| {
        let is_boehms = name.starts_with(BOEHM_PREFIX);
        let is_replaceable =
            is_boehms || is_for_threads(name) || starts_with_any(name, &BESIDE_THREADS);
        HELPERS.contains(&name)
            || is_boehms && has_collector
            || hides_threads && is_replaceable && !is_boehms && !name.starts_with("__cxa_")
            || is_replaceable && defined.contains(name)
    };
    rebind(runtime, SymbolFlags::BINDING_LOCAL, is_private)
}

/// An object in which the chosen definitions have another binding. Those that are local stay so.
pub fn rebind(
    original: &[u8],
    binding: SymbolFlags,
    is_chosen: impl Fn(&str) -> bool,
) -> Result<Vec<u8>> {
    let mut object = original.to_vec();
    for payload in Parser::new(0).parse_all(original) {
        let Payload::CustomSection(section) = payload? else { continue };
        let KnownCustom::Linking(linking) = section.as_known() else { continue };
        for subsection in linking {
            let Linking::SymbolTable(table) = subsection? else { continue };
            for entry in table.into_iter_with_offsets() {
                let (offset, symbol) = entry?;
                if let SymbolInfo::Func { flags, name: Some(name), .. }
                | SymbolInfo::Data { flags, name, .. } = symbol
                    && !flags.intersects(SymbolFlags::UNDEFINED | SymbolFlags::BINDING_LOCAL)
                    && is_chosen(name)
                {
                    // An entry is a byte for its kind, then its flags in LEB128.
                    object[offset + 1] |= binding.bits() as u8;
                }
            }
        }
    }
    Ok(object)
}
