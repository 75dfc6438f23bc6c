//! What the runtime takes from its host, libc and the linker, and what it tells the tools.

#[cfg(not(target_os = "wasi"))]
mod bare;
pub mod image;
pub mod journal;
pub mod linker;
pub mod port;
mod print;
#[cfg(all(feature = "pass", target_os = "wasi"))]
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
pub use journal::ToolClock;
pub use linker::set_errno;
pub use print::{Line, fatal};
#[cfg(feature = "pass")]
pub use system::write_once;
pub use system::{Clock, now, with_settings};
