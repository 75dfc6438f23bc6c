//! The linker's inputs: which files they are, and whose code each object is.
//!
//! wasm-ld's map and trace call an object by a label: its path, or `archive(member)`. We resolve
//! `-l` ourselves and hand over plain paths, so that we know every label and each means one object.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use object::read::archive::ArchiveFile;

use super::Link;
use super::args::{Arg, Args};
use super::undefined::NO_EXCEPTIONS;
use crate::object::{BOEHM_PREFIX, Object, Symbol};

/// The libraries whose definitions the link supplies itself.
const SUPPLIED: [&str; 6] = ["setjmp", "gc", "gccpp", "gctba", "atomic", "pthread"];

const NO_CXX: &str =
    "On Debian or Ubuntu: apt-get install libc++-19-dev-wasm32 libc++abi-19-dev-wasm32";

/// An object of the application.
pub struct Input {
    /// What to call it in a message.
    pub name: String,
    /// For a member of an archive, the two parts of its name.
    pub archive: Option<String>,
    pub member: Option<String>,
    pub object: Object,
}

#[derive(Clone, Copy)]
pub enum Origin<'a> {
    /// The sysroot, the builtins, the runtime, or the linker itself.
    Library,
    Application(&'a Input),
}

pub struct Inputs {
    /// The arguments for wasm-ld.
    pub args: Vec<String>,
    application: HashMap<String, Input>,
    libraries: Vec<String>,
    /// Whether Boehm's library for C++ is among them, if only as a name or as an archive with no members.
    pub wants_gccpp: bool,
}

pub fn is_builtins(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"libclang_rt."))
}

impl Inputs {
    pub fn read(args: &Args, link: &Link) -> Result<Self> {
        let libraries = vec!["<internal>".into()];
        let mut inputs =
            Self { args: Vec::new(), application: HashMap::new(), libraries, wants_gccpp: false };
        let sysroot_dirs = link.sysroot.map(library_dirs).transpose()?.unwrap_or_default();
        let mut whole_archive = false;
        for arg in &args.list {
            inputs.wants_gccpp |= match arg {
                Arg::Library(name) => name == "gccpp",
                Arg::File(path) => path.ends_with("libgccpp.a"),
                Arg::Other(_) => false,
            };
            let path = match arg {
                Arg::File(path) => path.clone(),
                Arg::Library(name) => match find_library(name, &args.search_dirs) {
                    Err(_) if SUPPLIED.contains(&name.as_str()) => continue,
                    Err(_) if name == "unwind" => bail!("{NO_EXCEPTIONS}"),
                    Err(error) if name == "c++" || name == "c++abi" => bail!("{error}\n{NO_CXX}"),
                    Err(_) if link.sysroot.is_none() && (name == "c" || name == "m") => continue,
                    found => found?,
                },
                Arg::Other(option) => {
                    match option.trim_start_matches('-') {
                        "whole-archive" => whole_archive = true,
                        "no-whole-archive" => whole_archive = false,
                        _ => {}
                    }
                    inputs.args.push(option.clone());
                    continue;
                }
            };
            if is_builtins(&path) || is_below(&path, &sysroot_dirs) {
                inputs.add_library(inputs.args.len(), &choose_variant(path));
            } else {
                let added = inputs.add_application(&path, whole_archive, link);
                added.with_context(|| format!("cannot read {}", path.display()))?;
            }
        }
        Ok(inputs)
    }

    /// Adds library code at a place among the arguments.
    pub fn add_library(&mut self, place: usize, path: &Path) {
        self.libraries.push(path.display().to_string());
        self.args.insert(place, path.display().to_string());
    }

    /// The library files whose names start with this.
    pub fn libraries_named(&self, start: &str) -> impl Iterator<Item = &Path> {
        let is_named = move |name: &OsStr| name.as_encoded_bytes().starts_with(start.as_bytes());
        self.libraries
            .iter()
            .map(Path::new)
            .filter(move |path| path.file_name().is_some_and(is_named))
    }

