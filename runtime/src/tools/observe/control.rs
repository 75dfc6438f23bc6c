//! What the host has asked for.

use super::{allocations, cpu, snapshot, with_logged};
use crate::platform::{journal, log};
use crate::state;
use cowrt_abi::observe::{kind, want};
use cowrt_abi::part;

pub struct Logged {
    pub timeline: bool,
    /// The timeline or the CPU profile is on, so pauses and the driver's comings and goings matter.
    pub times: bool,
    /// The program's requests for snapshots are served.
    pub snapshots: bool,
    /// The bytes in use after a collection that call for a snapshot, or 0.
    pub snapshot_above: u64,
    pub cpu: cpu::Sampler,
    pub allocations: allocations::Sampler,
    /// The samplers' own, since the scheduler's belongs to the program.
    random: u32,
}

impl Logged {
    pub const NOTHING: Self = Self {
        timeline: false,
        times: false,
        snapshots: false,
        snapshot_above: 0,
        cpu: cpu::Sampler::OFF,
        allocations: allocations::Sampler::OFF,
        random: 0,
    };

    /// 24 bits, from the generator of Numerical Recipes.
    #[inline(always)]
    pub(super) fn random(&mut self) -> u32 {
        self.random = self.random.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        self.random >> 8
    }

    /// From a half to one and a half times `mean`, so that no rhythm of the program's is met.
    #[inline(never)]
    pub(super) fn around(&mut self, mean: u32) -> u32 {
        let offset = (u64::from(mean) * u64::from(self.random())) >> 24;
        mean.div_ceil(2).saturating_add(offset as u32)
    }
}

/// The export [`OBSERVE`](cowrt_abi::host::export::OBSERVE). Left out, it answers 0.
pub extern "C" fn observe(wants: u32, nanoseconds: u32, bytes: u32, snapshot_above: u64) -> u32 {
    if !part::observing::is_linked() {
        return 0;
    }
    state::with(|runtime| {
        if wants & want::SNAPSHOT_NOW != 0 {
            return snapshot::take_for_host(runtime);
        }
        with_logged(|logged| {
            let untold = logged.cpu.set_period(nanoseconds);
            log::send(kind::SETTINGS, untold, nanoseconds.into(), bytes.into(), wants.into());
            allocations::set_period(logged, runtime.heap.as_is(), bytes);
            logged.timeline = wants & want::TIMELINE != 0;
            logged.times = logged.timeline || nanoseconds != 0;
            logged.snapshots = wants & want::SNAPSHOTS != 0;
            logged.snapshot_above = snapshot_above;
            if logged.timeline {
                runtime.scheduler.allow_fast_switches(false);
            } else if !journal::is_on() {
                runtime.scheduler.allow_fast_switches(true);
            }
        });
    });
    1
}
