//! Following the pointers that stay within one block.
//!
//! Small objects that were allocated together mostly point at each other, as the nodes of a list or
//! a tree do. Among those there is no cache miss to hide and no descriptor to look up, so one loop
//! with the span in registers does what would take the marker many rounds.

use super::gather::{keep_filtered, pointer_map};
use crate::address::WORD;
use crate::alloc::Layouts;
use crate::space::{BLOCK_BYTES, Kind, Span, Survey, Table};
use crate::{Address, Object, Word};

/// Larger objects are too few to a block to gain.
const MAX_SLOT_BYTES: usize = 16 * WORD;

/// The objects of a block that are marked and not yet scanned. Each enters once.
pub type Pending = [Address; BLOCK_BYTES / cowrt_abi::alloc::GRANULE_BYTES];

/// The span of `object`, if it is one block of small objects with one layout, and no ephemeron
/// can be waiting for any of them.
#[inline(always)]
pub fn suitable_span(table: &Table, object: Address) -> Option<&Span> {
    let span = table.block(object);
    let suits = matches!(span.kind.get(), Kind::Scan | Kind::Precise)
        && span.slot_bytes.get() <= MAX_SLOT_BYTES
        && !span.is_large()
        && !span.watched.get();
    suits.then_some(span)
}

/// One such span, and what tracing it needs.
pub struct Block<'a> {
    pub span: &'a Span,
    pub table: &'a Table,
    pub layouts: &'a Layouts,
    pub survey: &'a mut Survey,
    pub pending: &'a mut Pending,
}

impl Block<'_> {
    /// Scans a marked object, and marks and scans all that it reaches without leaving the block.
    /// Writes to `out` the other words that pass the filter. Returns the end of those, and how
    /// many objects it marked.
    ///
    /// # Safety
    ///
    /// The span is [suitable](suitable_span), `object` is one of its slots and not white, and `out`
    /// has room for the words of a block.
    #[inline(never)]
    pub unsafe fn trace(mut self, object: Address, out: *mut Word) -> (*mut Word, usize) {
        let (span, words) = (self.span, self.span.slot_bytes.get() / WORD);
        let unreached = span.unreached.get();
        let map = pointer_map(self.layouts, span, Object(object));
        let pointers = map.as_ref().map_or(!(!0 << words), |map| map.mask(words));
        // SAFETY: the object is a slot of a suitable span, and so has at least one word to scan.
        let end = unsafe {
            if map.is_none() && self.survey.is_due() {
                self.follow::<true, false>(object, pointers, out)
            } else if (object + pointers.trailing_zeros() as usize * WORD).load().0 > object.0 {
                self.follow::<false, true>(object, pointers, out)
            } else {
                self.follow::<false, false>(object, pointers, out)
            }
        };
        if span.unreached.get() == 0 {
            self.table.set_filter(span, 0);
        }
        // SAFETY: `follow` wrote those words.
        (unsafe { keep_filtered(self.table, out, end) }, (unreached - span.unreached.get()).into())
    }

    /// As [`trace`](Self::trace), with a bit in `pointers` for each word to scan, and no filter.
    ///
    /// Memory is read in order if the child that lies next to its parent is pushed last. That is the
    /// last child, or the first where parents are allocated before their children.
    #[inline(never)]
    unsafe fn follow<const SURVEYED: bool, const PARENTS_FIRST: bool>(
        &mut self,
        mut object: Address,
        pointers: u32,
        mut out: *mut Word,
    ) -> *mut Word {
        let slots = self.span.geometry();
        let (pointers, flip) =
            if PARENTS_FIRST { (pointers.reverse_bits(), u32::BITS - 1) } else { (pointers, 0) };
        let bottom = self.pending.as_mut_ptr();
        let (mut top, mut marked) = (bottom, 0);
        // SAFETY: the words are those of a slot. No slot is white twice, so each is pushed and
        // scanned at most once, for which the stack and `out` have room.
        unsafe {
            loop {
                if SURVEYED {
                    self.survey.note(self.table.base(), object, object + slots.slot_bytes);
                }
                let mut left = pointers;
                loop {
                    let word = (object + (left.trailing_zeros() ^ flip) as usize * WORD).load();
                    if word.0.wrapping_sub(slots.start.0) >= BLOCK_BYTES {
                        out.write(word);
                        out = out.add(usize::from(word != Word::NULL));
                    } else if let Some(target) = slots.mark(word) {
                        top.write(target.start());
                        top = top.add(1);
                        marked += 1;
                    }
                    left &= left - 1;
                    if left == 0 {
                        break;
                    }
                }
                if top == bottom {
                    break;
                }
                top = top.sub(1);
                object = top.read();
            }
        }
        self.span.unreached.update(|unreached| unreached - marked);
        out
    }
}
