//! The imports and exports by which a module makes and takes a component's async calls, under the names that
//! `wit-component` gives them.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use cowrt_abi::component::{Hook, MOST_ARGUMENTS};
use wasm_encoder::FuncType;
use wasm_encoder::ValType::I32;

use super::{Added, Module};
use crate::symbols::Func;

const LIFT: &str = "[async-lift]";
const LOWER: &str = "[async-lower]";
const CALLBACK: &str = "[callback]";

/// The function by which wit-bindgen's futures find the task that is polling them.
const EXECUTOR: &str = "wasip3_task_set";

/// The runtime's function for each [`Hook`].
#[derive(Clone, Copy)]
pub struct Hooks(pub [Func; Hook::COUNT]);

impl std::ops::Index<Hook> for Hooks {
    type Output = Func;

    fn index(&self, hook: Hook) -> &Func {
        &self.0[hook as usize]
    }
}

/// An import that the runtime must know of.
#[derive(Clone, Copy)]
pub enum Builtin {
    /// An async-lowered function.
    Call,
    Copy {
        is_read: bool,
    },
    /// It cancels a call, a read or a write.
    Cancel,
    Drop,
    /// `task.return` or `task.cancel`.
    Resolve,
}

/// Whether an import or an export has a name that only a module with async calls has.
pub fn is_async(name: &str) -> bool {
    name.starts_with(LIFT) || name.starts_with(LOWER)
}

fn replacement(name: &str) -> Option<Hook> {
    Some(match name.strip_prefix("[cancellable]").unwrap_or(name) {
        "[waitable-set-new]" => Hook::NewSet,
        "[waitable-set-drop]" => Hook::DropSet,
        "[waitable-set-wait]" => Hook::Wait,
        "[waitable-set-poll]" => Hook::Poll,
        "[waitable-join]" => Hook::Join,
        "[context-get-0]" => Hook::GetContext,
        "[context-set-0]" => Hook::SetContext,
        "[thread-yield]" => Hook::Yield,
        _ => return None,
    })
}

fn builtin(name: &str) -> Result<Option<Builtin>> {
    let lowered = name.strip_prefix(LOWER);
    let tag = lowered.unwrap_or(name).strip_prefix('[').and_then(|rest| rest.split(']').next());
    let words = Vec::from_iter(tag.unwrap_or_default().split('-'));
    Ok(match words[..] {
        ["subtask" | "stream" | "future", "cancel", ..] => {
            ensure!(lowered.is_none(), "`{name}` is not supported: cancel without {LOWER}");
            Some(Builtin::Cancel)
        }
        ["subtask" | "stream" | "future", "drop", ..] => Some(Builtin::Drop),
        ["stream" | "future", way, ..] => lowered.map(|_| Builtin::Copy { is_read: way == "read" }),
        ["task", "return" | "cancel"] => Some(Builtin::Resolve),
        _ => lowered.map(|_| Builtin::Call),
    })
}

impl Builtin {
    fn fits(self, ty: &FuncType) -> bool {
        let (params, results) = (ty.params(), ty.results());
        match self {
            Self::Call => params.len() <= MOST_ARGUMENTS && results == [I32],
            Self::Copy { .. } => params.starts_with(&[I32, I32]) && results == [I32],
            Self::Cancel => params == [I32] && results == [I32],
            Self::Drop => params == [I32],
            Self::Resolve => true,
        }
    }
}

impl Module<'_> {
    /// Whether its only async export is that of a WASI command.
    pub fn is_async_command(&self) -> bool {
        let lifted = Vec::from_iter(self.exports.iter().filter_map(|it| it.0.strip_prefix(LIFT)));
        matches!(lifted[..], [name] if name.starts_with("wasi:cli/run@"))
    }

    /// Gives the built-ins their stand-ins, and each async export the function that runs its callbacks.
    pub(super) fn add_async_calls(&mut self, hooks: Hooks) -> Result<()> {
        for (import, name) in self.host_imports.clone() {
            let wrong = || format!("the import `{name}` has the wrong type");
            if let Some(hook) = replacement(name) {
                ensure!(self.signature(import) == self.signature(hooks[hook]), wrong());
                self.stand_ins.insert(import, hooks[hook]);
            } else if let Some(builtin) = builtin(name)? {
                ensure!(builtin.fits(self.signature(import)), wrong());
                let ty = self.function_types[import as usize];
                let stand_in = self.add_function(Added::Builtin(import, builtin), ty, name);
                self.stand_ins.insert(import, stand_in);
            }
        }
        let swap = hooks[Hook::SwapExecutor];
        let executor = self.names.functions.iter().find(|(_, name)| **name == EXECUTOR);
        let executor = executor.filter(|it| self.signature(*it.0) == self.signature(swap));
        self.stand_ins.extend(executor.map(|(&func, _)| (func, swap)));

        let exports = HashMap::<&str, Func>::from_iter(self.exports.iter().copied());
        for (name, lift) in self.exports.clone().into_iter().filter(|it| it.0.starts_with(LIFT)) {
            let (&callback_name, &callback) = exports
                .get_key_value(&*format!("{CALLBACK}{name}"))
                .with_context(|| format!("the export `{name}` has no callback"))?;
            ensure!(
                self.signature(lift).results() == [I32]
                    && self.signature(callback) == self.signature(hooks[Hook::Resume]),
                "the export `{name}` or its callback has the wrong type"
            );
            let ty = self.function_types[lift as usize];
            let task = self.add_function(Added::Task { lift, callback }, ty, name);
            for func in [lift, callback] {
                self.entries.iter().position(|&it| it == func).map(|at| self.entries.remove(at));
            }
            self.entries.push(task);
            self.redirected.extend([(name, task), (callback_name, hooks[Hook::Resume])]);
        }
        Ok(())
    }
}
