//! The poll budget, as the runtime and the pass's code exchange it.

/// Polls for each slow path, unless the setting `quantum` says otherwise.
pub const DEFAULT_QUANTUM: u32 = 1024;

/// The largest budget that the fast path can hold. A longer quantum is handed out in parts.
pub const MAX_POLLS: u32 = 1 << 18;

/// In the slow path's result: the goroutine must unwind to the driver.
pub const SUSPEND: u32 = 1 << 31;
