//! The CPU profile's samples.
//!
//! There are no signals, so a sample can only be taken in the slow path of a poll. To take one at
//! every so many would weigh code by how often it polls. Instead the sampler *looks* at the clock
//! about [`LOOKS_PER_SAMPLE`] times in each period, and each sample carries the time since the last.
//! The number of slow paths between looks follows the code: it falls at once where polls are slow.
//!
//! It adds no slow path of its own. Each deepens the engine's stack, and so would move the next
//! unwinding, and with it the memory that saved frames take.

use super::control::Logged;
use super::{logs, with_logged};
use crate::platform::log;
use crate::state::Runtime;
use cowrt_abi::observe::kind;

/// At the usual period that is every 25 µs, and a look takes under a hundredth of that.
const LOOKS_PER_SAMPLE: u32 = 40;

/// The usual quanta that the tightest loop spends in those 25 µs. A clock that stands still leads here.
const LONGEST_STRIDE: u32 = 32;

/// A period is meant for a sample that takes this long. A dearer one, of a deep stack, puts the next
/// off in proportion, so at the usual period samples take about a hundredth of the time.
const USUAL_COST_NANOSECONDS: u64 = 8 << 10;

/// And no further than this, which is 2 ms of cost.
const MOST_COST_NANOSECONDS: u64 = 256 * USUAL_COST_NANOSECONDS;

pub struct Sampler {
    /// In nanoseconds; 0 is off.
    period: u32,
    /// Calls of the driver that are under way, less pauses. Time counts while it is positive.
    activity: i32,
    read_at: u64,
    /// The time that has counted since the last sample, at the last look, and when the next is due.
    spent: u64,
    spent_at_look: u64,
    due: u64,
    /// What the last sample took.
    cost: u64,
    /// The slow paths between the last look and the next, and those still to come; 0 is off.
    stride: u32,
    skips: u32,
}

impl Sampler {
    pub const OFF: Self = Self {
        period: 0,
        activity: 0,
        read_at: 0,
        spent: 0,
        spent_at_look: 0,
        due: 0,
        cost: 0,
        stride: 0,
        skips: 0,
    };

    /// Starts afresh, with no goroutine running. Returns the time that no sample has told of.
    #[inline(always)]
    pub(super) fn set_period(&mut self, period: u32) -> u64 {
        self.advance(0);
        let (due, skips) = (u64::from(period) / 2, (period != 0).into());
        core::mem::replace(self, Self { period, due, skips, ..Self::OFF }).spent
    }

    /// Brings the time up to date, and changes whether it counts from here on.
    #[inline(never)]
    pub(super) fn advance(&mut self, activity: i32) {
        if self.period != 0 {
            let now = log::clock();
            self.spent += if self.activity > 0 { now.saturating_sub(self.read_at) } else { 0 };
            self.read_at = now;
            self.activity += activity;
        }
    }
}

/// A poll's budget has run out.
#[inline(always)]
pub fn slow_path(runtime: &Runtime) {
    if logs(|logged| logged.cpu.skips != 0) {
        with_logged(|logged| {
            logged.cpu.skips -= 1;
            if logged.cpu.skips == 0 {
                look(logged, runtime);
            }
        });
    }
}

#[inline(never)]
fn look(logged: &mut Logged, Runtime { driver, scheduler, .. }: &Runtime) {
    logged.cpu.advance(0);
    let Sampler { period, spent, spent_at_look, due, stride, read_at, .. } = logged.cpu;
    let stretch = spent - spent_at_look;
    let fitting = u64::from(stride) * u64::from(period / LOOKS_PER_SAMPLE) / stretch.max(1);
    let stride = fitting.min((2 * stride).min(LONGEST_STRIDE).into()).max(1) as u32;
    (logged.cpu.stride, logged.cpu.skips, logged.cpu.spent_at_look) = (stride, stride, spent);
    if spent >= due {
        let poll = driver.polling_frame();
        super::send_stack(scheduler);
        log::send(kind::SAMPLE, spent, stretch, poll.function().into(), poll.site.into());
        let (now, wait) = (log::clock(), logged.around(period));
        let cost = now.saturating_sub(read_at).min(MOST_COST_NANOSECONDS);
        // One dear sample may only mean that the machine was busy.
        let paid = cost.min(logged.cpu.cost).max(USUAL_COST_NANOSECONDS);
        let due = u64::from(wait) * paid / USUAL_COST_NANOSECONDS;
        logged.cpu = Sampler { read_at: now, spent: 0, spent_at_look: 0, due, cost, ..logged.cpu };
    }
}
