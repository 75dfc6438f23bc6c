//! The input module: parsed, validated, and refused by name if the pass cannot take it.

pub mod component;
mod features;
pub mod image;
pub mod intrinsic;
pub mod names;
pub mod retype;
mod runtime;
mod sections;
mod shared_table;

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use cowrt_abi as abi;
use wasm_encoder::{FuncType, ValType};
use wasmparser::{
    FuncToValidate, FuncValidator, FunctionBody, Parser, ValidPayload, Validator,
    ValidatorResources,
};

pub use features::explain_invalid;
pub use runtime::{Runtime, word_of};
pub use shared_table::SharedTable;

use crate::plan::{self, Plan, Role};
use crate::symbols::Func;
use crate::word::Word;
use intrinsic::Intrinsic;
use names::Names;

/// The custom section that marks the pass's output.
pub const INSTRUMENTED_SECTION: &str = "cowrt.instrumented";

pub const NO_CROSSING: &str =
    "exceptions are lowered to plain code, so they cannot cross the module's boundary";

pub struct Body<'a> {
    pub code: FunctionBody<'a>,
    unchecked: FuncToValidate<ValidatorResources>,
}

impl Body<'_> {
    /// A validator that has read the locals, to be stepped through the operators for their types.
    pub fn validator(&self) -> Result<FuncValidator<ValidatorResources>> {
        let unchecked =
            FuncToValidate { resources: self.unchecked.resources.clone(), ..self.unchecked };
        let mut validator = unchecked.into_validator(Default::default());
        validator.read_locals(&mut self.code.get_binary_reader())?;
        Ok(validator)
    }
}

/// A function that the pass adds, and then rewrites like any other.
#[derive(Clone, Copy)]
pub enum Added {
    /// The [stand-in](crate::lift::stand_in) of this import.
    StandIn(Func),
    /// The [gateway](SharedTable) for this canonical type.
    Gateway(u32),
    /// The stand-in of an import by which a component makes or answers async calls.
    Builtin(Func, component::Builtin),
    /// What an async export runs: its function, and then its callback for each event.
    Task { lift: Func, callback: Func },
}

/// An import or export through which the host can get at one of the module's functions.
#[derive(Clone, Copy)]
pub struct Sharing<'a> {
    pub name: &'a str,
    /// Its index, if it is a table of the module's own.
    pub own_table: Option<u32>,
}

/// An active data segment at a constant address.
pub struct Segment<'a> {
    pub index: u32,
    pub memory: u32,
    pub address: u64,
    pub data: &'a [u8],
    pub file_offset: usize,
}

