//! Allocation: the objects that it gives, and the memory that it takes.

use crate::harness::every_case_at_both_levels;

#[test]
fn objects() {
    every_case_at_both_levels(&["objects.c"]);
}

#[test]
fn growth() {
    every_case_at_both_levels(&["growth.c"]);
}

#[test]
fn malloc_family() {
    every_case_at_both_levels(&["malloc.c", "-fno-builtin", "-Wno-non-power-of-two-alignment"]);
}
