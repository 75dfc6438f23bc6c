//! Wasmtime's types, values and memory, in the forms that the recorder and the player take.

use cowrt_replay::Number;
use wasmtime::{Caller, Extern, Func, FuncType, Instance, StoreContextMut, ValRaw, ValType};

use crate::raw::Signature;
use crate::{CowrtCtx, CowrtView};

pub fn number(ty: ValType) -> Option<Number> {
    match ty {
        ValType::I32 => Some(Number::I32),
        ValType::I64 => Some(Number::I64),
        ValType::F32 => Some(Number::F32),
        ValType::F64 => Some(Number::F64),
        _ => None,
    }
}

/// A function's type, if it is all numbers.
pub fn signature(ty: &FuncType) -> Option<Signature> {
    let params = ty.params().map(number).collect::<Option<_>>()?;
    Some(Signature { params, results: ty.results().map(number).collect::<Option<_>>()? })
}

/// The instance's functions that take and return only numbers.
pub fn exports<T>(
    store: &mut StoreContextMut<T>,
    instance: Instance,
) -> Vec<(String, Func, Signature)> {
    let all = instance.exports(&mut *store);
    let all: Vec<_> = all.filter_map(|it| Some((it.name().to_owned(), it.into_func()?))).collect();
    let typed = |(name, func): (String, Func)| Some((name, func, signature(&func.ty(&*store))?));
    all.into_iter().filter_map(typed).collect()
}

/// Values as a recording has them: their bits, with zeros above.
pub fn bits(types: &[Number], values: &[ValRaw]) -> Vec<u64> {
    let bits = types.iter().enumerate().map(|(index, ty)| match (ty, values.get(index)) {
        (_, None) => 0,
        (Number::I32 | Number::F32, Some(value)) => value.get_u32().into(),
        (Number::I64 | Number::F64, Some(value)) => value.get_u64(),
    });
    bits.collect()
}

/// The guest's memory, which is empty if it exports none, and its context.
pub fn open<'a, T: CowrtView>(
    store: &'a mut StoreContextMut<T>,
) -> (&'a mut [u8], &'a mut CowrtCtx) {
    let (bytes, data) = match store.data_mut().cowrt().memory {
        Some(memory) => memory.data_and_store_mut(store),
        None => (&mut [][..], store.data_mut()),
    };
    (bytes, data.cowrt())
}

/// A start function calls imports before the library has seen the instance.
pub fn find_memory<T: CowrtView>(caller: &mut Caller<T>) {
    if caller.data_mut().cowrt().memory.is_none() {
        let memory = caller.get_export("memory").and_then(Extern::into_memory);
        caller.data_mut().cowrt().memory = memory;
    }
}
