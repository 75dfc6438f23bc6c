//! How one task wakes another.

use crate::platform::builtins;
use crate::state::tasks::{Tasks, Wakeup};

impl Wakeup {
    pub(super) fn set(&mut self) -> u32 {
        if self.set == 0 {
            let ends = builtins::new_stream();
            (self.set, self.reader, self.writer) =
                (builtins::new_set(), ends as u32, (ends >> u32::BITS) as u32);
        }
        self.set
    }

    /// Gives the callback code that waits until it is notified.
    pub(super) fn wait(&mut self) -> u32 {
        let set = self.set();
        if !self.is_reading {
            (self.is_reading, self.is_notified) = (true, false);
            builtins::read(self.reader, 0, 1);
            builtins::join(self.reader, set);
        }
        builtins::waiting_on(set)
    }

    /// Says whether an event of this waitable is its own.
    pub(super) fn consume(&mut self, waitable: u32) -> bool {
        self.is_reading &= waitable != self.reader;
        waitable == self.reader
    }

    /// A read must not outlive the task that began it.
    pub(super) fn cancel(&mut self) {
        if core::mem::take(&mut self.is_reading) {
            builtins::join(self.reader, 0);
            builtins::cancel_read(self.reader);
        }
    }
}

/// Has the host call a task's callback soon, unless it is in that callback.
#[inline(never)]
pub(super) fn notify(Tasks { all, leader, current, .. }: &mut Tasks, task: u32) {
    let wakeup = if task == leader.task { &mut leader.wakeup } else { &mut all[task].wakeup };
    if task != *current && wakeup.is_reading && !core::mem::replace(&mut wakeup.is_notified, true) {
        builtins::write(wakeup.writer, 0, 1);
    }
}
