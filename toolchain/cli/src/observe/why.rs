//! `cowrt why`.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use cowrt_observe::heap::{Graph, Target};

#[derive(clap::Args)]
pub struct WhyArgs {
    /// A .heapsnapshot that cowrt wrote
    snapshot: PathBuf,
    /// An address in the object, such as 0x12a40, or its id in DevTools, such as @19089. Without one,
    /// an object of the kind that takes most memory
    #[arg(value_parser = target)]
    object: Option<Target>,
}

fn target(text: &str) -> Result<Target, &'static str> {
    let text = text.trim().to_lowercase();
    let parsed = match (text.strip_prefix('@'), text.strip_prefix("0x")) {
        (Some(id), _) => id.parse().map(Target::Id),
        (_, Some(digits)) => u64::from_str_radix(digits, 16).map(Target::Address),
        _ => text.parse().map(Target::Address),
    };
    parsed.or(Err("give an address such as 0x12a40, or an id such as @19089"))
}

pub fn why(WhyArgs { snapshot, object }: WhyArgs) -> Result<ExitCode> {
    let file =
        File::open(&snapshot).with_context(|| format!("cannot read {}", snapshot.display()))?;
    let graph = Graph::read(file).with_context(|| snapshot.display().to_string())?;
    io::stdout().write_all(graph.explain(object.unwrap_or(Target::Commonest))?.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
