//! Inserts the write barrier, so that a program gets minor and incremental collection without any
//! promise.
//!
//! [`choose`] looks at each function as it was lifted, and notes on each store the bytes that the
//! collector must be told of. [`expand`] turns those notes into code once all sites are placed, so
//! no safepoint comes between a store and its barrier.

mod choose;
mod expand;
mod unscanned;

pub use choose::choose;
pub use expand::expand;

use crate::context::Context;
use crate::plan::Role;
use crate::symbols::Func;

/// A function of libc's whose stores C defines as a whole, so that they need no barrier each.
#[derive(Clone, Copy)]
enum Bulk {
    /// It gets one barrier for its target, as it returns.
    Copy,
    /// It writes one byte again and again, which makes no pointer.
    Fill,
}

impl Bulk {
    fn of(cx: &Context, func: Func) -> Option<Self> {
        let (module, word) = (&cx.module, cx.word().ty());
        let is_plain = !cx.plan(func).effects.unwinds() && !cx.survey(func).has_tail_call;
        match *module.names.functions.get(&func)? {
            _ if module.role(func) != Role::Library || module.is_runtime(func) || !is_plain => None,
            "memcpy" | "memmove" if module.signature(func).params() == [word; 3] => {
                Some(Bulk::Copy)
            }
            "memset" => Some(Bulk::Fill),
            _ => None,
        }
    }
}
