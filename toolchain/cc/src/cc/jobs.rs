//! What `clang -###` prints: a banner, the driver's diagnostics, and a quoted line for each job.

use std::path::PathBuf;

use crate::arguments;

/// How the lines of the banner start, apart from the one with the version.
const BANNER: [&str; 6] = [
    "Target: ",
    "Thread model: ",
    "InstalledDir: ",
    "Build config: ",
    "Configuration file: ",
    " (in-process)",
];

/// One run of a tool.
pub struct Job {
    pub program: PathBuf,
    pub args: Vec<String>,
}

#[derive(PartialEq, Eq)]
pub enum Kind {
    /// Turns source or IR into IR, assembly or an object.
    Generate,
    Assemble,
    Link,
    /// Preprocesses, checks syntax, or anything else that makes no code.
    Other,
}

impl Job {
    pub fn kind(&self) -> Kind {
        const GENERATORS: [&str; 4] = ["-emit-obj", "-emit-llvm-bc", "-emit-llvm", "-S"];
        match self.args.first().map(String::as_str) {
            Some("-cc1") if self.args.iter().any(|arg| GENERATORS.contains(&arg.as_str())) => {
                Kind::Generate
            }
            Some("-cc1as") => Kind::Assemble,
            _ if matches!(self.value_of("-m"), Some("wasm32" | "wasm64")) => Kind::Link,
            _ => Kind::Other,
        }
    }

    pub fn reads_ir(&self) -> bool {
        self.value_of("-x") == Some("ir")
    }

    pub fn has(&self, flag: &str) -> bool {
        self.args.iter().any(|arg| arg == flag)
    }

    pub fn value_of(&self, option: &str) -> Option<&str> {
        self.args.windows(2).find(|pair| pair[0] == option).map(|pair| pair[1].as_str())
    }

    /// This job without each option and value that `unwanted` picks.
    pub fn without(&self, unwanted: impl Fn(&str, &str) -> bool) -> Self {
        let (mut args, mut rest) = (Vec::new(), self.args.iter().peekable());
        while let Some(arg) = rest.next() {
            if rest.next_if(|value| unwanted(arg, value)).is_none() {
                args.push(arg.clone());
            }
        }
        Self { program: self.program.clone(), args }
    }

    /// Writes `values` over the arguments that follow `option`.
    pub fn replace_after(&mut self, option: &str, values: &[&str]) {
        let following = self.args.iter_mut().skip_while(|arg| *arg != option).skip(1);
        following.zip(values).for_each(|(arg, &value)| *arg = value.into());
    }
}

#[derive(Default)]
pub struct Listing {
    /// clang's major version.
    pub version: Option<u32>,
    pub diagnostics: String,
    pub jobs: Vec<Job>,
}

impl Listing {
    pub fn parse(mut text: &str) -> Self {
        let mut listing = Self::default();
        while let Some(line) = text.split_inclusive('\n').next() {
            if line.starts_with(" \"") {
                let mut args = arguments::take_line(&mut text);
                listing.jobs.push(Job { program: args.remove(0).into(), args });
                continue;
            }
            text = &text[line.len()..];
            if let Some((_, version)) = line.split_once("clang version ") {
                listing.version = version.split('.').next().and_then(|major| major.parse().ok());
            } else if !BANNER.iter().any(|start| line.starts_with(start)) {
                listing.diagnostics += line;
            }
        }
        listing
    }
}

#[cfg(test)]
mod tests {
    use super::Listing;

    #[test]
    fn no_listing_panics() {
        let sample = "clang version 19.1.7\nTarget: wasm32\nclang: warning: x\n (in-process)\n \
                      \"clang\" \"-cc1\" \"-emit-obj\" \"-x\" \"ir\"\n \"wasm-ld\" \"-m\" \"wasm32\"\n";
        assert_eq!(Listing::parse(sample).jobs.len(), 2);
        crate::fuzz::text(sample, |text| {
            Listing::parse(text).jobs.iter().for_each(|job| _ = (job.kind(), job.reads_ir()));
        });
    }
}
