//! The first half of a census: finding out what each owner holds.
//!
//! The pointers in an owner's blocks are copied to a chain of collected chunks, which hangs from the
//! owner's link or else from an ephemeron. The collector then follows them as if they were the
//! owner's own, and need not read the blocks.

use super::handle::{self, TAG};
use core::ops::Range;
use cowrt_abi::alloc::InlineKind;
use cowrt_gc::{Attempt, Request, Word};
use cowrt_runtime::owners::ledger::{self, Census, Claim};
use cowrt_runtime::owners::{Owner, Standing, Vector, with_heap_as_is, with_system_memory};

const WORD: usize = size_of::<usize>();

/// The most pointers in a chunk. The first may be to the chunk before.
const CHUNK_WORDS: usize = 32;

/// Is shown what a value holds. Only a [`Trace`](crate::Trace) that is written by hand uses it.
pub struct Visitor {
    claims: Vector<Claim>,
    references: Vector<usize>,
    /// The owner that is being visited.
    object: Range<usize>,
    /// The first `length` of these are its pointers that are in no chunk yet.
    pending: [usize; CHUNK_WORDS],
    length: usize,
    kept: bool,
}

impl Visitor {
    /// Reports the block of the global allocator that `address` is in.
    ///
    /// # Safety
    ///
    /// The value that is being traced alone owns the block, and traces all that is in it.
    #[inline(never)]
    pub unsafe fn block(&mut self, address: *const u8) {
        let claim = Claim { block: address as usize, owner: self.object.start };
        match with_heap_as_is(|heap| heap.malloc().set_claimed(Word(claim.block), true)) {
            Some(true) => {}
            Some(false) if with_system_memory(|memory| self.claims.push(memory, claim)).is_ok() => {
            }
            _ => {
                with_heap_as_is(|heap| heap.malloc().set_claimed(Word(claim.block), false));
                self.keep();
            }
        }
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
        self.kept |=
            with_system_memory(|memory| self.references.push(memory, target as usize)).is_err();
    }

    /// Reports what the collector would miss in an owner whose aligned words are all scanned.
    pub(super) fn anything(&mut self) {
        let Range { start, end } = self.object;
        for index in start / WORD..end / WORD {
            // SAFETY: a word of the object.
            let word = unsafe { ((index * WORD) as *const usize).read() };
            if with_heap_as_is(|heap| heap.malloc().scanned_block(Word(word))).is_some() {
                self.root(word as *const u8);
            }
        }
        let link = |word: usize| {
            if with_heap_as_is(|heap| heap.allocator.object_extent(Word(word)))
                .is_some_and(|it| it.0.start().0 + TAG == word)
            {
                self.link(word);
            }
        };
        // SAFETY: it is the object.
        unsafe { handle::for_each_odd(start, end, link) }
    }

    #[inline]
    fn link(&mut self, target: usize) {
        if self.length >= CHUNK_WORDS {
            self.fill_chunk();
        }
        self.pending[self.length % CHUNK_WORDS] = target;
        self.length += 1;
    }

    /// Puts one pointer to a new chunk in place of all that are pending.
    #[inline(never)]
    fn fill_chunk(&mut self) {
        let (kind, size) = (InlineKind::Scan, self.length * WORD);
        let chunk = with_heap_as_is(|heap| {
            let request = Request::Bytes { kind, size, align: 1 };
            heap.allocator
                .alloc_fast(kind, size)
                .or_else(|| heap.allocator.alloc(request, Attempt::Last).ok())
        });
        let length = core::mem::replace(&mut self.length, 1);
        let Some(chunk) = chunk else { return self.keep() };
        for (index, word) in self.pending.iter().take(length).enumerate() {
            // SAFETY: a word of the chunk. As a plain copy, this would be a call of the host.
            unsafe { chunk.cast::<usize>().add(index).write_volatile(*word) };
        }
        self.pending[0] = chunk.as_ptr() as usize;
    }

    fn visit(&mut self, owner: Owner) -> Standing {
        let earlier_claims = self.claims.len();
        (self.object, self.length, self.kept) = (owner.extent(), 0, false);
        // SAFETY: the owner is not dead, so its values are whole.
        unsafe {
            (owner.class.trace)(owner.start as *mut u8, owner.count, (&raw mut *self).cast())
        };
        if self.length > 1 {
            self.fill_chunk();
        }
        let standing = match self.pending[0] {
            _ if self.kept => Standing::KEPT,
            _ if self.length == 0 => Standing::PLAIN,
            chain if owner.set_link(chain) => Standing::LINKED,
            chain => {
                with_heap_as_is(|heap| heap.weak().add(Word::NULL, Word(owner.start), Word(chain)))
                    .map_or(Standing::KEPT, Standing)
            }
        };
        if standing == Standing::KEPT {
            for claim in &self.claims[earlier_claims..] {
                with_heap_as_is(|heap| heap.malloc().set_claimed(Word(claim.block), false));
            }
            self.claims.truncate(earlier_claims);
        }
        standing
    }
}

/// Makes the next collection a census. Nothing may change until then. Where memory is short, an
/// owner is kept. It is never inlined, so that its locals are gone by then.
#[inline(never)]
pub fn visit_owners() {
    let mut visitor = Visitor {
        claims: Vector::new(),
        references: Vector::new(),
        object: 0..0,
        pending: [0; _],
        length: 0,
        kept: false,
    };
    for index in ledger::with(|ledger| ledger.dead..ledger.owners.len()) {
        let standing = visitor.visit(ledger::with(|ledger| ledger.owners[index]));
        ledger::with(|ledger| ledger.owners[index].standing = standing);
    }
    // Later frames will have this room, and not overwrite all of it.
    visitor.pending.fill(0);
    core::hint::black_box(&visitor.pending);
    ledger::with(|ledger| {
        (ledger.claims, ledger.references) = (visitor.claims, visitor.references);
        ledger.census = Census::Ready;
    });
}

/// Undoes [`visit_owners`], and says whether the census took place.
#[inline(never)]
pub fn forget_visit() -> bool {
    with_heap_as_is(|heap| heap.malloc().end_claims());
    ledger::with(|ledger| {
        with_system_memory(|memory| {
            ledger.claims.release(memory);
            ledger.references.release(memory);
        });
        for owner in ledger.owners.iter_mut() {
            match core::mem::replace(&mut owner.standing, Standing::PLAIN) {
                Standing::PLAIN | Standing::KEPT => {}
                Standing::LINKED => _ = owner.set_link(0),
                Standing(ephemeron) => cowrt_runtime::free_weak(ephemeron),
            }
        }
        core::mem::replace(&mut ledger.census, Census::None) == Census::Taken
    })
}
