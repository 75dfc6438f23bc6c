//! `cowrt bindgen`: finishes what wasm-bindgen has written, so that the npm package drives the guest.
//!
//! wasm-bindgen interprets parts of a module, which it cannot do once the pass has run. So the pass comes second, and
//! wasm-bindgen's JavaScript is then edited. An edit that does not find what it expects fails, before anything is written.

mod functions;
mod linked;
mod loader;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use cowrt_cc::{module, pass};

use linked::Linked;

#[derive(clap::Args)]
pub struct Args {
    /// The JavaScript that wasm-bindgen has written for its target web or bundler, such as pkg/app.js
    script: PathBuf,
    /// Let these functions block, and return promises. A method is CLASS.NAME.
    #[arg(long = "async", value_name = "NAME", value_delimiter = ',')]
    blocking: Vec<String>,
    #[command(flatten)]
    pass: pass::Args,
}

pub fn finish(Args { script, blocking, pass }: Args) -> Result<ExitCode> {
    let stem = script.file_stem().filter(|_| script.extension().is_some_and(|it| it == "js"));
    let stem = stem.and_then(|it| it.to_str()).with_context(|| {
        format!("{} is no script: give wasm-bindgen's, such as pkg/app.js", script.display())
    })?;
    let entry = read(&script)?;
    let is_for_bundler = loader::is_for_bundler(&entry);
    if !is_for_bundler && !loader::is_for_web(&entry) {
        bail!(
            "{} is not what a recent wasm-bindgen writes for --target web or --target bundler, or \
             has been finished already. Both of those also run on Node",
            script.display()
        );
    }
    let beside = |suffix: &str| script.with_file_name(format!("{stem}{suffix}"));
    let (wasm_path, types_path) = (beside("_bg.wasm"), beside(".d.ts"));
    let wasm = module::read(&wasm_path)?;
    let linked = Linked::read(&wasm).with_context(|| wasm_path.display().to_string())?;

    let glue_path = if is_for_bundler { beside("_bg.js") } else { script.clone() };
    let mut glue = read(&glue_path)?;
    let mut types = types_path.exists().then(|| read(&types_path)).transpose()?;
    let mut exports = Vec::new();
    for name in BTreeSet::from_iter(&blocking) {
        let mut edit = || {
            let export = functions::make_async(&mut glue, name)?;
            ensure!(
                !linked.borrows_values(&export)?,
                "it borrows a JavaScript value, and wasm-bindgen keeps those on one stack for all \
                 calls. Take the argument by value: `JsValue` for `&JsValue`, and so on"
            );
            types.as_mut().map(|types| functions::declare_async(types, name)).transpose()?;
            Ok(export)
        };
        exports.push(edit().with_context(|| format!("{name} cannot be --async"))?);
    }

    let guest = loader::Guest { stem, blocking: &exports };
    let mut texts = Vec::new();
    if is_for_bundler {
        texts.push((script.clone(), guest.for_bundler(&entry, &linked.modules)?));
        texts.push((glue_path, glue));
    } else {
        texts.push((glue_path, guest.for_web(&glue)?));
    }
    texts.extend(types.map(|types| (types_path, loader::declare(&types))));

    let instrumented =
        pass.instrument(&wasm, false).with_context(|| wasm_path.display().to_string())?;
    pass.report(&wasm, &wasm_path)?;
    module::write(&wasm_path, &instrumented, None)?;
    for (path, text) in texts {
        module::replace(&path, text.as_bytes(), 0o666)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}
