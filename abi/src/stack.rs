//! How the stack that the linker lays out is divided.
//!
//! ```text
//! low   ┌──────────────┬──────────────────────────────┐   high
//!       │ system stack │ main stack                   │
//!       └──────────────┴──────────────────────────────┘
//! ```
//!
//! The *main stack* is the first segment of `main`'s goroutine, and has the size that the program asked
//! the linker for. The driver and libc use the *system stack*. Nothing checks that one, so it lies at the
//! low end, where running off it traps.

/// The system stack has this much, or a quarter of the main stack's size if that is more. It never has
/// more than the main stack.
const SYSTEM_BYTES: u64 = 256 << 10;

const ALIGN: u64 = 16;

/// The size of both stacks, given that of the main one.
pub fn total_bytes(main: u64) -> u64 {
    main.saturating_add((main / 4).max(SYSTEM_BYTES).min(main) / ALIGN * ALIGN)
}

/// The size of the system stack, given that of both.
pub fn system_bytes(total: u64) -> u64 {
    (total / 5).max(SYSTEM_BYTES).min(total / 2) / ALIGN * ALIGN
}

#[test]
fn the_main_stack_gets_what_was_asked_for() {
    for main in (0..100_000).map(|step| step * 7 * ALIGN) {
        let total = total_bytes(main);
        assert_eq!(total - system_bytes(total), main);
    }
}
