//! Lists of goroutines: for a deadlock, for a dump, and of those that have leaked.
//!
//! Goroutines that do the same thing with the same stack make one group. A list needs no memory,
//! takes linear time, and its length does not depend on the number of goroutines.

use super::driver::{Request, request};
use super::trace;
use crate::Line;
use crate::guest::replay::{self, Topic};
use crate::guest::state;
use cowrt_abi::image::LEAN;
use cowrt_sched::{Scheduler, Summary, Wait};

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
    /// The place in the census of its first goroutine.
    first: usize,
    /// What they all wait on, unless that differs.
    object: Option<usize>,
}

/// Lists every goroutine on standard error, with what it waits for and its stack.
#[inline]
pub fn dump_goroutines() {
    request(Request::Dump);
}

/// Adds a heap snapshot to the log, if the host has asked for those. The program cannot tell.
#[inline]
pub fn heap_snapshot() {
    request(Request::Snapshot);
}

/// Collects, lists on standard error the goroutines that nothing can ever wake, and returns how
/// many they are.
#[inline]
pub fn report_leaks() -> usize {
    #[inline(never)]
    fn report() -> usize {
        state::with(|runtime| {
            let scheduler = &runtime.mode.scheduler;
            let count = scheduler.census().filter(|each| each.leaked).count();
            if count != 0 {
                let mut line = Line::new("cowrt: leaked goroutines, which nothing can wake: ");
                list(line.number(count as u64), scheduler, true).print();
            }
            replay::seen(runtime, Topic::Leaks, count as u64) as usize
        })
    }
    // A heap that has no object would not ask for the roots.
    crate::alloc_noscan(1);
    state::with(|runtime| runtime.mode.finds_leaks = true);
    crate::guest::collect();
    report()
}

#[cold]
#[inline(never)]
pub(super) fn deadlock(scheduler: &Scheduler) -> ! {
    let mut line = Line::fatal("deadlock: all goroutines are blocked, and no timer is pending");
    list(&mut line, scheduler, false).exit()
}

#[cold]
#[inline(never)]
pub(super) fn dump(scheduler: &Scheduler) {
    list(&mut Line::new("cowrt: goroutines:"), scheduler, false).print();
}

#[inline(never)]
fn list<'a>(line: &'a mut Line, scheduler: &Scheduler, only_leaked: bool) -> &'a mut Line {
    if LEAN {
        return line;
    }
    let (mut groups, mut left_out) = ([Group::default(); GROUPS_SHOWN], 0);
    for (place, each) in scheduler.census().enumerate() {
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
    for (place, each) in scheduler.census().enumerate() {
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
    each.stack.clone().fold(start, |hash, frame| mix(mix(hash, frame.function), frame.site))
}

fn describe(line: &mut Line, group: &Group, wait: Wait) {
    line.text(if group.count == 1 { "\n  goroutine " } else { "\n  goroutines " });
    for (index, &number) in group.numbers.iter().take(group.count).enumerate() {
        line.text(if index == 0 { "" } else { ", " }).number(number.into());
    }
    if group.count > NUMBERS_SHOWN {
        line.text(" and ").number((group.count - NUMBERS_SHOWN) as u64).text(" more");
    }
    line.text(": ").text(describe_wait(wait));
    match group.object {
        None => line.text(" (several)"),
        Some(0) if matches!(wait, Wait::Send | Wait::Receive) => line.text(" null"),
        Some(0) => line,
        Some(object) => line.text(" ").address(object),
    };
}

#[inline(never)]
pub fn describe_wait(wait: Wait) -> &'static str {
    match wait {
        Wait::Running => "running",
        Wait::Turn => "runnable",
        Wait::Timer => "to be started by a timer",
        Wait::Sleep => "sleeping",
        Wait::Unpark => "parked",
        Wait::Switch => "suspended until a switch",
        Wait::Descriptor => "waiting for a descriptor",
        Wait::Import => "waiting for the host",
        Wait::Join => "joining a goroutine",
        Wait::Send => "sending on channel",
        Wait::Receive => "receiving from channel",
        Wait::Select => "selecting",
        Wait::Mutex => "locking mutex",
        Wait::ReadLock => "read-locking",
        Wait::WriteLock => "write-locking",
        Wait::Group => "waiting for group",
        Wait::Once => "waiting for once",
        Wait::Condition => "waiting for condition",
        Wait::Semaphore => "acquiring semaphore",
    }
}
