//! Where the heap's pages come from.
#![allow(unsafe_code)]

/// The unit in which memory grows.
pub const PAGE_BYTES: usize = 64 << 10;

/// A memory that only grows. Others may grow it too, so successive grants need not touch, and it
/// may refuse at a cap that the heap is never told.
///
/// # Safety
///
/// A grant is page-aligned, not at address 0, all zero, above every earlier grant, and the heap's
/// alone for as long as the heap is used.
pub unsafe trait Memory {
    /// Adds `pages` pages and returns the address of the first.
    fn grow(&mut self, pages: usize) -> Option<usize>;
}

/// The module's linear memory.
#[cfg(target_arch = "wasm32")]
#[derive(Clone, Copy, Debug, Default)]
pub struct LinearMemory;

// SAFETY: `memory.grow` appends zeroed pages and tells only its caller. Page 0 holds the module's
// data or stack, so it is never granted.
#[cfg(target_arch = "wasm32")]
unsafe impl Memory for LinearMemory {
    fn grow(&mut self, pages: usize) -> Option<usize> {
        let old_pages = core::arch::wasm32::memory_grow::<0>(pages);
        (old_pages != usize::MAX).then(|| old_pages * PAGE_BYTES)
    }
}
