//! The guest's functions, and the values of the call that is being reported.
#![allow(unsafe_code, reason = "no other symbol has the name of an export")]

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use cowrt_replay::{Callee, Number};

use crate::host;

/// Wasm allows a function this many parameters, and as many results.
const MAX_VALUES: usize = 1000;

thread_local! {
    /// JavaScript knows each by its index.
    static CALLEES: RefCell<Vec<Arc<Callee>>> = const { RefCell::new(Vec::new()) };
    /// JavaScript uses only the low half of the slot of a 32-bit value.
    static VALUES: [Cell<u64>; MAX_VALUES] = const { [const { Cell::new(0) }; MAX_VALUES] };
    /// The same with zeros in the unused halves. It is kept so that a call allocates nothing.
    static BITS: RefCell<Vec<u64>> = const { RefCell::new(Vec::new()) };
}

#[unsafe(no_mangle)]
extern "C" fn values_address() -> *const Cell<u64> {
    VALUES.with(|values| values.as_ptr())
}

/// The inputs are a function's name, and wasm's codes for its parameters and for its results. Gives
/// its index.
#[unsafe(no_mangle)]
extern "C" fn declare(is_import: bool) -> usize {
    let types = || host::input().into_iter().map(number).collect();
    let describe = if is_import { Callee::import } else { Callee::export };
    let callee = describe(host::input_text(), types(), types());
    CALLEES.with_borrow_mut(|callees| {
        callees.push(Arc::new(callee));
        callees.len() - 1
    })
}

/// No recording has a call with any other type, so a replay that makes one diverges regardless.
fn number(code: u8) -> Number {
    match code {
        0x7f => Number::I32,
        0x7e => Number::I64,
        0x7c => Number::F64,
        _ => Number::F32,
    }
}

#[unsafe(no_mangle)]
extern "C" fn is_system(index: usize) -> bool {
    callee(index).is_system()
}

pub fn callee(index: usize) -> Arc<Callee> {
    CALLEES.with_borrow(|callees| callees[index].clone())
}

/// Lends the bits of the values that JavaScript has set, which have these types.
pub fn with_values<R>(types: &[Number], work: impl FnOnce(&[u64]) -> R) -> R {
    let extend = |(ty, value): (&Number, &Cell<u64>)| match ty {
        Number::I32 | Number::F32 => (value.get() as u32).into(),
        Number::I64 | Number::F64 => value.get(),
    };
    BITS.with_borrow_mut(|bits| {
        bits.clear();
        VALUES.with(|values| bits.extend(types.iter().zip(values).map(extend)));
        work(bits)
    })
}

pub fn set_values(bits: &[u64]) {
    VALUES.with(|values| values.iter().zip(bits).for_each(|(value, &bits)| value.set(bits)));
}
