//! The Canonical ABI's built-ins and codes, as the runtime itself uses them. The program's own uses are
//! [replaced](cowrt_abi::component::Hook).
#![allow(unsafe_code)]

/// What an async export or its callback tells the host.
pub mod code {
    pub const EXIT: u32 = 0;
    pub const YIELD: u32 = 1;
    /// The set to wait on is its [`operand`](super::operand).
    pub const WAIT: u32 = 2;
}

/// The kinds of event, other than those of streams and futures.
pub mod event {
    pub const NONE: u32 = 0;
    pub const SUBTASK: u32 = 1;
    pub const CANCEL: u32 = 6;
}

/// A subtask has ended if its state is this or more.
pub const RETURNED: u32 = 2;

const TAG_BITS: u32 = 4;

/// The state in the status of a call, or the kind of a callback code.
pub const fn tag(packed: u32) -> u32 {
    packed % (1 << TAG_BITS)
}

/// The subtask in the status of a call, or the set in a callback code.
pub const fn operand(packed: u32) -> u32 {
    packed >> TAG_BITS
}

/// The callback code that waits on a set.
pub const fn waiting_on(set: u32) -> u32 {
    code::WAIT | set << TAG_BITS
}

// A handle that is not valid makes the host trap, and a stream without a payload touches no memory.
#[link(wasm_import_module = "cowrt:$root")]
unsafe extern "C" {
    #[link_name = "[waitable-set-new]"]
    pub safe fn new_set() -> u32;
    #[link_name = "[waitable-set-poll]"]
    pub safe fn poll(set: u32, payload: &mut [u32; 2]) -> u32;
    #[link_name = "[waitable-set-wait]"]
    pub safe fn wait(set: u32, payload: &mut [u32; 2]) -> u32;
    #[link_name = "[waitable-join]"]
    pub safe fn join(waitable: u32, set: u32);
    #[link_name = "[subtask-cancel]"]
    pub safe fn cancel_subtask(subtask: u32) -> u32;
    #[link_name = "[subtask-drop]"]
    pub safe fn drop_subtask(subtask: u32);
    #[link_name = "[context-get-0]"]
    pub safe fn context() -> u32;
    #[link_name = "[context-set-0]"]
    pub safe fn set_context(value: u32);
    #[link_name = "[backpressure-inc]"]
    pub safe fn refuse_calls();
    #[link_name = "[backpressure-dec]"]
    pub safe fn admit_calls();
    /// Gives the readable end in the low half, and the writable end in the high half.
    #[link_name = "[stream-new-unit]"]
    pub safe fn new_stream() -> u64;
    #[link_name = "[async-lower][stream-read-unit]"]
    pub safe fn read(end: u32, buffer: usize, count: usize) -> u32;
    #[link_name = "[async-lower][stream-write-unit]"]
    pub safe fn write(end: u32, buffer: usize, count: usize) -> u32;
    #[link_name = "[stream-cancel-read-unit]"]
    pub safe fn cancel_read(end: u32) -> u32;
}

#[link(wasm_import_module = "cowrt:[export]$root")]
unsafe extern "C" {
    #[link_name = "[task-cancel]"]
    pub safe fn cancel_task();
}

#[link(wasm_import_module = "cowrt:wasi:clocks/monotonic-clock@0.3.0")]
unsafe extern "C" {
    #[link_name = "[async-lower]wait-for"]
    pub safe fn wait_for(nanoseconds: u64) -> u32;
}
