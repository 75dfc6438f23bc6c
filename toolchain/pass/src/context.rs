//! All that is known of the module before any function is rewritten.

use anyhow::{Result, ensure};
use cowrt_abi::image::ROOTS_PUBLISHED;
use cowrt_abi::part;
use rayon::prelude::*;

use crate::Options;
use crate::analysis::Survey;
use crate::input::{Module, NO_CROSSING, Runtime, word_of};
use crate::ir::{Call, Callee, Function};
use crate::lift::{Host, Lifted, lift, lift_added};
use crate::numbers::Numbers;
use crate::plan::Role;
use crate::planning::{FunctionPlan, Planning, Program};
use crate::symbols::Func;
use crate::word::Word;

pub struct Context<'a> {
    pub module: Module<'a>,
    /// Without it the pass only lowers exceptions.
    pub runtime: Option<Runtime<'a>>,
    /// One for each function; empty for an import, and for a function that is dropped.
    pub surveys: Vec<Survey>,
    /// The runtime's optional parts that the module has.
    pub parts: Vec<&'static str>,
    pub planning: Planning,
    pub numbers: Numbers,
    /// Nothing that names a function or a source file goes into the output's data.
    pub strip: bool,
    pub verify: bool,
}

/// The IR of each function that is kept, by the function's index.
pub type Functions<'a> = Vec<Option<Function<'a>>>;

/// Works on every function, in parallel.
pub fn for_each<'a, T: Default + Send>(
    functions: &mut Functions<'a>,
    work: impl Fn(Func, &mut Function<'a>) -> T + Sync,
) -> Vec<T> {
    let each = |(func, function): (usize, &mut Option<_>)| {
        function.as_mut().map(|function| work(func as Func, function)).unwrap_or_default()
    };
    functions.par_iter_mut().enumerate().map(each).collect()
}

impl<'a> Context<'a> {
    pub fn new(wasm: &'a [u8], options: &Options) -> Result<(Self, Functions<'a>)> {
        let mut module = Module::parse(wasm)?;
        let runtime = Runtime::find(&mut module)?;
        let read = |func| read_function(&module, runtime.as_ref(), func);
        // Collected first, so that the error reported does not depend on which thread was faster.
        let all: Vec<_> = (0..module.defined().end).into_par_iter().map(read).collect();
        let (surveys, lifted) = all.into_iter().collect::<Result<_>>()?;
        let mut program = Program { module: &module, runtime: runtime.as_ref(), surveys, lifted };
        let parts = program.prune(options);
        let Program { surveys, lifted, .. } = program;
        let functions = lifted.into_iter().map(|lifted| Some(lifted?.function)).collect();
        let hooks = runtime.as_ref().map(|runtime| runtime.hooks);
        let planning = Planning::of(&module, &surveys, hooks, options)?;
        let Options { strip, verify, .. } = *options;
        let numbers = Numbers::default();
        let cx = Context { module, runtime, surveys, parts, planning, numbers, strip, verify };
        Ok((Context { numbers: Numbers::of(&cx, &functions), ..cx }, functions))
    }

    /// The runtime, for code that suspends, which no module without it has.
    pub fn runtime(&self) -> &Runtime<'a> {
        self.runtime.as_ref().expect("only the runtime's intrinsics and polls suspend")
    }

    pub fn word(&self) -> Word {
        word_of(self.runtime.as_ref())
    }

    pub fn plan(&self, func: Func) -> &FunctionPlan {
        &self.planning.functions[func as usize]
    }

    /// Whether the module's direct calls are all the calls of a function, so that they show what its parameters can be.
    pub fn sees_all_calls(&self, func: Func) -> bool {
        let plan = self.plan(func);
        !(plan.address_taken || plan.is_runtime || self.module.entries.contains(&func))
    }

    pub fn survey(&self, func: Func) -> &Survey {
        &self.surveys[func as usize]
    }

    pub fn has_debug_info(&self) -> bool {
        !self.strip && self.module.section(".debug_info").is_some()
    }

    /// Checks a function's IR, if the options ask for that.
    pub fn check(&self, func: Func, function: &Function) {
        if let Some(Err(fault)) = self.verify.then(|| function.verify()) {
            panic!("the pass has broken {}: {fault}\n{function}", self.module.describe(func));
        }
    }

    /// Whether the module can allocate a collected object.
    pub fn collects(&self) -> bool {
        self.parts.contains(&part::collector::NAME)
    }

    /// Whether the collector relies on a write barrier, be it promised or inserted.
    pub fn has_barriers(&self) -> bool {
        self.parts.contains(&part::write_barrier::NAME)
    }

    pub fn inserts_barriers(&self) -> bool {
        self.parts.contains(&part::inserted_barrier::NAME)
    }

    /// Whether the function's own locals and linear frame need no scanning.
    pub fn publishes_roots(&self, func: Func) -> bool {
        self.module.promises & ROOTS_PUBLISHED != 0 && self.module.role(func) != Role::Library
    }

    /// Whether a call [blocks](FunctionPlan::blocks).
    pub fn blocks(&self, call: &Call) -> bool {
        match call.callee {
            Callee::Function(func) => self.plan(func).blocks,
            Callee::Indirect { ty, .. } => {
                self.planning.indirect_blocks[self.module.canonical_types[ty as usize] as usize]
            }
            Callee::Support(_) => call.effects.suspends,
        }
    }
}

fn read_function<'a>(
    module: &Module<'a>,
    runtime: Option<&Runtime<'a>>,
    func: Func,
) -> Result<(Survey, Option<Lifted<'a>>)> {
    if !module.defined().contains(&func) {
        return Ok((Survey::default(), None));
    }
    let host = runtime.and_then(|&Runtime { hooks, memory, .. }| {
        let (shown, component) = (hooks.rust.map(|it| it.shown), hooks.async_calls());
        let shown = shown.filter(|_| component.is_none());
        Some(Host { protocol: hooks.protocol?, shown, component, memory })
    });
    let lifted: Lifted = match module.added(func).zip(host) {
        Some((added, host)) => lift_added(module, func, added, host),
        None => lift(module, runtime, func)?,
    };
    if let Some((_, import)) = module.host_imports.first() {
        ensure!(
            !lifted.swallows_everything || module.role(func) == Role::Library,
            "cannot instrument {}: a `catch_all` that could stop an exception from the import \
             `{import}` is not supported: {NO_CROSSING}",
            module.describe(func)
        );
    }
    let survey = Survey::of(module, &lifted, runtime.and_then(|runtime| runtime.stack_pointer));
    Ok((survey, Some(lifted)))
}
