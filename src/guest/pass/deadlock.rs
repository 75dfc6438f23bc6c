//! The report of a deadlock. Its length does not depend on the number of goroutines.

use crate::Line;
use cowrt_sched::{Scheduler, Wait};

/// The most lines for one kind of wait, before the rest are summed up.
const GROUPS_SHOWN: usize = 8;

#[cold]
#[inline(never)]
pub fn report(scheduler: &Scheduler) -> ! {
    let mut line = Line::fatal("deadlock: all goroutines are blocked, and no timer is pending");
    for (wait, what) in [
        (Wait::Receive, " to receive from "),
        (Wait::Send, " to send on "),
        (Wait::Unpark, " in park"),
    ] {
        let (mut more_goroutines, mut more_channels) = (0, 0);
        for (index, group) in scheduler.waiting(wait).enumerate() {
            if index >= GROUPS_SHOWN {
                more_goroutines += group.count as u64;
                more_channels += 1;
                continue;
            }
            line.text("\n  goroutine ").number(group.first.into());
            match group.count as u64 - 1 {
                0 => line.text(" waits"),
                more => line.text(" and ").number(more).text(" more wait"),
            };
            line.text(what);
            match group.channel {
                Some(channel) => line.text("channel ").address(channel.address()),
                None if wait == Wait::Unpark => line.text(" for an unpark"),
                None => line.text("a null channel"),
            };
        }
        if more_channels != 0 {
            line.text("\n  ").number(more_goroutines).text(" more waiting").text(what);
            line.number(more_channels);
            line.text(if more_channels == 1 { " other channel" } else { " other channels" });
        }
    }
    line.exit()
}
