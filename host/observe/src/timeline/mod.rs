//! Who had the thread when, and how large the heap was.

mod chrome;
mod lanes;
mod picture;
mod slices;

pub use chrome::write_trace;
pub use picture::draw;
