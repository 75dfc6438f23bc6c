//! Decides which of the runtime's optional [parts](cowrt_abi::part) a module has, and drops the
//! functions that cannot run.

use std::collections::HashSet;

use cowrt_abi::image::{BARRIERS, ROOTS_PUBLISHED};
use cowrt_abi::part;
use wasm_encoder::Instruction::I32Const;

use crate::Options;
use crate::analysis::Survey;
use crate::input::intrinsic::Intrinsic;
use crate::input::{Module, Runtime};
use crate::ir::{Call, Op, Transfer};
use crate::lift::Lifted;
use crate::symbols::Func;

/// Every function as it was lifted, with its survey.
pub struct Program<'p, 'a> {
    pub module: &'p Module<'a>,
    pub runtime: Option<&'p Runtime<'a>>,
    pub surveys: Vec<Survey>,
    pub lifted: Vec<Option<Lifted<'a>>>,
}

impl Program<'_, '_> {
    /// Returns the parts that are kept. While one is decided, the tests of all later ones may still go
    /// either way, so no call that links it is overlooked.
    pub fn prune(&mut self, options: &Options) -> Vec<&'static str> {
        let (mut parts, is_promised) = (Vec::new(), self.module.promises & BARRIERS != 0);
        for &part in part::ALL {
            let is_link = |&func: &Func| self.module.intrinsic(func) == Some(Intrinsic::Link(part));
            let has = |part| parts.contains(&part);
            let is_linked = match part {
                part::observing::NAME => !options.no_observe,
                part::references::NAME => self.surveys.iter().any(|it| it.holds_references),
                part::imports::NAME => self.module.calls_host(),
                part::escaping_exceptions::NAME => options.exceptions_escape,
                part::canonical::NAME => !self.module.canonical.is_empty(),
                part::tasks::NAME => {
                    self.runtime.is_some_and(|it| it.hooks.async_calls().is_some())
                }
                part::only_task::NAME => self.module.is_async_command(),
                // A Rust guest's task is never ended from outside.
                part::orphans::NAME => {
                    self.module.is_rust && self.module.shares_addresses() && !has(part::tasks::NAME)
                }
                part::collector::NAME if has(part::orphans::NAME) => true,
                part::roots_promise::NAME => self.module.promises & ROOTS_PUBLISHED != 0,
                part::barriers_promise::NAME => is_promised && !self.module.is_rust,
                part::write_barrier::NAME => {
                    has(part::barriers_promise::NAME)
                        || has(part::collector::NAME)
                            && self.module.knows_its_runtime()
                            && !options.no_barrier
                }
                part::inserted_barrier::NAME => {
                    has(part::write_barrier::NAME)
                        && !has(part::barriers_promise::NAME)
                        && self.module.knows_its_runtime()
                }
                part::large_statics::NAME => {
                    has(part::inserted_barrier::NAME)
                        && self.module.large_variables().next().is_some()
                }
                part::host_writes::NAME => {
                    // A host cannot know where the safe API keeps its pointers.
                    let may_write =
                        !self.module.is_rust || has(part::raw_objects::NAME) && !is_promised;
                    has(part::inserted_barrier::NAME) && may_write && self.module.shares_addresses()
                }
                part::collecting_malloc::NAME => {
                    has(part::collector::NAME) && !self.module.has_promised_code()
                }
                _ => self.reachable().iter().any(is_link),
            };
            parts.extend(is_linked.then_some(part));
            self.fold_tests(part, is_linked);
        }
        let reachable = self.reachable();
        for (func, (survey, lifted)) in (0..).zip(self.surveys.iter_mut().zip(&mut self.lifted)) {
            if !reachable.contains(&func) {
                (*survey, *lifted) = Default::default();
            }
        }
        parts
    }

    fn reachable(&self) -> HashSet<Func> {
        let module = self.module;
        let mut pending: Vec<Func> = [&module.entries[..], &module.referenced].concat();
        pending.extend(self.runtime.iter().flat_map(|runtime| runtime.hooks.kept()));
        pending.extend(module.entries.iter().filter_map(|func| module.stand_ins.get(func)));
        let mut reached: HashSet<Func> = pending.iter().copied().collect();
        while let Some(func) = pending.pop() {
            let Survey { calls, references, .. } = &self.surveys[func as usize];
            let named = calls.iter().map(|call| call.callee).chain(references.iter().copied());
            pending.extend(named.filter(|&func| reached.insert(func)));
        }
        reached
    }

    fn fold_tests(&mut self, part: &'static str, is_linked: bool) {
        let is_test = |func| self.module.intrinsic(func) == Some(Intrinsic::Test(part));
        let stack_pointer = self.runtime.and_then(|runtime| runtime.stack_pointer);
        for (survey, lifted) in self.surveys.iter_mut().zip(&mut self.lifted) {
            let has_test = survey.calls.iter().any(|call| is_test(call.callee));
            let Some(lifted) = lifted.as_mut().filter(|_| has_test) else { continue };
            // A call in a `try` has an edge to the handler, so it is left for `transform`.
            for block in lifted
                .function
                .blocks
                .iter_mut()
                .filter(|block| !matches!(block.exit.transfer, Transfer::Catch))
            {
                for inst in &mut block.insts {
                    if inst.call().and_then(Call::function).is_some_and(is_test) {
                        inst.op = Op::Wasm(I32Const(is_linked.into()));
                    }
                }
            }
            lifted.function.fold_branches();
            *survey = Survey::of(self.module, lifted, stack_pointer);
        }
    }
}
