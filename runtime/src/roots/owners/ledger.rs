//! The API's global state, which the program writes and the collector's pauses read.

use super::owner::Owner;
use cowrt_sched::Vector;

/// An address in a claimed block, and the start of its owner.
#[derive(Clone, Copy)]
pub struct Claim {
    pub block: usize,
    pub owner: usize,
}

/// A range of memory or, with no bytes, a link in the list of free places.
#[derive(Clone, Copy)]
pub struct Lent {
    pub start: usize,
    pub bytes: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Census {
    /// There is none, and every owner is a root.
    None,
    /// The next collection is one.
    Ready,
    /// It has taken place.
    Taken,
}

pub struct Ledger {
    /// The dead come first.
    pub owners: Vector<Owner>,
    /// How many owners are waiting to be dropped.
    pub dead: usize,
    pub census: Census,
    pub claims: Vector<Claim>,
    /// The `'static` references that owners hold, during a census.
    pub references: Vector<usize>,
    pub loans: Vector<Lent>,
    /// One more than the first free place among the loans, or 0.
    pub free_loan: usize,
}

static mut LEDGER: Ledger = Ledger {
    owners: Vector::new(),
    dead: 0,
    census: Census::None,
    claims: Vector::new(),
    references: Vector::new(),
    loans: Vector::new(),
    free_loan: 0,
};

/// Lends out the ledger. `work` must reach no safepoint, and not call `with`.
#[inline(always)]
pub fn with<T>(work: impl FnOnce(&mut Ledger) -> T) -> T {
    let ledger = &raw mut LEDGER;
    // SAFETY: there is one thread, and by the rule above no other reference.
    work(unsafe { &mut *ledger })
}
