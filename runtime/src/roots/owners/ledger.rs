//! The API's global state, which the program writes and the collector's pauses read.

use super::owner::Owner;
use super::table::Table;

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
    pub owners: Table<Owner>,
    /// How many owners are waiting to be dropped.
    pub dead: usize,
    pub census: Census,
    pub claims: Table<Claim>,
    /// The `'static` references that owners hold, during a census.
    pub references: Table<usize>,
    pub loans: Table<Lent>,
    /// One more than the first free place among the loans, or 0.
    pub free_loan: usize,
}

static mut LEDGER: Ledger = Ledger {
    owners: Table::EMPTY,
    dead: 0,
    census: Census::None,
    claims: Table::EMPTY,
    references: Table::EMPTY,
    loans: Table::EMPTY,
    free_loan: 0,
};

/// Lends out the ledger. `work` must reach no safepoint, and not call `with`.
#[inline(always)]
pub fn with<T>(work: impl FnOnce(&mut Ledger) -> T) -> T {
    let ledger = &raw mut LEDGER;
    // SAFETY: there is one thread, and by the rule above no other reference.
    work(unsafe { &mut *ledger })
}
