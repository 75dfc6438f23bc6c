//! emcc's arguments, turned into those that suit cowrt.

use std::path::Path;

use anyhow::{Result, bail};

use crate::cc::THREAD_FEATURES;
use crate::cc::options::Options;

/// With any of these, emcc does not link a program.
const NO_LINK: [&str; 9] =
    ["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only", "--precompile", "-r", "-shared"];

/// The options of cowrt's that apply here, and whether each has a value.
const OWN: [(&str, bool); 6] = [
    ("--polls", true),
    ("--polls-in", true),
    ("--no-polls-in", true),
    ("--polls-in-file", true),
    ("--no-polls-in-file", true),
    ("--report", false),
];

/// How the names start of settings that have no use here. Asyncify's lists only say what the pass finds out by itself,
/// threads need no workers, and the runtime has the allocator.
const DROPPED: [&str; 5] =
    ["ASYNCIFY", "PTHREAD_POOL", "PROXY_TO_PTHREAD", "ALLOW_BLOCKING_ON_MAIN_THREAD", "MALLOC"];

const NO_JAVASCRIPT: &str =
    "the output would have no JavaScript: name a .js, .mjs or .html file, or use `cowrt cc`";

const DYNAMIC: &str = "cowrt links whole programs";
const WORKERS: &str = "threads are goroutines, and memory is never shared";

/// Settings that cannot work, each with whether that is when it is on, and why.
const REFUSED: [(&str, bool, &str); 12] = [
    ("MAIN_MODULE", true, DYNAMIC),
    ("SIDE_MODULE", true, DYNAMIC),
    ("SPLIT_MODULE", true, DYNAMIC),
    ("ASYNCIFY_LAZY_LOAD_CODE", true, DYNAMIC),
    ("WASM_WORKERS", true, WORKERS),
    ("AUDIO_WORKLET", true, WORKERS),
    ("SHARED_MEMORY", true, WORKERS),
    ("JSPI", true, "cowrt takes its place, so leave it out"),
    ("STANDALONE_WASM", true, "use `cowrt cc` for a module without JavaScript"),
    ("MINIMAL_RUNTIME", true, "the driver needs Emscripten's usual JavaScript"),
    ("WASM", false, "the output is always wasm"),
    ("WASM_BIGINT", false, "the driver passes 64-bit integers"),
];

pub struct Translation {
    pub args: Vec<String>,
    /// If emcc is to link, the options for cowrt's link.
    pub link: Option<Vec<String>>,
    /// Whether the language has coroutines, which C++ has only from C++20 on.
    pub has_coroutines: bool,
}

