//! Objects that are kept for an owner, such as a goroutine, while it may have torn the only pointer
//! to them.

use crate::{Error, Heap, Memory};

impl<M: Memory> Heap<M> {
    /// Makes the object that `word` points into a root for this owner, if there is one. Never collects.
    pub fn retain(&mut self, word: usize, owner: usize) -> Result<(), Error> {
        let Ok(Some(object)) = self.collected_object(word) else { return Ok(()) };
        self.registry.retained.add_pair(object, owner, &mut self.system, &mut self.space)
    }

    /// Whether any object is retained.
    pub fn retains(&self) -> bool {
        self.registry.retained.len() != 0
    }

    /// Gives each retained object the owner that `next` returns for its own, or lets it go.
    pub fn review_retained(&mut self, next: impl Fn(usize) -> Option<usize>) {
        self.registry.retained.filter_map(next, &mut self.system, &mut self.space);
    }
}
