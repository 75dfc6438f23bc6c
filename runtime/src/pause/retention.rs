//! Tells the user of memory that false pointers may be keeping.

use crate::platform::Line;
use crate::state::{Cause, Heap};
use crate::tools;
use cowrt_gc::{Error, Roots};

const MEGABYTE: u64 = 1 << 20;

/// Less than this part of the live bytes is not worth a word, since programs have inner pointers too.
const LEAST_PARTS: usize = 4;

/// Collects, and prints what it has found. If memory is out, that ends the program.
#[cold]
#[inline(never)]
pub fn explain(heap: &mut Heap, roots: &mut impl Roots, cause: Cause) {
    let mut retention = Default::default();
    tools::in_pause(heap, cause, |heap| retention = heap.collect_explaining(roots));
    let live_bytes = heap.live_bytes();
    let is_fatal = cause == Cause::OutOfMemory;
    let mut line =
        if is_fatal { Line::fatal(Error::OutOfMemory.message()) } else { Line::new("[1:0] ") };
    let is_notable = retention.bytes > live_bytes / LEAST_PARTS;
    if is_notable {
        line.text(if is_fatal { "\n" } else { "" }).text("false pointers may be keeping ");
        line.tenths(retention.bytes as u64, MEGABYTE).text(" of ");
        line.tenths(live_bytes as u64, MEGABYTE).text(" MB");
        for suspect in retention.worst.iter().filter(|suspect| suspect.bytes != 0) {
            line.text("; ").address(suspect.word.0);
            match suspect.place.is_null() {
                true => line.text(" in a local or a global"),
                false => line.text(" at ").address(suspect.place.0),
            };
            line.text(" keeps ").tenths(suspect.bytes as u64, MEGABYTE);
        }
    }
    if is_fatal {
        line.exit();
    } else if is_notable {
        line.print();
    }
}
