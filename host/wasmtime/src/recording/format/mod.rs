//! The file: a stream of [events](event), cut into checked [frames].

mod event;
mod frames;

pub use event::{Event, Kind, Reader, Writer, end};
