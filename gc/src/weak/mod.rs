//! Weak references, ephemerons, disappearing links and finalizers. None of these calls collects,
//! and reading a weak reference needs no barrier, since all are cleared in one pause.
#![allow(unsafe_code)]

mod fates;
mod identity;
mod ordered;
mod records;
mod resolve;

pub use fates::Fate;
pub use ordered::Order;
pub use records::Records;
use records::{Record, Role};
pub use resolve::resolve;

use crate::raw::WORD;
use crate::{Error, Heap, Memory};

/// What a finalizer adds to the heap's growth. Its object is often a small stand-in for something
/// scarce, so 4,096 of them fill the least headroom. Where there are many, each adds less, so that
/// their number grows by half between two collections and the work stays linear.
const FINALIZER_BYTES: i64 = 1 << 10;

/// The `extra` of a sealed reference. It has no value, so it never waits for an object.
const SEALED: usize = 1;

/// Names a weak reference or an ephemeron. It is never 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WeakId(pub u32);

/// A finalizer that is due. The heap keeps its object and its data no longer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Finalizer {
    /// The object's start.
    pub object: usize,
    /// The embedder's word, which the heap does not look at.
    pub function: usize,
    /// A word that was a root while the finalizer was registered.
    pub data: usize,
}

impl<M: Memory> Heap<M> {
    /// The collected object that a record is to name, or 0 for an address that never dies.
    fn watch(&self, address: usize) -> Result<usize, Error> {
        let object = self.collected_object(address).or(Err(Error::NotCollected))?;
        Ok(object.inspect(|&it| self.space.table.span(it).watched.set(true)).unwrap_or(0))
    }

    /// A reference that gives `key` until its object dies, and keeps `value` alive until then. A
    /// plain weak reference has a `value` of 0.
    ///
    /// If `owner` is a collected object, the reference is as a part of it: it keeps `value` only
    /// while the owner lives, and is freed with the owner.
    pub fn new_weak(&mut self, owner: usize, key: usize, value: usize) -> Result<WeakId, Error> {
        let owner = self.watch(owner)?;
        self.watch(key)?;
        let value = if key == 0 { 0 } else { value };
        let record = Record { role: Role::Weak, owner, key, value, extra: 0 };
        self.records.add(record, &mut self.system, &mut self.space).map(WeakId)
    }

    /// A plain weak reference that only [`read_sealed`](Self::read_sealed) accepts, so that no call
    /// with a made-up number can change it. It is freed with its owner.
    pub fn new_sealed(&mut self, owner: usize, key: usize) -> Result<WeakId, Error> {
        let owner = self.watch(owner)?;
        self.watch(key)?;
        let record = Record { role: Role::Weak, owner, key, value: 0, extra: SEALED };
        self.records.add(record, &mut self.system, &mut self.space).map(WeakId)
    }

    /// The key of a sealed reference whose owner lives, or 0 once that key has died.
    pub fn read_sealed(&mut self, WeakId(id): WeakId) -> usize {
        self.records.get(id).map_or(0, |record| record.key)
    }

    fn weak(&mut self, WeakId(id): WeakId) -> Result<Record, Error> {
        let is_open = |it: &Record| it.role == Role::Weak && it.extra != SEALED;
        self.records.get(id).copied().filter(is_open).ok_or(Error::UnknownWeak)
    }

    /// The key and the value. Both are 0 once the key has died.
    pub fn read_weak(&mut self, id: WeakId) -> Result<(usize, usize), Error> {
        self.weak(id).map(|record| (record.key, record.value))
    }

    /// Replaces the value, unless the key has died.
    pub fn set_weak_value(&mut self, id: WeakId, value: usize) -> Result<(), Error> {
        let record = self.weak(id)?;
        if record.key != 0 {
            self.records.set(id.0, Record { value, ..record });
        }
        Ok(())
    }

    /// Frees a reference. Its number may be used again.
    pub fn free_weak(&mut self, id: WeakId) -> Result<(), Error> {
        self.weak(id).map(|_| self.records.free(id.0))
    }

    /// Adds or replaces the record that `address` finds.
    fn register(&mut self, address: usize, record: Record) -> Result<(), Error> {
        let Self { records, system, space, .. } = self;
        if let Some(id) = records.by_address.get(address) {
            records.set(id as u32, record);
            return Ok(());
        }
        let id = records.add(record, system, space)?;
        let inserted = records.by_address.insert(address, id as usize, system, space);
        inserted.inspect_err(|_| records.free(id))
    }

    fn unregister(&mut self, address: usize) -> Option<Record> {
        let id = self.records.by_address.get(address)? as u32;
        let record = *self.records.get(id)?;
        self.records.by_address.remove(address, &mut self.system, &mut self.space);
        self.records.free(id);
        Some(record)
    }

    /// Has the word at `link` set to 0 when the object at `target` dies, in place of any earlier
    /// target. The link is forgotten then, or when the collected object that holds it dies.
    ///
    /// # Safety
    ///
    /// A link outside collected memory stays writable until it is cleared or removed.
    pub unsafe fn add_link(&mut self, link: usize, target: usize) -> Result<(), Error> {
        if link == 0 || !link.is_multiple_of(WORD) {
            return Err(Error::BadLink);
        }
        let owner = self.watch(link)?;
        self.watch(target)?;
        self.register(
            link + 1,
            Record { role: Role::Link, owner, key: target, value: 0, extra: link },
        )
    }

    /// What a link was registered with.
    pub fn link_target(&mut self, link: usize) -> Option<usize> {
        let id = self.records.by_address.get(link + 1).filter(|_| link.is_multiple_of(WORD))?;
        self.records.get(id as u32).map(|record| record.key)
    }

    /// Forgets a link, and says whether it was registered.
    pub fn remove_link(&mut self, link: usize) -> bool {
        link.is_multiple_of(WORD) && self.unregister(link + 1).is_some()
    }

    /// Gives the object that `address` is in a finalizer, in place of any that it has.
    pub fn set_finalizer(
        &mut self,
        address: usize,
        function: usize,
        data: usize,
    ) -> Result<(), Error> {
        self.add_finalizer(address, Role::Finalizer, function, data)
    }

    fn add_finalizer(
        &mut self,
        address: usize,
        role: Role,
        function: usize,
        data: usize,
    ) -> Result<(), Error> {
        let key = Some(self.watch(address)?).filter(|&it| it != 0).ok_or(Error::NotCollected)?;
        let record = Record { role, owner: 0, key, value: data, extra: function };
        self.register(key, record)?;
        self.records.new_finalizers = self.records.new_finalizers.saturating_add(1);
        let share = 2 * self.pacer.headroom() / self.records.by_address.len().max(1) as i64;
        self.adjust_external(share.min(FINALIZER_BYTES));
        Ok(())
    }

    /// Takes away the finalizer of the object that `address` is in, unless it is already due.
    pub fn remove_finalizer(&mut self, address: usize) -> Option<Finalizer> {
        self.unregister(self.collected_object(address).ok()??).map(finalizer)
    }

    /// Whether [`next_finalizer`](Self::next_finalizer) has one.
    #[inline]
    pub fn has_due_finalizers(&self) -> bool {
        self.records.any_queued(false)
    }

    /// The finalizer that has been due for longest. The caller must make its object and its data
    /// roots before the next safepoint.
    pub fn next_finalizer(&mut self) -> Option<Finalizer> {
        self.records.dequeue(false).map(finalizer)
    }
}

fn finalizer(record: Record) -> Finalizer {
    Finalizer { object: record.key, function: record.extra, data: record.value }
}
