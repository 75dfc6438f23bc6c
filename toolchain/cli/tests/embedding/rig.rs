//! Builds the guests in `tests/guests/embedding/`, and runs each in every way.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::time::Duration;

use cowrt_wasmtime::wasmtime::{Engine, Linker, Module, Store};
use cowrt_wasmtime::wasmtime_wasi::WasiCtxBuilder;
use cowrt_wasmtime::{CowrtCtx, CowrtView, Guest, GuestError, Options, PassAs, Value};

pub static ENGINE: LazyLock<Engine> =
    LazyLock::new(|| Engine::new(&cowrt_wasmtime::config()).unwrap());

/// Without epochs, so only a poll can stop a guest.
pub static STOCK_ENGINE: LazyLock<Engine> = LazyLock::new(Engine::default);

pub const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// A store's data that is more than the library's context.
pub struct State {
    pub cowrt: CowrtCtx,
    pub log: Vec<i32>,
}

impl CowrtView for State {
    fn cowrt(&mut self) -> &mut CowrtCtx {
        &mut self.cowrt
    }
}

pub type App = Store<State>;

/// A guest, and how it is to be run.
#[derive(Clone)]
pub struct Rig {
    pub module: Module,
    pub linker: Linker<State>,
    pub options: Options,
    pub settings: &'static str,
}

/// `source` starts from the directory of the guests. Each module is built once.
pub fn build(engine: &Engine, source: &str, flags: &str) -> Module {
    type Built = HashMap<(bool, String), Arc<OnceLock<Module>>>;
    static BUILT: LazyLock<Mutex<Built>> = LazyLock::new(Mutex::default);
    let key = (engine.get_epoch_interruption(), format!("{source} {flags}"));
    let module = BUILT.lock().unwrap().entry(key).or_default().clone();
    let compile = || {
        let directory = tempfile::tempdir().unwrap();
        let output = directory.path().join("guest.wasm");
        let mut cc = Command::new(env!("CARGO_BIN_EXE_cowrt"));
        cc.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/guests/embedding"));
        cc.args(["cc", "-Wall", "-Wextra", "-Werror", source]).args(flags.split(' '));
        cc.args((source != "command.c").then_some("-mexec-model=reactor"));
        assert!(cc.arg("-o").arg(&output).status().unwrap().success());
        Module::from_file(engine, output).unwrap()
    };
    module.get_or_init(compile).clone()
}

/// Tests a guest at both levels, plain and under stress, on a virtual clock.
pub fn each(source: &str, test: impl Fn(Rig)) {
    for level in ["-O0", "-O2"] {
        for settings in ["", "gcstress=1", "quantum=1", "gcstress=1,quantum=1"] {
            println!("{source} {level} COWRT={settings}");
            test(Rig { settings, ..Rig::new(build(&ENGINE, source, level)) });
        }
    }
}

impl Rig {
    pub fn without_runtime(engine: &Engine) -> Self {
        Self::new(build(engine, "plain.c", "-O2 --no-pass"))
    }

    pub fn new(module: Module) -> Self {
        let mut linker = Linker::new(module.engine());
        cowrt_wasmtime::add_to_linker(&mut linker).unwrap();
        let options = Options { virtual_clock: true, ..Options::default() };
        Self { module, linker, options, settings: "" }
    }

    /// The guest at `-O2` with default settings, for what is long or does not depend on them.
    pub fn of(source: &str) -> Self {
        Self::new(build(&ENGINE, source, "-O2"))
    }

    pub fn of_text(text: &str) -> Self {
        let buffer = wast::parser::ParseBuffer::new(text).unwrap();
        let wasm = wast::parser::parse::<wast::Wat>(&buffer).unwrap().encode().unwrap();
        Self::new(Module::new(&ENGINE, wasm).unwrap())
    }

    #[track_caller]
    pub fn start(&self) -> App {
        self.try_start(&mut WasiCtxBuilder::new()).unwrap()
    }

    /// Imports that the test has not defined trap.
    pub fn try_start(&self, wasi: &mut WasiCtxBuilder) -> Result<App, GuestError> {
        let cowrt = CowrtCtx::with_wasi(self.options, wasi.env("COWRT", self.settings));
        let mut store = Store::new(self.module.engine(), State { cowrt, log: Vec::new() });
        let mut linker = self.linker.clone();
        linker.define_unknown_imports_as_traps(&self.module).unwrap();
        cowrt_wasmtime::instantiate(&mut store, &linker, &self.module)?;
        Ok(store)
    }
}

/// Calls by name.
pub trait ByName: Guest {
    fn call<P: Value + PassAs<P>, R: Value>(&mut self, name: &str, p: P) -> Result<R, GuestError> {
        self.export::<P, R>(name)?.call(self.as_context_mut(), p)
    }

    /// An export that takes nothing, gives a count and does not wait.
    #[track_caller]
    fn count(&mut self, name: &str) -> i32 {
        self.export::<(), i32>(name).unwrap().try_call(self.as_context_mut(), ()).unwrap()
    }

    /// An export that gives nothing.
    fn run<P: Value + PassAs<P>>(&mut self, name: &str, arguments: P) -> Result<(), GuestError> {
        self.call(name, arguments)
    }
}

impl<S: Guest> ByName for S {}

/// Runs a test in a runtime with one thread, whose order of tasks does not vary.
pub fn in_tokio<F: Future>(test: F) -> F::Output {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(test)
}

/// Checks that an outcome is an error of this pattern.
macro_rules! fails {
    ($outcome:expr, $pattern:pat $(if $guard:expr)?) => {{
        #[allow(unused_imports)]
        use cowrt_wasmtime::GuestError::*;
        match $outcome.map(drop) {
            Err($pattern) $(if $guard)? => {}
            other => panic!("not {}: {other:?}", stringify!($pattern)),
        }
    }};
}
pub(crate) use fails;
