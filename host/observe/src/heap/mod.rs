//! Heap snapshots, and what keeps an object alive.
//!
//! The log has the guest's objects as they lay in memory. [`Snapshot::write`] reads that part three
//! times, and never holds their contents: to number the objects, to find which are reachable, and to
//! write the edges.

mod devtools;
mod dump;
mod objects;
mod reach;
mod types;
mod why;

use std::io::Write;

use anyhow::Result;
use cowrt_abi::observe::kind;

use crate::{Log, Names};
pub use why::{Graph, Target};

/// Ends the name of an edge that is a word which may only look like a pointer, and the name of an
/// object all of whose edges are.
const CONSERVATIVE: &str = " (conservative)";

/// A whole snapshot in a log.
#[derive(Clone, Copy, Debug)]
pub struct Snapshot {
    position: u64,
}

/// The snapshots of a log, in order. One that was cut short is left out.
pub fn find_snapshots(log: &mut Log) -> Result<Vec<Snapshot>> {
    let (mut snapshots, mut begun) = (Vec::new(), None);
    log.rewind()?;
    loop {
        let position = log.position();
        match log.next()?.map(|record| record.kind) {
            None => return Ok(snapshots),
            Some(kind::SNAPSHOT) => begun = Some(Snapshot { position }),
            Some(kind::SNAPSHOT_END) => snapshots.extend(begun.take()),
            Some(_) => {}
        }
    }
}

impl Snapshot {
    /// Writes the reachable objects as a `.heapsnapshot`. `output` should be buffered.
    pub fn write(self, log: &mut Log, names: &mut Names, output: impl Write) -> Result<()> {
        let mut dump = dump::Dump::read(log, self.position, names)?;
        let reached = reach::Reached::find(log, &mut dump)?;
        devtools::write(log, &dump, &reached, output)
    }
}
