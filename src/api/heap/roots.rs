//! The roots of a Rust guest. This runs inside a pause, so it makes no indirect call.

use super::ledger::{self, Census, Claim, Ledger, Owner, Standing};
use cowrt_gc::{Marker, Roots, Tracer};

const WORD: usize = size_of::<usize>();

/// The runtime's roots, with what the ledger adds and takes away.
pub struct WithOwners<'a, R>(pub &'a mut R);

impl<R: Roots> Roots for WithOwners<'_, R> {
    fn trace(&mut self, tracer: &mut impl Tracer) {
        traced(tracer, |tracer| self.0.trace(tracer));
        ledger::with(|ledger| trace_ledger(ledger, tracer));
    }

    #[inline(always)]
    fn only_if_ordering() {
        R::only_if_ordering();
    }

    fn marked(&mut self) {
        self.0.marked();
    }

    fn restart(&mut self) {
        self.0.restart();
    }

    fn trace_slice(&mut self, tracer: &mut impl Tracer, bytes: usize) -> bool {
        traced(tracer, |tracer| self.0.trace_slice(tracer, bytes))
    }

    fn trace_changed(&mut self, tracer: &mut impl Tracer) {
        traced(tracer, |tracer| self.0.trace_changed(tracer));
        ledger::with(|ledger| trace_ledger(ledger, tracer));
    }

    unsafe fn trace_malloc(&mut self, tracer: &mut impl Tracer, mut start: usize, end: usize) {
        traced(tracer, |tracer| {
            let claims = tracer.claims;
            let ahead = &claims[claims.partition_point(|claim| claim.end <= start)..];
            // SAFETY: parts of the caller's range.
            unsafe {
                for claim in ahead.iter().take_while(|claim| claim.start < end) {
                    tracer.range(start, claim.start);
                    start = claim.end;
                }
                tracer.range(start, end);
            }
        });
    }

    fn spare(&mut self, tracer: &mut impl Tracer) -> bool {
        ledger::with(|Ledger { owners, dead, census, .. }| {
            if *census != Census::Ready {
                return false;
            }
            *census = Census::Taken;
            for owner in &mut owners[*dead..] {
                owner.start += if tracer.reaches(owner.start) { 0 } else { Owner::UNREACHED };
            }
            let unreached = owners[*dead..].iter().filter(|it| it.start & Owner::UNREACHED != 0);
            unreached.for_each(|owner| tracer.word(owner.start));
            true
        })
    }
}

#[inline(always)]
fn traced<T: Tracer, R>(inner: &mut T, work: impl FnOnce(&mut Borrows<T>) -> R) -> R {
    ledger::with(|ledger| work(&mut Borrows { inner, claims: &ledger.claims }))
}

fn trace_ledger(ledger: &Ledger, inner: &mut impl Tracer) {
    let tracer = &mut Borrows { inner, claims: &ledger.claims };
    for (index, owner) in ledger.owners.iter().enumerate() {
        if ledger.census == Census::None {
            tracer.inner.word(owner.start);
        } else if index < ledger.dead || owner.standing == Standing::KEPT {
            tracer.inner.word(owner.start);
            // SAFETY: the object, which may hold references that were not reported.
            unsafe { tracer.range(owner.start, owner.extent().end) };
        }
    }
    ledger.references.iter().for_each(|&reference| tracer.word(reference));
    for loan in ledger.loans.iter() {
        // SAFETY: wasm memory stays readable, even if a loan was forgotten.
        unsafe { tracer.range(loan.start, loan.start + loan.bytes) };
    }
}

/// Takes a root that points into a claimed block as a borrow from its owner.
struct Borrows<'a, T> {
    inner: &'a mut T,
    claims: &'a [Claim],
}

/// The owner of the block that `word` points into.
#[inline]
fn lender(claims: &[Claim], word: usize) -> Option<usize> {
    if word < claims.first()?.start || word >= claims.last()?.end {
        return None;
    }
    let claim = claims.get(claims.partition_point(|claim| claim.end <= word))?;
    (claim.start <= word).then_some(claim.owner)
}

impl<T: Tracer> Tracer for Borrows<'_, T> {
    fn word(&mut self, word: usize) {
        self.inner.word(word);
        if let Some(owner) = lender(self.claims, word) {
            self.inner.word(owner);
        }
    }

    fn reaches(&mut self, word: usize) -> bool {
        self.inner.reaches(word)
    }

    fn as_marker(&mut self, user: impl FnOnce(&mut Marker)) {
        self.inner.as_marker(user);
    }

    #[inline(never)]
    unsafe fn range(&mut self, start: usize, end: usize) {
        if start >= end {
            return;
        }
        // SAFETY: the caller's promise.
        unsafe { self.inner.range(start, end) };
        if !self.claims.is_empty() {
            for index in start.div_ceil(WORD)..end / WORD {
                // SAFETY: an aligned word of the range.
                let word = unsafe { ((index * WORD) as *const usize).read() };
                if let Some(owner) = lender(self.claims, word) {
                    self.inner.word(owner);
                }
            }
        }
    }

    fn stack_word(&mut self, word: usize) {
        self.inner.stack_word(word);
        if let Some(owner) = lender(self.claims, word) {
            self.inner.stack_word(owner);
        }
    }
}
