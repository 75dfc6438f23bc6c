//! The link step: wasm-ld, then the plan, then the pass.
//!
//! All work happens in a scratch directory, and the output is written last, once it is valid. A
//! program that uses nothing of cowrt is linked with no runtime, and goes through the pass only to
//! have its exceptions and atomic operators lowered. Starting a thread counts as a use. So does an import
//! from the host, since it may wait, and a function for threads that the sysroot lacks.

mod args;
mod emscripten;
mod entry;
mod imports;
mod inputs;
mod map;
mod plan;
mod polls;
mod private;
mod relocations;
mod setjmp;
mod signatures;
mod statics;
pub mod strip;
mod support;
mod thread_locals;
mod undefined;

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use cowrt_abi::{image, object::SECTION, stack};

use crate::object::Object;
use crate::target::Target;
use crate::{arguments, component, embedded, module, operators, pass};
use args::Args;
pub use inputs::is_builtins;
use inputs::{Inputs, Origin};
pub use polls::{Files, Polls};
pub use setjmp::{EXCEPTION_MODEL, LOWERING as SETJMP_LOWERING};

/// What cowrt's own options ask of a link.
#[derive(Default)]
pub struct Mode {
    pub polls: Polls,
    pub files: Files,
    pub pass: pass::Args,
    pub no_pass: bool,
    pub target: Target,
    /// Whether size matters more than speed.
    pub small: bool,
    /// Whether the runtime is to check its own invariants.
    pub assertions: bool,
    /// The program that runs the output, if that is to be started as a native one is.
    pub runner: Option<String>,
    /// What is known of the component, if the output is to be one.
    pub component: Option<component::Worlds>,
    /// Whether `-pthread` was given, without which Emscripten has no threads.
    pub has_threads: bool,
}

impl Mode {
    /// Whether it names functions or files that are to get polls.
    pub fn adds_polls(&self) -> bool {
        !(self.pass.polls_in.is_empty() && self.files.polls_in.is_empty())
    }
}

/// One link, apart from the linker's arguments.
pub struct Link<'a> {
    pub clang: &'a Path,
    pub linker: &'a Path,
    /// LLVM's major version.
    pub version: Option<u32>,
    pub sysroot: Option<&'a Path>,
    pub mode: &'a Mode,
    pub scratch: &'a Path,
    /// The source of each temporary object, by which messages call it.
    pub sources: HashMap<String, String>,
}

/// The name under which the linker is given the runtime.
const RUNTIME_OBJECT: &str = "cowrt-runtime.o";

/// From this version on, wasm-ld puts the stack first unless it is told not to.
const STACK_FIRST_VERSION: u32 = 22;

/// What came of running the linker.
enum Outcome {
    Linked(Linked),
    /// It only answered a question, such as `--version`.
    Answered,
    /// It failed, with these words.
    Failed(String),
}

struct Linked {
    wasm: Vec<u8>,
    map: String,
    /// The label of each object that was linked, among whatever else the linker printed.
    trace: String,
    warnings: String,
}

