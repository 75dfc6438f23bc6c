//! Inserts the write barrier, so that a program gets minor and incremental collection without any
//! promise.
//!
//! [`choose`] looks at each function as it was lifted, and notes on each store the bytes that the
//! collector must be told of. [`expand`] turns those notes into code once all sites are placed, so
//! no safepoint comes between a store and its barrier.

mod choose;
mod expand;
mod frames;
mod unscanned;

pub use choose::choose;
pub use expand::expand;
pub use frames::Frames;
