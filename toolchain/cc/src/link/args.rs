//! wasm-ld's arguments, sorted into those that we act on and those that we hand over.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::strip::Strip;

const STACK_BYTES: u32 = 1 << 20;

/// Options that we hand over and whose value may be the next argument, which is then no input.
const WITH_VALUE: [&str; 16] = [
    "m",
    "z",
    "e",
    "entry",
    "u",
    "undefined",
    "y",
    "trace-symbol",
    "mllvm",
    "export",
    "export-if-defined",
    "wrap",
    "soname",
    "rpath",
    "reproduce",
    "allow-undefined-file",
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
}

impl Args {
    pub fn parse(args: Vec<String>) -> Result<Self> {
        let mut parsed = Self::default();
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
                "r" | "relocatable" | "shared" | "pie" => {
                    bail!("cowrt links whole programs, so it cannot link with {arg}")
                }
                _ => {
                    stack_first &= !matches!(name, "global-base" | "no-stack-first");
                    let takes_next = joined.is_none() && WITH_VALUE.contains(&name);
                    let next = takes_next.then(value).transpose()?;
                    if matches!(name, "e" | "entry") {
                        parsed.is_reactor = joined.or(next.as_deref()) == Some("_initialize");
                    }
                    parsed.list.extend([arg].into_iter().chain(next).map(Arg::Other));
                }
            }
        }
        // These go first, because of two values the later wins.
        let mut defaults = vec!["-z".into(), format!("stack-size={STACK_BYTES}")];
        defaults.extend(stack_first.then(|| "--stack-first".into()));
        // This leaves the names, which the pass needs.
        defaults.extend((parsed.strip.all || parsed.strip.debug).then(|| "--strip-debug".into()));
        parsed.list.splice(..0, defaults.into_iter().map(Arg::Other));
        Ok(parsed)
    }
}

/// An option's name, and its value if the two are joined. Long options take one dash or two.
fn split_option(arg: &str) -> Option<(&str, Option<&str>)> {
    let short = arg.strip_prefix('-')?;
    if short.len() > 1 && short.starts_with(['L', 'l', 'o']) {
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
