//! Stack traces, from saved frames. They need no memory, and their length is bounded.

use crate::platform::{Line, intrinsics};
use cowrt_abi::frame::Header;
use cowrt_sched::Headers;

/// The longest cycle of calls that is folded.
const LONGEST_CYCLE: usize = 8;

/// A cycle is folded once it comes this often in a row.
const FEWEST_ROUNDS: usize = 4;

/// A longer trace keeps this many entries at each end.
const ENTRIES_AT_AN_END: usize = 32;

/// The runtime's own functions say nothing about the program.
const HIDDEN_PREFIXES: [&[u8]; 2] = [b"cowrt::", b"cowrt_"];

/// A cycle of `length` frames that comes `rounds` times, and the frames from there outwards.
struct Entry<'a> {
    frames: Headers<'a>,
    length: usize,
    rounds: usize,
}

/// Adds a line for each frame, innermost first.
#[inline(never)]
pub fn print(line: &mut Line, frames: Headers) {
    let (mut counted, mut count) = (frames.clone(), 0);
    while next_entry(&mut counted).is_some() {
        count += 1;
    }
    let (mut rest, mut left_out) = (frames, 0);
    for index in 0..count {
        let Some(Entry { frames, length, rounds }) = next_entry(&mut rest) else { break };
        if index >= ENTRIES_AT_AN_END && index + ENTRIES_AT_AN_END < count {
            left_out += length * rounds;
            continue;
        }
        if left_out != 0 {
            line.text("\n    ... ")
                .number(core::mem::take(&mut left_out) as u64)
                .text(" more calls");
        }
        frames.take(length).for_each(|frame| describe(line, frame));
        if rounds > 1 {
            line.text("\n    ... the last ");
            match length {
                1 => line.text("call"),
                _ => line.number(length as u64).text(" calls"),
            };
            line.text(", ").number(rounds as u64 - 1).text(" more times");
        }
    }
}

#[inline(never)]
fn next_entry<'a>(rest: &mut Headers<'a>) -> Option<Entry<'a>> {
    let frames = rest.clone();
    rest.next()?;
    let mut ahead = rest.clone();
    for length in 1..=LONGEST_CYCLE {
        let same = |(a, b): &(Header, Header)| (a.function(), a.site) == (b.function(), b.site);
        let rounds = 1 + frames.clone().zip(ahead.clone()).take_while(same).count() / length;
        if rounds >= FEWEST_ROUNDS {
            (1..length * rounds).for_each(|_| _ = rest.next());
            return Some(Entry { frames, length, rounds });
        }
        ahead.next();
    }
    Some(Entry { frames, length: 1, rounds: 1 })
}

#[inline(never)]
fn describe(line: &mut Line, frame: Header) {
    let mut buffer = [0; 2048];
    for call in intrinsics::describe_frame(frame, &mut buffer).split(|&byte| byte == b'\n') {
        if !is_hidden(call) {
            line.text("\n    ").bytes(call);
        }
    }
}

pub fn is_hidden(call: &[u8]) -> bool {
    HIDDEN_PREFIXES.iter().any(|prefix| call.starts_with(prefix))
}
