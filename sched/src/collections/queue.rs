//! A first-in first-out queue whose items hold the links, so it never allocates.

use core::cell::Cell;

/// A handle to a node that is in at most one queue at a time.
pub trait Linked: Copy {
    /// The next node of its queue; `None` in the last and outside any.
    fn link(&self) -> &Cell<Option<Self>>;
}

/// All zero bytes make an empty queue. `tail` means nothing while `head` is `None`.
pub struct Queue<T> {
    head: Cell<Option<T>>,
    tail: Cell<Option<T>>,
}

impl<T: Linked> Queue<T> {
    pub const fn new() -> Self {
        Self { head: Cell::new(None), tail: Cell::new(None) }
    }

    #[inline(always)]
    pub fn first(&self) -> Option<T> {
        self.head.get()
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.first().is_none()
    }

    #[inline(always)]
    pub fn push(&self, node: T) {
        match self.head.get().and(self.tail.get()) {
            Some(tail) => tail.link().set(Some(node)),
            None => self.head.set(Some(node)),
        }
        self.tail.set(Some(node));
    }

    #[inline(always)]
    pub fn pop(&self) -> Option<T> {
        let node = self.head.get()?;
        self.remove_first(node);
        Some(node)
    }

    /// As [`pop`](Self::pop), for a caller that already holds the [`first`](Self::first) node.
    #[inline(always)]
    pub fn remove_first(&self, first: T) {
        self.head.set(first.link().take());
    }

    #[inline]
    pub fn push_front(&self, node: T) {
        if self.is_empty() {
            self.tail.set(Some(node));
        }
        node.link().set(self.head.replace(Some(node)));
    }
}
