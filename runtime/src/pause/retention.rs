//! Tells the user of memory that false pointers may be keeping.

use crate::platform::Line;
use cowrt_gc::{Error, Retention};

const MEGABYTE: u64 = 1 << 20;

/// Less than this part of the live bytes is not worth a word, since programs have inner pointers too.
const LEAST_PARTS: usize = 4;

/// Prints what an audit has found. If it `is_fatal`, memory is out, and that ends the program.
#[cold]
#[inline(never)]
pub fn explain(retention @ Retention { live_bytes, .. }: Retention, is_fatal: bool) {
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
    }
    line.text(if is_notable { "" } else { "searched for false pointers, which keep little" })
        .print();
}