impl Translation {
    pub fn of(given: Vec<String>) -> Result<Self> {
        if given.iter().all(|arg| arg.starts_with('-') && arg != "-") {
            return Ok(Self { args: given, link: None, has_coroutines: false });
        }
        let links = !given.iter().any(|arg| NO_LINK.contains(&arg.as_str()));
        // These go first, because of two settings the later wins.
        let mut args =
            Vec::from(["-sSUPPORT_LONGJMP=wasm", "-Xclang", "-disable-red-zone"].map(String::from));
        args.extend(THREAD_FEATURES.map(String::from));
        args.extend(links.then(|| "-sALLOW_MEMORY_GROWTH".into()));
        let (mut link, mut keeps_names) = (Vec::new(), false);
        let mut given = given.into_iter().peekable();
        while let Some(mut arg) = given.next() {
            if arg == "-s" {
                arg.extend(given.next_if(|next| setting(&format!("-s{next}")).is_some()));
            }
            if let Some((name, value)) = setting(&arg) {
                args.extend(translate_setting(&arg, name, value)?);
                continue;
            }
            let name = arg.split('=').next().unwrap_or_default();
            if let Some(&(_, has_value)) = OWN.iter().find(|own| own.0 == name) {
                let value = given.next_if(|_| has_value && name == arg);
                link.extend([arg].into_iter().chain(value));
                continue;
            }
            match name {
                "-g0" | "-g1" => keeps_names = false,
                "--profiling" | "--profiling-funcs" | "--emit-symbol-map" => keeps_names = true,
                "-o" if links
                    && given
                        .peek()
                        .is_some_and(|it| Path::new(it).extension() == Some("wasm".as_ref())) =>
                {
                    bail!("{NO_JAVASCRIPT}")
                }
                "--oformat" if arg.ends_with("=wasm") || arg.ends_with("=bare") => {
                    bail!("{NO_JAVASCRIPT}")
                }
                "-fsanitize" if arg.contains("address") || arg.contains("leak") => {
                    bail!("{arg} needs an allocator of its own, and the runtime has the only one")
                }
                _ if name.starts_with("-O") => link.push(arg.clone()),
                _ => keeps_names |= name.starts_with("-g"),
            }
            match name {
                "-pthread" | "-pthreads" => args.extend(for_threads()),
                "-fexceptions" => args.push(WASM_EXCEPTIONS.into()),
                // It would merge libc into the application, and libc must not be preempted.
                "-flto" => {}
                _ => args.push(arg),
            }
        }
        Options::parse(link.clone())?;
        link.extend(args.iter().any(|arg| arg == HAS_THREADS).then(|| "-pthread".into()));
        link.extend(keeps_names.then(|| super::steps::KEEP_NAMES.into()));
        // The first is spelt so that emcc does not warn of wasm's exceptions, which only Asyncify cannot take. The second
        // keeps the names of imports and exports, which only Binaryen could shorten.
        let last = [
            "-sASYNCIFY=01",
            "-lexports.js",
            "-sMALLOC=none",
            "-Wno-version-check",
            "-Wno-limited-postlink-optimizations",
        ];
        args.extend(last.into_iter().filter(|_| links).map(String::from));
        let has_coroutines = args.iter().any(|arg| {
            arg.starts_with("-std=") && arg.contains("++2") || arg.starts_with("-fcoroutines")
        });
        Ok(Self { args, link: links.then_some(link), has_coroutines })
    }
}

const WASM_EXCEPTIONS: &str = "-fwasm-exceptions";
const HAS_THREADS: &str = "-D__EMSCRIPTEN_PTHREADS__";

/// What `-pthread` tells the source. emcc would also share the memory.
fn for_threads() -> Vec<String> {
    vec!["-D_REENTRANT".into(), HAS_THREADS.into()]
}

/// The name and the value in `-sNAME=VALUE`, `-sNAME` or `-sNO_NAME`.
fn setting(arg: &str) -> Option<(&str, &str)> {
    let setting = arg.strip_prefix("-s")?;
    let (name, value) = setting.split_once('=').unwrap_or((setting, "1"));
    let is_name = |it: u8| it.is_ascii_uppercase() || it.is_ascii_digit() || it == b'_';
    (!name.is_empty() && name.bytes().all(is_name)).then(|| match name.strip_prefix("NO_") {
        Some(name) => (name, if value == "0" { "1" } else { "0" }),
        None => (name, value),
    })
}

fn translate_setting(arg: &str, name: &str, value: &str) -> Result<Vec<String>> {
    let is_on = !matches!(value, "0" | "false");
    let name = if (name, value) == ("ASYNCIFY", "2") { "JSPI" } else { name };
    if let Some((.., why)) = REFUSED.iter().find(|it| (it.0, it.1) == (name, is_on)) {
        bail!("{arg} cannot go with cowrt: {why}");
    }
    Ok(match (name, is_on) {
        ("USE_PTHREADS", true) => for_threads(),
        ("DISABLE_EXCEPTION_CATCHING", false) | ("EXCEPTION_CATCHING_ALLOWED", _) => {
            vec![WASM_EXCEPTIONS.into()]
        }
        ("SUPPORT_LONGJMP", true)
        | ("DISABLE_EXCEPTION_CATCHING" | "DISABLE_EXCEPTION_THROWING", _) => Vec::new(),
        // The pass checks every goroutine's stack itself.
        ("ASSERTIONS", true) => vec![arg.into(), "-sSTACK_OVERFLOW_CHECK=1".into()],
        ("STACK_OVERFLOW_CHECK", true) => vec!["-sSTACK_OVERFLOW_CHECK=1".into()],
        _ if DROPPED.iter().any(|start| name.starts_with(start)) => Vec::new(),
        _ => vec![arg.into()],
    })
}
