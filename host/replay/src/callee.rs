//! The functions through which control enters and leaves a guest.

use cowrt_abi::host::export;

use crate::system::SystemCall;

/// The wasm types that a recording can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names are wasm's")]
pub enum Number {
    I32,
    I64,
    F32,
    F64,
}

/// An export or an import.
pub struct Callee {
    pub(crate) name: String,
    /// The types of its parameters.
    pub params: Vec<Number>,
    /// The types of its results.
    pub results: Vec<Number>,
    pub(crate) system: Option<SystemCall>,
    is_tool: bool,
}

impl Callee {
    /// Describes an export.
    pub fn export(name: String, params: Vec<Number>, results: Vec<Number>) -> Self {
        let is_recorded = export::ALL.contains(&&*name)
            && ![export::BACKTRACE, export::OBSERVE].contains(&&*name);
        let is_tool = name.starts_with(export::PREFIX) && !is_recorded;
        Self { name, params, results, system: None, is_tool }
    }

    /// Describes an import, whose name has the form `module.name`.
    pub fn import(name: String, params: Vec<Number>, results: Vec<Number>) -> Self {
        Self { system: SystemCall::find(&name), name, params, results, is_tool: false }
    }

    /// Whether it is an import of WASI or of `cowrt_host`, whose writes to memory are known.
    pub fn is_system(&self) -> bool {
        self.system.is_some()
    }

    /// Whether it is an export that the runtime has for tools. Calls of those are not recorded.
    pub fn is_tool(&self) -> bool {
        self.is_tool
    }
}
