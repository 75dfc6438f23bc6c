//! What the runtime takes from its host, libc, the linker and the pass.

#[macro_use]
mod imports;

pub mod backlog;
#[cfg(not(target_os = "wasi"))]
mod bare;
#[cfg(all(feature = "pass", target_os = "wasi"))]
pub mod builtins;
pub mod image;
pub mod intrinsics;
pub mod journal;
pub mod linker;
pub mod log;
pub mod port;
mod print;
#[cfg(target_os = "wasi")]
pub mod stream;
#[cfg(target_os = "wasi")]
mod wasi;

#[cfg(not(target_os = "wasi"))]
use self::bare as system;
#[cfg(target_os = "wasi")]
use self::wasi as system;

#[cfg(target_arch = "wasm32")]
pub use core::arch::wasm32::unreachable as trap;
#[cfg(target_arch = "wasm64")]
pub use core::arch::wasm64::unreachable as trap;
#[cfg(not(target_family = "wasm"))]
pub use cowrt_gc::needs_wasm as trap;
pub use journal::ToolClock;
pub use linker::set_errno;
#[cfg(feature = "owners")]
pub use print::write_nothing;
pub use print::{Line, fatal, or_fatal};
pub use system::{Clock, now, with_settings};

/// Panics outside wasm, where threads could share what counts on there being only one.
#[inline(always)]
pub fn require_guest() {
    if cfg!(not(target_family = "wasm")) {
        trap()
    }
}
