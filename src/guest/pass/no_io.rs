//! Without WASI there are no descriptors to wait for.

/// Nor is there a libc.
pub mod libc {
    /// There are no calls to take over.
    #[inline(always)]
    pub fn interpose() {}
}
