//! The addresses in a recording, as names for places in a loose replay.
//!
//! A host knows only addresses that the guest has given it. Each is given again in the replay, at the
//! same event, and from then on the recorded one stands for that. Wasm does not say which integers are
//! addresses, so any that could be one is noted, and there are no more of those than bytes of memory.

use std::collections::{HashMap, HashSet, VecDeque};

use cowrt_abi::host::export;

use crate::Number;

/// Linkers leave the memory below this unused.
const LOWEST: u64 = 1024;

/// Objects, blocks and stacks move by multiples of this.
const ALIGNMENT: u64 = 8;

/// A write inside an object is placed by one of this many last addresses.
const RECENT: usize = 64;

/// A parameter of an export or a result of an import: the name's index, and which of them it is.
type Slot = (u64, u64);

#[derive(Default)]
pub struct Addresses {
    /// From recorded addresses to the replay's.
    given: HashMap<u64, u64>,
    /// The last that were given, newest first.
    recent: VecDeque<u64>,
    /// The sizes of the buffers that the host has on loan.
    buffers: HashMap<u64, u64>,
    /// Where the host has passed something that it was never given, and so passes numbers.
    numeric: HashSet<Slot>,
}

impl Addresses {
    /// Whether an integer from the guest can be the same as the recorded one.
    pub fn accept(&mut self, recorded: u64, actual: u64, memory_bytes: u64) -> bool {
        let could_be = (LOWEST..=memory_bytes).contains(&actual)
            && recorded >= LOWEST
            && recorded % ALIGNMENT == actual % ALIGNMENT;
        if could_be {
            self.given.insert(recorded, actual);
            self.recent.push_front(recorded);
            self.recent.truncate(RECENT);
        }
        could_be || recorded == actual
    }

    pub fn lend(&mut self, buffer: u64, size: u64) {
        self.buffers.insert(buffer, size);
    }

    /// The host has released a buffer, or with `is_kept` given it to the guest.
    fn end_loan(&mut self, buffer: u64, is_kept: bool) {
        if self.buffers.remove(&buffer).is_some() && !is_kept {
            self.given.remove(&buffer);
            self.recent.retain(|&each| each != buffer);
        }
    }

    /// What stands for a value that is known to be an address.
    fn address(&self, recorded: u64) -> u64 {
        self.given.get(&recorded).copied().unwrap_or(recorded)
    }

    /// What stands for an integer that the host has passed, after the value `previous`.
    fn value(&mut self, slot: Slot, recorded: u64, previous: u64) -> u64 {
        // A buffer may have room for a final zero.
        let is_length = |&size: &u64| size.checked_sub(recorded).is_some_and(|spare| spare <= 1);
        if self.buffers.get(&previous).is_some_and(is_length)
            || recorded != 0 && !self.given.contains_key(&recorded)
        {
            self.numeric.insert(slot);
        }
        if self.numeric.contains(&slot) { recorded } else { self.address(recorded) }
    }

    /// What stands for the values that the host has passed to a function, or returned from one. The
    /// function is given by the index of its name, and that name.
    pub fn translate(
        &mut self,
        (index, name): (u64, &str),
        types: &[Number],
        values: &[u64],
    ) -> Vec<u64> {
        match (name, values) {
            (export::PIN, &[object]) => vec![self.address(object)],
            (export::RELEASE | export::UNPIN, &[object]) => {
                let actual = self.address(object);
                self.end_loan(object, name == export::UNPIN);
                vec![actual]
            }
            (export::POST, &[kind, value]) => vec![kind, self.value((index, kind), value, 0)],
            _ if name.starts_with(export::PREFIX) => values.into(),
            _ => (0..values.len())
                .map(|at| match types[at] {
                    Number::F32 | Number::F64 => values[at],
                    Number::I32 | Number::I64 => {
                        let previous = at.checked_sub(1).map_or(0, |before| values[before]);
                        self.value((index, at as u64), values[at], previous)
                    }
                })
                .collect(),
        }
    }

    /// Where a write goes: to the same offset from the address that the host must have started from.
    pub fn place(&self, recorded: u64) -> u64 {
        let holds = |&(&start, &size): &(&u64, &u64)| recorded.wrapping_sub(start) < size;
        let base = Some(recorded)
            .filter(|start| self.recent.contains(start))
            .or_else(|| self.buffers.iter().find(holds).map(|(&start, _)| start))
            .or_else(|| self.given.contains_key(&recorded).then_some(recorded))
            .or_else(|| self.recent.iter().copied().filter(|&start| start < recorded).max());
        base.map_or(recorded, |base| self.address(base).wrapping_add(recorded - base))
    }
}