impl Link<'_> {
    /// Links as the linker would with `args`, and adds cowrt.
    pub fn run(&self, args: Vec<String>) -> Result<()> {
        self.link(&Args::parse(arguments::expand(args)?)?, false)
    }

    /// `is_second` is set once a link without the runtime has shown that the module needs it.
    fn link(&self, args: &Args, is_second: bool) -> Result<()> {
        let mode = self.mode;
        let mut inputs = Inputs::read(args, self)?;
        mode.files.check(&inputs)?;
        let needs_runtime = is_second
            || inputs.starts_threads()
            || inputs.objects().any(Object::uses_cowrt)
            || inputs.needs_boehm()
            || mode.polls.given(inputs.objects()) == Polls::All
            || mode.adds_polls()
            || !mode.target.has_libc();
        match mode.pass.for_emscripten {
            true => emscripten::adapt(&mut inputs, self)?,
            false => entry::adapt(&mut inputs, args, self)?,
        }
        if inputs.objects().any(Object::uses_setjmp) {
            inputs.add_library(0, &setjmp::compile_helpers(self, needs_runtime)?);
        }
        if inputs.wants_gccpp && inputs.needs_boehm() {
            inputs.add_library(0, &self.compile_support("gccpp", embedded::GCCPP, &[])?);
        }
        inputs.args.splice(..0, setjmp::lto_args(&inputs, self));
        if needs_runtime {
            self.add_runtime(&mut inputs)?;
        }
        let has_relocations = needs_runtime || inputs.objects().any(Object::may_use_thread_locals);
        self.add_layout(&mut inputs, args, needs_runtime, has_relocations);

        let could_add_runtime =
            !needs_runtime && !mode.no_pass && inputs.definition("malloc").is_none();
        let Linked { mut wasm, map, trace, warnings } = match self
            .run_linker(&inputs, &args.output)?
        {
            Outcome::Answered => return Ok(()),
            Outcome::Linked(linked) if !(could_add_runtime && imports::may_wait(&linked.wasm)?) => {
                linked
            }
            Outcome::Failed(errors)
                if !(could_add_runtime && undefined::lacks_threads(&errors, mode)?) =>
            {
                eprint!("{errors}");
                undefined::explain(&errors, mode)?;
                bail!("the link failed");
            }
            _ => {
                let scratch = &self.scratch.join("again");
                fs::create_dir(scratch)?;
                return Link { scratch, sources: self.sources.clone(), ..*self }.link(args, true);
            }
        };
        eprint!("{warnings}");
        let mut linked = Vec::new();
        for line in trace.lines() {
            let origin = inputs.origin(line);
            if let Some(Origin::Application(input)) = origin {
                linked.push(input);
            }
            if origin.is_none() || args.trace {
                println!("{line}");
            }
        }

        signatures::check_bitcode(&linked, self)?;
        undefined::check_imports(&wasm, mode)?;

        let thread_locals = thread_locals::resolve(&mut wasm)?;
        let offsets = relocations::offsets(&wasm)?;
        // The joined marks would read as if the whole module had made each of them.
        let is_spent = |section: &str| {
            section == SECTION || has_relocations && relocations::is_section(section)
        };
        wasm = signatures::check(strip::without_sections(&wasm, is_spent)?, &warnings)?;
        if has_relocations {
            wasm = relocations::without_zeros(&wasm)?;
        }
        if needs_runtime {
            plan::plan(&inputs, &linked, &map, &offsets, thread_locals, mode)?.append_to(&mut wasm);
            if !(args.strip.all || mode.no_pass || mode.pass.no_observe) {
                statics::append_to(&mut wasm, &map);
            }
        }
        let finish = |wasm| self.finish(wasm, needs_runtime, args);
        let wasm = if mode.pass.for_emscripten {
            emscripten::around_pass(&wasm, finish)?
        } else {
            finish(wasm)?
        };
        // Only the npm package reads the signatures.
        let is_unread = |section: &str| {
            section == cowrt_abi::host::SIGNATURES_SECTION
                && (mode.pass.for_emscripten || mode.component.is_some())
        };
        let wasm = strip::without_sections(&wasm, |it| args.strip.removes(it) || is_unread(it))?;
        let wasm = match &mode.component {
            Some(worlds) => worlds.encode(wasm)?,
            None => wasm,
        };
        if let Some(path) = &args.map {
            module::replace(path, map.as_bytes(), 0o666)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        let is_named_as_module = args.output.extension().is_some_and(|suffix| suffix == "wasm");
        module::write(&args.output, &wasm, mode.runner.as_deref().filter(|_| !is_named_as_module))
    }

    fn add_runtime(&self, inputs: &mut Inputs) -> Result<()> {
        let runtime = embedded::runtime(self.mode)?;
        // First of all, so that its `malloc` and its root chain are the ones that count.
        let path = self.scratch.join(RUNTIME_OBJECT);
        let hides_threads =
            self.mode.pass.for_emscripten && !emscripten::is_concurrent(inputs, self.mode);
        fs::write(&path, private::hide(runtime.object, inputs, hides_threads)?)?;
        inputs.add_library(0, &path);
        inputs.args.push(format!("--undefined={}", image::SYMBOL));
        if let Some(builtins) = runtime.builtins.filter(|_| !self.mode.pass.for_emscripten) {
            let path = self.scratch.join("cowrt-builtins.a");
            fs::write(&path, builtins)?;
            inputs.add_library(inputs.args.len(), &path);
        }
        Ok(())
    }

    /// Says where the stack goes and how large it is, and asks for relocations.
    fn add_layout(
        &self,
        inputs: &mut Inputs,
        args: &Args,
        has_runtime: bool,
        has_relocations: bool,
    ) {
        let has_goroutines = has_runtime && !self.mode.no_pass;
        let bytes =
            if has_goroutines { stack::total_bytes(args.stack_bytes) } else { args.stack_bytes };
        inputs.args.extend(["-z".into(), format!("stack-size={bytes}")]);
        if args.has_global_base && self.version >= Some(STACK_FIRST_VERSION) {
            inputs.args.insert(0, "--no-stack-first".into());
        }
        if has_relocations {
            // Compressed relocations would not be where they say.
            inputs.args.retain(|argument| argument != "--compress-relocations");
            inputs.args.push(relocations::ARGUMENT.into());
        }
    }

    /// Runs as much of the pass as the module needs.
    fn finish(&self, wasm: Vec<u8>, has_runtime: bool, args: &Args) -> Result<Vec<u8>> {
        let Mode { pass, no_pass, .. } = self.mode;
        if *no_pass {
            ensure!(
                !operators::has_exceptions(&wasm),
                "setjmp, longjmp and exceptions need the pass, and the program uses them: drop \
                 --no-pass"
            );
            return if has_runtime {
                cowrt_instrument::finish_without_pass(&wasm)
            } else {
                Ok(wasm)
            };
        }
        let has_exceptions = operators::has_exceptions(&wasm);
        let wasm = if has_exceptions { strip::without_tag_exports(&wasm)? } else { wasm };
        let instrumented =
            (has_runtime || has_exceptions || operators::has_needless_atomics(&wasm))
                .then(|| pass.instrument(&wasm, args.strip.removes("name")))
                .transpose()?;
        pass.report(&wasm, &args.output)?;
        Ok(instrumented.unwrap_or(wasm))
    }

    fn run_linker(&self, inputs: &Inputs, output: &Path) -> Result<Outcome> {
        let Self { linker, scratch, .. } = *self;
        // The linker names the module after its file.
        let dir = scratch.join("linked");
        fs::create_dir(&dir)?;
        let wasm = dir.join(output.file_name().context("the output needs a file name")?);
        let map = scratch.join("map");
        let own = [
            "--trace".into(),
            format!("--Map={}", map.display()),
            "-o".into(),
            wasm.display().to_string(),
        ];
        let result = arguments::command(linker, &[&inputs.args[..], &own].concat(), scratch)?
            .output()
            .with_context(|| format!("cannot run {}", linker.display()))?;

        let diagnostics = inputs.with_names(&String::from_utf8_lossy(&result.stderr));
        if !result.status.success() {
            ensure!(
                result.status.code().is_some(),
                "the linker was ended by {}\n{diagnostics}",
                result.status
            );
            return Ok(Outcome::Failed(diagnostics));
        }
        let trace = String::from_utf8_lossy(&result.stdout).into();
        if !wasm.exists() {
            eprint!("{diagnostics}");
            print!("{trace}");
            return Ok(Outcome::Answered);
        }
        let map = String::from_utf8_lossy(&fs::read(map)?).into();
        Ok(Outcome::Linked(Linked { wasm: fs::read(wasm)?, map, trace, warnings: diagnostics }))
    }
}
