//! Where the heap's pages come from.
#![allow(unsafe_code)]

cfg_select! {
    target_arch = "wasm32" => { use core::arch::wasm32 as arch; }
    target_arch = "wasm64" => { use core::arch::wasm64 as arch; }
    _ => {
        mod arch {
            pub fn memory_size<const MEMORY: u32>() -> usize {
                super::needs_wasm()
            }

            pub fn memory_grow<const MEMORY: u32>(_: usize) -> usize {
                super::needs_wasm()
            }
        }
    }
}

/// Stands for an instruction that only wasm has.
#[cfg(not(target_family = "wasm"))]
pub fn needs_wasm() -> ! {
    panic!("cowrt runs only in WebAssembly: build with --target wasm32-wasip1")
}

/// The unit in which memory grows.
pub const PAGE_BYTES: usize = 64 << 10;

/// A memory that only grows. Others may grow it too, so successive grants need not touch, and it
/// may refuse at a cap that the heap is never told.
///
/// # Safety
///
/// A grant starts at the page that [`pages`](Self::pages) named just before, which is never 0. It
/// is all zero, above all that the heap already has, and the heap's alone while the heap is used.
pub unsafe trait Memory {
    /// The number of the page at which the next grant would start.
    fn pages(&self) -> usize;

    /// Adds `pages` pages and returns the address of the first.
    fn grow(&mut self, pages: usize) -> Option<usize>;
}

/// The module's linear memory.
#[derive(Clone, Copy, Debug, Default)]
pub struct LinearMemory;

// SAFETY: `memory.grow` appends zeroed pages and tells only its caller. Page 0 holds the module's
// data or stack, so it is never granted.
unsafe impl Memory for LinearMemory {
    fn pages(&self) -> usize {
        arch::memory_size::<0>()
    }

    fn grow(&mut self, pages: usize) -> Option<usize> {
        let old_pages = arch::memory_grow::<0>(pages);
        (old_pages != usize::MAX).then(|| old_pages * PAGE_BYTES)
    }
}
