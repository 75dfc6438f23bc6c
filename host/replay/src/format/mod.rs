//! The file: a stream of [events](event), cut into checked [frames].

mod event;
mod frames;
mod start;

pub use event::{Event, Kind, Reader, Writer};
pub use start::Start;
