//! Names in a module that has been through the pass, for tools that have only numbers.

use anyhow::{Result, ensure};
use wasmparser::BinaryReader;

use crate::debug::Sources;
use crate::emit::trace_table;
use crate::input::{INSTRUMENTED_SECTION, Module, names};

/// The custom section that names a module's variables: for each a line of its address, its size and
/// its name, with the numbers in hexadecimal and the addresses rising.
pub const STATICS_SECTION: &str = "cowrt.statics";

/// A call on a stack. What is not known is empty or 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Call {
    /// Demangled.
    pub function: String,
    /// The source file.
    pub file: String,
    /// The line there.
    pub line: u32,
}

/// An instrumented module. Its answers are `None` for a number that it does not have, and give
/// inlined calls innermost first.
pub struct Lookup<'a> {
    module: Module<'a>,
    sources: Sources<'a>,
    /// Each variable's address, size and name.
    statics: Vec<(u64, u64, &'a str)>,
}

impl<'a> Lookup<'a> {
    /// # Errors
    ///
    /// If the module is not valid, or has not been through the pass.
    pub fn new(wasm: &'a [u8]) -> Result<Self> {
        let module = Module::read_sections(wasm)?;
        ensure!(
            module.section(INSTRUMENTED_SECTION).is_some(),
            "the module has not been through the pass"
        );
        let statics = str::from_utf8(module.section(STATICS_SECTION).unwrap_or_default());
        let statics = statics.unwrap_or_default().lines().filter_map(|line| {
            let mut fields = line.splitn(3, ' ');
            let mut number = || u64::from_str_radix(fields.next()?, 16).ok();
            Some((number()?, number()?, fields.next()?))
        });
        Ok(Self { statics: statics.collect(), sources: Sources::read(&module)?, module })
    }

    /// Whether it exports `_start`.
    pub fn is_command(&self) -> bool {
        self.module.command.is_some()
    }

    fn name(&self, function: u32) -> String {
        let name = self.module.names.functions.get(&function);
        name.map_or_else(|| format!("function {function}"), |name| demangle(name))
    }

    /// The function that a function pointer names.
    pub fn pointee(&self, pointer: u64) -> Option<String> {
        let table = self.module.names.tables.get("__indirect_function_table").copied().unwrap_or(0);
        self.module.slots.get(&(table, pointer)).map(|&function| self.name(function))
    }

    /// The variable that an address is in, and how far into it.
    pub fn static_at(&self, address: u64) -> Option<(&str, u64)> {
        let before = self.statics.partition_point(|&(start, ..)| start <= address);
        let &(start, size, name) = self.statics[..before].last()?;
        address.checked_sub(start).filter(|&offset| offset < size).map(|offset| (name, offset))
    }

    /// The calls of an engine's frame. `offset` is in the module, or 0 if it is not known.
    ///
    /// # Errors
    ///
    /// If the debug information is damaged.
    pub fn at_offset(&self, function: u32, offset: u32) -> Result<Option<Vec<Call>>> {
        let is_there = self.module.defined().contains(&function)
            && (offset == 0
                || self.module.body(function).code.range().contains(&(offset as usize)));
        if !is_there {
            return Ok(None);
        }
        let chain = self.sources.chain(offset)?;
        let mut calls: Vec<_> = (chain.iter())
            .map(|at| Call {
                function: demangle(&at.function),
                file: at.file.clone(),
                line: at.line,
            })
            .collect();
        let outermost = calls.pop().unwrap_or_default();
        calls.push(Call { function: self.name(function), ..outermost });
        Ok(Some(calls))
    }

    /// Takes out of an engine's frames, innermost first, those by which a function has gone on after a
    /// slow path: the pass's own, and the function's earlier frame. `function` gives a frame's index.
    pub fn skip_pauses<T>(&self, frames: &mut Vec<T>, function: impl Fn(&T) -> u32) {
        let mut mark =
            BinaryReader::new(self.module.section(INSTRUMENTED_SECTION).unwrap_or_default(), 0);
        let [dispatches, pauses, end] = [(); 3].map(|()| mark.read_var_u32().unwrap_or(0));
        let (mut after_dispatch, mut after_pause) = (false, false);
        frames.retain(|frame| {
            let is_dispatch = (dispatches..pauses).contains(&function(frame));
            let is_pause = after_dispatch && (pauses..end).contains(&function(frame));
            let is_skipped = is_dispatch || is_pause || after_pause;
            (after_dispatch, after_pause) = (is_dispatch, is_pause);
            !is_skipped
        });
    }

    /// The calls of a [saved frame](cowrt_abi::frame).
    pub fn at_site(&self, function: u32, site: u32) -> Option<Vec<Call>> {
        let text = trace_table::read(self.module.last_passive_data?, function, site)?;
        let call = |text: &str| {
            let placed = text.split_once(" at ").and_then(|(function, place)| {
                let (file, line) = place.rsplit_once(':')?;
                Some(Call {
                    function: demangle(function),
                    file: file.into(),
                    line: line.parse().ok()?,
                })
            });
            placed.unwrap_or_else(|| Call { function: demangle(text), ..Call::default() })
        };
        Some(text.split('\n').map(call).collect())
    }
}

fn demangle(name: &str) -> String {
    // The linker takes Rust's older names for C++'s, which leaves their escapes and their hash.
    let is_hash = |part: &str| part.len() == 16 && part.bytes().all(|it| it.is_ascii_hexdigit());
    if name.rsplit_once("::h").is_some_and(|(_, hash)| is_hash(hash)) {
        let parts: String = name.split("::").map(|part| format!("{}{part}", part.len())).collect();
        if let Ok(demangled) = rustc_demangle::try_demangle(&format!("_ZN{parts}E")) {
            return format!("{demangled:#}");
        }
    }
    names::demangle(name)
}
