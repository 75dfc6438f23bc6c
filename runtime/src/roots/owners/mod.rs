//! The collector's side of the safe Rust API: objects with destructors, and pointers at odd addresses.
//! The module `api::heap` of the crate `cowrt` has the terms, and the protocol.
#![cfg(feature = "owners")]
#![allow(missing_docs)]

pub mod handle;
pub mod ledger;
pub mod owner;
mod tracing;

pub use tracing::WithOwners;
