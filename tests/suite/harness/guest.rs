//! A built guest, and the engines that run it.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use wasmparser::{Validator, WasmFeatures};

use super::tools::{cc_with, cowrt};
use super::{Clang, Outcome, execute, installed, repository, scratch};

#[derive(Clone, Copy)]
pub enum Engine {
    /// `cowrt run`.
    Wasmtime,
    /// Stock `node:wasi`.
    Node,
    /// Node, with a clock that only the guest moves. It prints `host_waits N`.
    VirtualClock,
    /// The same clock, under a host that drives the guest in short slices.
    Attached,
    /// The npm package, on a Node that has memory64.
    Package,
    /// The same, with a clock that only the guest moves.
    PackageOnVirtualClock,
    /// Node, with mock clients behind WASI's sockets.
    Sockets,
    /// Stock Wasmer.
    Wasmer,
}

/// The engines that users have.
pub const ENGINES: [Engine; 2] = [Engine::Wasmtime, Engine::Node];

/// `scripts/test` finds or installs one.
pub fn node_with_memory64() -> std::ffi::OsString {
    std::env::var_os("NODE_WITH_MEMORY64").unwrap_or("node".into())
}

/// A module that has been validated.
pub struct Guest {
    path: PathBuf,
    limit: Duration,
}

impl Guest {
    /// Builds a guest with `cowrt cc`. Paths start from `tests/guests/`; the first is its name.
    #[track_caller]
    pub fn build(args: &[&str]) -> Self {
        Self::build_with(Clang::Usual, args)
    }

    #[track_caller]
    pub fn build_with(clang: Clang, args: &[&str]) -> Self {
        let name = Path::new(args[0]).file_stem().unwrap().display();
        // Tests run at once, so each has its own files.
        let test = std::thread::current();
        let key = BuildHasherDefault::<DefaultHasher>::new().hash_one((test.name(), clang, args));
        let path = scratch(&format!("{name}-{:08x}.wasm", key as u32));
        cc_with(clang, &[&["-Wall", "-Wextra", "-Werror"], args].concat(), &path);
        let is_wide = args.iter().any(|arg| arg.starts_with("--target=wasm64"));
        Self::validated(path, if is_wide { WasmFeatures::MEMORY64 } else { WasmFeatures::empty() })
    }

    /// This guest after `wasm-opt -O3`.
    pub fn optimised(&self) -> Self {
        let path = self.path.with_extension("opt.wasm");
        let mut command = Command::new(repository().join("node_modules/.bin/wasm-opt"));
        command.arg("-O3").arg(&self.path).arg("-o").arg(&path);
        execute(&mut command, Duration::from_secs(600)).output();
        Self::validated(path, WasmFeatures::empty())
    }

    /// A module that was built in some other way.
    pub fn at(path: PathBuf) -> Self {
        Self::validated(path, WasmFeatures::empty())
    }

    /// Nothing later than WebAssembly 2.0 may be needed, so that any engine in use can run it.
    fn validated(path: PathBuf, extra: WasmFeatures) -> Self {
        let mut validator = Validator::new_with_features(WasmFeatures::WASM2 | extra);
        if let Err(error) = validator.validate_all(&std::fs::read(&path).unwrap()) {
            panic!("{} is not valid: {error}", path.display());
        }
        Self { path, limit: Duration::from_secs(60) }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Gives a big program longer before it is taken to hang.
    pub fn long_running(self) -> Self {
        Self { limit: Duration::from_secs(900), ..self }
    }

    /// Runs it with these `COWRT` settings.
    pub fn run(&self, engine: Engine, settings: &str, args: &[&str]) -> Outcome {
        self.run_with(engine, &[], settings, args)
    }

    /// Runs it with default settings, and has the engine add `memory N bytes` to the output.
    pub fn run_with_stats(&self, engine: Engine) -> Outcome {
        self.run_with(engine, &["--stats"], "", &[])
    }

    fn run_with(&self, engine: Engine, options: &[&str], settings: &str, args: &[&str]) -> Outcome {
        execute(&mut self.command(engine, options, settings, args), self.limit)
    }

    /// The command that runs it. `options` are the engine's.
    pub fn command(
        &self,
        engine: Engine,
        options: &[&str],
        settings: &str,
        args: &[&str],
    ) -> Command {
        let (mut command, runner) = match engine {
            Engine::Wasmtime => (cowrt(), "run"),
            Engine::Node => (Command::new("node"), "scripts/run-node.mjs"),
            Engine::VirtualClock => (Command::new("node"), "tests/hosts/virtual-clock.mjs"),
            Engine::Attached => (Command::new("node"), "tests/hosts/attached.mjs"),
            Engine::Sockets => (Command::new("node"), "tests/hosts/sockets.mjs"),
            Engine::Wasmer => (Command::new(installed("wasmer/bin/wasmer")), "run"),
            Engine::Package | Engine::PackageOnVirtualClock => {
                (Command::new(node_with_memory64()), "tests/hosts/package.mjs")
            }
        };
        command.current_dir(repository()).arg(runner);
        command.args(matches!(engine, Engine::PackageOnVirtualClock).then_some("--virtual-clock"));
        if matches!(engine, Engine::Wasmer) {
            command.env("WASMER_DIR", scratch("wasmer"));
            command.args((!settings.is_empty()).then(|| format!("--env=COWRT={settings}")));
        }
        command.args(options).arg(&self.path).args(args);
        // Node would read these at every start, which takes longer than most cases do.
        command.env_remove("NODE_EXTRA_CA_CERTS");
        if settings.is_empty() {
            command.env_remove("COWRT");
        } else {
            command.env("COWRT", settings);
        }
        command
    }
}
