//! cowrt's own options, which may stand anywhere among clang's.

use anyhow::{Context, Result, bail, ensure};

use crate::link::{Mode, Polls};
use crate::object::Marks;
use crate::pass;
use crate::target::Target;

/// A component is built as for P1.
const COMPONENT_TARGETS: [&str; 2] = ["wasm32-wasip2", "wasm32-unknown-wasip2"];

/// The text for `--help`.
pub const HELP: &str = "\
cowrt's own options:
      --target=TARGET             wasm32-wasip1 (the default), wasm32-wasip2, wasm32-unknown-unknown or wasm64-unknown-unknown
      --polls=explicit            Insert no polls
      --polls=all                 Insert polls in all application code, even if it uses nothing of cowrt
      --promise=roots             Promise that what this command compiles publishes its roots
      --promise=barriers          Promise that it calls the write barrier
      --no-pass                   Skip the pass: no goroutines, and every object must promise its roots

When linking (* and ? are wildcards, and each option may be repeated):
      --polls-in PATTERN          Insert polls in the functions whose names match
      --no-polls-in PATTERN       Insert none in these, whatever else is asked
      --polls-in-file PATTERN     Insert polls in these sources, objects, archives or archive(member)s
      --no-polls-in-file PATTERN  Insert none in these
      -Oz                         Link the runtime that is compiled for size
      --no-observe                Leave out tracing, profiling and heap snapshots
      --runtime-assertions        Link a slower runtime that checks its own invariants
      --component-type=WIT        For wasm32-wasip2: a file or directory with a world that the component has
      --runner=PROGRAM            Unless the output's name ends in .wasm, make it a script that PROGRAM runs
      --report[=FILE]             Say for each function whether it polls or unwinds, and why";

#[derive(Default)]
pub struct Options {
    pub mode: Mode,
    pub promises_roots: bool,
    pub promises_barriers: bool,
    pub sysroot: Option<String>,
    /// The arguments that are not ours.
    pub rest: Vec<String>,
}

impl Options {
    pub fn parse(args: Vec<String>) -> Result<Self> {
        let mut options = Self::default();
        let (mut args, mut worlds) = (args.into_iter(), Vec::new());
        while let Some(arg) = args.next() {
            let (name, joined) = arg.split_once('=').map_or((&*arg, None), |(a, b)| (a, Some(b)));
            let mut value = || joined.map(String::from).or_else(|| args.next()).unwrap_or_default();
            match name {
                "--polls" => {
                    options.mode.polls = match value().trim().to_lowercase().as_str() {
                        "explicit" => Polls::Explicit,
                        "all" => Polls::All,
                        other => bail!("--polls takes `explicit` or `all`, not `{other}`"),
                    }
                }
                "--promise" => {
                    let list = value().to_lowercase();
                    for promise in list.trim().trim_end_matches(',').split(',').map(str::trim) {
                        match promise {
                            "roots" => options.promises_roots = true,
                            "barriers" => options.promises_barriers = true,
                            _ => bail!("--promise takes `barriers` and `roots`, not `{promise}`"),
                        }
                    }
                }
                "--polls-in" | "--no-polls-in" | "--polls-in-file" | "--no-polls-in-file" => {
                    let Mode { pass, files, .. } = &mut options.mode;
                    let patterns = match name {
                        "--polls-in" => &mut pass.polls_in,
                        "--no-polls-in" => &mut pass.no_polls_in,
                        "--polls-in-file" => &mut files.polls_in,
                        _ => &mut files.no_polls_in,
                    };
                    patterns.push(pass::pattern(&value()).context(name.to_owned())?);
                }
                "--report" => {
                    ensure!(joined != Some(""), "--report= needs a file");
                    options.mode.pass.report = Some(joined.unwrap_or("-").into());
                }
                "--no-observe" if joined.is_none() => options.mode.pass.no_observe = true,
                "--runtime-assertions" if joined.is_none() => options.mode.assertions = true,
                "--no-pass" if joined.is_none() => options.mode.no_pass = true,
                // It is never run, and with this option clang 19 would not link either.
                "--no-wasm-opt" => {}
                // clang would ask the linker for shared memory.
                "-pthread" | "-pthreads" => {
                    options.mode.has_threads = true;
                    options.rest.push("-D_REENTRANT".into());
                }
                "--runner" => {
                    let runner = Some(value()).filter(|program| !program.is_empty());
                    options.mode.runner = Some(runner.context("--runner needs a program")?);
                }
                "--component-type" => worlds.push(value().into()),
                "--sysroot" => options.sysroot = Some(value()),
                "--target" | "-target" => {
                    let mut target = value();
                    if COMPONENT_TARGETS.contains(&target.trim()) {
                        options.mode.component.get_or_insert_default();
                        target = Target::P1.triple().into();
                    }
                    options.mode.target = Target::named(target.trim()).with_context(|| {
                        format!(
                            "the target `{target}` is none of wasm32-wasip1, wasm32-wasip2, wasm32-unknown-unknown and wasm64-unknown-unknown"
                        )
                    })?;
                }
                _ if name.starts_with("-O") => {
                    options.mode.small = name == "-Oz";
                    options.rest.push(arg);
                }
                _ => options.rest.push(arg),
            }
        }
        match &mut options.mode.component {
            Some(component) => component.paths = worlds,
            None => ensure!(worlds.is_empty(), "--component-type needs --target=wasm32-wasip2"),
        }
        ensure!(
            !(options.mode.no_pass && options.mode.polls == Polls::All),
            "--polls=all needs the pass, so it cannot go with --no-pass"
        );
        ensure!(
            !(options.mode.no_pass && options.has_link_options()),
            "--polls-in, its kin, --no-observe and --report need the pass, so they cannot go with --no-pass"
        );
        ensure!(
            !options.mode.no_pass || options.mode.target.has_libc(),
            "a guest without WASI needs the pass, so --no-pass cannot go with this target"
        );
        ensure!(
            !options.mode.assertions || options.mode.target.has_libc() && !options.mode.no_pass,
            "--runtime-assertions is only for WASI guests that go through the pass"
        );
        Ok(options)
    }

