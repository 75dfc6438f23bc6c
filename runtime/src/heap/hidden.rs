//! Keeps the size of a request from being a false pointer.

/// An amount in the form that the slow path keeps while it collects. A large size looks like an
/// address in the middle of the heap, and the object there would split the room that it waits for.
#[derive(Clone, Copy)]
pub struct Hidden(usize);

impl Hidden {
    /// Each is the other's inverse, in 32 bits and in 64.
    const FACTOR: usize = 0x9e37_79b9_7f4a_7c15_u64 as usize;
    const INVERSE: usize = 0xf1de_83e1_9937_733d_u64 as usize;

    #[inline(always)]
    pub fn new(amount: usize) -> Self {
        const { assert!(Self::FACTOR.wrapping_mul(Self::INVERSE) == 1) };
        Self(amount.wrapping_mul(Self::FACTOR))
    }

    #[inline(never)]
    pub fn opaque(self) -> Self {
        core::hint::black_box(self)
    }

    #[inline(always)]
    pub fn get(self) -> usize {
        self.0.wrapping_mul(Self::INVERSE)
    }
}
