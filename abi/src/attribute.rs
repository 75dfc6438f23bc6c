//! What the attributes of `cowrt-attributes` call: the intrinsics
//! [`NEVER_INLINED`](crate::intrinsic::NEVER_INLINED) and
//! [`NEVER_SUSPENDS`](crate::intrinsic::NEVER_SUSPENDS), or without the pass, nothing.
#![allow(missing_docs)]

cfg_select! {
    all(target_family = "wasm", feature = "pass") => {
        #[allow(unsafe_code)]
        #[link(wasm_import_module = "cowrt")]
        unsafe extern "C" {
            pub safe fn never_inlined();
            pub safe fn never_suspends();
        }
    }
    _ => {
        #[inline(always)]
        pub fn never_inlined() {}
        pub use never_inlined as never_suspends;
    }
}
