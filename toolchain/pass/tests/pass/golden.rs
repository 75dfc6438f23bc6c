//! Each module in `golden/` has a file beside it with its IR and with the code that the pass writes
//! for it. `UPDATE_EXPECT=1` writes those again, and the lists in `expected/` too.

use std::path::Path;

use cowrt_instrument::{Options, instrument_with, print_ir};
use expect_test::expect_file;

use crate::harness::{self, Link};

#[test]
fn the_ir_and_the_output_are_as_written_down() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/pass/golden");
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "wat"));
    assert!(!paths.is_empty());
    for path in paths {
        let text = std::fs::read_to_string(&path).unwrap();
        let link = Link { shares_memory: true, ..Link::default() };
        let linked = harness::with_runtime(&harness::wat(&text), &link);
        let options = Options { verify: true, ..Options::default() };
        let ir = print_ir(&linked, &options).unwrap();
        let output = wasmprinter::print_bytes(instrument_with(&linked, &options).unwrap()).unwrap();
        // The test runtime's functions have no names, and the pass's own start with `cowrt`.
        let items = output.split("\n  (");
        let own = items.filter(|item| {
            item.starts_with("func $") && !item.lines().next().unwrap().contains("cowrt.")
        });
        let code: String = own.map(|item| format!("({}\n", item.replace("\n  ", "\n"))).collect();
        expect_file![path.with_extension("txt")].assert_eq(&format!("{ir}\n{code}"));
    }
}
