//! Collection: whitening, marking and sweeping, and the decision of when to do how much of each.
//!
//! | Module | Owns |
//! |---|---|
//! | [cycle] | the phase of the collection under way |
//! | [schedule] | what earlier collections found, and so when the next work is due |
//! | [barrier] | the remembered set |
//! | [mark] | the mark stack |
//! | [owners] | the claims of a Rust guest's owners |
//! | [sweep] | the position and the totals of whitening and sweeping |
#![allow(unsafe_code)]

mod barrier;
mod cycle;
mod gather;
mod interior;
mod local;
mod mark;
mod ordered;
mod orphans;
mod owners;
mod resolve;
mod roots;
mod schedule;
mod stack;
mod strays;
mod sweep;
mod verify;

pub use barrier::RememberedSet;
pub use cycle::{Cycle, Phase};
pub use mark::{Audit, MarkBuffers, Marker, Retention, Suspect};
pub use orphans::{Orphans, TAG_BYTES};
pub use owners::{Batch, Claims, Owners};
pub use roots::{Roots, Tracer, trace_registered};
pub use schedule::{STEP_WORK, Schedule, Work};
pub use verify::{Fault, Holder};

/// A budget of work that is never spent.
const UNBOUNDED: u64 = u64::MAX;
