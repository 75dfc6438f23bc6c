//! The calls for collected objects, `malloc` memory, roots and weak references.

pub mod allocate;
pub mod barrier;
pub mod buffers;
pub mod callbacks;
pub mod collect;
pub mod conservative;
pub mod control;
mod hidden;
mod libc;
pub mod malloc;
pub mod roots;
pub mod typed;
pub mod weak;
