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

use crate::{Memory, NoRoom, RootVisitor, Scheduler, Start};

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
pub(crate) enum Entry {
    /// `recovered` while a panic is unwinding to it.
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

impl Entry {
    pub fn visit(self, visitor: &mut impl RootVisitor) {
        match self {
            Self::Deferred(call) => visitor.word(call.argument),
            Self::Abort { cause: Abort::Panic(panic), .. } => {
                visitor.word(panic.value);
                visitor.word(panic.message);
            }
            _ => {}
        }
    }
}

/// A scope or an abort is named by its place on the running goroutine's stack of entries.
impl Scheduler {
    /// Opens a scope in the running goroutine.
    pub fn open_scope(&mut self, memory: &mut impl Memory) -> Result<usize, NoRoom> {
        self.push_entry(memory, Entry::Scope { recovered: false })
    }

    /// Adds a call to the innermost scope.
    pub fn defer(
        &mut self,
        memory: &mut impl Memory,
        call: Start,
    ) -> Result<Result<(), NoRoom>, NoScope> {
        match self.running().defers.lend(|entries| entries.last().copied()) {
            None | Some(Entry::Running | Entry::Abort { .. }) => Err(NoScope),
            Some(_) => Ok(self.push_entry(memory, Entry::Deferred(call)).map(drop)),
        }
    }

    /// The next call for a scope to make on its way out. With none left, the scope is closed.
    pub fn next_deferred(&mut self, scope: usize) -> Option<Start> {
        self.running().defers.lend(|entries| {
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
    pub fn stops_at(&mut self, scope: usize) -> bool {
        self.running().defers.lend(|entries| match entries.get_mut(scope) {
            Some(Entry::Scope { recovered }) => core::mem::take(recovered),
            _ => false,
        })
    }

    /// Drops a scope or an abort that an exception has left, with the calls still deferred in it.
    pub fn abandon(&mut self, place: usize) {
        self.running().defers.lend(|entries| entries.truncate(place));
    }

    /// Begins a panic or an exit.
    pub fn abort(&mut self, memory: &mut impl Memory, cause: Abort) -> Result<usize, NoRoom> {
        let cursor = self.running().defers.lend(|entries| entries.len());
        self.push_entry(memory, Entry::Abort { cause, cursor, recovered: false })
    }

    /// What the abort does now that its last call, if any, has returned.
    pub fn step(&mut self, abort: usize) -> Step {
        self.running().defers.lend(|entries| {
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
    pub fn recover(&mut self) -> Option<Panic> {
        self.running().defers.lend(|entries| {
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

    /// The running goroutine's panics that have not ended, latest first.
    pub fn each_panic(&self, mut visit: impl FnMut(Panic)) {
        self.running().defers.lend(|entries| {
            for entry in entries.iter().rev() {
                if let Entry::Abort { cause: Abort::Panic(panic), .. } = *entry {
                    visit(panic);
                }
            }
        });
    }

    fn push_entry(&mut self, memory: &mut impl Memory, entry: Entry) -> Result<usize, NoRoom> {
        self.running()
            .defers
            .lend(|entries| entries.push(memory, entry).map(|()| entries.len() - 1))
    }
}
