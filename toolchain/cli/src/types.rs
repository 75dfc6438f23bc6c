//! `cowrt types`: a guest's exports and imports as TypeScript, for the npm package's `load`.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use cowrt_abi::host::{BARE_MODULE, WASI_MODULE, export};
use cowrt_cc::module;
use wasmparser::types::{EntityType, TypesRef};
use wasmparser::{FuncType, ValType, Validator, WasmFeatures};

/// The ways to pass strings with their lengths grow exponentially, so past this many parameters none is checked.
const MOST_PAIRED: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// The module
    input: PathBuf,
    /// Where to write the declarations, such as app.d.ts
    #[arg(short, long, default_value = "-")]
    output: PathBuf,
}

pub fn write(Args { input, output }: Args) -> Result<ExitCode> {
    let types =
        Validator::new_with_features(WasmFeatures::all()).validate_all(&module::read(&input)?);
    let types = types.with_context(|| format!("{} is not valid", input.display()))?;
    module::replace(&output, declare(types.as_ref())?.as_bytes(), 0o666)
        .with_context(|| format!("cannot write {}", output.display()))?;
    Ok(ExitCode::SUCCESS)
}

fn declare(types: TypesRef) -> Result<String> {
    let is_64 = types.memory_count() != 0 && types.memory_at(0).memory64;
    let words = Words(if is_64 { ValType::I64 } else { ValType::I32 });
    let quote = serde_json::to_string::<str>;
    let mut text = String::from(
        "// Written by `cowrt types`. Give it to `load`, as in `load<Guest>(source)`.\n\
         import type { Caller, Data, Handle } from \"cowrt\";\n\n\
         export default interface Guest {\n  exports: {\n",
    );
    for (name, entity) in types.core_exports().into_iter().flatten() {
        if let EntityType::Func(id) = entity
            && export::is_the_programs(name)
        {
            writeln!(text, "    {}: {};", quote(name)?, words.export(types[id].unwrap_func()))?;
        }
    }
    let mut modules = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (from, name, entity) in types.core_imports().into_iter().flatten() {
        let declared = match entity {
            EntityType::Func(id) | EntityType::FuncExact(id) => {
                words.import(types[id].unwrap_func())
            }
            EntityType::Memory(_) => "WebAssembly.Memory".into(),
            EntityType::Table(_) => "WebAssembly.Table".into(),
            EntityType::Global(_) => "WebAssembly.Global | number | bigint".into(),
            EntityType::Tag(_) => "any".into(),
        };
        modules.entry(from).or_default().insert(name, declared);
    }
    modules.remove(cowrt_abi::intrinsic::MODULE);
    text += "  };\n  imports: {\n";
    for (from, imports) in modules {
        // The package has these, and a host may replace any.
        let optional = if matches!(from, WASI_MODULE | BARE_MODULE) { "?" } else { "" };
        writeln!(text, "    {}{optional}: {{", quote(from)?)?;
        for (name, declared) in imports {
            writeln!(text, "      {}{optional}: {declared};", quote(name)?)?;
        }
        text += "    };\n";
    }
    Ok(text + "  };\n}\n")
}

/// Knows the type of an address, where a handle, a string or bytes can go.
#[derive(Clone, Copy)]
struct Words(ValType);

impl Words {
    fn export(self, function: &FuncType) -> String {
        let params = function.params();
        let mut forms = vec![list(params.iter().map(|&ty| self.input(ty, true)))];
        match params.len() {
            ..=MOST_PAIRED => forms.extend(self.paired(params).into_iter().skip(1).map(list)),
            _ => forms.push("unknown[]".into()),
        }
        format!("(...args: {}) => {}", forms.join(" | "), results(function, output, "void"))
    }

    fn import(self, function: &FuncType) -> String {
        let params = function.params().iter().enumerate();
        let params: String =
            params.map(|(index, &ty)| format!(", p{index}: {}", output(ty))).collect();
        let result = results(function, |ty| self.input(ty, true), "unknown");
        format!("(this: Caller{params}) => {result} | PromiseLike<{result}>")
    }

    /// The lists of arguments in which each string or array also stands for its length. The first has none.
    fn paired(self, params: &[ValType]) -> Vec<Vec<String>> {
        let after = |first: String, rest| {
            self.paired(rest).into_iter().map(move |rest| [vec![first.clone()], rest].concat())
        };
        let [first, rest @ ..] = params else { return vec![Vec::new()] };
        let pairs = params.strip_prefix(&[self.0; 2]).map(|rest| after("Data".into(), rest));
        after(self.input(*first, false), rest).chain(pairs.into_iter().flatten()).collect()
    }

    /// What the host may give for a value.
    fn input(self, ty: ValType, takes_data: bool) -> String {
        let truth = if ty == ValType::I32 { " | boolean" } else { "" };
        let address = match (ty == self.0, takes_data) {
            (false, _) => "",
            (true, false) => " | Handle",
            (true, true) => " | Handle | Data",
        };
        format!("{}{truth}{address}", output(ty))
    }
}

/// What the guest gives for a value.
fn output(ty: ValType) -> String {
    match ty {
        ValType::I32 | ValType::F32 | ValType::F64 => "number",
        ValType::I64 => "bigint",
        ValType::V128 => "never",
        ValType::Ref(_) => "any",
    }
    .into()
}

fn results(function: &FuncType, each: impl Fn(ValType) -> String, none: &str) -> String {
    match function.results() {
        [] => none.into(),
        &[one] => each(one),
        many => list(many.iter().copied().map(each)),
    }
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    format!("[{}]", Vec::from_iter(items).join(", "))
}
