//! Frames and locals come back from a suspension as they were, at any depth.

use crate::harness::{ENGINES, all_hold, every_case, every_case_at_both_levels};

#[test]
fn shapes() {
    every_case_at_both_levels(&["stacks.c"]);
}

#[test]
fn shapes_with_simd_bulk_memory_and_lto() {
    all_hold(every_case(&["stacks.c", "-O3", "-msimd128", "-mbulk-memory", "-flto"], &ENGINES));
}

#[test]
fn depth() {
    every_case_at_both_levels(&["depth.c"]);
}

#[test]
fn addresses_folded_into_the_stack_pointer() {
    for level in ["-O0", "-O1", "-O2", "-Os"] {
        all_hold(every_case(&["allocas.c", level], &ENGINES));
    }
}
