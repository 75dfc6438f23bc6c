//! `cowrt prefix`: a directory through which build systems use cowrt as a cross toolchain.

use std::env::{self, consts::EXE_SUFFIX};
use std::fs;
use std::path::{self, Path};

use anyhow::{Context, Result, ensure};
use shlex::try_quote;

use crate::cc::toolchain::Toolchain;
use crate::target::Target;
use crate::{embedded, module};

/// The tools' names start with this. It is the name for WASI that every `config.sub` since 2019 knows.
const HOST: &str = "wasm32-wasi";

/// The file by which a directory is known to be a prefix.
const CMAKE_FILE: &str = "share/cowrt.cmake";

/// The links supply these libraries themselves, but build systems look for their files.
const LIBRARIES: [&str; 3] = ["gc", "gccpp", "gctba"];

/// Writes the prefix, or brings one up to date. What has been installed into it stays.
pub fn lay_out_prefix(directory: &Path) -> Result<()> {
    let directory = path::absolute(directory)?;
    let has_files = fs::read_dir(&directory).is_ok_and(|mut entries| entries.next().is_some());
    ensure!(
        !has_files || directory.join(CMAKE_FILE).is_file(),
        "{} has files and is no prefix of cowrt's: name a new directory",
        directory.display()
    );
    let toolchain = Toolchain::find(Target::P1, None)?;
    let prefix = Prefix { root: text(&directory)?, toolchain: &toolchain };
    // A shell's PATH cannot hold the one, nor a list of CMake's the other.
    ensure!(
        !prefix.root.contains([':', ';', '\n']) || cfg!(windows),
        "a prefix cannot have `:`, `;` or a line break in its path"
    );

    let mut files = prefix.descriptions()?;
    files.extend(prefix.tools()?);
    files.extend(LIBRARIES.map(|name| (format!("lib/lib{name}.a"), "!<arch>\n".into())));
    // The others add to headers of libc's, and must be on the path only once.
    let headers = embedded::HEADERS
        .iter()
        .filter(|(name, _)| name.starts_with("gc") || name.starts_with("cowrt"));
    files.extend(
        headers
            .map(|(name, text)| (format!("include/{name}"), String::from_utf8_lossy(text).into())),
    );
    for (name, contents) in files {
        let (path, mode) =
            (directory.join(&name), if name.starts_with("bin/") { 0o777 } else { 0o666 });
        fs::create_dir_all(path.parent().unwrap_or(&directory))
            .and_then(|()| module::replace(&path, contents.as_bytes(), mode))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

fn text(path: &Path) -> Result<&str> {
    path.to_str().with_context(|| format!("{} is not UTF-8", path.display()))
}

/// A path in the prefix, and its contents.
type File = (String, String);

struct Prefix<'a> {
    root: &'a str,
    toolchain: &'a Toolchain,
}

impl Prefix<'_> {
    /// What tells each build system of the tools.
    fn descriptions(&self) -> Result<Vec<File>> {
        let [headers, libraries] =
            ["include", "lib"].map(|kind| self.toolchain.path(kind, "").unwrap_or_default());
        let in_cmake = |path: &Path| text(path).map(|it| escaped(&it.replace('\\', "/"), "\"$"));
        let values = [
            ("@HOST@", HOST.into()),
            ("@SYSROOT_HEADERS@", in_cmake(&headers)?),
            ("@SYSROOT_LIBRARIES@", in_cmake(&libraries)?),
        ];
        let fill = |template: &str, root: &str| {
            let text = values
                .iter()
                .fold(template.to_owned(), |text, (name, value)| text.replace(name, value));
            text.replace("@ROOT@", root)
        };
        Ok(vec![
            (CMAKE_FILE.into(), fill(include_str!("../prefix/cowrt.cmake"), "")),
            ("share/cmake/Platform/WASI.cmake".into(), include_str!("../prefix/WASI.cmake").into()),
            (
                "share/cowrt.meson".into(),
                fill(include_str!("../prefix/cowrt.meson"), &escaped(self.root, "\\'")),
            ),
            ("lib/pkgconfig/bdw-gc.pc".into(), include_str!("../prefix/bdw-gc.pc").into()),
            ("env".into(), fill(include_str!("../prefix/env"), &try_quote(self.root)?)),
        ])
    }

    /// Shell scripts. Each keeps to the toolchain of today, whatever the environment says later.
    fn tools(&self) -> Result<Vec<File>> {
        let (root, program) = (try_quote(self.root)?, env::current_exe()?);
        let sdk =
            path::absolute(env::var_os("WASI_SDK_PATH").unwrap_or_default()).unwrap_or_default();
        let (cowrt, sdk) = (try_quote(text(&program)?)?, try_quote(text(&sdk)?)?);
        let compiler = |command: &str| {
            format!(
                "export WASI_SDK_PATH={sdk}\n\
                 exec {cowrt} {command} --runner={root}/bin/{HOST}-run \"$@\" \\\n  \
                 --start-no-unused-arguments -isystem {root}/include -L{root}/lib --end-no-unused-arguments"
            )
        };
        let mut tools = vec![
            ("cc", compiler("cc")),
            ("c++", compiler("c++")),
            (
                "run",
                format!(
                    "exec {cowrt} run --dir=. --dir=\"$PWD\" --env=srcdir $COWRT_RUN_OPTIONS -- \"$@\""
                ),
            ),
            (
                "pkg-config",
                format!(
                    "export PKG_CONFIG_LIBDIR={root}/lib/pkgconfig:{root}/share/pkgconfig\nexec pkg-config \"$@\""
                ),
            ),
        ];
        for name in ["ar", "ranlib"] {
            // An SDK has LLVM's. The system's serves too, because the linker needs no index.
            let llvms = self.toolchain.clang.with_file_name(format!("llvm-{name}{EXE_SUFFIX}"));
            let tool = if llvms.is_file() && sdk != "''" { text(&llvms)? } else { name };
            tools.push((name, format!("exec {} \"$@\"", try_quote(tool)?)));
        }
        Ok(tools
            .into_iter()
            .map(|(name, script)| (format!("bin/{HOST}-{name}"), format!("#!/bin/sh\n{script}\n")))
            .collect())
    }
}

/// Puts a backslash before each of the `special` characters.
fn escaped(text: &str, special: &str) -> String {
    text.chars()
        .flat_map(|it| special.contains(it).then_some('\\').into_iter().chain([it]))
        .collect()
}
