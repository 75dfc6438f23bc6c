//! The tests of `main.rs` in a module that promises barriers, and so has minor and incremental
//! collections.
#![cfg(target_family = "wasm")]

mod abandoned;
mod cells;
mod channels;
mod graph;
mod holders;
mod layouts;
mod owners;
mod packed;
mod support;

// SAFETY: the tests are safe code.
cowrt::promise_barriers!(unsafe);

#[test]
fn the_promise_is_seen() {
    support::churn();
    assert_ne!(cowrt::stats().minor_collections, 0);
}
