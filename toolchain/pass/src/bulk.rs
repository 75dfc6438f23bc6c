//! Recognises libc's functions that write whole ranges.

use crate::context::Context;
use crate::plan::Role;
use crate::symbols::Func;

/// A function of libc's whose stores C defines as a whole.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Bulk {
    /// It copies a range.
    Copy,
    /// It writes one byte again and again, which makes no pointer.
    Fill,
}

impl Bulk {
    pub fn of(cx: &Context, func: Func) -> Option<Self> {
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
