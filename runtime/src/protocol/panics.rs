//! A Rust guest's panics, which end in a trap.
#![cfg(feature = "owners")]

use crate::platform::{self, Line, port};
use crate::state::{self, Runtime};
use core::fmt::{self, Arguments, Write};
use core::panic::Location;
use cowrt_abi::host;
use cowrt_attributes::never_suspends;

/// What the pass calls first in `core`'s `panic_fmt`, with that function's arguments. It leaves the message in the port.
///
/// The callers of that function cannot be unwound, so from here on nothing suspends the goroutine.
pub fn panicking(message: Arguments, location: &'static Location<'static>) {
    if begin() {
        let (file, line, column) = (location.file(), location.line(), location.column());
        _ = write!(Report, "panicked at {file}:{line}:{column}: {message}");
        show_to_host();
    }
}

/// Says whether this is the first panic.
#[never_suspends]
fn begin() -> bool {
    // The runtime's own code does not panic, and a visit has no goroutine to stop.
    if state::is_lent() {
        return false;
    }
    let is_first = state::with_inline(|Runtime { heap, scheduler, driver, .. }| {
        let is_first = !core::mem::replace(&mut driver.is_panicking, true);
        if is_first {
            heap.as_is().disable();
            scheduler.running().disable_preemption();
        }
        is_first
    });
    #[cfg(target_os = "wasi")]
    platform::backlog::flush();
    if is_first {
        Line::for_host();
    }
    is_first
}

/// A host that gets this empty write can take the stack, before `std` has buried it.
#[never_suspends]
fn show_to_host() {
    port::with(|port| port.state = host::state::PANICKED);
    platform::write_nothing();
}

struct Report;

impl Write for Report {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        port::add_to_message(text.as_bytes());
        Ok(())
    }
}
