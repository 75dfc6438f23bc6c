//! Fuel: the one `i32` that instrumented functions pass to and get back from each other.
//!
//! ```text
//!  31                       12  11   10          0
//! ┌───────────────────────────┬────┬──────────────┐
//! │ polls left, less one      │deep│ depth        │
//! └───────────────────────────┴────┴──────────────┘
//! ```
//!
//! A poll subtracts from the high field, so the budget has run out when fuel is negative. A
//! function that recurses or has a large frame adds its charge to the depth and takes it back on
//! return, so the engine's stack is too deep when the `deep` bit is set. One test at entry sees both.
//!
//! Depth is at least 1, which leaves 0 to mean "unwinding". A call that resumes a frame passes
//! [`RESUMING`], which fails the same tests and lies below any exhausted budget.
//!
//! Depth may overstate the truth, as it does after a throw or a tail call: that only brings
//! forward an unwinding, which resets it.

pub const POLL_SHIFT: i32 = 12;
pub const ONE_POLL: i32 = 1 << POLL_SHIFT;
pub const DEPTH_MASK: i32 = ONE_POLL - 1;
pub const DEEP: i32 = ONE_POLL / 2;
pub const BASE_DEPTH: i32 = 1;

/// The bits that send a function's entry to its cold path.
pub const ENTRY_MASK: i32 = i32::MIN | DEEP;

/// No exhausted budget is lower.
pub const LOWEST_EXHAUSTED: i32 = -ONE_POLL;
pub const RESUMING: i32 = -2 * ONE_POLL;

/// For code that must not be preempted.
pub const PLENTY: i32 = i32::MAX & !DEPTH_MASK | BASE_DEPTH;

/// Bytes of the engine's stack for each unit of depth. The limit is then 256 KiB: half of
/// Wasmtime's default, which leaves room for a wrong estimate and for uninstrumented callees.
pub const DEPTH_UNIT_BYTES: u32 = 128;

/// A nested call lies on frames that cannot be unwound, so it may use only a quarter of the depth
/// that the call below it could, though never less than this.
pub const NESTED_SHIFT: i32 = 2;
pub const LEAST_NESTED_DEPTH: i32 = 32;

/// Three charges past the limit must not carry out of the depth field.
pub const MAX_CHARGE: u32 = DEEP as u32 / 4 - 1;

/// A function that does not recurse is on the stack at most once, so it is charged only from this on.
pub const LEAST_CHARGE: u32 = 8;

/// The depth of the pass's own calls by which a function goes on after a slow path.
pub const PAUSE_CHARGE: i32 = 3;

/// The depth that a function is charged, from the four-byte cells of its locals, companions among
/// them, and from the steps of its code.
pub fn charge(cells: u32, steps: u32) -> u32 {
    /// Return address, frame pointer, instance and saved registers.
    const OVERHEAD_BYTES: u32 = 64;
    // Engines give each value a slot of eight bytes or more. TurboFan seldom reuses one, and takes
    // about a byte for every three steps of a large interpreter loop.
    (OVERHEAD_BYTES + 8 * cells + steps / 2).div_ceil(DEPTH_UNIT_BYTES).min(MAX_CHARGE)
}
