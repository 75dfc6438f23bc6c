//! What a link compiles for itself.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::Link;
use crate::embedded;

impl Link<'_> {
    /// Compiles one of the C files that the command carries.
    pub fn compile_support(&self, name: &str, text: &str, flags: &[&str]) -> Result<PathBuf> {
        let source = self.scratch.join(format!("cowrt-{name}.c"));
        fs::write(&source, text)?;
        let include = format!("-I{}", embedded::include_dir(self.scratch)?.display());
        let common = ["-O2", "-ffreestanding", "-nostdlibinc", "-Xclang", "-disable-red-zone"];
        self.compile(&source, &[&common[..], flags, &[&include]].concat())
    }

    /// Compiles a file of the scratch directory to an object beside it.
    pub fn compile(&self, source: &Path, flags: &[&str]) -> Result<PathBuf> {
        let (clang, object) = (self.clang.display(), source.with_extension("o"));
        let output = Command::new(self.clang)
            .args(["-c", "-target", self.mode.target.triple()])
            .args(flags)
            .args([source, Path::new("-o"), &object])
            .output()
            .with_context(|| format!("cannot run {clang}"))?;
        let diagnostics = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            "{clang} cannot compile {}\n{diagnostics}",
            source.display()
        );
        Ok(object)
    }
}
