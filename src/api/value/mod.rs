//! Collected values, and what they are made of.
#![allow(unsafe_code)]

mod cell;
mod gc;
mod opaque;
mod ref_cell;
#[cfg(feature = "serde")]
mod serde;
mod slice;
mod weak;

pub use cell::GcCell;
pub use gc::Gc;
pub use opaque::Opaque;
pub use ref_cell::{GcRef, GcRefCell, GcRefMut};
pub use weak::Weak;
