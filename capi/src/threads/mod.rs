//! What code that was compiled for threads calls: POSIX's and C11's threads, and the compiler's helpers.
//!
//! Each object fits the size that wasi-libc's and Emscripten's headers give it, and all zero bytes make a new one. Every
//! function of theirs is defined here, so that none of libc's, which assume a single thread, is linked.
#![cfg(feature = "pass")]

mod atomics;
mod cxx;
pub mod posix;