#[derive(Default)]
pub struct Module<'a> {
    pub bytes: &'a [u8],
    pub types: Vec<FuncType>,
    /// For each type, the first that equals it.
    pub canonical_types: Vec<u32>,
    pub function_types: Vec<u32>,
    /// One for each imported function.
    pub imports: Vec<Option<Intrinsic>>,
    pub bodies: Vec<Body<'a>>,
    /// Each global's type, and whether it is mutable.
    pub globals: Vec<(ValType, bool)>,
    /// The integers that globals start as.
    pub global_constants: HashMap<u32, u64>,
    pub memories: Vec<Word>,
    /// Each table's index type, and its element type.
    pub tables: Vec<(Word, ValType)>,
    /// Each tag's type.
    pub tags: Vec<u32>,
    /// Exported functions, and the start function.
    pub entries: Vec<Func>,
    pub exports: Vec<(&'a str, Func)>,
    /// The exports that name another function in the output.
    pub redirected: HashMap<&'a str, Func>,
    /// It makes or takes a component's async calls.
    pub is_async: bool,
    /// The imports that are [the runtime's own](abi::component::OWN_PREFIX).
    pub own_imports: Vec<Func>,
    /// The entries that are [the Canonical ABI's own](abi::host::CANONICAL_PREFIXES).
    pub canonical: Vec<Func>,
    /// The export `_start`.
    pub command: Option<Func>,
    /// Functions named by element segments and initialisers.
    pub referenced: Vec<Func>,
    /// The functions that active segments put in tables, by table and slot.
    pub slots: HashMap<(u32, u64), Func>,
    /// The types of the tables that it does not import.
    pub own_tables: HashMap<u32, wasm_encoder::TableType>,
    /// All but those that a `shared_table` serves.
    pub sharings: Vec<Sharing<'a>>,
    pub shared_table: Option<SharedTable>,
    /// These follow the module's own functions.
    pub added: Vec<Added>,
    /// The imported functions that may throw or wait, as the system's and the intrinsics do not.
    pub host_imports: Vec<(Func, &'a str)>,
    /// WASI's functions that may write addresses to memory.
    pub readers: HashMap<Func, Reader>,
    /// The function that [stands in](crate::lift::stand_in) for each of those.
    pub stand_ins: HashMap<Func, Func>,
    /// The imports that are among [`BLOCKING_CALLS`](cowrt_abi::host::BLOCKING_CALLS), each with its place there.
    pub blocking_imports: HashMap<Func, usize>,
    pub segments: Vec<Segment<'a>>,
    pub names: Names<'a>,
    pub custom: Vec<(&'a str, &'a [u8])>,
    pub plan: Option<Plan>,
    /// It uses the safe Rust API, and so was compiled together with its runtime.
    pub is_rust: bool,
    /// The image record's flags for what the plan promises or, in a module that was linked elsewhere,
    /// what it promises for itself as a whole.
    pub promises: u32,
    /// The offset of the code section's contents, which debug information counts from.
    pub code_offset: usize,
    pub data_segments: u32,
    /// In the pass's output, this is the trace table.
    pub last_passive_data: Option<&'a [u8]>,
}

impl<'a> Module<'a> {
    /// Reads and validates all but the function bodies.
    pub fn read_sections(bytes: &'a [u8]) -> Result<Self> {
        features::check_preamble(bytes)?;
        let mut module = Module { bytes, ..Module::default() };
        let mut validator = Validator::new_with_features(features::ACCEPTED);
        for payload in Parser::new(0).parse_all(bytes) {
            let payload = payload?;
            if let ValidPayload::Func(unchecked, code) = validator.payload(&payload)? {
                module.bodies.push(Body { code, unchecked });
            }
            module.read(payload)?;
        }
        Ok(module)
    }

    /// Reads the pass's input. Its function bodies are validated as they are lifted.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let mut module = Self::read_sections(bytes)?;
        let mut first = HashMap::new();
        module.canonical_types =
            (0..).zip(&module.types).map(|(i, ty)| *first.entry(ty).or_insert(i)).collect();
        ensure!(
            module.section("linking").is_none(),
            "this is an object file, not a linked module: give it to `cowrt link`"
        );
        ensure!(
            module.section("dylink.0").is_none(),
            "dynamic linking is not supported: link the module statically"
        );
        ensure!(
            module.section(INSTRUMENTED_SECTION).is_none(),
            "this module is already instrumented"
        );
        let plan = module.section(plan::SECTION).map(|data| Plan::parse(data, module.bodies.len()));
        module.plan = plan.transpose()?;
        module.is_rust =
            module.plan.is_none() && module.imports.contains(&Some(Intrinsic::FindsUnaligned));
        let words = module.section(abi::object::SECTION).unwrap_or_default();
        if let Some(other) = abi::object::other_version(&String::from_utf8_lossy(words)) {
            anyhow::bail!("{other}");
        }
        let says = |promise: &str| {
            words.split(u8::is_ascii_whitespace).any(|word| word == promise.as_bytes())
        };
        let (roots, barriers) = match &module.plan {
            Some(plan) => (plan.roots_published, plan.barriers),
            None => (says(abi::object::PROMISES_ROOTS), says(abi::object::PROMISES_BARRIERS)),
        };
        module.promises = (u32::from(roots) * abi::image::ROOTS_PUBLISHED)
            | (u32::from(barriers) * abi::image::BARRIERS);
        Ok(module)
    }

    /// The first custom section of this name.
    pub fn section(&self, name: &str) -> Option<&'a [u8]> {
        self.custom.iter().find(|section| section.0 == name).map(|section| section.1)
    }

    /// The functions that have a body.
    pub fn defined(&self) -> std::ops::Range<Func> {
        self.imports.len() as Func..self.function_types.len() as Func
    }

    pub fn body(&self, func: Func) -> &Body<'a> {
        &self.bodies[func as usize - self.imports.len()]
    }

    pub fn signature(&self, func: Func) -> &FuncType {
        &self.types[self.function_types[func as usize] as usize]
    }

    pub fn intrinsic(&self, func: Func) -> Option<Intrinsic> {
        self.imports.get(func as usize).copied().flatten()
    }

    /// The function that runs when `caller` names `callee`.
    pub fn callee(&self, caller: Func, callee: Func) -> Func {
        self.stand_ins.get(&callee).copied().filter(|&each| each != caller).unwrap_or(callee)
    }

    /// What a function is, unless it is the input's.
    pub fn added(&self, func: Func) -> Option<Added> {
        Some(self.added[(func as usize).checked_sub(self.imports.len() + self.bodies.len())?])
    }

    fn add_function(&mut self, added: Added, ty: u32, name: &'a str) -> Func {
        let func = self.defined().end;
        self.added.push(added);
        self.function_types.push(ty);
        self.names.functions.insert(func, name);
        self.names.runtime.insert(func);
        self.plan.iter_mut().for_each(|plan| plan.roles.push(Role::Library));
        func
    }

    fn add_type(&mut self, ty: FuncType) -> u32 {
        self.types.iter().position(|other| *other == ty).unwrap_or_else(|| {
            self.canonical_types.push(self.types.len() as u32);
            self.types.push(ty);
            self.types.len() - 1
        }) as u32
    }

    pub fn canonical_type(&self, func: Func) -> u32 {
        self.canonical_types[self.function_types[func as usize] as usize]
    }

    /// Whether it calls functions of the host's, which may wait or call back.
    pub fn calls_host(&self) -> bool {
        !self.host_imports.is_empty()
            || self.shared_table.as_ref().is_some_and(SharedTable::can_grow)
    }

    /// The type of the bodies that the intrinsic `catch` calls, if the module has any function of it.
    pub fn body_type(&self, catch: Func) -> Option<u32> {
        let word = &self.signature(catch).params()[..1];
        let is_body = |ty: &FuncType| ty.params() == word && ty.results().is_empty();
        self.types.iter().position(is_body).map(|index| index as u32)
    }

    pub fn role(&self, func: Func) -> Role {
        let defined = (func as usize).checked_sub(self.imports.len());
        match (&self.plan, defined) {
            (_, None) => Role::Library,
            (None, _) if self.names.runtime.contains(&func) => Role::Library,
            (None, _) if self.promises != 0 && !self.is_rust => Role::Promised,
            (None, _) => Role::Application,
            (Some(plan), Some(index)) => plan.roles[index],
        }
    }

    /// Whether the runtime's code can be told from the program's, which takes a plan or the marks
    /// of a Rust guest's.
    pub fn knows_its_runtime(&self) -> bool {
        self.is_rust || self.plan.as_ref().is_some_and(|plan| !plan.runtime.is_empty())
    }

    /// Whether the link took a function from cowrt's runtime.
    pub fn is_runtime(&self, func: Func) -> bool {
        let index = (func as usize).checked_sub(self.imports.len());
        self.plan.as_ref().zip(index).is_some_and(|(plan, it)| plan.runtime.contains(&(it as u32)))
    }

    /// The program's writable variables that get cards, in rising order.
    pub fn large_variables(&self) -> impl Iterator<Item = Range<u64>> {
        /// A pause reads this much in a few microseconds.
        const LEAST_BYTES: u32 = 32 << 10;
        let variables = self.plan.iter().flat_map(|plan| &plan.variables);
        let large = variables.filter(|variable| variable.1 >= LEAST_BYTES);
        large.map(|&(address, bytes)| address.into()..u64::from(address) + u64::from(bytes))
    }

    /// Whether any of the program's code has made a promise, and so relies on where safepoints are.
    pub fn has_promised_code(&self) -> bool {
        self.promises != 0 && !self.is_rust
            || self.defined().any(|func| self.role(func) == Role::Promised)
    }

    /// Whether the host has imports or exports through which it can learn an address, and so may store
    /// a pointer itself.
    pub fn shares_addresses(&self) -> bool {
        let is_main = |func| {
            self.is_rust
                && self.names.functions.get(&func).is_some_and(|it| it.ends_with("main_void"))
        };
        self.calls_host() || self.entries.iter().any(|&it| Some(it) != self.command && !is_main(it))
    }

    /// A function's name, or its index if it has none.
    pub fn name(&self, func: Func) -> String {
        self.names.functions.get(&func).map_or_else(|| func.to_string(), |&name| name.to_owned())
    }

    /// A function as an error names it.
    pub fn describe(&self, func: Func) -> String {
        match self.names.functions.get(&func) {
            Some(name) => format!("function `{name}`"),
            None => format!("function {func}"),
        }
    }

    /// The global that the linear stack's top is kept in, if there is one.
    pub fn stack_pointer(&self, word: Word) -> Result<Option<u32>> {
        let fits = |global: &u32| self.globals.get(*global as usize) == Some(&(word.ty(), true));
        if let Some(global) = self.names.globals.get("__stack_pointer") {
            return Some(*global)
                .filter(fits)
                .map(Some)
                .context("the global `__stack_pointer` is not a mutable address");
        }
        let mut candidates = (0..self.globals.len() as u32).filter(fits);
        let only = candidates.next();
        ensure!(
            candidates.next().is_none(),
            "cannot tell which global is the stack pointer: keep the name section (strip the \
             module after the pass, not before), or export `__stack_pointer`"
        );
        Ok(only)
    }
}

/// What a function of WASI's writes.
#[derive(Clone, Copy)]
pub enum Reader {
    /// It fills the buffers that its second argument lists, and gives the count of bytes through the
    /// argument with this number.
    Buffers { count: usize },
    /// It fills its first argument with the addresses of strings.
    List,
    /// It fills its second argument with events, each with a word of the program's, and gives their count
    /// through the fourth.
    Events,
}
