//! Finds the operators in a linked module that the pass lowers, even without the runtime.

use cowrt_instrument::ATOMIC_PREFIX;
use wasmparser::{Operator, Parser, Payload, TypeRef};

/// Whether the module has tags, or exception handling in either encoding.
pub fn has_exceptions(wasm: &[u8]) -> bool {
    payloads(wasm).any(|payload| matches!(payload, Payload::TagSection(_)))
        || has_operator(wasm, |op, _| {
            matches!(op, Operator::Try { .. } | Operator::TryTable { .. })
        })
}

/// Whether the module uses the legacy encoding, which Wasmtime does not take.
pub fn has_legacy_exceptions(wasm: &[u8]) -> bool {
    has_operator(wasm, |op, _| matches!(op, Operator::Try { .. }))
}

/// Whether the module has atomic operators, and no memory that real threads share.
pub fn has_needless_atomics(wasm: &[u8]) -> bool {
    !shares_memory(wasm) && has_operator(wasm, |_, offset| wasm[offset] == ATOMIC_PREFIX)
}

pub fn shares_memory(wasm: &[u8]) -> bool {
    payloads(wasm).any(|payload| match payload {
        Payload::MemorySection(memories) => {
            memories.into_iter().flatten().any(|memory| memory.shared)
        }
        Payload::ImportSection(imports) => {
            let mut imports = imports.into_imports().map_while(Result::ok);
            imports.any(|import| matches!(import.ty, TypeRef::Memory(memory) if memory.shared))
        }
        _ => false,
    })
}

/// As many as can be read. Whoever validates the module reports the damage.
fn payloads(wasm: &[u8]) -> impl Iterator<Item = Payload<'_>> {
    Parser::new(0).parse_all(wasm).map_while(Result::ok)
}

fn has_operator(wasm: &[u8], wanted: impl Fn(&Operator, usize) -> bool) -> bool {
    payloads(wasm).any(|payload| {
        let Payload::CodeSectionEntry(body) = payload else { return false };
        let operators =
            body.get_operators_reader().into_iter().flat_map(|it| it.into_iter_with_offsets());
        operators.map_while(Result::ok).any(|(op, offset)| wanted(&op, offset))
    })
}
