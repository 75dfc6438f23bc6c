//! Weak references, ephemerons, disappearing links, finalizers and identity hashes. Objects have no
//! header, so each of these is a record in one table.
//!
//! None of these calls collects. Reading a weak reference needs no barrier while marking goes on, and
//! once that has ended, every reference to a dead object reads as cleared.
#![allow(unsafe_code)]

mod outcomes;
mod records;

use cowrt_abi::part;
pub use outcomes::{CLEARED, ClearingMode, Outcome, RETIRED};
pub use records::{Order, Record, Records, Role};

use crate::address::WORD;
use crate::{Address, Allocator, Error, Memory, Object, Word};

/// What a finalizer adds to the heap's growth. Its object is often a small stand-in for something
/// scarce, so 4,096 of them fill the least headroom. Where there are many, each adds less, so that
/// their number grows by half between two collections and the work stays linear.
const FINALIZER_BYTES: i64 = 1 << 10;

/// What a sealed reference adds to the heap's growth. A table that is pruned of cleared references holds all that were made
/// since the last collection. They must weigh more here than they do there, or each collection would wait for more of them.
const SEALED_BYTES: i64 = 128;

/// The `extra` of a sealed reference. It has no value, so it never waits for an object.
const SEALED: usize = 1;

/// Names a weak reference or an ephemeron. It is never 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WeakId(pub u32);

/// A finalizer that is due or was removed. The heap no longer keeps its object and its data alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Finalizer {
    /// The object that it was set on.
    pub object: Object,
    /// The embedder's word, which the heap does not look at, or 0 for a [dependent](Weak::add_dependent).
    pub function: usize,
    /// A word that was a root while the finalizer was registered.
    pub data: Word,
}

/// The weak records of a heap.
pub struct Weak<'a, M> {
    pub(crate) records: &'a mut Records,
    pub(crate) allocator: &'a mut Allocator<M>,
}

