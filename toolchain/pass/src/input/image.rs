//! Finds, reads and fills in the runtime's [image record](cowrt_abi::image).

use std::mem::offset_of;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use cowrt_abi::component::Hook;
use cowrt_abi::host::{BLOCKING_CALLS, export};
use cowrt_abi::image::{self, Image};
use wasm_encoder::FuncType;
use wasm_encoder::ValType::{I32, I64};

use super::{Module, component};
use crate::symbols::Func;
use crate::word::{Memory, Word};

/// A field's offset in a record of this word size.
macro_rules! field {
    ($word:expr, $name:ident) => {
        match $word {
            Word::W32 => offset_of!(Image<u32, u32>, $name),
            Word::W64 => offset_of!(Image<u64, u64>, $name),
        }
    };
}

/// The runtime's functions that generated code calls.
#[derive(Clone, Copy)]
pub struct Hooks {
    pub run_export: Func,
    pub slow_path: Func,
    pub grow_stack: Func,
    pub retain: Func,
    pub stored: Func,
    pub stored_word: Func,
    pub received: Func,
    pub received_list: Func,
    pub stored_number: Func,
    pub protocol: Option<Protocol>,
    pub threads: Option<Threads>,
    pub rust: Option<Rust>,
    /// With whether the module has any use for them.
    component: Option<(component::Hooks, bool)>,
    /// In the order of [`BLOCKING_CALLS`]. Only lifted code calls them.
    pub blocking_calls: [Option<Func>; BLOCKING_CALLS.len()],
}

/// What stands in for thread-local storage, and for the atomic operators that wait and wake. Only lifted
/// code calls these functions, so a module that has no such code drops them.
#[derive(Clone, Copy)]
pub struct Threads {
    /// The address of the word that says where the thread-local variables are.
    pub locals: u64,
    pub find_locals: Func,
    pub wait: Func,
    pub notify: Func,
}

/// What a Rust guest's lifted code calls.
#[derive(Clone, Copy)]
pub struct Rust {
    pub panicking: Func,
    pub gate: Option<Func>,
    pub shown: Func,
}

/// The runtime's side of the [host protocol](cowrt_abi::host).
#[derive(Clone, Copy)]
pub struct Protocol {
    /// The port's address.
    pub port: u64,
    pub await_import: Func,
    /// In the order of [`export::ALL`].
    pub exports: [Func; export::ALL.len()],
}

impl Hooks {
    /// Those for a component's async calls, if the module has any.
    pub fn async_calls(&self) -> Option<component::Hooks> {
        self.component.and_then(|(hooks, is_used)| is_used.then_some(hooks))
    }

    /// Those that must never unwind.
    pub fn all(&self) -> impl Iterator<Item = Func> {
        let exports = self.protocol.into_iter().flat_map(|protocol| protocol.exports);
        [
            self.run_export,
            self.slow_path,
            self.grow_stack,
            self.retain,
            self.stored,
            self.stored_word,
            self.received,
            self.received_list,
            self.stored_number,
        ]
        .into_iter()
        .chain(exports)
        .chain(self.rust.map(|rust| rust.shown))
        .chain(self.async_calls().into_iter().flat_map(|hooks| Hook::OUTSIDE.map(|it| hooks[it])))
    }

    /// Those that every module keeps.
    pub fn kept(&self) -> impl Iterator<Item = Func> {
        self.all().chain(self.protocol.map(|protocol| protocol.await_import))
    }

    /// Every one. Nothing calls them through the table.
    pub fn in_table(&self) -> impl Iterator<Item = Func> {
        let threads = self.threads.into_iter().flat_map(|it| [it.find_locals, it.wait, it.notify]);
        let rust = self.rust.into_iter().flat_map(|it| it.gate.into_iter().chain([it.panicking]));
        let component = self.component.into_iter().flat_map(|(hooks, _)| hooks.0);
        let blocking = self.blocking_calls.into_iter().flatten();
        self.kept().chain(threads).chain(rust).chain(component).chain(blocking)
    }
}

