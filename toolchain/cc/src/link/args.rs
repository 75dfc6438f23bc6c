//! wasm-ld's arguments, sorted into those that we act on and those that we hand over.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::strip::Strip;

const STACK_BYTES: u64 = 1 << 20;

/// Options that we hand over and whose value may be the next argument, which is then no input.
const WITH_VALUE: &[&str] = &[
    "allow-undefined-file",
    "e",
    "entry",
    "error-limit",
    "export",
    "export-if-defined",
    "extra-features",
    "features",
    "global-base",
    "initial-heap",
    "initial-memory",
    "lto-partitions",
    "m",
    "max-memory",
    "mllvm",
    "O",
    "page-size",
    "reproduce",
    "rpath",
    "rsp-quoting",
    "soname",
    "table-base",
    "thinlto-cache-dir",
    "thinlto-cache-policy",
    "thinlto-jobs",
    "threads",
    "trace-symbol",
    "u",
    "undefined",
    "unresolved-symbols",
    "why-extract",
    "wrap",
    "y",
    "z",
];

pub enum Arg {
    File(PathBuf),
    /// The name in `-lname`.
    Library(String),
    Other(String),
}

#[derive(Default)]
pub struct Args {
    /// In order, since that decides which definition wins.
    pub list: Vec<Arg>,
    pub search_dirs: Vec<PathBuf>,
    pub output: PathBuf,
    pub strip: Strip,
    /// Where the user wants the link map, which we need too.
    pub map: Option<PathBuf>,
    /// Whether the user wants the list of linked objects, which we need too.
    pub trace: bool,
    /// Whether the entry is `_initialize`, as `-mexec-model=reactor` makes it.
    pub is_reactor: bool,
    /// Whether the data has an address, which the stack must then follow.
    pub has_global_base: bool,
    /// The size of `main`'s stack.
    pub stack_bytes: u64,
}

impl Args {
    pub fn parse(args: Vec<String>) -> Result<Self> {
        let mut parsed = Self { stack_bytes: STACK_BYTES, ..Self::default() };
        // With the stack below the data, running off it traps and overwrites nothing.
        let mut stack_first = true;
        let mut args = args.into_iter();
        while let Some(arg) = args.next() {
            let Some((name, joined)) = split_option(&arg) else {
                parsed.list.push(Arg::File(arg.into()));
                continue;
            };
            let mut value = || {
                let value = joined.map(String::from).or_else(|| args.next());
                value.with_context(|| format!("the linker's option {arg} needs a value"))
            };
            match name {
                "o" | "output" => parsed.output = value()?.into(),
                "L" | "library-path" => parsed.search_dirs.push(value()?.into()),
                "l" | "library" => parsed.list.push(Arg::Library(value()?)),
                "Map" => parsed.map = Some(value()?.into()),
                "M" | "print-map" => parsed.map = Some("-".into()),
                "t" | "trace" => parsed.trace = true,
                "s" | "strip-all" => parsed.strip.all = true,
                "S" | "strip-debug" => parsed.strip.debug = true,
                "keep-section" => parsed.strip.keep.push(value()?),
                // Meson gives these to any lld. wasm-ld knows none, and behaves as each asks.
                "as-needed" | "no-as-needed" | "no-undefined" | "start-group" | "end-group" => {}
                "r" | "relocatable" | "shared" | "pie" => {
                    bail!("cowrt links whole programs, so it cannot link with {arg}")
                }
                _ => {
                    parsed.has_global_base |= name == "global-base";
                    stack_first &= !matches!(name, "global-base" | "no-stack-first");
                    let takes_next = joined.is_none() && WITH_VALUE.contains(&name);
                    let next = takes_next.then(value).transpose()?;
                    if matches!(name, "e" | "entry") {
                        parsed.is_reactor = joined.or(next.as_deref()) == Some("_initialize");
                    }
                    let keyword = joined.or(next.as_deref()).filter(|_| name == "z");
                    if let Some(bytes) = keyword.and_then(|it| it.strip_prefix("stack-size=")) {
                        parsed.stack_bytes = number(bytes).with_context(|| {
                            format!("the stack's size `{bytes}` is no number of bytes")
                        })?;
                        continue;
                    }
                    parsed.list.extend([arg].into_iter().chain(next).map(Arg::Other));
                }
            }
        }
        // These go first, because of two values the later wins.
        let mut defaults = Vec::from_iter(stack_first.then(|| "--stack-first".into()));
        // This leaves the names, which the pass needs.
        defaults.extend((parsed.strip.all || parsed.strip.debug).then(|| "--strip-debug".into()));
        parsed.list.splice(..0, defaults.into_iter().map(Arg::Other));
        Ok(parsed)
    }
}

/// A number as LLVM's tools read one.
fn number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => u64::from_str_radix(text, if text.starts_with('0') { 8 } else { 10 }).ok(),
    }
}

/// An option's name, and its value if the two are joined. Long options take one dash or two.
fn split_option(arg: &str) -> Option<(&str, Option<&str>)> {
    let short = arg.strip_prefix('-')?;
    if short.len() > 1 && short.starts_with(['L', 'l', 'o', 'z']) {
        return Some((&short[..1], Some(&short[1..])));
    }
    let long = short.strip_prefix('-').unwrap_or(short);
    Some(long.split_once('=').map_or((long, None), |(name, value)| (name, Some(value))))
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_arguments_panic() {
        crate::fuzz::text("-m wasm32 -Llib -l c a.o --Map=m -z x --keep-section n -oout", |text| {
            _ = super::Args::parse(text.split(' ').map(String::from).collect());
        });
    }
}
