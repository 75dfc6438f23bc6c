//! Reports of a panic, and lists of goroutines: for a deadlock, for a dump, and of those that have leaked.
//!
//! Goroutines that do the same thing with the same stack make one group. A list needs no memory,
//! takes linear time, and its length does not depend on the number of goroutines.
#![allow(unsafe_code)]

use super::trace;
use crate::platform::Line;
use core::ffi::{CStr, c_char};
use cowrt_sched::{Frames, Id, Panic, Scheduler, Summary, Wait, summaries};

/// The most earlier panics that a report names.
pub const EARLIER_PANICS_SHOWN: usize = 8;

/// Goroutines in further groups are only counted.
const GROUPS_SHOWN: usize = 100;
const NUMBERS_SHOWN: usize = 4;

/// FNV-1a's prime, over whole words. Only a report would suffer from a collision.
const HASH_FACTOR: u64 = 0x100_0000_01b3;

#[derive(Clone, Copy, Default)]
struct Group {
    hash: u64,
    count: usize,
    numbers: [u32; NUMBERS_SHOWN],
    /// The index of its first goroutine among the summaries.
    first: usize,
    /// What they all wait on, unless that differs.
    object: Option<usize>,
}

#[cold]
#[inline(never)]
pub fn deadlock(scheduler: &Scheduler) -> ! {
    let mut line = Line::fatal("deadlock: all goroutines are blocked, and no timer is pending");
    list(&mut line, scheduler, false).exit()
}

#[cold]
#[inline(never)]
pub fn dump(scheduler: &Scheduler) {
    list(&mut Line::new("cowrt: goroutines:"), scheduler, false).print();
}

#[inline(never)]
pub fn list<'a>(line: &'a mut Line, scheduler: &Scheduler, only_leaked: bool) -> &'a mut Line {
    let (mut groups, mut left_out) = ([Group::default(); GROUPS_SHOWN], 0);
    for (place, each) in summaries(scheduler.registry()).enumerate() {
        if only_leaked && !each.leaked {
            continue;
        }
        let hash = hash(&each);
        let Some(group) = groups.iter_mut().find(|group| group.count == 0 || group.hash == hash)
        else {
            left_out += 1;
            continue;
        };
        if group.count == 0 {
            (group.hash, group.first, group.object) = (hash, place, Some(each.object));
        }
        group.object = group.object.filter(|&object| object == each.object);
        if let Some(number) = group.numbers.get_mut(group.count) {
            *number = each.number;
        }
        group.count += 1;
    }
    let mut groups = groups.iter().filter(|group| group.count != 0).peekable();
    for (place, each) in summaries(scheduler.registry()).enumerate() {
        if let Some(group) = groups.next_if(|group| group.first == place) {
            describe(line, group, each.wait);
            trace::print(line, each.stack);
        }
    }
    if left_out != 0 {
        line.text("\n  and ").number(left_out).text(" more, in other groups");
    }
    line
}

fn hash(each: &Summary) -> u64 {
    let mix = |hash: u64, word: u32| (hash ^ u64::from(word)).wrapping_mul(HASH_FACTOR);
    let start = mix(mix(1, each.wait as u32), (each.object == 0).into());
    each.stack.clone().fold(start, |hash, frame| mix(mix(hash, frame.function()), frame.site))
}

fn describe(line: &mut Line, group: &Group, wait: Wait) {
    line.text(if group.count == 1 { "\n  goroutine " } else { "\n  goroutines " });
    for (index, &number) in group.numbers.iter().take(group.count).enumerate() {
        line.text(if index == 0 { "" } else { ", " }).number(number.into());
    }
    if group.count > NUMBERS_SHOWN {
        line.text(" and ").number((group.count - NUMBERS_SHOWN) as u64).text(" more");
    }
    line.text(": ").text(wait.name());
    match group.object {
        None => line.text(" (several)"),
        Some(0) if matches!(wait, Wait::Send | Wait::Receive) => line.text(" null"),
        Some(0) => line,
        Some(object) => line.text(" ").address(object),
    };
}

#[cold]
#[inline(never)]
pub fn report_panic(scheduler: &Scheduler, panic: Panic) -> ! {
    let mut line = Line::fatal("panic: ");
    add_message(&mut line, panic);
    let before = |place| scheduler.running().defers()?.find_panic(place, |_| true);
    let panics = core::iter::successors(before(usize::MAX), |&(place, _)| before(place));
    for (_, earlier) in panics.skip(1).take(EARLIER_PANICS_SHOWN) {
        add_message(line.text("\n  during an earlier panic: "), earlier);
    }
    line.text("\n  goroutine ").number(scheduler.current().map_or(0, Id::number).into()).text(":");
    trace::print(&mut line, scheduler.running().stack(Frames::NONE));
    line.exit()
}

#[inline(never)]
fn add_message(line: &mut Line, panic: Panic) {
    match panic.message {
        0 => line.text("value ").address(panic.value),
        // SAFETY: `panic` requires a C string that stays unchanged while the panic lasts.
        message => line.bytes(unsafe { CStr::from_ptr(message as *const c_char) }.to_bytes()),
    };
}
