//! A module that allocates through the raw API, and stores into those objects as it likes.
#![cfg(target_family = "wasm")]
#![allow(unsafe_code)]

use cowrt::{Gc, raw};

#[test]
fn a_plain_store_into_an_old_object_keeps_its_target() {
    let holder = raw::alloc(size_of::<usize>()).cast::<Gc<u64>>();
    cowrt::collect();
    // SAFETY: the object has room for one pointer.
    unsafe { holder.write(Gc::new(42)) };
    (0..3_000_000_u64).for_each(|number| _ = std::hint::black_box(Gc::new(number)));
    // SAFETY: it was written above.
    assert_eq!(*unsafe { holder.read() }, 42);
    assert_ne!(cowrt::stats().minor_collections, 0);
}