/// What the tools tell the runtime, besides what the input module shows.
#[derive(Default)]
pub struct Filling {
    pub flags: u32,
    pub unwind_bytes: u64,
    pub main_stack: Range<u64>,
}

/// The record of a module that has the runtime linked in.
pub struct Record<'a> {
    pub memory: Memory,
    /// The record, and the rest of its segment.
    bytes: &'a [u8],
    pub file_offset: usize,
}

impl<'a> Record<'a> {
    pub fn find(module: &Module<'a>) -> Result<Option<Self>> {
        for segment in &module.segments {
            let word = module.memories[segment.memory as usize];
            let windows = segment.data.windows(field!(word, address) + word.bytes());
            for (offset, _) in windows.enumerate().filter(|(_, w)| w.starts_with(&image::MAGIC)) {
                let record = Record {
                    memory: Memory { index: segment.memory, word },
                    bytes: &segment.data[offset..],
                    file_offset: segment.file_offset + offset,
                };
                // A module may hold another as data, but not at that one's own address.
                if record.word_at(field!(word, address))
                    == segment.address.wrapping_add(offset as u64)
                {
                    record.check()?;
                    return Ok(Some(record));
                }
            }
        }
        Ok(None)
    }

    fn check(&self) -> Result<()> {
        let word = self.memory.word;
        let version = self.word_at(field!(word, version)) as u32;
        ensure!(
            version == cowrt_abi::VERSION,
            "the module's runtime has ABI version {version}, but this pass needs version {}: \
             build both from one release of cowrt",
            cowrt_abi::VERSION
        );
        ensure!(
            self.bytes.len() >= field!(word, unwind_bytes) + word.bytes(),
            "the runtime's image record is cut in two: optimise the module after the pass, not before"
        );
        let fresh = self.word_at(field!(word, flags)) as u32 == image::UNSET;
        ensure!(fresh, "this module is already instrumented");
        Ok(())
    }

    fn word_at(&self, offset: usize) -> u64 {
        let bytes = self.bytes.iter().skip(offset).take(self.memory.word.bytes());
        bytes.rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
    }

    /// The address of the inline allocation path's runs.
    pub fn runs(&self) -> u64 {
        self.word_at(field!(self.memory.word, runs))
    }

    /// The address of the root chain's head.
    pub fn root_chain(&self) -> u64 {
        self.word_at(field!(self.memory.word, root_chain))
    }

    /// The [main stack](cowrt_abi::stack), in a linker's stack whose pointer starts at `top`.
    pub fn main_stack(&self, top: u64) -> Range<u64> {
        let low = self.word_at(field!(self.memory.word, stack_low)).min(top);
        low + cowrt_abi::stack::system_bytes(top - low)..top
    }

