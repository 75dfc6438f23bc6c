//! From the numbers in a log to functions, files and lines.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Context, Result};
use cowrt_instrument::{Call, Lookup};
use indexmap::IndexSet;

const OTHER_MODULE: &str =
    "the log is not of this module, or the module was optimised after the pass";

/// The runtime's own functions say nothing about the program.
const RUNTIME_PREFIXES: [&str; 6] = ["cowrt::", "cowrt_", "cowrt.", "<cowrt::", "<cowrt_", "GC_"];

/// A [`Call`] that [`Names`] knows.
pub(crate) type CallId = usize;

/// A place in the code.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Frame {
    /// As the engine has it: a function, and an offset in the module.
    Running(u32, u32),
    /// As the pass saves it: a function in its own numbering, and a site.
    Saved(u32, u32),
}

/// The names in the module that a guest ran.
pub struct Names<'a> {
    pub(crate) lookup: Lookup<'a>,
    calls: IndexSet<Call>,
    frames: HashMap<Frame, Rc<[CallId]>>,
}

impl<'a> Names<'a> {
    /// `wasm` is the very module that ran, after the pass.
    pub fn of(wasm: &'a [u8]) -> Result<Self> {
        Ok(Self { lookup: Lookup::new(wasm)?, calls: IndexSet::new(), frames: HashMap::new() })
    }

    pub(crate) fn call(&self, id: CallId) -> &Call {
        &self.calls[id]
    }

    /// Something that is no function, such as the collector.
    pub(crate) fn label(&mut self, name: &str) -> CallId {
        self.calls.insert_full(Call { function: name.into(), ..Call::default() }).0
    }

    /// The calls that a frame stands for, innermost first. The last is the one that was not inlined.
    pub(crate) fn calls(&mut self, frame: Frame) -> Result<Rc<[CallId]>> {
        if let Some(known) = self.frames.get(&frame) {
            return Ok(known.clone());
        }
        let calls = match frame {
            Frame::Running(function, offset) => self.lookup.at_offset(function, offset)?,
            Frame::Saved(function, site) => self.lookup.at_site(function, site),
        };
        // Clang has names of its own for `main`.
        let calls = calls.context(OTHER_MODULE)?.into_iter().map(|call| match &*call.function {
            "__original_main" | "__main_argc_argv" => Call { function: "main".into(), ..call },
            name => Call { function: of_closure(name).into(), ..call },
        });
        let ids: Rc<[_]> = calls.map(|call| self.calls.insert_full(call).0).collect();
        self.frames.insert(frame, ids.clone());
        Ok(ids)
    }

    /// The name of a frame's own function.
    pub(crate) fn function(&mut self, frame: Frame) -> Result<&str> {
        let id = self.calls(frame)?.last().copied().context(OTHER_MODULE)?;
        Ok(&self.call(id).function)
    }
}

pub(crate) fn is_runtime(function: &str) -> bool {
    RUNTIME_PREFIXES.iter().any(|prefix| function.starts_with(prefix))
}

/// The function that a Rust closure is written in. Any other name is its own.
pub(crate) fn of_closure(name: &str) -> &str {
    let outer = name.rsplit_once("::").filter(|(_, last)| {
        last.trim_start_matches('{').starts_with("closure") && last.ends_with('}')
    });
    outer.map_or(name, |(outer, _)| of_closure(outer))
}
