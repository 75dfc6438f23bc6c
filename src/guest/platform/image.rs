//! The [image record](cowrt_abi::image), and what the tools wrote in it.
#![allow(unsafe_code)]

use crate::guest::{mode, state};
use core::cell::UnsafeCell;
use core::ops::Range;
use cowrt_abi::image::{BARRIERS, COLLECTS, Image, MAGIC, ROOTS_PUBLISHED, UNSET};

/// The functions that the pass's code calls.
pub struct Hooks {
    pub run_export: *const (),
    pub slow_path: *const (),
    pub grow_stack: *const (),
    pub retain: *const (),
    pub await_import: *const (),
    pub exports: [*const (); cowrt_abi::host::export::ALL.len()],
}

#[repr(transparent)]
struct Record(UnsafeCell<Image<usize, *const ()>>);

// SAFETY: nothing writes to it while the program runs.
unsafe impl Sync for Record {}

#[used]
#[unsafe(export_name = "cowrt_image")]
static RECORD: Record = Record(UnsafeCell::new(Image {
    magic: MAGIC,
    version: cowrt_abi::VERSION,
    address: (&raw const RECORD).cast(),
    runs: state::RUNS,
    root_chain: (&raw const super::linker::ROOT_CHAIN).cast(),
    run_export: mode::HOOKS.run_export,
    slow_path: mode::HOOKS.slow_path,
    grow_stack: mode::HOOKS.grow_stack,
    retain: mode::HOOKS.retain,
    port: super::port::ADDRESS,
    await_import: mode::HOOKS.await_import,
    exports: mode::HOOKS.exports,
    flags: UNSET as usize,
    readonly_start: UNSET as usize,
    readonly_end: UNSET as usize,
    reserve_bytes: UNSET as usize,
}));

/// A field's value, if a tool wrote one.
macro_rules! written {
    ($field:ident) => {{
        // SAFETY: the field is initialised, and only read.
        let value = unsafe { (&raw const (*RECORD.0.get()).$field).read_volatile() };
        (value != UNSET as usize).then_some(value)
    }};
}

/// Whether every application object promised to publish its roots.
pub fn roots_published() -> bool {
    written!(flags).is_some_and(|flags| flags & ROOTS_PUBLISHED as usize != 0)
}

/// Whether every application object promised to call the write barrier.
pub fn barriers() -> bool {
    written!(flags).is_some_and(|flags| flags & BARRIERS as usize != 0)
}

/// Whether the module may allocate collected objects.
pub fn collects() -> bool {
    written!(flags).is_none_or(|flags| flags & COLLECTS as usize != 0)
}

/// The read-only data; empty if no tool has told.
pub fn readonly() -> Range<usize> {
    written!(readonly_start).zip(written!(readonly_end)).map_or(0..0, |(start, end)| start..end)
}

/// The size of the reserve that unwinding writes to.
#[cfg(feature = "pass")]
pub fn reserve_bytes() -> Option<usize> {
    written!(reserve_bytes)
}

/// Where the record lies.
pub fn extent() -> Range<usize> {
    super::linker::extent(&raw const RECORD)
}
