//! A fake memory, and a heap with the loop that an embedder puts around it.

use std::boxed::Box;
use std::ops::Range;
use std::vec;
use std::vec::Vec;

use cowrt_abi::alloc::InlineKind;

use crate::address::WORD;
use crate::collect::Phase;
use crate::{
    Address, Attempt, Error, Heap, LayoutId, Memory, PAGE_BYTES, Request, Roots, Tracer, WeakId,
    Word, Work,
};

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;

const FOREIGN_BYTE: u8 = 0x5a;

/// A real arena with a cap, from which another allocator may take pages too.
pub struct FakeMemory {
    _arena: Vec<u8>,
    start: usize,
    next: usize,
    cap: usize,
    foreign_pages: Vec<usize>,
    /// Whether the other allocator takes a page after each of the heap's growths.
    pub shared: bool,
    pub growths: usize,
}

impl FakeMemory {
    pub fn new(cap_bytes: usize) -> Self {
        let mut arena = vec![0; cap_bytes + PAGE_BYTES];
        let start = arena.as_mut_ptr().expose_provenance().next_multiple_of(PAGE_BYTES);
        let (cap, foreign_pages) = (start + cap_bytes, Vec::new());
        Self { _arena: arena, start, next: start, cap, foreign_pages, shared: false, growths: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.next - self.start
    }

    pub fn take(&mut self, pages: usize) -> Option<usize> {
        let start = self.next;
        self.next =
            start.checked_add(pages.checked_mul(PAGE_BYTES)?).filter(|&it| it <= self.cap)?;
        Some(start)
    }

    pub fn take_foreign_page(&mut self) {
        if let Some(page) = self.take(1) {
            bytes(page, PAGE_BYTES).fill(FOREIGN_BYTE);
            self.foreign_pages.push(page);
        }
    }

    /// Returns how many pages were checked.
    pub fn assert_foreign_pages_intact(&self) -> usize {
        for &page in &self.foreign_pages {
            assert!(is_filled(page, PAGE_BYTES, FOREIGN_BYTE), "a foreign page was written");
        }
        self.foreign_pages.len()
    }
}

// SAFETY: grants are successive parts of a zeroed arena that lives as long as the memory.
unsafe impl Memory for FakeMemory {
    fn pages(&self) -> usize {
        self.next / PAGE_BYTES
    }

    fn grow(&mut self, pages: usize) -> Option<usize> {
        let start = self.take(pages)?;
        self.growths += 1;
        if self.shared {
            self.take_foreign_page();
        }
        Some(start)
    }
}

pub fn bytes<'a>(address: usize, len: usize) -> &'a mut [u8] {
    // SAFETY: tests pass memory that they allocated, and do not keep the slice.
    unsafe { core::slice::from_raw_parts_mut(Address(address).pointer(), len) }
}

pub fn words<'a>(address: usize, len: usize) -> &'a mut [usize] {
    // SAFETY: as for `bytes`; allocations are aligned.
    unsafe { core::slice::from_raw_parts_mut(Address(address).pointer(), len) }
}

pub fn is_filled(address: usize, len: usize, value: u8) -> bool {
    // Comparing with itself one byte on is fast without optimisation too.
    let all = bytes(address, len);
    len == 0 || (all[0] == value && all[1..] == all[..len - 1])
}

#[derive(Default)]
pub struct TestRoots {
    pub words: Vec<usize>,
    pub stack: Vec<usize>,
    pub chain: usize,
    /// One word each, and whether it is dirty.
    pub units: Vec<(usize, bool)>,
    /// A large static variable.
    pub variable: Range<usize>,
    /// A stack that is to be watched, and whether it is dirty.
    pub parked: (Range<usize>, bool),
}

impl TestRoots {
    fn trace_fixed(&mut self, tracer: &mut impl Tracer) {
        let (words, stack) = (self.words.as_ptr_range(), self.stack.as_ptr_range());
        // SAFETY: the vectors are readable, and tests set only valid chains.
        unsafe {
            tracer.range(Address(words.start.expose_provenance()), Address(words.end.addr()));
            tracer.stack(Address(stack.start.expose_provenance()), Address(stack.end.addr()));
            tracer.chain(Address(self.chain));
            tracer.large_static(Address(self.variable.start), Address(self.variable.end));
        }
    }

    fn trace_parked(&self, tracer: &mut impl Tracer) {
        // SAFETY: tests give a readable range.
        unsafe { tracer.stack(Address(self.parked.0.start), Address(self.parked.0.end)) }
    }
}

impl Roots for TestRoots {
    fn trace(&mut self, tracer: &mut impl Tracer) {
        self.trace_fixed(tracer);
        self.trace_parked(tracer);
        self.units.iter().for_each(|&(word, _)| tracer.word(Word(word)));
    }

    fn restart(&mut self) {
        self.units.iter_mut().for_each(|(_, dirty)| *dirty = true);
        self.parked.1 = !self.parked.0.is_empty();
    }

    fn trace_some(&mut self, tracer: &mut impl Tracer, bytes: usize) -> bool {
        if self.parked.1 {
            self.trace_parked(tracer);
            self.parked.1 = !tracer.watch_stack(Address(self.parked.0.start));
        }
        let mut dirty_units = self.units.iter_mut().filter(|(_, dirty)| *dirty);
        for (word, dirty) in dirty_units.by_ref().take(bytes / WORD) {
            tracer.word(Word(*word));
            *dirty = false;
        }
        dirty_units.next().is_none()
    }

