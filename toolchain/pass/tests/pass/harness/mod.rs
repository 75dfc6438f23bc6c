//! Runs any module with polls everywhere, suspended and resumed at each.

mod merge;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use cowrt_instrument::{Options, instrument_with};
use regex_lite::{Captures, Regex};
use wasmparser::{Validator, WasmFeatures};
use wasmtime::{AsContextMut, Config, Engine, Instance, Module, OptLevel, Store, Val};

pub use merge::{Link, with_runtime};

pub static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
    let mut config = Config::new();
    config
        .cranelift_opt_level(OptLevel::None)
        .parallel_compilation(false)
        .wasm_branch_hinting(true);
    config.wasm_exceptions(true).wasm_wide_arithmetic(true).wasm_custom_page_sizes(true);
    config.cranelift_nan_canonicalization(false).relaxed_simd_deterministic(true);
    Engine::new(&config).unwrap()
});

pub fn wat(text: &str) -> Vec<u8> {
    let buffer = wast::parser::ParseBuffer::new(text).unwrap();
    wast::parser::parse::<wast::Wat>(&buffer).and_then(|mut wat| wat.encode()).unwrap_or_else(
        |mut error| {
            error.set_text(text);
            panic!("{error}")
        },
    )
}

/// Instruments a module that has the test runtime, and checks that no exception handling is left.
pub fn poll_everywhere(linked: &[u8]) -> anyhow::Result<Vec<u8>> {
    let options = Options {
        max_unpolled_operators: 0,
        min_staged_operators: 0,
        verify: true,
        ..Options::default()
    };
    let output = instrument_with(linked, &options)?;
    let features =
        (WasmFeatures::default() - WasmFeatures::EXCEPTIONS) | WasmFeatures::WIDE_ARITHMETIC;
    if let Err(error) = Validator::new_with_features(features).validate_all(&output) {
        panic!(
            "the output is not valid: {error}\nfrom:\n{}",
            wasmprinter::print_bytes(linked).unwrap()
        );
    }
    Ok(output)
}

/// Why a module was refused, without the details and the names that are its own.
pub fn reason(refusal: &anyhow::Error) -> String {
    const NAME: &str = r"function (\d+|`[^`]*`)|(import|tag|through) `[^`]*`";
    let (message, names) = (refusal.root_cause().to_string(), Regex::new(NAME).unwrap());
    let message = names.replace_all(&message, |name: &Captures| {
        format!("{} …", name[0].split(' ').next().unwrap())
    });
    message.split_inclusive("does not support").next().unwrap().into()
}

/// Each reason, with the modules that were refused for it.
pub fn listing(refusals: BTreeMap<String, Vec<String>>) -> String {
    let entry = |(reason, mut modules): (String, Vec<String>)| {
        modules.sort();
        format!("{reason}\n  {}\n", modules.join("\n  "))
    };
    refusals.into_iter().map(entry).collect()
}

/// Reads one of the runtime's globals, or 0 if the instance has no runtime.
pub fn read(mut store: impl AsContextMut, instance: Instance, name: &str) -> i32 {
    let global = instance.get_global(&mut store, &format!("harness.{name}"));
    global.map_or(0, |global| global.get(&mut store).unwrap_i32())
}

/// Sets one of them.
pub fn write(mut store: impl AsContextMut, instance: Instance, name: &str, value: i32) {
    let global = instance.get_global(&mut store, &format!("harness.{name}")).unwrap();
    global.set(&mut store, Val::I32(value)).unwrap();
}

/// An instance of a module that imports nothing, with polls everywhere.
pub fn instantiate(text: &str, link: &Link) -> (Store<()>, Instance) {
    let output = poll_everywhere(&with_runtime(&wat(text), link)).unwrap();
    let mut store = Store::new(&ENGINE, ());
    let instance = Instance::new(&mut store, &Module::new(&ENGINE, output).unwrap(), &[]).unwrap();
    (store, instance)
}

/// Why the runtime trapped.
pub const UNCAUGHT: i32 = 1;
pub const OVERFLOW: i32 = 2;
