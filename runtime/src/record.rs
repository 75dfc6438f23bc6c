//! The [image record](cowrt_abi::image), which names all that the pass's code calls.
#![allow(unsafe_code)]

use crate::platform::{linker, port};
use crate::state;
use core::ptr::null;
use cowrt_abi::image::{Image, MAGIC, UNSET};

const WITHOUT_HOOKS: Image<usize, *const ()> = Image {
    magic: MAGIC,
    version: cowrt_abi::VERSION,
    address: (&raw const RECORD).cast(),
    runs: state::RUNS,
    root_chain: (&raw const linker::ROOT_CHAIN).cast(),
    run_export: null(),
    slow_path: null(),
    grow_stack: null(),
    retain: null(),
    stored: null(),
    stored_word: null(),
    received: null(),
    received_list: null(),
    stored_number: null(),
    thread_locals: null(),
    find_thread_locals: null(),
    atomic_wait: null(),
    atomic_notify: null(),
    blocking_calls: [null(); _],
    stack_low: linker::STACK_LOW,
    port: port::ADDRESS,
    await_import: null(),
    exports: [null(); _],
    flags: UNSET as usize,
    readonly_start: UNSET as usize,
    readonly_end: UNSET as usize,
    main_stack_start: UNSET as usize,
    main_stack_bytes: UNSET as usize,
    thread_locals_start: UNSET as usize,
    thread_locals_bytes: UNSET as usize,
    thread_locals_align: UNSET as usize,
    unwind_bytes: UNSET as usize,
    panicking: null(),
    gate: null(),
    shown: null(),
    component: [null(); _],
};

/// It is mutable so that the compiler assumes nothing of the fields that the tools overwrite.
#[used]
#[unsafe(export_name = "cowrt_image")]
static mut RECORD: Image<usize, *const ()> = cfg_select! {
    feature = "pass" => Image {
        run_export: crate::protocol::run_export as *const (),
        slow_path: crate::driver::hooks::slow_path as *const (),
        grow_stack: crate::driver::hooks::grow_stack as *const (),
        retain: crate::driver::hooks::retain as *const (),
        stored: crate::heap::barrier::stored as *const (),
        stored_word: crate::heap::barrier::stored_word as *const (),
        received: crate::heap::barrier::received as *const (),
        received_list: crate::heap::barrier::received_list as *const (),
        stored_number: crate::heap::barrier::stored_number as *const (),
        thread_locals: state::locals::CURRENT_ADDRESS,
        find_thread_locals: state::locals::find as *const (),
        atomic_wait: crate::goroutines::addresses::atomic_wait as *const (),
        atomic_notify: crate::goroutines::addresses::atomic_notify as *const (),
        #[cfg(target_os = "wasi")]
        blocking_calls: crate::io::libc::BLOCKING_CALLS,
        await_import: crate::protocol::await_import as *const (),
        exports: crate::protocol::EXPORTS,
        #[cfg(feature = "owners")]
        panicking: crate::protocol::panics::panicking as *const (),
        #[cfg(all(feature = "owners", target_os = "wasi"))]
        gate: crate::io::standard::gate as *const (),
        #[cfg(feature = "owners")]
        shown: crate::heap::buffers::shown as *const (),
        #[cfg(target_os = "wasi")]
        component: crate::component::HOOKS,
        ..WITHOUT_HOOKS
    },
    _ => WITHOUT_HOOKS,
};
