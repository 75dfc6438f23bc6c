//! The first half of a census: finding out what each owner holds.
//!
//! The pointers in an owner's blocks are copied to a chain of collected chunks, and an ephemeron
//! keeps that chain while the owner lives. The collector then follows them as if they were the
//! owner's own, and need not read the blocks.

use super::ledger::{self, Census, Claim, Owner, Standing};
use super::table::Table;
use crate::guest::state;
use core::ops::Range;
use cowrt_abi::alloc::InlineKind;
use cowrt_gc::{Attempt, Request};

/// A chunk is the link to the one before, and pointers. Each is twice the last, up to this.
const MAX_CHUNK_WORDS: usize = 32;

/// Is shown what a value holds. Only a [`Trace`](crate::Trace) that is written by hand uses it.
pub struct Visitor {
    claims: Table<Claim>,
    references: Table<usize>,
    /// The owner that is being visited.
    object: Range<usize>,
    /// Its last chunk, its only pointer, or 0.
    chain: usize,
    /// The words of that chunk that are still free.
    room: usize,
    /// All its words, or 1.
    chunk_words: usize,
    kept: bool,
}

impl Visitor {
    /// Reports the block of the global allocator that `address` is in.
    ///
    /// # Safety
    ///
    /// The value that is being traced alone owns the block, and traces all that is in it.
    pub unsafe fn block(&mut self, address: *const u8) {
        let address = address as usize;
        if self.claims.last().is_some_and(|last| (last.start..last.end).contains(&address)) {
            return;
        }
        let block = state::with(|runtime| runtime.heap.as_is().scanned_block(address));
        let claim =
            block.map(|Range { start, end }| Claim { start, end, owner: self.object.start });
        self.kept |= claim.is_none_or(|claim| self.claims.push(claim).is_err());
    }

    /// Says that the value cannot be looked into now. Its object then survives this collection,
    /// with all that it points at.
    pub fn keep(&mut self) {
        self.kept = true;
    }

    /// Reports `holder`, which points at a collected object.
    #[inline]
    pub(crate) fn pointer<T>(&mut self, holder: &T, target: usize) {
        // The object's layout covers its own words.
        if !self.object.contains(&core::ptr::from_ref(holder).addr()) {
            self.link(target);
        }
    }

    /// Reports a reference that outlives its holder.
    pub(crate) fn root(&mut self, target: *const u8) {
        self.kept |= self.references.push(target as usize).is_err();
    }

    fn link(&mut self, target: usize) {
        if self.chain == 0 {
            self.chain = target;
            return;
        }
        if self.room == 0 {
            self.chunk_words = (2 * self.chunk_words).min(MAX_CHUNK_WORDS);
            let size = self.chunk_words * size_of::<usize>();
            let request = Request::Bytes { kind: InlineKind::Scan, size, align: 1 };
            let chunk = state::with(|runtime| runtime.heap.as_is().alloc(request, Attempt::Last));
            let Ok(chunk) = chunk else { return self.keep() };
            // SAFETY: its first word.
            unsafe { chunk.cast::<usize>().write(self.chain) };
            (self.chain, self.room) = (chunk.as_ptr() as usize, self.chunk_words - 1);
        }
        // SAFETY: a word of the last chunk.
        unsafe { (self.chain as *mut usize).add(self.room).write(target) };
        self.room -= 1;
    }

    fn visit(&mut self, owner: Owner) -> Standing {
        let earlier_claims = self.claims.len();
        self.object = owner.extent();
        (self.chain, self.room, self.chunk_words, self.kept) = (0, 0, 1, false);
        // SAFETY: the owner is not dead, so its values are whole.
        unsafe { (owner.class.trace)(owner.start as *mut u8, owner.count, self) };
        let standing = match self.chain {
            _ if self.kept => Standing::KEPT,
            0 => Standing::PLAIN,
            chain => state::with(|runtime| runtime.heap.as_is().new_weak(0, owner.start, chain))
                .map_or(Standing::KEPT, Standing),
        };
        if standing == Standing::KEPT {
            self.claims.truncate(earlier_claims);
        }
        standing
    }
}

/// Makes the next collection a census. Nothing may change until then. Where memory is short, an
/// owner is kept. It is never inlined, so that its locals are gone by then.
#[inline(never)]
pub fn visit_owners() {
    let (claims, references) = (Table::EMPTY, Table::EMPTY);
    let mut visitor = Visitor {
        claims,
        references,
        object: 0..0,
        chain: 0,
        room: 0,
        chunk_words: 1,
        kept: false,
    };
    for index in ledger::with(|ledger| ledger.dead..ledger.owners.len()) {
        let standing = visitor.visit(ledger::with(|ledger| ledger.owners[index]));
        ledger::with(|ledger| ledger.owners[index].standing = standing);
    }
    visitor.claims.sort_unstable_by_key(|claim| claim.start);
    ledger::with(|ledger| {
        (ledger.claims, ledger.references) = (visitor.claims, visitor.references);
        ledger.census = Census::Ready;
    });
}

/// Undoes [`visit_owners`], and says whether the census took place.
#[inline(never)]
pub fn forget_visit() -> bool {
    ledger::with(|ledger| {
        ledger.claims.clear();
        ledger.references.clear();
        for owner in ledger.owners.iter_mut() {
            match core::mem::replace(&mut owner.standing, Standing::PLAIN) {
                Standing::PLAIN | Standing::KEPT => {}
                Standing(link) => crate::guest::free_weak(link),
            }
        }
        core::mem::replace(&mut ledger.census, Census::None) == Census::Taken
    })
}
