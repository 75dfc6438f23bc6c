//! What the pass works out about one function.

pub mod companions;
pub mod frame;
pub mod liveness;
pub mod polls;
pub mod stack;
