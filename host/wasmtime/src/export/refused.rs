//! A call that a [busy](cowrt_abi::host::state::BUSY) guest has not taken.

use std::mem::take;
use std::sync::Arc;

use crate::mailbox::{Message, Sender};
use crate::raw::Slots;
use crate::values::Loans;
use crate::{CowrtCtx, GuestError};

/// Dropping it gives the copies of its arguments back.
pub(super) struct Refused {
    pub arguments: Slots,
    loans: Loans,
    deadline: Option<u64>,
    owner: Arc<Sender>,
}

impl Refused {
    #[cold]
    pub fn new(ctx: &CowrtCtx, arguments: &Slots, loans: Loans) -> Box<Self> {
        let (deadline, owner) = (ctx.deadline(), ctx.mailbox.sender.clone());
        Box::new(Self { arguments: arguments.clone(), loans, deadline, owner })
    }

    /// Has its time count from an earlier refusal of the same call.
    pub fn after(mut self: Box<Self>, earlier: &Self) -> Box<Self> {
        self.deadline = earlier.deadline;
        self
    }

    /// Takes its loans for another attempt, if there is time for one.
    pub fn take_loans(&mut self, ctx: &CowrtCtx) -> Result<Loans, GuestError> {
        match self.deadline.is_some_and(|deadline| deadline <= ctx.clock.peek()) {
            true => Err(GuestError::TimedOut),
            false => Ok(take(&mut self.loans)),
        }
    }
}

impl Drop for Refused {
    fn drop(&mut self) {
        self.loans.buffers().for_each(|buffer| self.owner.send(Message::Release(buffer)));
    }
}
