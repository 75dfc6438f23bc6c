//! The roots of a Rust guest. This runs inside a pause, so it makes no indirect call.

use super::handle::{self, TAG};
use super::ledger::{self, Census, Ledger};
use super::owner::{Owner, Standing, Words};
use cowrt_gc::{Address, Marker, Roots, Tracer, Word};

const WORD: usize = size_of::<usize>();

/// The runtime's roots, with what the ledger adds and takes away.
pub struct WithOwners<'a, R>(pub &'a mut R);

impl<R: Roots> Roots for WithOwners<'_, R> {
    fn trace(&mut self, tracer: &mut impl Tracer) {
        let tracer = &mut Thorough::new(tracer);
        self.0.trace(tracer);
        ledger::with(|ledger| trace_ledger(ledger, tracer));
    }

    fn trace_dependent(&mut self, tracer: &mut impl Tracer, object: Word, token: usize) {
        self.0.trace_dependent(&mut Thorough::new(tracer), object, token);
    }

    fn marked(&mut self) {
        self.0.marked();
    }

    fn restart(&mut self) {
        self.0.restart();
    }

    fn trace_some(&mut self, tracer: &mut impl Tracer, bytes: usize) -> bool {
        self.0.trace_some(&mut Thorough::new(tracer), bytes)
    }

    fn trace_changed(&mut self, tracer: &mut impl Tracer) {
        let tracer = &mut Thorough::new(tracer);
        self.0.trace_changed(tracer);
        ledger::with(|ledger| trace_ledger(ledger, tracer));
    }

    unsafe fn trace_malloc(&mut self, tracer: &mut impl Tracer, start: Address, end: Address) {
        // SAFETY: this method's range is readable.
        unsafe { Thorough::new(tracer).range(start, end) }
    }

    fn spare(&mut self, tracer: &mut impl Tracer) -> bool {
        ledger::with(|Ledger { owners, dead, census, .. }| {
            if *census != Census::Ready {
                return false;
            }
            *census = Census::Taken;
            tracer.as_marker(|marker| {
                for owner in &mut owners[*dead..] {
                    if marker.unmarked_object(Word(owner.start)).is_some() {
                        owner.start += Owner::UNREACHED;
                        // No destructor follows a pointer, so the chain need not be kept.
                        if owner.standing == Standing::LINKED {
                            owner.set_link(0);
                            owner.standing = Standing::PLAIN;
                        }
                        if owner.is_plain() {
                            marker.mark_unread(Address(owner.start - Owner::UNREACHED));
                        }
                    }
                }
            });
            let unreached = owners[*dead..].iter().filter(|it| it.start & Owner::UNREACHED != 0);
            unreached
                .filter(|owner| !owner.is_plain())
                .for_each(|owner| tracer.word(Word(owner.start)));
            true
        })
    }
}

/// Comes after all other roots, since it asks what they have borrowed.
fn trace_ledger(ledger: &Ledger, tracer: &mut Thorough<impl Tracer>) {
    for (index, owner) in ledger.owners.iter().enumerate() {
        let reads_it = match ledger.census {
            Census::None => owner.class.words == Words::Anything,
            _ if index < ledger.dead || owner.standing == Standing::KEPT => true,
            _ => continue,
        };
        tracer.inner.word(Word(owner.start));
        if reads_it {
            // SAFETY: the object, which may hold what neither its layout nor a visit has shown.
            unsafe { tracer.range(Address(owner.start), Address(owner.extent().end)) };
        }
    }
    ledger.references.iter().for_each(|&reference| tracer.word(Word(reference)));
    for loan in ledger.loans.iter() {
        // SAFETY: wasm memory stays readable, even if a loan was forgotten.
        unsafe { tracer.range(Address(loan.start), Address(loan.start + loan.bytes)) };
    }
    tracer.as_marker(|marker| {
        for claim in ledger.claims.iter() {
            if marker.is_borrowed(Word(claim.block)) {
                marker.word(Word(claim.owner));
            }
        }
    });
}

/// Also finds [handles](handle) at odd addresses and, in a census, borrows from claimed blocks.
struct Thorough<'a, T> {
    inner: &'a mut T,
    has_claims: bool,
}

impl<'a, T: Tracer> Thorough<'a, T> {
    fn new(inner: &'a mut T) -> Self {
        Self { inner, has_claims: ledger::with(|ledger| !ledger.claims.is_empty()) }
    }

    #[inline]
    fn borrow(&mut self, word: Word) {
        if self.has_claims {
            self.inner.as_marker(|marker| marker.borrow(word));
        }
    }
}

/// # Safety
///
/// The range is readable.
#[inline(never)]
unsafe fn mark_odd_handles(marker: &mut Marker, start: Address, end: Address) {
    let mark = |word: usize| {
        if marker.unmarked_object(Word(word)).is_some_and(|object| object.start().0 + TAG == word) {
            marker.word(Word(word));
        }
    };
    // SAFETY: the range is readable, so it is in linear memory.
    unsafe { handle::for_each_odd(start.0, end.0, mark) }
}

impl<T: Tracer> Tracer for Thorough<'_, T> {
    fn word(&mut self, word: Word) {
        self.inner.word(word);
        self.borrow(word);
    }

    fn stack_word(&mut self, word: Word) {
        self.inner.stack_word(word);
        self.borrow(word);
    }

    fn charge(&mut self, bytes: usize) {
        self.inner.charge(bytes);
    }

    fn is_unmarked(&mut self, word: Word) -> bool {
        self.inner.is_unmarked(word)
    }

    fn await_mark(&mut self, word: Word, token: u32) -> bool {
        self.inner.await_mark(word, token)
    }

    fn next_marked(&mut self) -> Option<u32> {
        self.inner.next_marked()
    }

    fn as_marker(&mut self, user: impl FnOnce(&mut Marker)) {
        self.inner.as_marker(user);
    }

    #[inline(never)]
    unsafe fn range(&mut self, start: Address, end: Address) {
        if start >= end {
            return;
        }
        // SAFETY: this method's range is readable.
        unsafe {
            self.inner.range(start, end);
            self.inner.as_marker(|marker| mark_odd_handles(marker, start, end));
        }
        if self.has_claims {
            for index in start.0.div_ceil(WORD)..end.0 / WORD {
                // SAFETY: an aligned word of the range.
                self.borrow(unsafe { ((index * WORD) as *const Word).read() });
            }
        }
    }
}
