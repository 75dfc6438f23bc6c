//! Sampling allocations. Only the slow path looks, so it costs the fast path nothing.
//!
//! With a long period, the sample is the object whose allocation claimed the slots that completed
//! the period. With a short one, slots are claimed one by one, so that every object is seen.

use cowrt_abi::part;

use crate::space::BLOCK_BYTES;
use crate::{Heap, Memory};

/// Periods from here up span several claims.
const LONG_PERIOD_BYTES: usize = 4 * BLOCK_BYTES;

/// An allocation for the observer to be told of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    /// The object's address.
    pub object: usize,
    /// The size that was asked for.
    pub size: usize,
    /// The bytes that it stands for: all that was allocated since the sample before.
    pub weight: u64,
}

pub struct Observer {
    period: usize,
    /// The total claimed at the last sample.
    sampled_at: u64,
    /// Its `object` is 0 if there is none.
    sample: Sample,
}

impl Observer {
    pub const fn new() -> Self {
        Self { period: 0, sampled_at: 0, sample: Sample { object: 0, size: 0, weight: 0 } }
    }
}

impl<M: Memory> Heap<M> {
    /// Samples one allocation in about every `bytes`. 1 samples all, and 0 none.
    pub fn set_sample_period(&mut self, bytes: usize) {
        part::allocation_callbacks::link();
        self.close_pools();
        self.pacer.observed_closely = (1..LONG_PERIOD_BYTES).contains(&bytes);
        self.observer =
            Observer { period: bytes, sampled_at: self.total_claimed(), ..Observer::new() };
    }

    /// The object that [`alloc`](Self::alloc) has just returned, if it is a sample.
    #[inline]
    pub fn take_sample(&mut self) -> Option<Sample> {
        let sample = self.observer.sample;
        self.observer.sample.object = 0;
        (sample.object != 0).then_some(sample)
    }

    #[inline(always)]
    pub(super) fn observe(&mut self, object: usize, size: usize) {
        if self.observer.period == 0 || !part::allocation_callbacks::is_linked() {
            return;
        }
        let weight = self.total_claimed().saturating_sub(self.observer.sampled_at);
        let due = weight >= self.observer.period as u64;
        self.observer.sample = Sample { object: if due { object } else { 0 }, size, weight };
        self.observer.sampled_at += if due { weight } else { 0 };
    }
}
