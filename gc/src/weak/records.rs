//! The table of weak references, disappearing links and finalizers, with its lists.
//!
//! Records are numbered from 1, and lists link those numbers. After any collection, all that the
//! records name is marked, so a minor one looks only at the *fresh*: those set since.
//! So does the last pause of an incremental collection, once the others have been sifted.

use cowrt_abi::part;
use cowrt_collections::{Allocator, NoRoom, Vector};

use super::outcomes::ClearingMode;
use crate::map::{Map, hash};
use crate::space::Table;
use crate::{Address, Object, Word};

/// Ends the fresh list, in which 0 would mean that a record is not listed.
const LAST: u32 = u32::MAX;

/// Which of an object's pointers delay the finalizers of the objects that they lead to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// All of them.
    Strict,
    /// All but those into the object itself.
    IgnoreSelf,
    /// None.
    Any,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Free,
    /// `value` lives while `key` and `owner` do. While it waits, `extra` is the object it waits for.
    Weak,
    /// The word at `extra`, which is in `owner`, is cleared when `key` dies.
    Link,
    /// The function `extra` is due when `key` dies. `value` is its data, and a root.
    Finalizer,
    /// The same, but it may wait for others, and has a queue of its own.
    Ordered(Order),
    /// A finalizer whose object this pause has found dead.
    Dying {
        ordered: bool,
    },
    /// The roots that the embedder knows by the token `value` live while `key` does. While it
    /// waits, `extra` is that object. If `key` is its `owner` too, it is a [description](super::Weak::describe).
    Dependent,
    /// A dependent whose key this pause has found dead. It is queued as a finalizer with no function.
    Orphaned,
    /// A finalizer in the queue. Its object is a root again.
    Queued,
    /// `extra` is the identity hash of `owner`.
    Identity,
    /// Only while the roots are reported: the embedder wants the token `value` once the object `extra` is marked.
    Awaited,
}

#[derive(Clone, Copy)]
pub struct Record {
    pub role: Role,
    /// The object whose death frees the record, or null.
    pub owner: Word,
    pub key: Word,
    pub value: Word,
    pub extra: usize,
}

impl Record {
    /// A record that names nothing.
    pub const fn empty(role: Role) -> Self {
        Self { role, owner: Word::NULL, key: Word::NULL, value: Word::NULL, extra: 0 }
    }

    /// Its word, if it is a description. That is kept inverted, so that it does not look like a pointer.
    pub fn description(&self) -> Option<usize> {
        (self.role == Role::Dependent && self.owner != Word::NULL).then_some(!self.value.0)
    }

    /// Everything that it names.
    pub fn words(&self) -> [Word; 3] {
        [self.owner, self.key, self.value]
    }

    /// Its key in [`Records::by_address`], if it has one. Objects and links are aligned, so the low
    /// bits keep the four kinds apart.
    pub fn lookup_key(&self) -> Option<usize> {
        match self.role {
            Role::Finalizer | Role::Ordered(_) | Role::Dying { .. } => Some(self.key.0),
            Role::Link => Some(self.extra + 1),
            Role::Identity => Some(self.owner.0 + 2),
            Role::Dependent if self.description().is_some() => Some(self.owner.0 + 3),
            Role::Free
            | Role::Weak
            | Role::Dependent
            | Role::Orphaned
            | Role::Queued
            | Role::Awaited => None,
        }
    }

    /// Whether it is a [sealed](super::Weak::add_sealed) reference.
    pub fn is_sealed(&self) -> bool {
        self.role == Role::Weak && self.extra == super::SEALED
    }

    /// Forgets the key and the value of a reference or a link, because the key has died.
    pub fn clear(&mut self) {
        (self.key, self.value) = (Word::NULL, Word::NULL);
        if self.role == Role::Link {
            // SAFETY: a link outside collected memory is writable while it is registered, and an
            // owner is not swept before its record is freed.
            unsafe { Address(self.extra).store(Word::NULL) };
        } else if self.is_sealed() {
            // SAFETY: its owner starts with its number, and is not swept before the record is freed.
            unsafe { self.owner.pointer::<u32>().write(0) };
        }
    }
}

#[derive(Clone, Copy)]
struct Entry {
    record: Record,
    /// The free list, the queue, a bucket or the woken list.
    next: u32,
    next_fresh: u32,
    /// The first waiting record whose object hashes to this entry. So waiting needs no memory.
    bucket: u32,
    /// Its place on the list of [outcomes](super::outcomes), or 0.
    outcome: u32,
}

