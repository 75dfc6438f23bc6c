//! Finalizers that the embedder takes from a queue of their own, and that may wait for each other.
//!
//! When references and links have been cleared, each dead object with an ordered finalizer marks
//! what it points at, but not itself. Only those that are then still white are due. So a chain is
//! finalized from its head, one link in each collection, and a cycle never is.

use cowrt_abi::part;

use super::records::{Record, Role};
use super::resolve::{for_each, settle};
use super::{Finalizer, finalizer};
use crate::collect::Marker;
use crate::raw::{self, WORD};
use crate::space::Kind;
use crate::{Error, Heap, Memory, Tracer};

/// Which of an object's pointers put off the finalizers of what they lead to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// All of them.
    Strict,
    /// All but those into the object itself.
    IgnoreSelf,
    /// None.
    Any,
}

impl<M: Memory> Heap<M> {
    /// As [`set_finalizer`](Self::set_finalizer), for [`next_ordered`](Self::next_ordered).
    pub fn set_ordered_finalizer(
        &mut self,
        address: usize,
        order: Order,
        function: usize,
        data: usize,
    ) -> Result<(), Error> {
        part::ordered_finalizers::link();
        self.add_finalizer(address, Role::Ordered(order), function, data)
    }

    /// Whether [`next_ordered`](Self::next_ordered) has one.
    #[inline]
    pub fn has_due_ordered(&self) -> bool {
        self.records.any_queued(true)
    }

    /// As [`next_finalizer`](Self::next_finalizer), of those that were set with an order.
    pub fn next_ordered(&mut self) -> Option<Finalizer> {
        self.records.dequeue(true).map(finalizer)
    }
}

/// Decides which ordered finalizers are due, and reprieves the others that must wait for those.
#[inline(never)]
pub fn decide(marker: &mut Marker, all: bool) {
    for_each(marker, all, mark_successors);
    settle(marker);
    for_each(marker, all, |marker, id, record| {
        let dead = marker.table.white_object(record.key).is_some();
        let Some(place) = marker.records.get(id) else { return };
        match record.role {
            Role::Ordered(_) if dead => place.role = Role::Dying { ordered: true },
            Role::Dying { .. } if !dead => place.role = Role::Finalizer,
            _ => {}
        }
    });
}

fn mark_successors(marker: &mut Marker, _: u32, Record { role, key, .. }: Record) {
    let Role::Ordered(order @ (Order::Strict | Order::IgnoreSelf)) = role else { return };
    let span = marker.table.span(key);
    if span.kind.get() == Kind::NoScan || marker.table.white_object(key).is_none() {
        return;
    }
    let object = key..key + span.slot_bytes.get();
    for address in object.clone().step_by(WORD) {
        // SAFETY: a word of an object that has not been swept.
        let word = unsafe { raw::load(address) };
        if order == Order::Strict || !object.contains(&word) {
            marker.word(word);
        }
    }
}
