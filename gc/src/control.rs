//! The embedder's settings for how much memory the heap takes, and when it collects.

use cowrt_abi::part;

use crate::{Error, Heap, Memory};

/// How short of memory the host is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pressure {
    /// A full collection starts at the next safepoint, in steps if there are barriers.
    Moderate,
    /// A full collection runs at the next safepoint, in one pause.
    Critical,
}

impl<M: Memory> Heap<M> {
    /// Turns on minor and incremental collections. From now on every store of a pointer
    /// into a collected object must follow [`cowrt_abi::barrier`].
    pub fn enable_barriers(&mut self) -> Result<(), Error> {
        part::barriers::link();
        if !self.allocator.pacer.barriers {
            if self.allocator.total_claimed() != 0 {
                return Err(Error::TooLateForBarriers);
            }
            (self.allocator.pacer.barriers, self.remembered.is_active) = (true, true);
            self.replan();
        }
        Ok(())
    }

    /// Notes that the program has made no promise of barriers. Whole collections find its hidden pointers
    /// soonest, so `gcstress` makes those, unless its steps are `verified`.
    pub fn note_no_promise(&mut self, verified: bool) {
        (self.allocator.pacer.is_unpromised, self.allocator.pacer.stresses_whole) =
            (true, !verified);
    }

    /// Goes back to whole collections for good, and to reading every word, because pointers may have
    /// been stored with no barrier since the last pause.
    pub fn disable_barriers(&mut self) {
        (self.allocator.pacer.barriers, self.remembered.is_active) = (false, false);
        self.allocator.space.stop_watching_stores();
        self.replan();
    }

    /// The heap collects more often so as to own at most `bytes`, but grows past them if the live
    /// objects need it. 0 means no limit.
    pub fn set_soft_limit(&mut self, bytes: usize) {
        self.allocator.pacer.soft_limit = bytes;
        self.replan();
    }

    /// The heap never grows to own more than `bytes`, explicit memory included. 0 means no limit.
    pub fn set_hard_limit(&mut self, bytes: usize) {
        (self.allocator.space.hard_limit, self.allocator.pacer.ceiling) = (bytes, 0);
        self.replan();
    }

    /// A frugal heap has a quarter of the headroom, and blacklists no blocks.
    pub fn set_frugal(&mut self, frugal: bool) {
        self.allocator.pacer.frugal = frugal;
        self.replan();
    }

    /// Counts memory outside the heap that collected objects have come to hold, or have let go if
    /// `bytes` is negative. What was let go never delays a collection.
    pub fn adjust_external(&mut self, bytes: i64) {
        self.allocator.pacer.add_outside(bytes);
    }

    /// Makes a full collection due.
    pub fn notify_pressure(&mut self, pressure: Pressure) {
        if pressure == Pressure::Critical || !self.allocator.pacer.barriers {
            self.allocator.pacer.urgent = true;
        } else {
            self.want_full_collection();
        }
    }

    /// Until as many [`enable`](Self::enable)s, no collection does anything, not even one that is
    /// asked for. The heap grows instead, or is out of memory.
    pub fn disable(&mut self) {
        self.allocator.pacer.disabled = self.allocator.pacer.disabled.saturating_add(1);
    }

    /// Readies the heap for a Rust guest, which may keep [handles](crate::HANDLE_TAG) at odd addresses, and
    /// whose objects may [own buffers](crate::Owners).
    pub fn serve_rust(&mut self) {
        part::typed_objects::link();
        self.allocator.space.serves_rust = true;
    }

    /// Whether a [`disable`](Self::disable) is in force.
    pub fn is_disabled(&self) -> bool {
        self.allocator.pacer.is_disabled()
    }

    /// Undoes one [`disable`](Self::disable).
    pub fn enable(&mut self) -> Result<(), Error> {
        let pacer = &mut self.allocator.pacer;
        pacer.disabled = pacer.disabled.checked_sub(1).ok_or(Error::NotDisabled)?;
        Ok(())
    }
}