pub struct Records {
    entries: Vector<Entry>,
    /// From a [`lookup_key`](Record::lookup_key) to the record's number.
    pub(super) by_address: Map,
    /// Finalizers registered since the last full collection.
    pub new_finalizers: usize,
    /// There has been a dependent or a finalizer that [`by_address`](Self::by_address) does not list.
    pub(super) has_had_unlisted: bool,
    /// How many objects have been given a hash.
    pub(super) identities: u32,
    pub clearing: ClearingMode,
    /// Marking has ended, but a reference that is not fresh may still name a dead key, which is white.
    pub is_clearing: bool,
    pub(super) first_outcome: u32,
    pub(super) last_outcome: u32,
    first_free: u32,
    /// How many records are free.
    free_count: u32,
    first_fresh: u32,
    first_woken: u32,
    waiting: u32,
    /// The first and the last of the plain finalizers that are due, and of the ordered ones.
    queues: [(u32, u32); 2],
}

impl Records {
    pub const fn new() -> Self {
        Self {
            entries: Vector::new(),
            by_address: Map::new(),
            new_finalizers: 0,
            has_had_unlisted: false,
            identities: 0,
            clearing: ClearingMode::Collector,
            is_clearing: false,
            first_outcome: 0,
            last_outcome: 0,
            first_free: 0,
            free_count: 0,
            first_fresh: 0,
            first_woken: 0,
            waiting: 0,
            queues: [(0, 0); 2],
        }
    }

    /// How many records there is room for.
    pub fn capacity(&self) -> usize {
        self.entries.len()
    }

    /// What the table weighs in the headroom. A full collection reads all of it, but the free records count for little, or
    /// they would earn the headroom that fills them again.
    pub fn bytes(&self) -> usize {
        (self.entries.len() - self.free_count as usize / 8 * 7) * size_of::<Entry>()
    }

    fn entry(&mut self, id: u32) -> Option<&mut Entry> {
        self.entries.get_mut((id as usize).wrapping_sub(1))
    }

    pub fn get(&mut self, id: u32) -> Option<&mut Record> {
        self.entry(id).map(|entry| &mut entry.record)
    }

    pub(super) fn outcome(&mut self, id: u32) -> Option<&mut u32> {
        self.entry(id).map(|entry| &mut entry.outcome)
    }

    /// Sets a record's link, and returns what it was.
    fn link(&mut self, id: u32, next: u32) -> u32 {
        self.entry(id).map_or(0, |entry| core::mem::replace(&mut entry.next, next))
    }

    pub fn add(&mut self, record: Record, memory: &mut impl Allocator) -> Result<u32, NoRoom> {
        part::weak::link();
        if self.first_free == 0 {
            self.push_free(memory)?;
        }
        let id = self.take_free();
        self.set(id, record);
        Ok(id)
    }

    /// Takes the first record off the free list, which is not empty.
    fn take_free(&mut self) -> u32 {
        let id = self.first_free;
        (self.first_free, self.free_count) = (self.link(id, 0), self.free_count - 1);
        id
    }

    /// Replaces a record, which makes it fresh.
    pub fn set(&mut self, id: u32, record: Record) {
        let first = if self.first_fresh == 0 { LAST } else { self.first_fresh };
        let Some(entry) = self.entry(id) else { return };
        entry.record = record;
        if entry.next_fresh == 0 {
            entry.next_fresh = first;
            self.first_fresh = id;
        }
    }

    pub fn free(&mut self, id: u32) {
        if let Some(record) = self.get(id) {
            *record = Record::empty(Role::Free);
        }
        self.link(id, self.first_free);
        (self.first_free, self.free_count) = (id, self.free_count + 1);
    }

    /// The record after `id`, or the first after 0, of `all` or of the fresh.
    pub fn after(&mut self, id: u32, all: bool) -> Option<(u32, Record)> {
        let next = match id {
            _ if all => id + 1,
            0 => self.first_fresh,
            _ => self.entry(id)?.next_fresh,
        };
        Some((next, *self.get(next)?))
    }

    pub fn is_fresh(&mut self, id: u32) -> bool {
        self.entry(id).is_some_and(|entry| entry.next_fresh != 0)
    }

    pub fn clear_fresh(&mut self) {
        let mut id = core::mem::take(&mut self.first_fresh);
        while let Some(entry) = self.entry(id) {
            id = core::mem::take(&mut entry.next_fresh);
        }
    }

    fn enqueue(&mut self, id: u32, ordered: bool) {
        self.link(id, 0);
        let (first, last) = &mut self.queues[usize::from(ordered)];
        let last = core::mem::replace(last, id);
        if *first == 0 {
            *first = id;
        } else {
            self.link(last, id);
        }
    }

    pub fn any_queued(&self, ordered: bool) -> bool {
        self.queues[usize::from(ordered)].0 != 0
    }

    pub fn dequeue(&mut self, ordered: bool) -> Option<Record> {
        let id = self.queues[usize::from(ordered)].0;
        let Entry { record, next, .. } = *self.entry(id)?;
        self.queues[usize::from(ordered)].0 = next;
        self.free(id);
        Some(record)
    }

