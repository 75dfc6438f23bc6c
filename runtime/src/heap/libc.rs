//! libc's allocator, over [the heap's](super::malloc).

/// Defines every symbol of wasi-libc's allocator, so that the linker never loads that.
#[doc(hidden)]
#[macro_export]
macro_rules! define_libc_malloc {
    () => {
        use $crate::malloc as heap;

        const EINVAL: i32 = 28;
        const ENOMEM: i32 = 48;

        #[inline(always)]
        fn or_errno(block: *mut u8) -> *mut u8 {
            if block.is_null() {
                $crate::set_errno(ENOMEM);
            }
            block
        }

        #[unsafe(no_mangle)]
        extern "C" fn malloc(size: usize) -> *mut u8 {
            #[inline(never)]
            fn slowly(size: usize) -> *mut u8 {
                or_errno(heap::collecting(size, heap::allocate))
            }
            heap::allocate_quickly(size).map_or_else(|| slowly(size), core::ptr::NonNull::as_ptr)
        }

        #[unsafe(no_mangle)]
        extern "C" fn calloc(count: usize, size: usize) -> *mut u8 {
            or_errno(heap::collecting(count.saturating_mul(size), |size| {
                heap::allocate_zeroed(1, size)
            }))
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn realloc(block: *mut u8, size: usize) -> *mut u8 {
            #[inline(never)]
            unsafe fn slowly(block: *mut u8, size: usize) -> *mut u8 {
                // SAFETY: C asks the same of the caller, and an attempt that fails leaves the block as it was.
                or_errno(heap::collecting(size, |size| unsafe { heap::reallocate(block, size) }))
            }
            // SAFETY: as above.
            if heap::grow_within_room(block, size) { block } else { unsafe { slowly(block, size) } }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn free(block: *mut u8) {
            // SAFETY: C asks the same of the caller.
            unsafe { heap::free(block) }
        }

        #[unsafe(no_mangle)]
        extern "C" fn aligned_alloc(align: usize, size: usize) -> *mut u8 {
            if !align.is_power_of_two() {
                $crate::set_errno(EINVAL);
                return core::ptr::null_mut();
            }
            or_errno(heap::collecting(size, |size| heap::allocate_aligned(align, size)))
        }

        /// Leaves `errno` alone, and `out` too on failure.
        #[unsafe(no_mangle)]
        unsafe extern "C" fn posix_memalign(out: *mut *mut u8, align: usize, size: usize) -> i32 {
            if !align.is_power_of_two() || align < size_of::<usize>() {
                return EINVAL;
            }
            let block = heap::collecting(size, |size| heap::allocate_aligned(align, size));
            if block.is_null() {
                return ENOMEM;
            }
            // SAFETY: the caller gives room for the result.
            unsafe { out.write(block) };
            0
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn malloc_usable_size(block: *mut u8) -> usize {
            // SAFETY: libc asks the same of the caller.
            unsafe { heap::usable_size(block) }
        }

        #[unsafe(no_mangle)]
        extern "C" fn __libc_malloc(size: usize) -> *mut u8 {
            malloc(size)
        }

        #[unsafe(no_mangle)]
        extern "C" fn __libc_calloc(count: usize, size: usize) -> *mut u8 {
            calloc(count, size)
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn __libc_free(block: *mut u8) {
            // SAFETY: as `free`.
            unsafe { free(block) }
        }
    };
}
