//! Types as the output has them: an `exnref` becomes a `v128` that holds the exception itself.

use std::convert::Infallible;

use wasm_encoder::ValType;
use wasm_encoder::reencode::Reencode;
use wasmparser::{AbstractHeapType, HeapType};

pub fn is_exception(ty: HeapType) -> bool {
    matches!(ty, HeapType::Abstract { ty: AbstractHeapType::Exn | AbstractHeapType::NoExn, .. })
}

pub fn is_exnref(ty: wasmparser::ValType) -> bool {
    ty.as_reference_type().is_some_and(|ty| is_exception(ty.heap_type()))
}

/// Converts types and leaves every index as it is.
pub struct Retype;

impl Reencode for Retype {
    type Error = Infallible;

    fn val_type(
        &mut self,
        ty: wasmparser::ValType,
    ) -> Result<ValType, wasm_encoder::reencode::Error> {
        match ty {
            _ if is_exnref(ty) => Ok(ValType::V128),
            // The validator gives `ref.func` a more exact type than any local can have.
            wasmparser::ValType::Ref(ty) if ty.is_concrete_type_ref() => Ok(ValType::FUNCREF),
            _ => wasm_encoder::reencode::utils::val_type(self, ty),
        }
    }
}
