//! Static data as roots, with what the pass knows of it.

use crate::platform::{image, intrinsics, linker};
use crate::state;
use core::cmp::Ordering;
use core::ops::Range;
use cowrt_abi::intrinsic::{EDGE_BIT, NUMBER_BIT};
use cowrt_abi::part;
use cowrt_gc::{Address, Tracer};

const WORD: usize = size_of::<usize>();

/// The words that the pass has listed with these bits, in rising order.
#[inline(always)]
fn listed(bits: u8) -> impl Iterator<Item = usize> {
    let count = if intrinsics::HAS_PASS { intrinsics::static_words() } else { 0 };
    (0..count).filter_map(move |number| {
        let word = intrinsics::static_word(number);
        (word % WORD == bits.into()).then(|| word - word % WORD)
    })
}

/// The variables whose blocks have cards, in rising order.
#[inline(always)]
pub fn large_variables() -> impl Iterator<Item = Range<usize>> {
    let mut edges = listed(EDGE_BIT);
    core::iter::from_fn(move || {
        part::large_statics::is_linked().then_some(())?;
        Some(edges.next()?..edges.next()? + WORD)
    })
}

/// Reports static data, less what is read-only, the runtime's own, the state of its `tools`, or a
/// variable that holds only numbers.
#[inline(always)]
pub fn trace_statics(tracer: &mut impl Tracer, tools: Range<usize>) {
    let [heap, runtime] = state::extents();
    let holes = [image::readonly(), image::extent(), heap, runtime, tools];
    let mut rest = linker::data();
    let mut numbers = listed(NUMBER_BIT).map(|word| word..word + WORD).peekable();
    let mut large = large_variables().peekable();
    while !rest.is_empty() {
        while numbers.next_if(|number| number.start < rest.start).is_some() {}
        while large.next_if(|variable| variable.start < rest.start).is_some() {}
        let mut next = rest.end..rest.end;
        for hole in holes.iter().chain(numbers.peek()).chain(large.peek()) {
            if hole.end > rest.start && hole.start < next.start {
                next = hole.clone();
            }
        }
        // SAFETY: each range is static data, or empty.
        unsafe {
            tracer.range(Address(rest.start), Address(next.start.max(rest.start)));
            if large.peek() == Some(&next) {
                tracer.large_static(Address(next.start), Address(next.end));
            }
        }
        rest.start = next.end;
    }
    if part::large_statics::is_linked() {
        // No card shows that one of these was written.
        for word in listed(0).filter(|word| linker::data().contains(word)) {
            // SAFETY: the word is static data.
            unsafe { tracer.range(Address(word), Address(word + WORD)) };
        }
    }
}

/// Whether the program stores to this word of static data at a constant address, and so with no
/// barrier.
pub fn is_written_without_barrier(slot: usize) -> bool {
    let (mut low, mut high) = (0, intrinsics::static_words());
    while low < high {
        let middle = low + (high - low) / 2;
        match (intrinsics::static_word(middle) & !usize::from(NUMBER_BIT)).cmp(&slot) {
            Ordering::Less => low = middle + 1,
            Ordering::Equal => return true,
            Ordering::Greater => high = middle,
        }
    }
    false
}
