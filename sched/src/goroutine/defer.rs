//! Scopes, deferred calls and panics, with Go's meaning.
//!
//! Each goroutine has one stack of entries. A panic makes the deferred calls below it from where
//! it stands, on top of the frames that panicked, so those are still there if nothing recovers.
//! Only a recovery unwinds, straight to the scope that deferred the call.
//!
//! The calls whose [records](super::records) lie in frames are the embedder's to make. Those of a scope's body
//! come before the scope's own, so each entry that divides them notes the root chain.
//!
//! ```text
//! bottom  Scope  Deferred  Scope  Deferred  Done  Panic  │ entries of the call that is running
//!                                            ▲      │
//!                                            └──────┘ cursor
//! ```

use super::Start;
use crate::collections::VectorCell;
use crate::{Memory, NoRoom, RootVisitor};

/// What a panic carries. Both words are roots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Panic {
    /// The language's own value.
    pub value: usize,
    /// The address of its text.
    pub message: usize,
}

/// Why a goroutine's deferred calls are made early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abort {
    /// It panics.
    Panic(Panic),
    /// It exits, which cannot be recovered from.
    Exit,
}

/// What an [`Abort`] does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Make this deferred call.
    Call(Start),
    /// Make the calls of the records that lie above this place on the root chain.
    Records(usize),
    /// Unwind to the scope that has recovered.
    Unwind,
    /// No call is left.
    End(Abort),
}

/// The running goroutine is not directly in the body of a scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NoScope;

/// With a plain tag in this order, one comparison tells whether a call may be deferred after an entry.
#[derive(Clone, Copy)]
#[repr(u8)]
enum Entry {
    /// A scope is `recovered` while a panic is unwinding to it.
    Scope {
        recovered: bool,
        chain: usize,
    },
    Deferred(Start),
    /// A deferred call that an abort has taken.
    Done,
    /// A deferred call that its scope is making on the way out.
    Running,
    /// No deferred call is left from `cursor` up to here. It `owes_records` on entering a scope.
    Abort {
        cause: Abort,
        cursor: usize,
        recovered: bool,
        owes_records: bool,
        chain: usize,
    },
}

impl Entry {
    fn is_scope(&self) -> bool {
        matches!(self, Self::Scope { .. })
    }

    fn chain(&self) -> Option<usize> {
        match *self {
            Self::Scope { chain, .. } | Self::Abort { chain, .. } => Some(chain),
            _ => None,
        }
    }
}

/// One goroutine's stack of entries. A scope or an abort is named by its index in that stack.
pub struct Defers(VectorCell<Entry>);

impl Defers {
    pub(super) const fn new() -> Self {
        Self(VectorCell::new())
    }

    #[inline(always)]
    pub(super) fn release(&self, memory: &mut impl Memory) {
        self.0.release(memory);
    }

    /// Whether no scope is open, and no abort under way.
    pub fn is_empty(&self) -> bool {
        self.0.len() == 0
    }

    /// Whether a deferred call or an abort is under way.
    pub(super) fn is_cleaning_up(&self) -> bool {
        let is_under_way = |entry: &Entry| matches!(entry, Entry::Running | Entry::Abort { .. });
        self.0.lend(|entries| entries.iter().any(is_under_way))
    }

    #[inline(always)]
    pub(crate) fn visit(&self, visitor: &mut impl RootVisitor) {
        self.0.for_each(|entry| match entry {
            Entry::Deferred(call) => visitor.word(call.argument),
            Entry::Abort { cause: Abort::Panic(panic), .. } => {
                visitor.word(panic.value);
                visitor.word(panic.message);
            }
            _ => {}
        });
    }

    /// Opens a scope, at this place on the root chain.
    #[inline(always)]
    pub fn open_scope(&self, memory: &mut impl Memory, chain: usize) -> Result<usize, NoRoom> {
        self.0.push(memory, Entry::Scope { recovered: false, chain })
    }

    /// Adds a call to the innermost scope.
    #[inline(always)]
    pub fn defer(
        &self,
        memory: &mut impl Memory,
        call: Start,
    ) -> Result<Result<(), NoRoom>, NoScope> {
        match self.0.last() {
            None | Some(Entry::Running | Entry::Abort { .. }) => Err(NoScope),
            Some(_) => Ok(self.0.push(memory, Entry::Deferred(call)).map(drop)),
        }
    }

