//! Loops in which an optimised build keeps only an out-of-range pointer to a live array. Each step
//! collects, and poisons whatever is freed.

use crate::state;
use std::hint::black_box;

const LENGTH: usize = 24;
const BYTES: usize = 4 * LENGTH;

/// The numbers from 1, in an object that the caller alone points to.
#[inline(never)]
fn numbers() -> &'static mut [u32] {
    // SAFETY: the object is new and that long. It lives while it is used: that is under test.
    let numbers = unsafe {
        core::slice::from_raw_parts_mut(crate::alloc_noscan(BYTES).cast().as_ptr(), LENGTH)
    };
    numbers.iter_mut().zip(1..).for_each(|(slot, number)| *slot = number);
    black_box(numbers)
}

#[inline(never)]
fn disturb(value: u32) -> u32 {
    // Any period turns poisoning on.
    state::with(|runtime| runtime.heap.ready().allocator.set_stress(u32::MAX));
    crate::collect();
    state::with(|runtime| runtime.heap.ready().allocator.set_stress(runtime.settings.gc_stress));
    value
}

/// Depends on the order of its items.
fn digest(sum: u32, item: u32) -> u32 {
    sum.wrapping_mul(31).wrapping_add(item)
}

/// Runs a loop on a collected array, and then without disturbance on one of Rust's own.
macro_rules! shapes {
    ($($name:ident: |$numbers:ident, $step:ident| $body:expr;)*) => {$(
        #[test]
        fn $name() {
            #[inline(never)]
            fn shape(make: impl Fn() -> &'static mut [u32], $step: impl Fn(u32) -> u32 + Copy) -> u32 {
                let $numbers = make();
                $body
            }
            let plain = || std::vec::Vec::from_iter(1..=LENGTH as u32).leak();
            assert_eq!(shape(numbers, disturb), shape(plain, |value| value));
        }
    )*};
}

shapes! {
    forward: |a, step| a.iter().map(|&x| step(x)).fold(0, digest);
    reversed: |a, step| a.iter().rev().map(|&x| step(x)).fold(0, digest);
    reversed_indices: |a, step| (0..a.len()).rev().map(|i| step(a[i])).fold(0, digest);
    from_one: |a, step| (1..=a.len()).map(|i| step(a[i - 1])).fold(0, digest);
    biased: |a, step| {
        let bias = black_box(1_000);
        (bias..bias + a.len()).map(|i| step(a[i - bias])).fold(0, digest)
    };
    letters: |a, step| black_box(b"hidden").iter().map(|&c| step(a[usize::from(c) - 97])).fold(0, digest);
    reversed_chunks: |a, step| a.rchunks_exact(3).map(|c| step(c[0]) ^ c[2]).fold(0, digest);
    reversed_windows: |a, step| a.windows(2).rev().map(|w| step(w[1]) * w[0]).fold(0, digest);
    reversed_steps: |a, step| a.iter().rev().step_by(5).map(|&x| step(x)).fold(0, digest);
    reversed_zip: |a, step| a.iter().rev().zip(a.iter()).map(|(&x, y)| step(x) * y).fold(0, digest);
    reversed_search: |a, step| a.iter().rposition(|&x| step(x) == 3).unwrap_or(99) as u32;
    written_backwards: |a, step| {
        a.iter_mut().rev().for_each(|x| *x = step(*x) * 3);
        a.iter().copied().fold(0, digest)
    };
}

/// The shapes above prove something only if a lost array is poisoned. A stray word may keep one, and
/// the next is then elsewhere.
#[test]
fn an_array_that_is_really_hidden_is_poisoned() {
    assert!((0..32).any(|_| {
        let mut hidden = 0;
        super::on_own_goroutine(|| hidden = black_box(!(numbers().as_ptr() as usize)));
        disturb(0);
        // SAFETY: linear memory stays readable.
        unsafe { (!black_box(hidden) as *const u32).read_volatile() != 1 }
    }));
}
