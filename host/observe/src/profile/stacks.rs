//! One stack from its three parts.
//!
//! ```text
//! the engine's:  the sampler … │ the function that polls │ its callers │ the driver …
//! the sample's:                │ the same, with its site │             │
//! the saved:                                                           │ their callers
//! ```

use std::mem::take;

use anyhow::Result;
use cowrt_abi::observe::{MAX_SAVED_FRAMES, kind};

use crate::Names;
use crate::log::Record;
use crate::names::{CallId, Frame, is_runtime};

/// How the pass names the driver's ways into a goroutine.
const DRIVER_PREFIXES: [&str; 2] = ["cowrt.resume", "cowrt.enter"];

const LEFT_OUT: &str = "(more calls)";

/// The frames that have come for the next sample.
#[derive(Default)]
pub struct Frames {
    running: Vec<Frame>,
    saved: Vec<Frame>,
}

impl Frames {
    pub fn note(&mut self, record: Record) {
        match record.kind {
            kind::ENGINE_FRAMES => {
                self.running = record.pairs().map(|(f, at)| Frame::Running(f, at)).collect();
            }
            kind::SAVED_FRAMES => {
                self.saved.extend(record.pairs().map(|(f, site)| Frame::Saved(f, site)));
            }
            // A sample of the other profile.
            kind::SAMPLE | kind::ALLOCATION => *self = Self::default(),
            _ => {}
        }
    }

    /// The program's calls, innermost first. `poll` is the function and the site of a CPU sample.
    pub fn take(&mut self, names: &mut Names, poll: Option<(u32, u32)>) -> Result<Vec<CallId>> {
        let Self { mut running, saved } = take(self);
        names.lookup.skip_pauses(
            &mut running,
            |&(Frame::Running(function, _) | Frame::Saved(function, _))| function,
        );
        let poll = poll.map(|(function, site)| Frame::Saved(function, site));
        let polling = poll.map(|frame| names.function(frame).map(String::from)).transpose()?;
        let (mut first, mut end, mut has_names) = (None, None, false);
        for (index, &frame) in running.iter().enumerate() {
            let function = names.function(frame)?;
            if DRIVER_PREFIXES.iter().any(|prefix| function.starts_with(prefix)) {
                end = Some(index);
                break;
            }
            has_names |= is_runtime(function);
            let ends_sampler = polling.as_ref().map_or(is_runtime(function), |it| it == function);
            first = first.or(ends_sampler.then_some(index + 1));
        }
        running.truncate(end.unwrap_or(running.len()));
        running.drain(..first.unwrap_or(0));

        let mut stack = Vec::new();
        let (is_engines_cut, is_saved_cut) =
            (has_names && end.is_none(), saved.len() >= MAX_SAVED_FRAMES);
        let parts =
            [(Vec::from_iter(poll), false), (running, is_engines_cut), (saved, is_saved_cut)];
        for (frames, is_cut) in parts {
            for frame in frames {
                let calls = names.calls(frame)?;
                stack.extend(calls.iter().filter(|&&id| !is_runtime(&names.call(id).function)));
            }
            stack.extend(is_cut.then(|| names.label(LEFT_OUT)));
        }
        if stack.is_empty() {
            stack.push(names.label(polling.as_deref().unwrap_or("(runtime)")));
        }
        Ok(stack)
    }
}
