//! What C++ needs of the sysroot's library, and what to say where that lacks it.

use std::fs;
use std::path::Path;

use super::toolchain::Toolchain;

pub const DRIVER_MODE: &str = "--driver-mode=g++";

const SUFFIXES: [&str; 8] = ["cc", "cp", "cpp", "cxx", "c++", "C", "cppm", "ii"];

/// The names that libc++ leaves out when it is built without threads.
const THREAD_NAMES: [&str; 20] = [
    "thread",
    "jthread",
    "this_thread",
    "mutex",
    "recursive_mutex",
    "timed_mutex",
    "recursive_timed_mutex",
    "shared_mutex",
    "shared_timed_mutex",
    "scoped_lock",
    "unique_lock",
    "condition_variable",
    "condition_variable_any",
    "future",
    "promise",
    "async",
    "latch",
    "barrier",
    "counting_semaphore",
    "binary_semaphore",
];

pub const NO_THREADS: &str = "this C++ library was built without threads: install wasi-sdk 33 or later, and \
    set WASI_SDK_PATH to its directory";

/// The arguments that turn on exceptions, where the library has them and `args` do not turn them off.
/// Without these clang drops every handler, and says nothing.
pub fn exception_args(args: &[String], toolchain: &Toolchain) -> Vec<String> {
    let has_suffix = |arg: &str| {
        Path::new(arg).extension().is_some_and(|it| SUFFIXES.iter().any(|known| it == *known))
    };
    let links_library =
        args.iter().any(|arg| [DRIVER_MODE, "-lc++", "-lstdc++"].contains(&arg.as_str()));
    let is_cxx = links_library || args.iter().any(|arg| !arg.starts_with('-') && has_suffix(arg));
    let switch =
        args.iter().rfind(|arg| ["-fexceptions", "-fno-exceptions"].contains(&arg.as_str()));
    // wasi-sdk has a second build of the library, in `eh`.
    let has_library =
        ["libunwind.a", "eh/libunwind.a"].iter().any(|file| toolchain.has("lib", file));
    if !(is_cxx && has_library) || switch.is_some_and(|last| last == "-fno-exceptions") {
        return Vec::new();
    }
    ["-fwasm-exceptions"]
        .into_iter()
        .chain(links_library.then_some("-lunwind"))
        .map(String::from)
        .collect()
}

/// Whether these errors come of a library that has no threads.
pub fn lacks_threads(errors: &str, toolchain: &Toolchain) -> bool {
    let is_missed = |line: &str| {
        line.contains("without support for threads")
            || THREAD_NAMES
                .iter()
                .any(|name| line.contains(&format!("named '{name}' in namespace 'std'")))
    };
    let configuration =
        || fs::read_to_string(toolchain.path("include", "c++/v1/__config_site")?).ok();
    let says_none = |line: &str| {
        ["#define _LIBCPP_HAS_NO_THREADS", "#define _LIBCPP_HAS_THREADS 0"].contains(&line)
    };
    errors.lines().any(is_missed) && configuration().is_some_and(|text| text.lines().any(says_none))
}
