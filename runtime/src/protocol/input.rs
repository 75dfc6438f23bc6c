//! Standard input that arrives while the guest runs, under a host that cannot block in a read.

pub(super) extern "C" fn input() -> u32 {
    #[cfg(target_os = "wasi")]
    return crate::io::libc::expect_input().into();
    #[cfg(not(target_os = "wasi"))]
    0
}
