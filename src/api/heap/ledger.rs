//! The API's global state, which the program writes and the collector's pauses read.

use super::Visitor;
use super::table::Table;
use crate::raw::WeakId;
use core::ops::Range;

/// What can be done to an owner, given its address and its count of values.
pub struct Class {
    pub value_bytes: usize,
    /// Its own words may be `'static` references.
    pub has_references: bool,
    pub trace: unsafe fn(*mut u8, usize, &mut Visitor),
    pub drop: unsafe fn(*mut u8, usize),
}

#[derive(Clone, Copy)]
pub struct Owner {
    pub start: usize,
    pub count: usize,
    pub class: &'static Class,
    pub standing: Standing,
}

impl Owner {
    /// Is added to the start of one that a census has not reached, until the dead are gathered.
    pub const UNREACHED: usize = 1;

    pub fn extent(&self) -> Range<usize> {
        self.start..self.start + self.count * self.class.value_bytes
    }
}

/// What a census has found out about an owner: one of the two constants, or the ephemeron that
/// stands for the pointers in its blocks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Standing(pub WeakId);

impl Standing {
    /// Its blocks, if it has any, point at no object.
    pub const PLAIN: Self = Self(WeakId(0));
    /// It could not be looked into, so it and its blocks are roots.
    pub const KEPT: Self = Self(WeakId(u32::MAX));
}

#[derive(Clone, Copy)]
pub struct Claim {
    pub start: usize,
    pub end: usize,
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
    /// In order of address.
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
