//! All that is known of the module before any function is rewritten.

use anyhow::{Result, ensure};
use cowrt_abi::image::{COLLECTS, ROOTS_PUBLISHED};
use rayon::prelude::*;

use crate::Options;
use crate::input::image::{Hooks, Record};
use crate::input::intrinsic::Intrinsic;
use crate::input::survey::Survey;
use crate::input::waits::AddedCode;
use crate::input::{Func, Module};
use crate::plan::Role;
use crate::planning::{FunctionPlan, Planning, prune};
use crate::word::Memory;

/// The runtime, as it is linked into the module.
pub struct Runtime<'a> {
    pub record: Record<'a>,
    pub memory: Memory,
    /// The table that function pointers index.
    pub table: u32,
    pub hooks: Hooks,
    /// The linker's stack pointer.
    pub stack_pointer: Option<u32>,
    /// The image record's flags.
    pub flags: u32,
}

pub struct Context<'a> {
    pub module: Module<'a>,
    /// Without it the pass only lowers exceptions.
    pub runtime: Option<Runtime<'a>>,
    /// One for each function; empty for an import.
    pub surveys: Vec<Survey>,
    pub planning: Planning,
    /// Nothing that names a function or a source file goes into the output's data.
    pub strip: bool,
}

impl<'a> Runtime<'a> {
    fn find(module: &Module<'a>) -> Result<Option<Self>> {
        let intrinsics = || (0..).zip(&module.imports).filter_map(|(func, i)| Some((func, (*i)?)));
        let Some(record) = Record::find(module)? else {
            ensure!(
                intrinsics().next().is_none(),
                "the module imports cowrt's intrinsics, but its data has no image record: \
                 optimise the module after the pass, not before"
            );
            return Ok(None);
        };
        let memory = record.memory;
        let mut flags = module.promises;
        for (func, intrinsic) in intrinsics() {
            ensure!(
                *module.signature(func) == intrinsic.signature(memory.word),
                "the intrinsic {intrinsic:?} is imported with the wrong type"
            );
            if intrinsic == Intrinsic::Collects {
                flags |= COLLECTS;
            }
        }
        let table = module.names.tables.get("__indirect_function_table").copied().unwrap_or(0);
        let hooks = record.hooks(module, table)?;
        let stack_pointer = module.stack_pointer(memory.word)?;
        Ok(Some(Runtime { record, memory, table, hooks, stack_pointer, flags }))
    }
}

impl<'a> Context<'a> {
    pub fn new(wasm: &'a [u8], added: &'a AddedCode, options: &Options) -> Result<Self> {
        let mut module = Module::parse(wasm)?;
        let runtime = Runtime::find(&module)?;
        if let Some(Runtime { memory, hooks: Hooks { protocol: Some(protocol), .. }, .. }) = runtime
        {
            module.add_stand_ins(protocol, memory, added)?;
        }
        let stack_pointer = runtime.as_ref().and_then(|runtime| runtime.stack_pointer);
        let survey = |func| match module.defined().contains(&func) {
            true => Survey::of(&module, func, stack_pointer),
            false => Ok(Survey::default()),
        };
        // Collected first, so that the error reported does not depend on which thread was faster.
        let surveys: Vec<_> = (0..module.defined().end).into_par_iter().map(survey).collect();
        let mut surveys = surveys.into_iter().collect::<Result<Vec<_>>>()?;
        if runtime.is_some() {
            prune::unused_parts(&module, &mut surveys, options);
        }
        let planning = Planning::of(&module, &surveys, runtime.as_ref().map(|r| r.hooks), options)?;
        Ok(Context { module, runtime, surveys, planning, strip: options.strip })
    }

    /// The runtime, for code that suspends, which no module without it has.
    pub fn runtime(&self) -> &Runtime<'a> {
        self.runtime.as_ref().expect("only the runtime's intrinsics and polls suspend")
    }

    pub fn plan(&self, func: Func) -> &FunctionPlan {
        &self.planning.functions[func as usize]
    }

    pub fn survey(&self, func: Func) -> &Survey {
        &self.surveys[func as usize]
    }

    pub fn has_debug_info(&self) -> bool {
        !self.strip && self.module.section(".debug_info").is_some()
    }

    /// Whether the function's own locals and linear frame need no scanning.
    pub fn publishes_roots(&self, func: Func) -> bool {
        self.runtime().flags & ROOTS_PUBLISHED != 0 && self.module.role(func) != Role::Library
    }

    /// Whether its saved frame must be resumed even to let an exception through: it may catch the
    /// exception, or have references in the side tables to release.
    pub fn attends_throws(&self, func: Func) -> bool {
        let survey = self.survey(func);
        self.planning.has_exceptions && (survey.has_exceptions || survey.holds_references())
    }
}
