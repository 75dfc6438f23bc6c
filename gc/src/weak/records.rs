//! The table of weak references, disappearing links and finalizers, with its lists.
//!
//! Records are numbered from 1, and lists link those numbers. After any collection, all that the
//! records name is marked, so a minor one looks only at the *fresh*: those set since.

use cowrt_abi::part;

use super::Order;
use super::fates::Judge;
use crate::explicit::{Buffer, System};
use crate::map::{Map, hash};
use crate::space::{Space, Table};
use crate::{Error, Inspector, Memory, Tracer};

/// Ends the fresh list, in which 0 would mean that a record is not listed.
const LAST: u32 = u32::MAX;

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
    /// A finalizer in the queue. Its object is a root again.
    Queued,
    /// `extra` is the identity hash of `owner`.
    Identity,
}

#[derive(Clone, Copy)]
pub struct Record {
    pub role: Role,
    /// The object whose death frees the record, or 0.
    pub owner: usize,
    pub key: usize,
    pub value: usize,
    pub extra: usize,
}

#[derive(Clone, Copy)]
struct Entry {
    record: Record,
    /// The free list, the queue, a bucket or the woken list.
    next: u32,
    next_fresh: u32,
    /// The first waiting record whose object hashes to this entry. So waiting needs no memory.
    bucket: u32,
    /// Its place on the list of [fates](super::fates), or 0.
    fate: u32,
}

pub struct Records {
    entries: Buffer<Entry>,
    /// From a finalizer's object, a link's address plus 1, or a hashed object plus 2, to the record.
    pub by_address: Map,
    /// Finalizers registered since the last full collection.
    pub new_finalizers: usize,
    /// How many objects have been given a hash.
    pub(super) identities: u32,
    pub(super) judge: Judge,
    pub(super) first_fate: u32,
    pub(super) last_fate: u32,
    first_free: u32,
    first_fresh: u32,
    first_woken: u32,
    waiting: u32,
    /// The first and the last of the plain finalizers that are due, and of the ordered ones.
    queues: [(u32, u32); 2],
}

impl Records {
    pub const fn new() -> Self {
        Self {
            entries: Buffer::new(),
            by_address: Map::new(),
            new_finalizers: 0,
            identities: 0,
            judge: Judge::Collector,
            first_fate: 0,
            last_fate: 0,
            first_free: 0,
            first_fresh: 0,
            first_woken: 0,
            waiting: 0,
            queues: [(0, 0); 2],
        }
    }

    /// The size of the table, all of which a full collection reads.
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.entries)
    }

    fn entry(&mut self, id: u32) -> Option<&mut Entry> {
        self.entries.get_mut((id as usize).wrapping_sub(1))
    }

    pub fn get(&mut self, id: u32) -> Option<&mut Record> {
        self.entry(id).map(|entry| &mut entry.record)
    }

    pub(super) fn fate(&mut self, id: u32) -> Option<&mut u32> {
        self.entry(id).map(|entry| &mut entry.fate)
    }

    /// Sets a record's link, and returns what it was.
    fn link(&mut self, id: u32, next: u32) -> u32 {
        self.entry(id).map_or(0, |entry| core::mem::replace(&mut entry.next, next))
    }

    pub fn add<M: Memory>(
        &mut self,
        record: Record,
        system: &mut System,
        space: &mut Space<M>,
    ) -> Result<u32, Error> {
        part::weak::link();
        let mut id = self.first_free;
        if id == 0 {
            self.entries.push(
                Entry { record, next: 0, next_fresh: 0, bucket: 0, fate: 0 },
                system,
                space,
            )?;
            id = self.entries.len() as u32;
        }
        self.first_free = self.link(id, 0);
        self.set(id, record);
        Ok(id)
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
            *record = Record { role: Role::Free, owner: 0, key: 0, value: 0, extra: 0 };
        }
        self.link(id, self.first_free);
        self.first_free = id;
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

    pub fn clear_fresh(&mut self) {
        let mut id = core::mem::take(&mut self.first_fresh);
        while let Some(entry) = self.entry(id) {
            id = core::mem::take(&mut entry.next_fresh);
        }
    }

    pub fn enqueue(&mut self, id: u32, ordered: bool) {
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
    fn home(&self, object: usize) -> u32 {
        ((u64::from(hash(object)) * self.entries.len() as u64) >> 32) as u32 + 1
    }

    fn replace_bucket(&mut self, object: usize, first: u32) -> u32 {
        self.entry(self.home(object)).map_or(0, |it| core::mem::replace(&mut it.bucket, first))
    }

    /// Has a `Weak` record wait until a white object is marked.
    pub fn wait(&mut self, id: u32, object: usize) {
        let next = self.replace_bucket(object, id);
        if let Some(entry) = self.entry(id) {
            (entry.next, entry.record.extra) = (next, object);
        }
        self.waiting += 1;
    }

    #[inline(always)]
    pub fn any_waiting(&self) -> bool {
        self.waiting != 0
    }

    /// Wakes the records that wait for the objects that these words have just marked.
    #[inline(never)]
    pub fn wake(&mut self, table: &Table, words: &[usize]) {
        for &word in words {
            let span = table.span(word);
            if !span.kind.get().is_collected() || !span.watched.get() {
                continue;
            }
            let object = span.slot_address(span.slot_of(word));
            let (mut id, mut others) = (self.replace_bucket(object, 0), 0);
            while let Some(record) = self.get(id) {
                let woken = record.extra == object;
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

    /// Empties the buckets that `all` records, or the fresh, may be in.
    pub fn stop_waiting(&mut self, all: bool) {
        let mut at = 0;
        while self.any_waiting()
            && let Some((id, record)) = self.after(at, all)
        {
            self.replace_bucket(record.extra, 0);
            at = id;
        }
        (self.waiting, self.first_woken) = (0, 0);
    }

    /// Tells of the weak references, and of what finalizers keep alive.
    pub fn inspect(&self, inspector: &mut impl Inspector) {
        for Entry { record, .. } in self.entries.iter() {
            match record.role {
                Role::Weak | Role::Link => inspector.weak(record.owner, record.key, record.value),
                Role::Queued => {
                    [record.key, record.value].into_iter().for_each(|it| inspector.word(it))
                }
                _ => inspector.word(record.value),
            }
        }
    }

    /// Reports every object that a record names, for the verifier.
    pub fn trace_all(&self, tracer: &mut impl Tracer) {
        for Entry { record, .. } in self.entries.iter() {
            [record.owner, record.key, record.value].into_iter().for_each(|it| tracer.word(it));
        }
    }
}