    /// Drops the library files that have these names.
    pub fn remove_libraries(&mut self, names: &[&str]) {
        let is_named = |arg: &String| names.iter().any(|name| Path::new(arg).ends_with(name));
        self.args.retain(|arg| !(self.libraries.contains(arg) && is_named(arg)));
    }

    /// The application's own definition of a symbol.
    pub fn definition(&self, name: &str) -> Option<&Symbol> {
        self.symbols().find(|symbol| symbol.is_defined && symbol.name == name)
    }

    /// Whether the application uses Boehm's interface, and does not bring a collector for it.
    pub fn needs_boehm(&self) -> bool {
        let boehm = || self.symbols().filter(|symbol| symbol.name.starts_with(BOEHM_PREFIX));
        let defined: HashSet<_> = boehm().filter(|s| s.is_defined).map(|s| &s.name).collect();
        !defined.iter().any(|&name| name == "GC_malloc")
            && (self.wants_gccpp || boehm().any(|symbol| !defined.contains(&symbol.name)))
    }

    /// Whether the application starts threads, and has no means of its own to do so.
    pub fn starts_threads(&self) -> bool {
        self.objects().any(Object::starts_threads) && self.definition("pthread_create").is_none()
    }

    pub fn symbols(&self) -> impl Iterator<Item = &Symbol> {
        self.objects().flat_map(|object| &object.symbols)
    }

    /// The application's objects, members that the linker will not need included.
    pub fn application(&self) -> impl Iterator<Item = &Input> {
        self.application.values()
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.application().map(|input| &input.object)
    }

    pub fn origin(&self, label: &str) -> Option<Origin<'_>> {
        let in_library = |library: &String| {
            let member = label.strip_prefix(library.as_str());
            member
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('(') && rest.ends_with(')'))
        };
        let application = self.application.get(label).map(Origin::Application);
        application.or_else(|| self.libraries.iter().any(in_library).then_some(Origin::Library))
    }

    /// The linker's text, with the names that the user knows in place of temporary files.
    pub fn with_names(&self, text: &str) -> String {
        let renamed = self.application.iter().filter(|&(label, input)| *label != input.name);
        renamed.fold(text.into(), |text, (label, input)| text.replace(label, &input.name))
    }

    fn add_application(&mut self, path: &Path, whole_archive: bool, link: &Link) -> Result<()> {
        let (label, bytes) = (path.display().to_string(), fs::read(path)?);
        if !bytes.starts_with(&object::archive::MAGIC)
            && !bytes.starts_with(&object::archive::THIN_MAGIC)
        {
            self.add_object(&label, link.sources.get(&label).unwrap_or(&label), None, &bytes)?;
            self.args.push(label);
            return Ok(());
        }

        let members = members(path, &bytes)?;
        let names: HashSet<_> = members.iter().map(|(name, _)| name).collect();
        if names.len() == members.len() {
            for (member, bytes) in &members {
                let name = format!("{label}({member})");
                self.add_object(&name, &label, Some(member), bytes).context(name)?;
            }
            self.args.push(label);
            return Ok(());
        }

        // Members of one name would share a label, so each becomes a file. Between these two
        // options, files are linked only if they are needed, as members are.
        self.args.extend((!whole_archive).then(|| "--start-lib".into()));
        for (member, bytes) in &members {
            let base = Path::new(member).file_name().unwrap_or_default().display();
            let file =
                link.scratch.join(format!("{}-{base}", self.args.len())).display().to_string();
            let name = format!("{label}({member})");
            if self.add_object(&file, &label, Some(member), bytes).context(name)? {
                fs::write(&file, bytes)?;
                self.args.push(file);
            }
        }
        self.args.extend((!whole_archive).then(|| "--end-lib".into()));
        Ok(())
    }

    /// Says whether the bytes are an object. The linker has its own words for what is not.
    fn add_object(
        &mut self,
        label: &str,
        file: &str,
        member: Option<&String>,
        bytes: &[u8],
    ) -> Result<bool> {
        ensure!(!label.contains('\n'), "a link map cannot show a name with a line break in it");
        let Some(object) = Object::read(bytes)? else { return Ok(false) };
        let name = member.map_or_else(|| file.into(), |member| format!("{file}({member})"));
        let (archive, member) = (member.map(|_| file.into()), member.cloned());
        self.application.insert(label.into(), Input { name, archive, member, object });
        Ok(true)
    }
}

