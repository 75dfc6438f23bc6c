//! Ordered finalizers, which may wait for each other.
//!
//! When references and links have been cleared, each dead object with an ordered finalizer marks
//! what it points at, but not itself. Only those that are then still white are due. So a chain is
//! finalized from its head, one link in each collection, and a cycle never is.

use super::{Marker, Tracer};
use crate::Address;
use crate::space::Kind;
use crate::weak::{Order, Record, Role};

/// Decides whether an ordered finalizer is due, or delays a plain one that must wait for such.
#[inline(never)]
pub fn decide(marker: &mut Marker, id: u32, record: Record) {
    let dead = marker.is_unmarked(record.key);
    let Some(place) = marker.records.get(id) else { return };
    match record.role {
        Role::Ordered(_) if dead => place.role = Role::Dying { ordered: true },
        Role::Dying { .. } if !dead => place.role = Role::Finalizer,
        _ => {}
    }
}

/// Marks what a dead object with an ordered finalizer points at.
pub fn mark_successors(marker: &mut Marker, Record { role, key, .. }: Record) {
    let Role::Ordered(order @ (Order::Strict | Order::IgnoreSelf)) = role else { return };
    let Some(object) = marker.table.white_object(key) else { return };
    let span = marker.table.span(object);
    if span.kind.get() == Kind::NoScan {
        return;
    }
    let (start, end) = (object.start(), object.start() + span.slot_bytes.get());
    for address in start.words(end) {
        // SAFETY: the address is in an object that has not been swept.
        let word = unsafe { address.load() };
        if order == Order::Strict || !(start..end).contains(&Address(word.0)) {
            marker.word(word);
        }
    }
}
