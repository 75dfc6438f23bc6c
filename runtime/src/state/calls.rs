//! The calls of exports that are under way.

use crate::platform::port;
use cowrt_abi::host;
use cowrt_sched::{Id, Scheduler};

pub struct Calls {
    /// The exclusive call, during which no other goroutine gets a turn, or 0.
    pub exclusive: Id,
    /// A command's `_start` under an attached host, any call on a stock one, or 0.
    pub main: Id,
    /// The last call that was given the main stack, or 0.
    pub stack_holder: Id,
    /// How the call that the port names has ended, until the host is told.
    pub completion: Option<u32>,
    /// The root chain as the last export left it, while goroutines run that have their own.
    pub root_chain: usize,
    /// A goroutine is [held](crate::goroutines::polls), or has been until this slice.
    pub is_held: bool,
    pub was_held: bool,
}

impl Calls {
    pub const NONE: Self = Self {
        exclusive: Id(0),
        main: Id(0),
        stack_holder: Id(0),
        completion: None,
        root_chain: 0,
        is_held: false,
        was_held: false,
    };

    #[inline(always)]
    pub fn is_held(&self) -> bool {
        cfg!(feature = "owners") && self.is_held
    }

    #[inline(always)]
    pub fn exclusive(&self) -> Option<Id> {
        (self.exclusive.0 != 0).then_some(self.exclusive)
    }

    #[inline(always)]
    pub fn has_completion(&self) -> bool {
        self.completion.is_some()
    }

    pub fn take_completion(&mut self) -> Option<u32> {
        self.completion.take()
    }

    /// The running goroutine, a call, is ending. If `main` only exits, the others go on, as in Go.
    #[inline(never)]
    pub fn note_end(&mut self, scheduler: &Scheduler, has_returned: bool) {
        let id = scheduler.current().unwrap_or(Id(0));
        if has_returned {
            self.completion = Some(host::state::RETURNED);
        } else if scheduler.hosting.is_attached()
            && (id != self.main || scheduler.running().is_cancelled())
        {
            self.completion = Some(host::state::ENDED);
        }
        if self.has_completion() {
            port::with(|port| port.goroutine = id.0);
            self.forget_main(id);
        }
    }

    /// Goroutines that a command leaves behind are no deadlock.
    #[inline(always)]
    pub fn forget_main(&mut self, ended: Id) {
        self.main = if ended == self.main { Id(0) } else { self.main };
    }
}
