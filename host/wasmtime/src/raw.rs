//! Calls in both directions as rows of untyped numbers.
//!
//! Only functions whose types are all numbers come here. Any bits are a valid number, so nothing
//! that the rest of the library puts in a slot can be unsound.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

pub use cowrt_replay::Number;
use wasmtime::{Caller, Engine, Func, FuncType, Instance, Linker, StoreContextMut};
use wasmtime::{ValRaw, ValType};

use crate::GuestError;

/// The most parameters, or results, that a function may have.
const MAX_VALUES: usize = 32;

/// A function's type.
#[derive(Clone, Debug, Default)]
pub(crate) struct Signature {
    pub params: Vec<Number>,
    pub results: Vec<Number>,
}

impl Signature {
    pub fn new(params: &[Number], results: &[Number]) -> Self {
        Self { params: params.into(), results: results.into() }
    }

    pub fn fits(&self) -> bool {
        self.params.len().max(self.results.len()) <= MAX_VALUES
    }

    fn func_type(&self, engine: &Engine) -> Result<FuncType, GuestError> {
        if !self.fits() {
            return Err(GuestError::Usage("a function has at most 32 parameters and 32 results"));
        }
        let widen = |number: &Number| match number {
            Number::I32 => ValType::I32,
            Number::I64 => ValType::I64,
            Number::F32 => ValType::F32,
            Number::F64 => ValType::F64,
        };
        Ok(FuncType::new(engine, self.params.iter().map(widen), self.results.iter().map(widen)))
    }
}

/// The arguments of a call, and after it the results. The first `length` slots are set.
pub(crate) struct Slots {
    values: [MaybeUninit<ValRaw>; MAX_VALUES],
    length: usize,
}

impl Clone for Slots {
    /// Copies only the slots that are in use.
    #[inline]
    fn clone(&self) -> Self {
        let mut copy = Self::new();
        self.values().iter().for_each(|&value| copy.push(value));
        copy
    }
}

impl Slots {
    #[inline]
    pub fn new() -> Self {
        Self { values: [const { MaybeUninit::uninit() }; MAX_VALUES], length: 0 }
    }

    #[inline]
    pub fn push(&mut self, value: ValRaw) {
        self.values[self.length].write(value);
        self.length += 1;
    }

    #[inline]
    pub fn values(&self) -> &[ValRaw] {
        // SAFETY: the first `length` slots are set, because `length` only grows in `push`, which
        // has just set the slot that it adds.
        unsafe { self.values[..self.length].assume_init_ref() }
    }
}

/// An export whose type has been checked.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Function {
    func: Func,
    params: u8,
    results: u8,
}

impl Function {
    pub fn find<T>(
        store: &mut StoreContextMut<T>,
        instance: Instance,
        name: &str,
        signature: &Signature,
    ) -> Result<Self, GuestError> {
        let bad = |problem: &str| GuestError::Export { name: name.into(), problem: problem.into() };
        let func = instance.get_func(&mut *store, name);
        let func = func.ok_or_else(|| bad("is not a function of the guest's"))?;
        let (actual, wanted) = (func.ty(&*store), signature.func_type(store.engine())?);
        if !actual.matches(&wanted) {
            return Err(bad(&format!("has the type {actual}, not {wanted}")));
        }
        let (params, results) = (signature.params.len() as u8, signature.results.len() as u8);
        Ok(Self { func, params, results })
    }

    pub fn func(self) -> Func {
        self.func
    }

    /// Arguments that are left out are zero.
    #[inline]
    pub fn call<T>(
        self,
        store: &mut StoreContextMut<T>,
        slots: &mut Slots,
    ) -> wasmtime::Result<()> {
        while slots.length < self.params.max(self.results).into() {
            slots.push(ValRaw::u64(0));
        }
        // SAFETY: the slots are set, there is one for each parameter and each result, and `find`
        // saw that all of those are numbers.
        unsafe { self.func.call_unchecked(store, slots.values[..slots.length].assume_init_mut())? };
        slots.length = self.results.into();
        Ok(())
    }
}

/// Defines an import, whose body is given the arguments and must push all the results.
pub(crate) fn define<T: 'static>(
    linker: &mut Linker<T>,
    module: &str,
    name: &str,
    signature: &Signature,
    body: impl Fn(&mut Caller<T>, &[ValRaw], &mut Slots) -> wasmtime::Result<()> + Send + Sync + 'static,
) -> wasmtime::Result<()> {
    let ty = signature.func_type(linker.engine())?;
    let (params, result_count) = (signature.params.len(), signature.results.len());
    let import = move |mut caller: Caller<T>, slots: &mut [MaybeUninit<ValRaw>]| {
        let mut results = Slots::new();
        // SAFETY: Wasmtime has set a slot for each parameter.
        body(&mut caller, unsafe { slots[..params].assume_init_ref() }, &mut results)?;
        for (slot, &result) in slots.iter_mut().zip(&results.values()[..result_count]) {
            slot.write(result);
        }
        Ok(())
    };
    // SAFETY: `ty` has only numbers, for which any bits are valid. `import` reads no more slots than
    // `ty` has parameters, and sets one for each result or else fails.
    unsafe { linker.func_new_unchecked(module, name, ty, import)? };
    Ok(())
}