    /// The next call for a scope to make on its way out. With none left, the scope is closed.
    #[inline(always)]
    pub fn next_deferred(&self, scope: usize) -> Option<Start> {
        while self.0.len() > scope {
            if let Some(Entry::Deferred(call)) = self.0.last() {
                self.0.set_last(Entry::Running);
                return Some(call);
            }
            self.0.truncate(self.0.len() - 1);
        }
        None
    }

    /// Whether a panic that is unwinding stops at this scope.
    pub fn stops_at(&self, scope: usize) -> bool {
        self.0.lend(|entries| match entries.get_mut(scope) {
            Some(Entry::Scope { recovered, .. }) => core::mem::take(recovered),
            _ => false,
        })
    }

    /// Drops a scope or an abort that an exception has left, with the calls still deferred in it.
    pub fn abandon(&self, place: usize) {
        self.0.truncate(place);
    }

    /// Begins a panic or an exit, at this place on the root chain.
    pub fn abort(
        &self,
        memory: &mut impl Memory,
        cause: Abort,
        chain: usize,
    ) -> Result<usize, NoRoom> {
        let cursor = self.0.len();
        self.0.push(
            memory,
            Entry::Abort { cause, cursor, recovered: false, owes_records: chain != 0, chain },
        )
    }

    /// What the abort does now that its last step, if any, is done.
    pub fn step(&self, abort: usize) -> Step {
        self.0.lend(|entries| {
            let Some((Entry::Abort { cause, cursor, recovered, owes_records, chain }, below)) =
                entries[..=abort].split_last_mut()
            else {
                unreachable!("the abort is on the stack")
            };
            if core::mem::take(recovered) {
                let is_exit =
                    |entry: &Entry| matches!(entry, Entry::Abort { cause: Abort::Exit, .. });
                // An exit that the panic interrupted goes on.
                if !below[*cursor..].iter().any(is_exit) {
                    if let Some(Entry::Scope { recovered, .. }) =
                        below[..*cursor].iter_mut().rfind(|it| it.is_scope())
                    {
                        *recovered = true;
                    }
                    return Step::Unwind;
                }
                *cause = Abort::Exit;
            }
            loop {
                if core::mem::take(owes_records) {
                    return Step::Records(
                        below[..*cursor].iter().rev().find_map(Entry::chain).unwrap_or(0),
                    );
                }
                let Some(place) = cursor.checked_sub(1) else { return Step::End(*cause) };
                (*cursor, *owes_records) = (place, *chain != 0 && below[place].chain().is_some());
                match below[place] {
                    Entry::Deferred(call) => {
                        below[place] = Entry::Done;
                        return Step::Call(call);
                    }
                    Entry::Abort { cursor: earlier, .. } => *cursor = earlier,
                    _ => {}
                }
            }
        })
    }

    /// Stops the panic whose deferred call is running. That call may have opened one scope of its own, and be in
    /// its body. `is_direct` is given the root chain as of the panic, and says that no record's call has begun since.
    pub fn recover(&self, is_direct: impl Fn(usize) -> bool) -> Option<Panic> {
        self.0.lend(|entries| {
            let (mut rest, mut in_own_scope) = (&mut entries[..], false);
            loop {
                let (entry, below) = rest.split_last_mut()?;
                match entry {
                    Entry::Deferred(_) => {}
                    Entry::Scope { .. } if !in_own_scope => in_own_scope = true,
                    Entry::Abort {
                        cause: Abort::Panic(panic), recovered, cursor, chain, ..
                    } if !*recovered => {
                        *recovered =
                            below[..*cursor].iter().rev().any(Entry::is_scope) && is_direct(*chain);
                        return recovered.then_some(*panic);
                    }
                    _ => return None,
                }
                rest = below;
            }
        })
    }

    /// The latest panic before `place` that has not ended and is `wanted`, with its place.
    pub fn find_panic(
        &self,
        place: usize,
        wanted: impl Fn(Panic) -> bool,
    ) -> Option<(usize, Panic)> {
        self.0.lend(|entries| {
            entries.iter().enumerate().take(place).rev().find_map(|(place, entry)| match *entry {
                Entry::Abort { cause: Abort::Panic(panic), .. } if wanted(panic) => {
                    Some((place, panic))
                }
                _ => None,
            })
        })
    }

    /// Gives the panic at `place` a text.
    pub fn set_message(&self, place: usize, message: usize) {
        self.0.lend(|entries| {
            if let Some(Entry::Abort { cause: Abort::Panic(panic), .. }) = entries.get_mut(place) {
                panic.message = message;
            }
        });
    }
}
