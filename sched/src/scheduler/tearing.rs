//! Which goroutines may still have torn pointers, whose objects the heap retains for them.
//!
//! A pointer may be torn anywhere in a loop that copies bytes, which a frame's flag shows. It may also
//! be torn at any poll that comes before the program's next safepoint of its own. So an owner says
//! whether its goroutine had passed such a safepoint since the last review.

use super::Scheduler;
use crate::Frames;
use crate::goroutine::Tearing;

impl Scheduler {
    /// The running goroutine as an owner.
    pub fn tearing_owner(&self) -> Option<usize> {
        let goroutine = self.current?;
        Some(2 * goroutine.id.get().number() as usize + usize::from(goroutine.has_settled.get()))
    }

    /// The running goroutine is at a safepoint of the program's own.
    pub fn settle(&self) {
        self.current.inspect(|goroutine| goroutine.has_settled.set(true));
    }

    /// Gives what each owner is to be from now on, unless its objects can go. `unsaved` are the running
    /// goroutine's frames that there was no room for.
    pub fn review_tearing(&self, unsaved: Frames) -> impl Fn(usize) -> Option<usize> {
        for &goroutine in self.all.iter() {
            let unsaved = if self.current == Some(goroutine) { unsaved } else { Frames::NONE };
            let (mut tearing, has_settled) = (Tearing::None, goroutine.has_settled.take());
            for header in goroutine.frames.headers(unsaved) {
                if header.is_torn() {
                    tearing = Tearing::All;
                } else if header.is_at_poll() && tearing == Tearing::None {
                    tearing = if has_settled { Tearing::SinceSettling } else { Tearing::All };
                }
            }
            goroutine.tearing.set(tearing);
        }
        |owner| match self.all.by_number((owner / 2) as u32)?.tearing.get() {
            Tearing::All => Some(owner & !1),
            Tearing::SinceSettling if owner & 1 != 0 => Some(owner & !1),
            _ => None,
        }
    }
}
