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
        if is_exnref(ty) {
            Ok(ValType::V128)
        } else {
            wasm_encoder::reencode::utils::val_type(self, ty)
        }
    }
}