    /// Whether any option was given that leaves no mark on an object.
    pub fn has_link_options(&self) -> bool {
        !(self.mode.pass.is_empty() && self.mode.files.is_empty())
    }

    /// The marks for what this command compiles.
    pub fn marks(&self) -> Marks {
        Marks {
            wants_polls: self.mode.polls != Polls::Explicit,
            wants_all_polls: self.mode.polls == Polls::All,
            promises_roots: self.promises_roots,
            promises_barriers: self.promises_barriers,
        }
    }
}

/// Turns the arguments of `cowrt link` into clang's. Those that clang has for linking stay, so
/// that one set of flags serves `cc` and `link`. The rest go to the linker as they are, inputs
/// too, whatever their suffix.
pub fn for_linker(args: Vec<String>) -> Vec<String> {
    const WITH_VALUE: [&str; 4] = ["-o", "-L", "-l", "-Xlinker"];
    const PREFIXES: [&str; 14] = [
        "-D_REENTRANT",
        "-fwasm-exceptions",
        "--driver-mode=",
        "-o",
        "-L",
        "-l",
        "-Wl,",
        "-O",
        "-g",
        "-flto",
        "-mexec-model=",
        "-nostdlib",
        "-nostartfiles",
        "-nodefaultlibs",
    ];
    let mut translated = Vec::new();
    let mut args = args.into_iter();
    while let Some(arg) = args.next() {
        if WITH_VALUE.contains(&arg.as_str()) {
            translated.push(arg);
            translated.extend(args.next());
        } else if arg == "-v" || PREFIXES.iter().any(|prefix| arg.starts_with(prefix)) {
            translated.push(arg);
        } else {
            translated.extend(["-Xlinker".into(), arg]);
        }
    }
    translated
}

#[cfg(test)]
mod tests {
    use super::{Options, for_linker};

    #[test]
    fn no_arguments_panic() {
        let sample = "--polls=all --promise roots, --polls-in f --report=r --target x -o a -Wl,-s";
        crate::fuzz::text(sample, |text| {
            let args = text.split(' ').map(String::from).collect();
            _ = Options::parse(args).map(|options| for_linker(options.rest));
        });
    }
}