    /// The number of the entry whose bucket is an object's.
    fn home(&self, object: Object) -> u32 {
        ((u64::from(hash(object.start().0)) * self.entries.len() as u64) >> 32) as u32 + 1
    }

    fn replace_bucket(&mut self, object: Object, first: u32) -> u32 {
        self.entry(self.home(object)).map_or(0, |it| core::mem::replace(&mut it.bucket, first))
    }

    /// Has a record wait until a white object is marked.
    pub fn wait(&mut self, id: u32, object: Object) {
        let next = self.replace_bucket(object, id);
        if let Some(entry) = self.entry(id) {
            (entry.next, entry.record.extra) = (next, object.start().0);
        }
        self.waiting += 1;
    }

    #[inline(always)]
    pub fn any_waiting(&self) -> bool {
        self.waiting != 0
    }

    /// Wakes the records that wait for the objects that these words have just marked.
    #[inline(never)]
    pub fn wake(&mut self, table: &Table, words: &[Word]) {
        for &word in words {
            let span = table.span(word);
            if !span.kind.get().is_collected() || !span.watched.get() {
                continue;
            }
            let object = span.object_of(word);
            let (mut id, mut others) = (self.replace_bucket(object, 0), 0);
            while let Some(record) = self.get(id) {
                let woken = record.extra == object.start().0;
                let list = if woken { &mut self.first_woken } else { &mut others };
                let next = core::mem::replace(list, id);
                id = self.link(id, next);
                self.waiting -= u32::from(woken);
            }
            self.replace_bucket(object, others);
        }
    }

    pub fn pop_woken(&mut self) -> Option<(u32, Record)> {
        let id = self.first_woken;
        let Entry { record, next, .. } = *self.entry(id)?;
        self.first_woken = next;
        Some((id, record))
    }

    /// Ensures that this many records are free.
    pub fn reserve(&mut self, count: usize, memory: &mut impl Allocator) -> Result<(), NoRoom> {
        part::weak::link();
        for _ in self.free_count as usize..count {
            self.push_free(memory)?;
        }
        Ok(())
    }

    fn push_free(&mut self, memory: &mut impl Allocator) -> Result<(), NoRoom> {
        let (record, next) = (Record::empty(Role::Free), self.first_free);
        self.entries.push(memory, Entry { record, next, next_fresh: 0, bucket: 0, outcome: 0 })?;
        (self.first_free, self.free_count) = (self.entries.len() as u32, self.free_count + 1);
        Ok(())
    }

    /// Has a free record wait for a white object, if there is one. No other kind of record is waiting.
    pub fn await_mark(&mut self, object: Object, token: u32) -> bool {
        let Some(record) = self.get(self.first_free) else { return false };
        *record = Record { value: Word(token as usize), ..Record::empty(Role::Awaited) };
        let id = self.take_free();
        self.wait(id, object);
        true
    }

    /// Frees such a record whose object has been marked, and gives its token.
    pub fn take_marked(&mut self) -> Option<u32> {
        self.pop_woken().inspect(|&(id, _)| self.free(id)).map(|(_, record)| record.value.0 as u32)
    }

    /// Frees all the others.
    pub fn forget_awaited(&mut self) {
        self.stop_waiting(true);
        for id in 1..=self.entries.len() as u32 {
            if self.get(id).is_some_and(|record| record.role == Role::Awaited) {
                self.free(id);
            }
        }
    }

    /// Empties the buckets that `all` records, or the fresh, may be in.
    pub fn stop_waiting(&mut self, all: bool) {
        let mut at = 0;
        while self.any_waiting()
            && let Some((id, record)) = self.after(at, all)
        {
            self.replace_bucket(Object(Address(record.extra)), 0);
            at = id;
        }
        (self.waiting, self.first_woken) = (0, 0);
    }

    /// Queues a finalizer that is dying or an orphan, and frees any other record. It may move the block table.
    pub fn retire(&mut self, id: u32, record: Record, memory: &mut impl Allocator) {
        if let Some(key) = record.lookup_key() {
            self.by_address.remove(key, memory);
        }
        match (record.role, self.get(id)) {
            (Role::Dying { ordered }, Some(place)) => {
                place.role = Role::Queued;
                self.enqueue(id, ordered);
            }
            (Role::Orphaned, Some(place)) => {
                (place.role, place.extra) = (Role::Queued, 0);
                self.enqueue(id, false);
            }
            _ => self.free(id),
        }
    }

    /// Whether the death of an object may lead to code that frees something else.
    pub fn may_finalize(&self) -> bool {
        self.by_address.len() != 0 || self.has_had_unlisted
    }

    pub fn iter(&self) -> impl Iterator<Item = &Record> {
        self.entries.iter().map(|entry| &entry.record)
    }
}
