//! The tests of `main.rs` in a module that promises barriers. Under `gcstress` it has minor and
//! incremental collections, where that one has whole ones.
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
    cowrt::raw::alloc(8);
    support::churn();
    assert_ne!(cowrt::stats().minor_collections, 0);
}
