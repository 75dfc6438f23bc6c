//! What an address is a constant distance from.

use wasm_encoder::Instruction::GlobalGet;

use crate::ir::{Definition, Definitions, Value};

/// The most additions that are followed back from an address. Without a bound, a long run of stores
/// through one advancing pointer would take quadratic time.
const MOST_ADDENDS: usize = 8;

/// An address as a value and a constant offset.
pub fn split(definitions: &Definitions, mut address: Value) -> (Value, i64) {
    let mut offset = 0i64;
    for _ in 0..MOST_ADDENDS {
        let Some((base, addend)) = definitions.sum(address) else { break };
        (address, offset) = (base, offset.wrapping_add(addend));
    }
    (definitions.source(address), offset)
}

pub enum Base {
    /// The address is in the function's own linear frame.
    Frame,
    Param(usize),
    Other,
}

impl Base {
    pub fn of(definitions: &Definitions, stack_pointer: Option<u32>, address: Value) -> Self {
        let base = split(definitions, address).0;
        match (definitions.place(base), definitions.wasm(base)) {
            (Definition::Param(0, number), _) => Base::Param(number),
            (_, Some((&GlobalGet(read), _))) if Some(read) == stack_pointer => Base::Frame,
            _ => Base::Other,
        }
    }
}
