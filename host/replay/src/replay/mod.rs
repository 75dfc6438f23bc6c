//! Running a guest against a recording.

mod addresses;
mod describe;
mod player;
mod recording;
mod script;
mod world;

pub use player::{Player, Step};
pub use recording::Recording;
