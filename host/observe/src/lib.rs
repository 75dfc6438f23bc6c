//! Makes what tools can open from the [log](cowrt_abi::observe) of a guest, whichever host kept it.
//!
//! | From a [`Log`] and the module's [`Names`] | With |
//! |---|---|
//! | Chrome trace events, and a picture | [`timeline::write_trace`], [`timeline::draw`] |
//! | pprof, and a summary | [`Profile`] |
//! | DevTools' `.heapsnapshot` | [`heap::find_snapshots`], [`heap::Snapshot::write`] |
//! | from that file, what keeps an object alive | [`heap::Graph`] |
//!
//! A log is read as a stream, as often as need be. The guest wrote it, so nothing in it is trusted.

pub mod heap;
mod log;
mod names;
mod profile;
mod text;
pub mod timeline;

pub use log::{Contents, Log};
pub use names::Names;
pub use profile::Profile;
