//! `<pthread.h>`, `<semaphore.h>` and `<threads.h>`. A function that can fail returns 0 or an error number.

mod attributes;
mod c11;
mod files;
pub mod lifetime;
mod locks;
mod mutex;
mod signals;
mod time;

pub use attributes::ThreadAttributes;
#[cfg(target_os = "wasi")]
pub use signals::pthread_sigmask;
