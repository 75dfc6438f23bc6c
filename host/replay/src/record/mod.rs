//! Making a recording.

mod output;
mod recorder;
mod writes;

pub use recorder::Recorder;
