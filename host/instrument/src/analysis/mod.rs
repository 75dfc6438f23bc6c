//! What the pass works out about one function.

pub mod allocas;
pub mod companions;
pub mod frame;
pub mod handlers;
pub mod invariants;
pub mod liveness;
pub mod locals;
pub mod polls;
pub mod stack;
