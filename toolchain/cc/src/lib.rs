//! `cowrt cc`, `cowrt link` and `cowrt emcc`, as a library. It contains the runtime and the headers.
//!
//! ```text
//! cc: clang plans the jobs, and we run them ─► link: wasm-ld, the plan, the pass
//! emcc: Emscripten runs as usual, with that link in place of wasm-ld
//! rustc: Rust's lld, the pass
//! ```

mod arguments;
mod cc;
pub mod component;
mod embedded;
mod emcc;
#[cfg(test)]
mod fuzz;
mod link;
pub mod module;
mod object;
mod operators;
pub mod pass;
mod prefix;
mod rustc;
mod target;

pub use cc::{HELP, compile, compile_cxx, link};
pub use emcc::{EMCC_STEP, emcc, emcc_step, is_emcc};
pub use prefix::lay_out_prefix;
pub use rustc::{LLD_FLAVOR, link_for_rustc};

/// The runtime for WASI guests as an object file, for a driver that runs the linker itself.
pub fn runtime_object() -> &'static [u8] {
    embedded::P1.object
}