    fn trace_changed(&mut self, tracer: &mut impl Tracer) {
        self.trace_fixed(tracer);
        self.trace_some(tracer, usize::MAX);
    }
}

pub struct Rig {
    pub heap: Box<Heap<FakeMemory>>,
    pub roots: TestRoots,
}

pub fn scan(size: usize) -> Request {
    Request::Bytes { kind: InlineKind::Scan, size, align: 1 }
}

pub fn no_scan(size: usize) -> Request {
    Request::Bytes { kind: InlineKind::NoScan, size, align: 1 }
}

impl Rig {
    /// Says whether the heap has a use for as much idle time again.
    pub fn idle_work(&mut self, budget: u64) -> bool {
        self.heap.idle_work(&mut self.roots, budget, false).unwrap();
        self.heap.wants_idle_work(budget)
    }

    pub fn new(cap_bytes: usize) -> Self {
        Self { heap: Box::new(Heap::new(FakeMemory::new(cap_bytes))), roots: TestRoots::default() }
    }

    pub fn with_barriers(cap_bytes: usize) -> Self {
        let mut rig = Self::new(cap_bytes);
        rig.heap.enable_barriers().unwrap();
        rig
    }

    /// A rig of each mode.
    pub fn both(cap_bytes: usize) -> impl Iterator<Item = Self> {
        [Self::new, Self::with_barriers].into_iter().map(move |new| new(cap_bytes))
    }

    /// Stores word `index` of an object, with the barrier.
    pub fn write(&mut self, object: usize, index: usize, value: usize) {
        // SAFETY: tests pass words of their own objects.
        unsafe { self.heap.write(Address(object + index * WORD), Word(value)) };
    }

    /// One pause. It is checked, except under Miri, where the slow trace is too slow.
    pub fn work(&mut self) -> Work {
        match cfg!(miri) {
            true => self.heap.work(&mut self.roots),
            false => self.heap.work_verified(&mut self.roots).unwrap(),
        }
    }

    /// Does checked work until no collection is under way, and returns how many pauses that took.
    pub fn run_cycle(&mut self) -> usize {
        let pauses = (1..).find(|_| {
            self.heap.work_verified(&mut self.roots).unwrap();
            self.heap.cycle.phase() == Phase::Idle
        });
        pauses.unwrap()
    }

    pub fn is_live(&mut self, object: usize) -> bool {
        self.extent(object).is_some()
    }

    /// The key and the value of a weak reference.
    pub fn read_weak(&mut self, id: WeakId) -> Result<(usize, usize), Error> {
        self.heap.weak().read(id).map(|(key, value)| (key.0, value.0))
    }

    /// The start and the usable size of the object that `address` is in.
    pub fn extent(&mut self, address: usize) -> Option<(usize, usize)> {
        let extent = self.heap.allocator.object_extent(Word(address));
        extent.map(|(object, bytes)| (object.start().0, bytes))
    }

    pub fn memory(&mut self) -> &mut FakeMemory {
        &mut self.heap.allocator.space.memory
    }

    /// The fast path and then the slow one, with no collection.
    pub fn attempt(&mut self, request: Request, attempt: Attempt) -> Result<usize, Error> {
        let fast = match request {
            Request::Bytes { kind, size, align: 1 } => self.heap.allocator.alloc_fast(kind, size),
            Request::Bytes { .. } | Request::Unzeroed { .. } => None,
            Request::Array { layout, count } => self.heap.allocator.alloc_fast_array(layout, count),
        };
        let object = fast.map_or_else(|| self.heap.allocator.alloc(request, attempt), Ok)?;
        Ok(object.addr().get())
    }

    pub fn try_alloc(&mut self, request: Request) -> Result<usize, Error> {
        match self.attempt(request, Attempt::First) {
            Err(Error::NeedsCollection) => {
                let work = self.heap.work(&mut self.roots);
                match self.attempt(request, Attempt::Last) {
                    Err(Error::OutOfMemory) if work != Work::Full => {
                        self.heap.collect(&mut self.roots);
                        self.attempt(request, Attempt::Last)
                    }
                    result => result,
                }
            }
            result => result,
        }
    }

    pub fn alloc(&mut self, request: Request) -> usize {
        self.try_alloc(request).unwrap()
    }

    pub fn alloc_rooted(&mut self, request: Request) -> usize {
        let object = self.alloc(request);
        self.roots.words.push(object);
        object
    }

    /// A layout of `count` words, of which `pointers` are pointers.
    pub fn layout(&mut self, count: usize, pointers: u64) -> LayoutId {
        self.heap.allocator.new_layout(count * WORD, &pointers.to_le_bytes()).unwrap()
    }

    /// Collects, checked as [`work`](Self::work) is, and returns how many objects are live.
    pub fn survivors(&mut self) -> usize {
        match cfg!(miri) {
            true => self.heap.collect(&mut self.roots),
            false => self.heap.verify(&mut self.roots).unwrap(),
        }
        self.heap.stats().live_objects
    }

    pub fn malloc(&mut self, size: usize) -> usize {
        self.heap.malloc().alloc(size).addr()
    }

    pub fn free(&mut self, address: usize) -> Result<(), Error> {
        // SAFETY: tests pass bad addresses only where the heap promises to detect them.
        unsafe { self.heap.malloc().free(Address(address).pointer()) }
    }

    pub fn realloc(&mut self, address: usize, size: usize) -> Result<usize, Error> {
        // SAFETY: as for `free`.
        unsafe { self.heap.malloc().realloc(Address(address).pointer(), size) }.map(|it| it.addr())
    }

    pub fn usable_size(&mut self, address: usize) -> Result<usize, Error> {
        // SAFETY: as for `free`.
        unsafe { self.heap.malloc().usable_size(Address(address).pointer()) }
    }

    pub fn add_roots(&mut self, start: usize, size: usize) -> Result<(), Error> {
        // SAFETY: tests keep a range that is accepted readable while they collect.
        unsafe { self.heap.registry().add_range(Address(start), size) }
    }
}
