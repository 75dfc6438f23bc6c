//! The atomic operations on objects that are too large for one operator. No poll is inserted here, so
//! plain code is atomic. Each ignores its last arguments, which are memory orders.
#![allow(unsafe_code)]

use core::slice::from_raw_parts;
use cowrt_runtime::write_range;

/// # Safety
///
/// Both have `size` bytes, and either may be in a collected object.
unsafe fn copy(size: usize, from: *const u8, to: *mut u8) {
    // SAFETY: both have that many bytes.
    unsafe {
        to.copy_from(from, size);
        write_range(to, size);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __atomic_load(size: usize, object: *const u8, out: *mut u8, _: i32) {
    // SAFETY: the compiler gives objects of that size.
    unsafe { copy(size, object, out) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __atomic_store(size: usize, object: *mut u8, value: *const u8, _: i32) {
    // SAFETY: the compiler gives objects of that size.
    unsafe { copy(size, value, object) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __atomic_exchange(
    size: usize,
    object: *mut u8,
    value: *const u8,
    old: *mut u8,
    _: i32,
) {
    // SAFETY: the compiler gives objects of that size. The last two may be the same.
    unsafe {
        (0..size).for_each(|at| old.add(at).write(object.add(at).replace(value.add(at).read())));
        write_range(object, size);
        write_range(old, size);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __atomic_compare_exchange(
    size: usize,
    object: *mut u8,
    expected: *mut u8,
    value: *const u8,
    _: i32,
    _: i32,
) -> bool {
    // SAFETY: the compiler gives objects of that size.
    unsafe {
        let is_expected = from_raw_parts(object, size) == from_raw_parts(expected, size);
        if is_expected {
            copy(size, value, object)
        } else {
            copy(size, object, expected)
        }
        is_expected
    }
}

#[unsafe(no_mangle)]
extern "C" fn __atomic_is_lock_free(_: usize, _: *const u8) -> bool {
    true
}

#[unsafe(no_mangle)]
extern "C" fn __atomic_load_16(object: &u128, _: i32) -> u128 {
    *object
}

#[unsafe(no_mangle)]
extern "C" fn __atomic_store_16(object: &mut u128, value: u128, order: i32) {
    __atomic_exchange_16(object, value, order);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __atomic_compare_exchange_16(
    object: *mut u8,
    expected: *mut u8,
    value: u128,
    _: i32,
    _: i32,
) -> bool {
    // SAFETY: the compiler gives objects of that size.
    unsafe {
        __atomic_compare_exchange(
            size_of::<u128>(),
            object,
            expected,
            (&raw const value).cast(),
            0,
            0,
        )
    }
}

macro_rules! updates {
    ($($name:ident: $new:expr;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(object: &mut u128, value: u128, _: i32) -> u128 {
            let (old, new): (_, fn(u128, u128) -> u128) = (*object, $new);
            *object = new(old, value);
            // SAFETY: the range is one reference, and so lies within one object.
            unsafe { write_range(core::ptr::from_mut(object).cast(), size_of::<u128>()) };
            old
        }
    )*};
}

updates! {
    __atomic_exchange_16: |_, value| value;
    __atomic_fetch_add_16: u128::wrapping_add;
    __atomic_fetch_sub_16: u128::wrapping_sub;
    __atomic_fetch_and_16: |old, value| old & value;
    __atomic_fetch_or_16: |old, value| old | value;
    __atomic_fetch_xor_16: |old, value| old ^ value;
    __atomic_fetch_nand_16: |old, value| !(old & value);
}