impl<M: Memory> Weak<'_, M> {
    /// Notes that a record is to name the object that a word points into. Returns the object's
    /// start, or null for an address that never dies.
    fn watch(&self, word: Word) -> Result<Word, Error> {
        let space = &self.allocator.space;
        let object = space.collected_object(word).or(Err(Error::NotCollected))?;
        Ok(object
            .inspect(|&it| space.table.span(it).watched.set(true))
            .map_or(Word::NULL, Word::from))
    }

    /// As [`watch`](Self::watch), for a word that must point into a collected object.
    fn watch_object(&self, word: Word) -> Result<Word, Error> {
        Some(self.watch(word)?).filter(|&it| it != Word::NULL).ok_or(Error::NotCollected)
    }

    /// Makes a reference that gives `key` until its object dies, and keeps `value` alive until
    /// then. A plain weak reference has a null `value`.
    ///
    /// If `owner` is a collected object, the reference acts as a part of it: it keeps `value` only
    /// while the owner lives, and is freed with the owner.
    pub fn add(&mut self, owner: Word, key: Word, value: Word) -> Result<WeakId, Error> {
        self.add_reference(owner, key, if key == Word::NULL { key } else { value }, 0)
    }

    /// Makes a plain weak reference that only [`read_sealed`](Self::read_sealed) accepts, so that no
    /// call with a made-up number can change it. It is freed with its owner, or once it is cleared. That
    /// also sets the `u32` at the owner's start to 0, which is no reference's number.
    ///
    /// # Safety
    ///
    /// The owner is a collected object that keeps the number there, and nowhere else.
    pub unsafe fn add_sealed(&mut self, owner: Word, key: Word) -> Result<WeakId, Error> {
        self.allocator.pacer.add_outside(SEALED_BYTES);
        self.add_reference(owner, key, Word::NULL, SEALED)
    }

    fn add_reference(
        &mut self,
        owner: Word,
        key: Word,
        value: Word,
        extra: usize,
    ) -> Result<WeakId, Error> {
        let owner = self.watch(owner)?;
        self.watch(key)?;
        let record = Record { role: Role::Weak, owner, key, value, extra };
        Ok(WeakId(self.records.add(record, &mut self.allocator.space)?))
    }

    /// The key of a sealed reference whose owner lives, or null once that key has died.
    pub fn read_sealed(&mut self, WeakId(id): WeakId) -> Word {
        self.current(id).map_or(Word::NULL, |record| record.key)
    }

    /// A record, which is first cleared if it is a reference that the collector has yet to get to.
    fn current(&mut self, id: u32) -> Option<Record> {
        let may_be_stale = self.records.is_clearing && !self.records.is_fresh(id);
        let (record, table) = (self.records.get(id)?, &self.allocator.space.table);
        if may_be_stale && record.role == Role::Weak && table.white_object(record.key).is_some() {
            record.clear();
        }
        Some(*record)
    }

    fn reference(&mut self, WeakId(id): WeakId) -> Result<Record, Error> {
        let is_open = |it: &Record| it.role == Role::Weak && !it.is_sealed();
        self.current(id).filter(is_open).ok_or(Error::UnknownWeak)
    }

    /// The key and the value. Both are null once the key has died.
    pub fn read(&mut self, id: WeakId) -> Result<(Word, Word), Error> {
        self.reference(id).map(|record| (record.key, record.value))
    }

    /// Replaces the value, unless the key has died.
    pub fn set_value(&mut self, id: WeakId, value: Word) -> Result<(), Error> {
        let record = self.reference(id)?;
        if record.key != Word::NULL {
            self.records.set(id.0, Record { value, ..record });
        }
        Ok(())
    }

    /// Frees a reference. Its number may be used again.
    pub fn free(&mut self, id: WeakId) -> Result<(), Error> {
        self.reference(id).map(|_| self.records.free(id.0))
    }

    /// The record that has the same [`lookup_key`](Record::lookup_key) as `like`, with its number.
    fn find(&mut self, like: Record) -> Option<(u32, Record)> {
        let id = self.records.by_address.get(like.lookup_key()?)? as u32;
        Some((id, *self.records.get(id)?))
    }

    /// Adds a record that has a lookup key, in place of any with the same.
    fn register(&mut self, record: Record) -> Result<(), Error> {
        if let Some((id, _)) = self.find(record) {
            self.records.set(id, record);
            return Ok(());
        }
        let (records, space) = (&mut *self.records, &mut self.allocator.space);
        let id = records.add(record, space)?;
        let inserted =
            records.by_address.insert(record.lookup_key().unwrap_or(0), id as usize, space);
        Ok(inserted.inspect_err(|_| records.free(id))?)
    }

    fn unregister(&mut self, like: Record) -> Option<Record> {
        let (id, record) = self.find(like)?;
        self.records.retire(id, record, &mut self.allocator.space);
        Some(record)
    }

    /// Has the word at `link` set to null when the object that `target` points into dies, in place
    /// of any earlier target. The link is forgotten then, or when the collected object that holds
    /// it dies.
    ///
    /// # Safety
    ///
    /// A link outside collected memory stays writable until it is cleared or removed.
    pub unsafe fn add_link(&mut self, link: Address, target: Word) -> Result<(), Error> {
        let record = link_at(link).ok_or(Error::BadLink)?;
        let owner = self.watch(link.into())?;
        self.watch(target)?;
        self.register(Record { owner, key: target, ..record })
    }

    /// The target that a link was registered with.
    pub fn link_target(&mut self, link: Address) -> Option<Word> {
        self.find(link_at(link)?).map(|(_, record)| record.key)
    }

    /// Forgets a link, and says whether it was registered.
    pub fn remove_link(&mut self, link: Address) -> bool {
        link_at(link).and_then(|record| self.unregister(record)).is_some()
    }

    /// Gives the object that a word points into a finalizer, in place of any that it has. One with
    /// an `order` may wait for others, and goes to a queue of its own.
    #[inline(always)]
    pub fn set_finalizer(
        &mut self,
        word: Word,
        order: Option<Order>,
        function: usize,
        data: Word,
    ) -> Result<(), Error> {
        order.inspect(|_| part::ordered_finalizers::link());
        let role = order.map_or(Role::Finalizer, Role::Ordered);
        self.replace_finalizer(Record {
            key: word,
            value: data,
            extra: function,
            ..Record::empty(role)
        })
    }

    fn replace_finalizer(&mut self, record: Record) -> Result<(), Error> {
        let key = self.watch_object(record.key)?;
        self.register(Record { key, ..record })?;
        self.count_finalizer(self.records.by_address.len());
        Ok(())
    }

    /// Gives the object that a word points into one more finalizer, which nothing replaces or removes.
    pub fn add_finalizer(&mut self, word: Word, function: usize, data: Word) -> Result<(), Error> {
        self.add_uncounted_finalizer(word, function, data)?;
        self.count_finalizer(self.records.capacity());
        Ok(())
    }

    /// As [`add_finalizer`](Self::add_finalizer), for an object that is dying, and so is no reason to collect sooner.
    pub(crate) fn add_uncounted_finalizer(
        &mut self,
        word: Word,
        function: usize,
        data: Word,
    ) -> Result<(), Error> {
        let record = Record {
            key: self.watch_object(word)?,
            value: data,
            extra: function,
            ..Record::empty(Role::Finalizer)
        };
        self.records.add(record, &mut self.allocator.space)?;
        self.records.has_had_unlisted = true;
        Ok(())
    }

    fn count_finalizer(&mut self, among: usize) {
        let (records, pacer) = (&mut *self.records, &mut self.allocator.pacer);
        records.new_finalizers = records.new_finalizers.saturating_add(1);
        pacer.add_outside((2 * pacer.headroom() / among.max(1) as i64).min(FINALIZER_BYTES));
    }

    /// Ensures that the next collection has room for this many calls of [`await_mark`](crate::Tracer::await_mark).
    pub fn reserve(&mut self, count: usize) -> Result<(), Error> {
        Ok(self.records.reserve(count, &mut self.allocator.space)?)
    }

    /// Makes roots of the embedder's live only as long as the object that a word points into, and
    /// returns that object. Marking asks for them with [`Roots::trace_dependent`](crate::Roots). Once
    /// the object is dead, and no finalizer leads to it, a finalizer is queued whose function is 0
    /// and whose data is `token`.
    pub fn add_dependent(&mut self, word: Word, token: usize) -> Result<Word, Error> {
        part::dependents::link();
        let key = self.watch_object(word)?;
        let record = Record { key, value: Word(token), ..Record::empty(Role::Dependent) };
        self.records.add(record, &mut self.allocator.space)?;
        self.records.has_had_unlisted = true;
        Ok(key)
    }

    /// Has marking ask [`Roots::trace_described`](crate::Roots) for the pointers of an object, once that is
    /// marked. The description is freed with the object.
    pub fn describe(&mut self, object: Word, description: usize) -> Result<(), Error> {
        part::dependents::link();
        let key = self.watch_object(object)?;
        self.register(Record {
            role: Role::Dependent,
            owner: key,
            key,
            value: Word(!description),
            extra: 0,
        })
    }

    /// The description of the object that starts at this address.
    pub fn description(&mut self, object: Word) -> Option<usize> {
        self.find(Record { owner: object, ..Record::empty(Role::Dependent) })?.1.description()
    }

    /// Removes the finalizer of the object that a word points into, unless it is already due.
    pub fn remove_finalizer(&mut self, word: Word) -> Option<Finalizer> {
        let key = self.allocator.space.collected_object(word).ok()??.into();
        self.unregister(Record { key, ..Record::empty(Role::Finalizer) }).map(finalizer)
    }

    /// Whether [`next_finalizer`](Self::next_finalizer) has one.
    #[inline]
    pub fn has_due_finalizer(&self, ordered: bool) -> bool {
        self.records.any_queued(ordered)
    }

    /// Takes the finalizer that has been due for longest, of the `ordered` ones or of the others.
    /// The caller must make its object and its data roots before the next safepoint.
    pub fn next_finalizer(&mut self, ordered: bool) -> Option<Finalizer> {
        self.records.dequeue(ordered).map(finalizer)
    }

    /// A hash of the collected object that a word points into. It depends only on how many objects
    /// were given a hash before. The hash of any other word depends on that word.
    pub fn identity_hash(&mut self, word: Word) -> Result<u32, Error> {
        let record = Record { owner: self.watch(word)?, ..Record::empty(Role::Identity) };
        if record.owner == Word::NULL {
            return Ok(scatter(word.0 as u32));
        }
        if let Some((_, known)) = self.find(record) {
            return Ok(known.extra as u32);
        }
        let count = self.records.identities.wrapping_add(1);
        self.register(Record { extra: scatter(count) as usize, ..record })?;
        self.records.identities = count;
        Ok(scatter(count))
    }
}

/// A record for the link at this address, if a link can be there.
fn link_at(Address(extra): Address) -> Option<Record> {
    (extra != 0 && extra.is_multiple_of(WORD))
        .then_some(Record { extra, ..Record::empty(Role::Link) })
}

fn finalizer(record: Record) -> Finalizer {
    Finalizer { object: Object(Address(record.key.0)), function: record.extra, data: record.value }
}

/// A permutation in which every bit depends on all the others, and 0 stays 0.
fn scatter(number: u32) -> u32 {
    const GOLDEN_RATIO: u32 = 0x9e37_79b9;
    let round = |bits: u32| (bits ^ bits >> 16).wrapping_mul(GOLDEN_RATIO);
    let bits = round(round(number));
    bits ^ bits >> 16
}
