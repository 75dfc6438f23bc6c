//! The safe API, as a guest uses it. `tests/suite/rust/` also runs this optimised, on Node and
//! under `gcstress`, where it skips the tests whose names say `large`.
//!
//! All tests run on the first goroutine of one process. Roots are conservative, so a test that
//! expects objects to die makes many, and allows for a few that stale words keep.
#![cfg(target_family = "wasm")]
#![forbid(unsafe_code)]

mod abandoned;
mod cells;
mod channels;
mod goroutines;
mod graph;
mod holders;
mod layouts;
mod optimised;
mod ordinary;
mod owners;
mod packed;
mod support;

#[test]
fn a_large_churn_has_minor_collections() {
    support::churn();
    assert_ne!(cowrt::stats().minor_collections, 0);
}
