//! The functions of `core` and `std` that a Rust guest's runtime is told of as they begin.

use wasm_encoder::ValType::I32;

use super::Lifter;
use crate::input::names::demangle;
use crate::ir::Callee;

impl Lifter<'_, '_> {
    /// Calls the hook for this function, if it has one.
    pub(super) fn announce(&mut self) {
        let Self { module, func, .. } = *self;
        let hooks = self.runtime.and_then(|runtime| runtime.hooks.rust);
        let name = module
            .names
            .functions
            .get(&func)
            .filter(|it| it.contains("panic_fmt") || it.contains("stdio"));
        let Some((hooks, name)) = hooks.zip(name) else { return };
        let name = demangle(name);
        if name == "core::panicking::panic_fmt"
            && module.signature(func) == module.signature(hooks.panicking)
        {
            let arguments = self.b.function.params().to_vec();
            self.b.call(Callee::Function(hooks.panicking), &arguments, &[]);
        } else if let Some((gate, fd)) = hooks.gate.zip(stream_of(&name)) {
            let fd = self.b.integer(I32, fd);
            self.b.call(Callee::Function(gate), &[fd], &[]);
        }
    }
}

/// The standard stream that a public function of `std` is about to use. A `StdinLock` has its stream already.
fn stream_of(name: &str) -> Option<i64> {
    let item = name.trim_start_matches(['<', '&']).strip_prefix("std::io::stdio::")?;
    match item.split([':', '<', '>', ' ']).next()? {
        _ if name.contains('{') => None,
        "Stdin" => Some(0),
        "_print" | "Stdout" | "StdoutLock" => Some(1),
        "_eprint" | "Stderr" | "StderrLock" => Some(2),
        _ => None,
    }
}

#[test]
fn only_the_public_face_of_a_stream_has_a_gate() {
    assert_eq!(stream_of("std::io::stdio::_print"), Some(1));
    assert_eq!(stream_of("<std::io::stdio::Stdin>::read_line"), Some(0));
    assert_eq!(stream_of("<&std::io::stdio::Stderr as std::io::Write>::write_fmt"), Some(2));
    assert_eq!(stream_of("<std::io::stdio::StdoutRaw as std::io::Write>::write_all"), None);
    assert_eq!(stream_of("<std::io::stdio::StdinLock as std::io::Read>::read"), None);
}
