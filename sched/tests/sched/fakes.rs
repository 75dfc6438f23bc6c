//! Memory that keeps books, a virtual clock, and a visitor that remembers.
#![allow(unsafe_code)]

use cowrt_sched::{Allocator, Host, Memory, NoRoom, RootVisitor};
use std::alloc::Layout;
use std::collections::{BTreeMap, BTreeSet};
use std::ptr::NonNull;

/// Fills fresh and freed blocks with junk, and checks every release.
#[derive(Default)]
pub struct FakeMemory {
    blocks: BTreeMap<usize, Layout>,
    pub allocations: usize,
    /// How many more allocations succeed; `None` for all.
    pub remaining: Option<usize>,
}

impl FakeMemory {
    pub fn bytes(&self) -> usize {
        self.blocks.values().map(Layout::size).sum()
    }

    pub fn blocks(&self) -> usize {
        self.blocks.len()
    }

    /// Whether one block holds all of `start..end`.
    pub fn holds(&self, start: usize, end: usize) -> bool {
        let block = self.blocks.range(..=start).next_back();
        block.is_some_and(|(base, layout)| end <= base + layout.size())
    }
}

// SAFETY: the blocks are the global allocator's.
unsafe impl Allocator for FakeMemory {
    fn allocate(&mut self, layout: Layout) -> Result<NonNull<u8>, NoRoom> {
        if let Some(remaining) = &mut self.remaining {
            *remaining = remaining.checked_sub(1).ok_or(NoRoom)?;
        }
        assert_ne!(layout.size(), 0);
        // SAFETY: the size is not zero.
        let block = NonNull::new(unsafe { std::alloc::alloc(layout) }).ok_or(NoRoom)?;
        // SAFETY: the block is that long.
        unsafe { block.write_bytes(0xa5, layout.size()) };
        self.blocks.insert(block.as_ptr() as usize, layout);
        self.allocations += 1;
        Ok(block)
    }

    unsafe fn release(&mut self, block: NonNull<u8>, layout: Layout) {
        assert_eq!(self.blocks.remove(&(block.as_ptr() as usize)), Some(layout));
        // SAFETY: it was allocated with this layout.
        unsafe {
            block.write_bytes(0xdd, layout.size());
            std::alloc::dealloc(block.as_ptr(), layout);
        }
    }
}

impl Memory for FakeMemory {}

impl Drop for FakeMemory {
    fn drop(&mut self) {
        for (&block, &layout) in &self.blocks {
            // SAFETY: it was allocated with this layout.
            unsafe { std::alloc::dealloc(block as *mut u8, layout) };
        }
    }
}

/// Time passes only in a wait, or when a test says so.
#[derive(Default)]
pub struct FakeHost {
    pub time: u64,
    pub reads: usize,
    pub waits: Vec<u64>,
    /// Waits are cut down to whole milliseconds, as on Node.
    pub truncates: bool,
}

impl Host for FakeHost {
    fn now(&mut self) -> u64 {
        self.reads += 1;
        self.time
    }

    fn wait(&mut self, nanoseconds: u64) {
        assert!((1..1_000_000 << 31).contains(&nanoseconds), "a host may reject {nanoseconds}");
        self.waits.push(nanoseconds);
        self.time += nanoseconds - if self.truncates { nanoseconds % 1_000_000 } else { 0 };
    }
}

/// Every word reported, with stacks read in 32-bit lanes.
#[derive(Default)]
pub struct Seen {
    pub words: BTreeSet<usize>,
    pub stacks: Vec<(usize, usize)>,
    pub lanes: BTreeSet<u32>,
    pub chains: Vec<usize>,
}

impl RootVisitor for Seen {
    fn word(&mut self, word: usize) {
        self.words.insert(word);
    }

    unsafe fn stack(&mut self, start: usize, end: usize) {
        self.stacks.push((start, end));
        // SAFETY: the scheduler reports only ranges that are readable.
        self.lanes.extend((start..end).step_by(4).map(|at| unsafe { *(at as *const u32) }));
    }

    unsafe fn chain(&mut self, head: usize) {
        self.chains.push(head);
    }
}
