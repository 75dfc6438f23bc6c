//! Constants and layouts that the guest library, the C header and the pass share.
//!
//! Layouts are generic over the word type `W`: the guest uses `usize`, and the host `u32`.
//! `docs/reference/glossary.md` has the glossary.
#![no_std]

pub mod alloc;
pub mod attribute;
pub mod barrier;
pub mod component;
pub mod frame;
pub mod host;
pub mod image;
pub mod intrinsic;
pub mod journal;
pub mod object;
pub mod observe;
pub mod part;
pub mod poll;
pub mod recording;
pub mod roots;
pub mod stack;
pub mod system;

/// Changes whenever a runtime and a pass built before and after could not work together.
pub const VERSION: u32 = 8;

/// The exit status after a fatal condition.
pub const FATAL_STATUS: u8 = 2;

/// The guest's environment variable that holds the run-time settings.
pub const SETTINGS_VARIABLE: &str = "COWRT";
