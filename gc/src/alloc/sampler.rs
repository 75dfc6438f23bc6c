//! Sampling allocations for the program's callback. Only the slow path takes samples, so this costs
//! the fast path nothing.
//!
//! With a long period, the sample is the object whose allocation claimed the slots that completed
//! the period. With a short one, slots are claimed one by one, so that every object is seen.

use cowrt_abi::part;

use crate::space::BLOCK_BYTES;

/// Periods from here up span several claims.
const LONG_PERIOD_BYTES: usize = 4 * BLOCK_BYTES;

/// An allocation that was sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    /// The size that was asked for.
    pub size: usize,
    /// The bytes that it stands for: all that was allocated since the sample before.
    pub weight: u64,
}

pub struct Sampler {
    period: usize,
    /// The total claimed at the last sample.
    sampled_at: u64,
    sample: Option<Sample>,
}

impl Sampler {
    /// A sampler that starts when `claimed` bytes have been claimed. A period of 0 samples nothing.
    pub const fn new(period: usize, claimed: u64) -> Self {
        Self { period, sampled_at: claimed, sample: None }
    }

    /// Whether its period is so short that it must see every allocation.
    pub fn sees_all(&self) -> bool {
        (1..LONG_PERIOD_BYTES).contains(&self.period)
    }

    /// Considers an object from the slow path, when `claimed` bytes have been claimed in all.
    #[inline(always)]
    pub fn offer(&mut self, size: usize, claimed: u64) {
        if self.period != 0 && part::allocation_callbacks::is_linked() {
            let weight = claimed.saturating_sub(self.sampled_at);
            self.sample = (weight >= self.period as u64).then_some(Sample { size, weight });
            self.sampled_at += self.sample.map_or(0, |sample| sample.weight);
        }
    }

    #[inline]
    pub fn take(&mut self) -> Option<Sample> {
        self.sample.take()
    }
}