fn find_library(name: &str, dirs: &[PathBuf]) -> Result<PathBuf> {
    let file = name.strip_prefix(':').map_or_else(|| format!("lib{name}.a"), String::from);
    dirs.iter().map(|dir| dir.join(&file)).find(|path| path.is_file()).with_context(|| {
        let dirs: Vec<_> = dirs.iter().map(|dir| dir.display().to_string()).collect();
        format!("cannot find the library -l{name}: there is no {file} in {}", dirs.join(", "))
    })
}

/// Where its `lib/wasm32-*` and `lib/wasm64-*` really are. The rest of Debian's sysroot, /usr, is anyone's.
fn library_dirs(sysroot: &Path) -> Result<Vec<PathBuf>> {
    let entries = sysroot.join("lib").read_dir()?.flatten();
    let is_target = |name: &[u8]| name.starts_with(b"wasm32-") || name.starts_with(b"wasm64-");
    let ours = entries.filter(|entry| is_target(entry.file_name().as_encoded_bytes()));
    Ok(ours.flat_map(|entry| entry.path().canonicalize()).collect())
}

fn is_below(path: &Path, dirs: &[PathBuf]) -> bool {
    let parent = path.parent().and_then(|dir| dir.canonicalize().ok()).unwrap_or_default();
    dirs.iter().any(|dir| parent.starts_with(dir))
}

/// Of the forms in which a sysroot has a file, the one that suits cowrt.
fn choose_variant(mut path: PathBuf) -> PathBuf {
    // wasi-sdk has libc as bitcode too. Merged into the application, it would be preempted.
    if let Some(lto) = path.ancestors().find(|dir| dir.ends_with("llvm-lto")) {
        path = lto.with_file_name(path.file_name().unwrap_or_default());
    }
    // Debian's crt1-command.o leaves constructors to wrappers that wasm-ld puts around every
    // export: they run again at each call, and never if anything mentions `__wasm_call_ctors`.
    // crt1.o calls them itself, once. In newer sysroots the two files are the same.
    let crt1 = path.with_file_name("crt1.o");
    if path.ends_with("crt1-command.o") && crt1.is_file() { crt1 } else { path }
}

pub fn members<'a>(path: &Path, bytes: &'a [u8]) -> Result<Vec<(String, Cow<'a, [u8]>)>> {
    let members = ArchiveFile::parse(bytes)?.members().map(|member| {
        let member = member?;
        let name = String::from_utf8_lossy(member.name()).into_owned();
        let bytes = if member.is_thin() {
            let file = path.parent().unwrap_or(path).join(&name);
            fs::read(file).with_context(|| format!("its member {name}"))?.into()
        } else {
            member.data(bytes)?.into()
        };
        Ok((name, bytes))
    });
    members.collect()
}

#[cfg(test)]
mod tests {
    use super::{Inputs, Origin, Path, members};

    #[test]
    fn only_a_line_of_the_trace_that_names_a_library_has_that_origin() {
        let libraries = vec!["lib/c.a".into()];
        let inputs = Inputs {
            args: Vec::new(),
            application: Default::default(),
            libraries,
            wants_gccpp: false,
        };
        assert!(matches!(inputs.origin("lib/c.a(puts.o)"), Some(Origin::Library)));
        crate::fuzz::text("lib/c.a(puts.o)", |line| {
            let named = line == "lib/c.a" || line.starts_with("lib/c.a(") && line.ends_with(')');
            assert_eq!(inputs.origin(line).is_some(), named);
        });
    }

    #[test]
    fn no_archive_panics() {
        let archive =
            format!("!<arch>\n{:<16}{:<12}{:<6}{1:<6}{:<8}{:<10}`\ndata", "a.o/", 0, 0, 644, 4);
        assert_eq!(members(Path::new("x.a"), archive.as_bytes()).unwrap().len(), 1);
        crate::fuzz::bytes(archive.as_bytes(), |bytes| _ = members(Path::new("x.a"), bytes));
    }
}
