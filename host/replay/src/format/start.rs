//! The first event, which says what was recorded.

use super::{Event, Kind};
use crate::Fingerprint;

pub struct Start {
    pub module: Fingerprint,
    /// The limit on its memory, or 0.
    pub memory_limit: u64,
    /// If the module was instrumented only for the run: what the pass was given, and the module.
    pub instrumented: Option<(Fingerprint, Vec<u8>)>,
}

impl Start {
    /// `input` is what the pass made `wasm` of, if the recording is to hold `wasm`.
    pub fn new(wasm: &[u8], input: Option<Fingerprint>, memory_limit: u64) -> Self {
        let instrumented = input.map(|input| (input, wasm.into()));
        Self { module: Fingerprint::of(wasm), memory_limit, instrumented }
    }

    pub fn from_event(Event { numbers, bytes, .. }: Event) -> Option<Self> {
        let (&[length, checksum, memory_limit], rest) = numbers.split_first_chunk()?;
        let instrumented = rest.first_chunk().map(|&input| (Fingerprint(input), bytes));
        Some(Self { module: Fingerprint([length, checksum]), memory_limit, instrumented })
    }

    pub fn into_event(self) -> Event {
        let (input, bytes) = self.instrumented.unzip();
        let mut numbers = [&self.module.0[..], &[self.memory_limit]].concat();
        numbers.extend(input.into_iter().flat_map(|input| input.0));
        Event { kind: Kind::Start, numbers, bytes: bytes.unwrap_or_default() }
    }
}
