//! Says why a symbol is undefined, where cowrt knows better than the linker.

use anyhow::{Result, bail};
use wasmparser::{Parser, Payload};

use super::{Mode, SETJMP_LOWERING, private};
use crate::embedded;
use crate::object::{self, BOEHM_PREFIX, SYMBOL_PREFIX, Symbol};

/// Debian's C++ library, and that of wasi-sdk before 33, were built without exceptions.
pub const NO_EXCEPTIONS: &str = "the program uses C++ exceptions, and no C++ library that has them was \
    linked: install wasi-sdk 33 or later, set WASI_SDK_PATH to its directory, and link with `cowrt c++`. \
    A program that catches none can instead be compiled with -fno-exceptions";

/// Fails with the cause, if it is known, of a symbol that the linker missed.
pub fn explain(diagnostics: &str, mode: &Mode) -> Result<()> {
    names(diagnostics).try_for_each(|name| explain_one(name, mode))
}

/// Whether the linker missed a function for threads that the runtime has.
pub fn lacks_threads(diagnostics: &str, mode: &Mode) -> Result<bool> {
    let missed = Vec::from_iter(names(diagnostics).filter(|name| private::is_for_threads(name)));
    let is_missed = |symbol: &Symbol| symbol.is_defined && missed.contains(&symbol.name.as_str());
    Ok(!missed.is_empty()
        && object::symbols(embedded::runtime(mode)?.object)?.iter().any(is_missed))
}

fn names(diagnostics: &str) -> impl Iterator<Item = &str> {
    diagnostics.lines().filter_map(|line| Some(line.split_once("undefined symbol: ")?.1))
}

/// Fails if a function that only the runtime could define has become an import. Zig's objects and
/// `--allow-undefined` make one of whatever is missing.
pub fn check_imports(wasm: &[u8], mode: &Mode) -> Result<()> {
    for payload in Parser::new(0).parse_all(wasm) {
        let Payload::ImportSection(section) = payload? else { continue };
        for import in section.into_imports() {
            let import = import?;
            let is_ours = [SYMBOL_PREFIX, BOEHM_PREFIX].iter().any(|p| import.name.starts_with(p));
            if import.module == "env" && is_ours {
                explain_one(import.name, mode)?;
                bail!("the program uses {}, which the runtime does not have", import.name);
            }
        }
    }
    Ok(())
}

fn explain_one(name: &str, mode: &Mode) -> Result<()> {
    let other = if mode.no_pass { &embedded::P1 } else { &embedded::NO_PASS };
    let in_other = !other.object.is_empty()
        && object::symbols(other.object)?.iter().any(|s| s.is_defined && s.name == name);
    match name {
        _ if mode.pass.for_emscripten && !name.starts_with(BOEHM_PREFIX) => Ok(()),
        _ if !mode.target.has_libc() && !name.starts_with(BOEHM_PREFIX) => bail!(
            "nothing defines {name}, and {} has no WASI and no libc: see <cowrt/freestanding.h>",
            mode.target.triple()
        ),
        _ if in_other && mode.no_pass => bail!(
            "goroutines, threads and channels need the pass, and the program uses {name}: drop --no-pass"
        ),
        _ if in_other => {
            bail!("an object compiled with --no-pass uses {name}: link with --no-pass too")
        }
        _ if name.starts_with(BOEHM_PREFIX) => {
            bail!("the program uses {name}, a part of Boehm's interface that cowrt does not have")
        }
        "main" => bail!(
            "nothing defines main: link a module that only has exports with -mexec-model=reactor"
        ),
        "__cxa_allocate_exception"
        | "__cxa_throw"
        | "__cxa_begin_catch"
        | "__cxa_rethrow"
        | "__wasm_lpad_context"
        | "_Unwind_CallPersonality" => bail!("{NO_EXCEPTIONS}"),
        "setjmp" | "longjmp" => bail!(
            "setjmp and longjmp are lowered when an object is compiled: use `cowrt cc`, or give \
             clang `-mllvm {SETJMP_LOWERING}`"
        ),
        _ => Ok(()),
    }
}
