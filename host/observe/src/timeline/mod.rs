//! Who had the thread when, and how large the heap was.

mod chrome;
mod intervals;
mod lanes;
mod picture;

pub use chrome::write_trace;
pub use picture::draw;