    /// The hooks, which `table` holds.
    pub fn hooks(&self, module: &Module, table: u32) -> Result<Hooks> {
        let word = self.memory.word;
        let function = |offset| {
            let func = module.slots.get(&(table, self.word_at(offset))).copied();
            func.filter(|func| module.defined().contains(func)).context(
                "the runtime's hooks are not in the function table: this module was linked to \
                 run without the pass",
            )
        };
        let hook = |offset, signature: FuncType| {
            let func = function(offset)?;
            ensure!(*module.signature(func) == signature, "the runtime's image record is damaged");
            Ok(func)
        };
        let protocol = |port| {
            let mut exports = [0; _];
            for (index, export) in exports.iter_mut().enumerate() {
                *export = function(field!(word, exports) + index * word.bytes())?;
            }
            let await_import = hook(field!(word, await_import), FuncType::new([], []))?;
            anyhow::Ok(Protocol { port, await_import, exports })
        };
        let threads = |locals| {
            let ty = word.ty();
            anyhow::Ok(Threads {
                locals,
                find_locals: hook(field!(word, find_thread_locals), FuncType::new([], [ty]))?,
                wait: hook(field!(word, atomic_wait), FuncType::new([ty, I64], [I32]))?,
                notify: hook(field!(word, atomic_notify), FuncType::new([ty, I32], [I32]))?,
            })
        };
        let address = |offset| Some(self.word_at(offset)).filter(|&address| address != 0);
        let mut blocking_calls = [None; _];
        for (index, call) in blocking_calls.iter_mut().enumerate() {
            let offset = field!(word, blocking_calls) + index * word.bytes();
            *call = address(offset)
                .map(|_| hook(offset, FuncType::new([I32; 4], [I32])))
                .transpose()?;
        }
        let rust = || {
            let gate = |_| hook(field!(word, gate), FuncType::new([I32], []));
            anyhow::Ok(Rust {
                panicking: function(field!(word, panicking))?,
                gate: address(field!(word, gate)).map(gate).transpose()?,
                shown: hook(field!(word, shown), FuncType::new([I64], []))?,
            })
        };
        let component = |_| {
            let mut hooks = [0; _];
            for (index, hook) in hooks.iter_mut().enumerate() {
                *hook = function(field!(word, component) + index * word.bytes())?;
            }
            anyhow::Ok((component::Hooks(hooks), module.is_async))
        };
        Ok(Hooks {
            component: address(field!(word, component)).map(component).transpose()?,
            rust: module.is_rust.then(rust).transpose()?,
            blocking_calls,
            protocol: address(field!(word, port)).map(protocol).transpose()?,
            threads: address(field!(word, thread_locals)).map(threads).transpose()?,
            run_export: hook(field!(word, run_export), FuncType::new([I32], [I32]))?,
            retain: hook(field!(word, retain), FuncType::new([word.ty()], []))?,
            stored: hook(field!(word, stored), FuncType::new([word.ty(); 2], []))?,
            received: hook(field!(word, received), FuncType::new([word.ty(); 2], []))?,
            received_list: hook(field!(word, received_list), FuncType::new([word.ty()], []))?,
            stored_number: hook(field!(word, stored_number), FuncType::new([word.ty()], []))?,
            stored_word: hook(field!(word, stored_word), FuncType::new([word.ty()], []))?,
            slow_path: hook(field!(word, slow_path), FuncType::new([], [I32]))?,
            grow_stack: hook(field!(word, grow_stack), FuncType::new([word.ty(); 2], [word.ty()]))?,
        })
    }

    /// Fills in the tools' fields of `record`, which starts with a copy of this one.
    pub fn fill(&self, record: &mut [u8], module: &Module, filling: Filling) {
        let (word, Filling { flags, unwind_bytes, main_stack }) = (self.memory.word, filling);
        let mut put = |offset: usize, value: u64| {
            record[offset..][..word.bytes()].copy_from_slice(&value.to_le_bytes()[..word.bytes()]);
        };
        // Without names nothing is known to be read-only, and all data is scanned.
        let readonly = module.segments.iter().find(|segment| {
            segment.memory == self.memory.index
                && module.names.segments.get(&segment.index) == Some(&".rodata")
        });
        let (start, bytes) = readonly.map_or((0, 0), |s| (s.address, s.data.len() as u64));
        put(field!(word, flags), flags.into());
        put(field!(word, readonly_start), start);
        put(field!(word, readonly_end), start.wrapping_add(bytes));
        put(field!(word, unwind_bytes), unwind_bytes);
        put(field!(word, main_stack_start), main_stack.start);
        put(field!(word, main_stack_bytes), main_stack.end - main_stack.start);
        if let Some(locals) = module.plan.as_ref().map(|plan| &plan.thread_locals) {
            put(field!(word, thread_locals_start), locals.start.into());
            put(field!(word, thread_locals_bytes), locals.bytes.into());
            put(field!(word, thread_locals_align), locals.align.into());
        }
    }
}
