//! A guest's stack at a failure.

use std::fmt;
use std::sync::Arc;

use wasmtime::FrameInfo;

use crate::recording::is_relay;

/// The runtime's own functions say nothing about the program.
const HIDDEN_PREFIXES: [&str; 4] = ["cowrt.", "cowrt::", "cowrt_", "<cowrt"];

/// The pass's way into a goroutine that was suspended.
const RESUME: &str = "cowrt.resume";

/// The pass's functions between two frames of one call.
const GOING_ON: [&str; 2] = ["cowrt.pause", "cowrt.dispatch"];

const MAX_FRAMES: usize = 100;

/// A goroutine's functions, innermost first. It displays each on a new line.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stack(Arc<[String]>);

impl Stack {
    /// A line for each of the innermost 100 frames. It has the function's name, and its file and
    /// line if they are known. A function that calls itself may be there only once.
    pub fn frames(&self) -> &[String] {
        &self.0
    }

    /// From the engine's frames, and the guest's list of those that it had saved.
    pub(crate) fn new(entered: &[FrameInfo], saved: &str) -> Self {
        // A function goes on after a slow path by having itself called, which looks like recursion.
        let goes_on = |name: &str| GOING_ON.iter().any(|prefix| name.starts_with(prefix));
        let is_shown =
            |frame: &&FrameInfo| !is_relay(frame) && !frame.func_name().is_some_and(goes_on);
        let mut entered: Vec<_> = entered.iter().filter(is_shown).collect();
        entered.dedup_by_key(|frame| frame.func_index());
        // Beyond that are the frames of whatever made a nested call.
        let resumed = entered.iter().position(|frame| frame.func_name() == Some(RESUME));
        let (inner, outer) = entered.split_at(resumed.unwrap_or(entered.len()));
        let saved = saved.lines().map(str::trim).filter(|line| !line.is_empty()).map(String::from);
        let frames = inner.iter().filter_map(describe).chain(saved);
        Self(frames.chain(outer.iter().filter_map(describe)).take(MAX_FRAMES).collect())
    }

    /// Without the frames by which Rust carries out a panic.
    pub(crate) fn outside_panic(&self) -> Self {
        Self(self.0[frames_of_panic(self.0.iter().map(String::as_str))..].into())
    }
}

/// How many of the innermost frames, given by their names, are those by which Rust carries out a panic.
pub(crate) fn frames_of_panic<'a>(names: impl Iterator<Item = &'a str>) -> usize {
    let own = (1..).zip(names).filter(|(_, name)| name.contains("core::panicking::"));
    own.last().map_or(0, |(count, _)| count)
}

fn describe(frame: &&FrameInfo) -> Option<String> {
    let index = frame.func_index();
    let name = frame.func_name().map_or_else(|| format!("function {index}"), String::from);
    if HIDDEN_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
        return None;
    }
    Some(match frame.symbols().last().and_then(|symbol| symbol.file().zip(symbol.line())) {
        Some((file, line)) => format!("{name} at {file}:{line}"),
        None => name,
    })
}

impl fmt::Display for Stack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|frame| write!(f, "\n    {frame}"))
    }
}
