//! What the runtime takes from WASI, libc and the linker, and what it tells the tools.

pub mod image;
pub mod linker;
pub mod port;
mod print;
#[cfg(feature = "pass")]
pub mod stream;
mod wasi;

pub use self::wasi::{Clock, now, with_variable};
pub use linker::set_errno;
pub use print::{Line, fatal};
