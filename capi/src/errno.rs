//! WASI's error numbers, which wasi-libc uses as they are.
// Most are for threads, which not every build has.
#![allow(dead_code)]

pub const EAGAIN: i32 = 6;
pub const EBUSY: i32 = 10;
pub const EDEADLK: i32 = 16;
pub const EINVAL: i32 = 28;
pub const ENOENT: i32 = 44;
pub const ENOMEM: i32 = 48;
pub const ENOTSUP: i32 = 58;
pub const EOVERFLOW: i32 = 61;
pub const EPERM: i32 = 63;
pub const ERANGE: i32 = 68;
pub const ETIMEDOUT: i32 = 73;
