//! Finds exception handling in a linked module.

use wasmparser::{Operator, Parser, Payload};

/// Whether the module has tags, or exception handling in either encoding.
pub fn any(wasm: &[u8]) -> bool {
    payloads(wasm).any(|payload| matches!(payload, Payload::TagSection(_)))
        || has_operator(wasm, |op| matches!(op, Operator::Try { .. } | Operator::TryTable { .. }))
}

/// Whether the module uses the legacy encoding, which Wasmtime does not take.
pub fn any_legacy(wasm: &[u8]) -> bool {
    has_operator(wasm, |op| matches!(op, Operator::Try { .. }))
}

/// As many as can be read. Whoever validates the module reports the damage.
fn payloads(wasm: &[u8]) -> impl Iterator<Item = Payload<'_>> {
    Parser::new(0).parse_all(wasm).map_while(Result::ok)
}

fn has_operator(wasm: &[u8], wanted: impl Fn(&Operator) -> bool) -> bool {
    payloads(wasm).any(|payload| {
        let Payload::CodeSectionEntry(body) = payload else { return false };
        let operators = body.get_operators_reader().into_iter().flatten();
        operators.map_while(Result::ok).any(|op| wanted(&op))
    })
}
