//! All that differs between a module that goes through the pass and one that does not.
#![allow(unsafe_code)]

#[cfg(not(feature = "pass"))]
pub mod in_place;
pub mod unwinding;

/// The mode of this build.
pub type Active = cfg_select! {
    feature = "pass" => unwinding::Unwinding,
    _ => in_place::InPlace,
};

use crate::platform::{image, linker, or_fatal, with_settings};
use crate::state::{self, Cause, Runtime, parse_settings};
use crate::{pause, roots, tools};
use core::ops::Range;
use cowrt_abi::part;
use cowrt_gc::Address;
use cowrt_pollbudget::Budget;

const NO_REGION: &str = "preemption was enabled more often than it was disabled";

/// How a safepoint reaches a pause, and gives way to other work.
pub trait Mode {
    /// Readies polls, once the settings are known.
    fn start(runtime: &mut Runtime);

    /// Runs a pause in which the collector sees all of the caller's roots.
    fn collect(cause: Cause);

    /// Lets the finalizers that are due run, and says whether any has begun or ended.
    fn await_finalizers() -> bool;

    /// Enters a no-preempt region.
    fn disable_preemption();

    /// Leaves one, and makes the switch that was deferred in it.
    fn enable_preemption();

    /// Leaves one, but keeps that switch for when the next region ends.
    fn leave_region();
}

/// Enters a region in which a poll lets nothing else run. Regions nest.
#[inline]
pub fn disable_preemption() {
    Active::disable_preemption();
}

/// Leaves a region, and gives way if a poll in it would have.
#[inline]
pub fn enable_preemption() {
    Active::enable_preemption();
}

/// Lets the collector work in pauses that fit before `deadline`.
pub fn idle_until(deadline: u64) {
    state::with(tools::safepoint);
    while state::with(|runtime| pause::plan_idle_pause(runtime, deadline)) {
        Active::collect(Cause::Idle);
    }
}

/// Reads the settings and acts on them, the first time that the host allows it.
#[inline]
pub fn configure(runtime: &mut Runtime) {
    if !runtime.has_settings && !crate::platform::port::is_canonical() {
        read_settings(runtime);
    }
}

#[cold]
#[inline(never)]
fn read_settings(runtime: &mut Runtime) {
    runtime.has_settings = true;
    runtime.settings =
        with_settings(&mut runtime.heap, |list| parse_settings(runtime.settings, list));
    tools::start(runtime, |runtime| {
        runtime.budget = Budget::new(runtime.settings.quantum);
        if part::collector::is_linked() {
            configure_heap(runtime);
        }
        Active::start(runtime);
    });
}

/// Turns on minor and incremental collection, unless a setting forbids it or an object exists already.
pub fn enable_barriers(Runtime { heap, settings, .. }: &mut Runtime) {
    if !settings.barriers || heap.ready().enable_barriers().is_err() {
        return;
    }
    heap.barriers = true;
    if image::inserts_barriers() {
        let data = linker::data();
        heap.ready().watch_stores(Address(data.start), Address(data.end));
        for Range { start, end } in roots::large_variables() {
            // SAFETY: static data stays readable.
            or_fatal(unsafe { heap.ready().watch_static(Address(start), Address(end)) });
        }
    }
    if !part::barriers_promise::is_linked() {
        heap.ready().note_no_promise(settings.verify);
    }
}

fn configure_heap(runtime: &mut Runtime) {
    // A host that may store pointers must first promise to report them.
    if image::barriers() && !image::waits_for_host() {
        enable_barriers(runtime);
    }
    let Runtime { heap, settings, .. } = runtime;
    let heap = heap.ready();
    heap.allocator.set_stress(settings.gc_stress);
    heap.set_soft_limit(settings.soft_limit);
    heap.set_hard_limit(settings.hard_limit);
    heap.set_frugal(settings.frugal);
    if cfg!(feature = "owners") {
        heap.serve_rust();
    }
}
