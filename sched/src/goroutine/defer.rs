//! Scopes, deferred calls and panics, with Go's meaning.
//!
//! Each goroutine has one stack of entries. A panic makes the deferred calls below it from where
//! it stands, on top of the frames that panicked, so those are still there if nothing recovers.
//! Only a recovery unwinds, straight to the scope that deferred the call.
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
    /// Unwind to the scope that has recovered.
    Unwind,
    /// No call is left.
    End(Abort),
}

/// The running goroutine is not directly in the body of a scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NoScope;

#[derive(Clone, Copy)]
enum Entry {
    /// A scope is `recovered` while a panic is unwinding to it.
    Scope {
        recovered: bool,
    },
    Deferred(Start),
    /// A deferred call that its scope is making on the way out.
    Running,
    /// A deferred call that an abort has taken.
    Done,
    /// No deferred call is left from `cursor` up to here.
    Abort {
        cause: Abort,
        cursor: usize,
        recovered: bool,
    },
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

    pub(super) fn is_empty(&self) -> bool {
        self.0.lend(|entries| entries.is_empty())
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

    /// Opens a scope.
    pub fn open_scope(&self, memory: &mut impl Memory) -> Result<usize, NoRoom> {
        self.push_entry(memory, Entry::Scope { recovered: false })
    }

    /// Adds a call to the innermost scope.
    pub fn defer(
        &self,
        memory: &mut impl Memory,
        call: Start,
    ) -> Result<Result<(), NoRoom>, NoScope> {
        match self.0.lend(|entries| entries.last().copied()) {
            None | Some(Entry::Running | Entry::Abort { .. }) => Err(NoScope),
            Some(_) => Ok(self.push_entry(memory, Entry::Deferred(call)).map(drop)),
        }
    }

    /// The next call for a scope to make on its way out. With none left, the scope is closed.
    pub fn next_deferred(&self, scope: usize) -> Option<Start> {
        self.0.lend(|entries| {
            while entries.len() > scope {
                if let Some(last) = entries.last_mut()
                    && let Entry::Deferred(call) = *last
                {
                    *last = Entry::Running;
                    return Some(call);
                }
                entries.pop();
            }
            None
        })
    }

    /// Whether a panic that is unwinding stops at this scope.
    pub fn stops_at(&self, scope: usize) -> bool {
        self.0.lend(|entries| match entries.get_mut(scope) {
            Some(Entry::Scope { recovered }) => core::mem::take(recovered),
            _ => false,
        })
    }

    /// Drops a scope or an abort that an exception has left, with the calls still deferred in it.
    pub fn abandon(&self, place: usize) {
        self.0.lend(|entries| entries.truncate(place));
    }

    /// Begins a panic or an exit.
    pub fn abort(&self, memory: &mut impl Memory, cause: Abort) -> Result<usize, NoRoom> {
        let cursor = self.0.lend(|entries| entries.len());
        self.push_entry(memory, Entry::Abort { cause, cursor, recovered: false })
    }

    /// What the abort does now that its last call, if any, has returned.
    pub fn step(&self, abort: usize) -> Step {
        self.0.lend(|entries| {
            let Some(&Entry::Abort { mut cause, mut cursor, recovered }) = entries.get(abort)
            else {
                unreachable!("the abort is on the stack")
            };
            if recovered {
                let is_exit =
                    |entry: &Entry| matches!(entry, Entry::Abort { cause: Abort::Exit, .. });
                // An exit that the panic interrupted goes on.
                if entries[cursor..abort].iter().any(is_exit) {
                    cause = Abort::Exit;
                } else {
                    let is_scope = |entry: &&mut Entry| matches!(entry, Entry::Scope { .. });
                    if let Some(scope) = entries[..cursor].iter_mut().rfind(is_scope) {
                        *scope = Entry::Scope { recovered: true };
                    }
                    return Step::Unwind;
                }
            }
            while cursor > 0 {
                cursor -= 1;
                match entries[cursor] {
                    Entry::Deferred(call) => {
                        entries[cursor] = Entry::Done;
                        entries[abort] = Entry::Abort { cause, cursor, recovered: false };
                        return Step::Call(call);
                    }
                    Entry::Abort { cursor: earlier, .. } => cursor = earlier,
                    _ => {}
                }
            }
            Step::End(cause)
        })
    }

    /// Stops the panic whose deferred call is running. That call may have opened one scope of its
    /// own, and be in its body.
    pub fn recover(&self) -> Option<Panic> {
        self.0.lend(|entries| {
            let mut in_own_scope = false;
            for entry in entries.iter_mut().rev() {
                match entry {
                    Entry::Deferred(_) => {}
                    Entry::Scope { .. } if !in_own_scope => in_own_scope = true,
                    Entry::Abort { cause: Abort::Panic(panic), recovered, .. } if !*recovered => {
                        *recovered = true;
                        return Some(*panic);
                    }
                    _ => break,
                }
            }
            None
        })
    }

    /// Visits the panics that have not ended, latest first.
    pub fn each_panic(&self, mut visit: impl FnMut(Panic)) {
        self.0.lend(|entries| {
            for entry in entries.iter().rev() {
                if let Entry::Abort { cause: Abort::Panic(panic), .. } = *entry {
                    visit(panic);
                }
            }
        });
    }

    fn push_entry(&self, memory: &mut impl Memory, entry: Entry) -> Result<usize, NoRoom> {
        self.0.lend(|entries| entries.push(memory, entry).map(|()| entries.len() - 1))
    }
}
