//! Modules that are huge, stripped or unusual, through the command.

use crate::polls::{NO, YES};
use crate::project::{Project, uses_sdk};

#[test]
fn instrument_chooses_by_name_and_reports() {
    let project = Project::new();
    project.ok("cowrt cc -c race.c spin.c");
    project.link_elsewhere("race.o spin.o");
    assert_eq!(project.prints("instrument raw.wasm"), NO);
    assert_eq!(project.prints("instrument --report=r raw.wasm --polls-in spin"), YES);
    project.ok("grep '^spin  *yes: has a loop' r");
    project.ok("cowrt cc hello.c");
    project.fails("cowrt instrument a.out --polls-in '*' -o out.wasm", &["runtime"]);
}

#[test]
fn an_unoptimised_function_with_thirty_thousand_calls() {
    let project = Project::new();
    let write = |statement: &str| {
        let head = "#include <cowrt.h>\n#include <stdio.h>\nstatic int sum;\n\
                    static int step(int by) { if (sum % 1000 == 0) cowrt_yield(); return sum += by; }";
        let calls = statement.repeat(30_000);
        project
            .write("long.c", format!("{head}\nint main(void) {{\n{calls} printf(\"%d\", sum); }}"));
    };
    // Unoptimised, clang gives each value a local, so this has over 30,000. The output is validated
    // with the limits on locals and size that the engines share.
    write("step(1);\n");
    project.ok("cowrt cc -O0 long.c");
    assert_eq!(project.ok("node \"$REPO/scripts/run-node.mjs\" a.out"), "30000");
    // Here clang 19 itself passes the limit.
    if !uses_sdk() {
        write("step(sum - 1);\n");
        project.fails("cowrt cc -O0 long.c -o out.wasm", &["too many locals"]);
    }
}

#[test]
fn a_stripped_module_whose_stack_pointer_is_not_global_0() {
    let project = Project::new();
    project.write(
        "other.s",
        ".globaltype other, TYPE\n.globl other\nother:\n\
         .globl touch\ntouch:\n.functype touch () -> ()\nglobal.get other\ndrop\nend_function\n",
    );
    project.ok("cowrt cc -c race.c spin.c");
    for ty in ["i64", "i32"] {
        project.ok(&format!("sed s/TYPE/{ty}/ other.s > typed.s; cowrt cc -c typed.s"));
        let inputs = "race.o spin.o typed.o -Wl,--export=touch";
        assert_eq!(project.prints(&format!("cc {inputs} -s")), YES);
        project.link_elsewhere(&format!("{inputs} -s"));
        project.write("moved.wasm", with_globals_swapped(&project.read("raw.wasm")));
        if ty == "i64" {
            assert_eq!(project.prints("instrument moved.wasm"), NO);
        } else {
            project.fails("cowrt instrument moved.wasm -o out.wasm", &["stack pointer", "name"]);
        }
    }
}

/// wasm-ld always puts the stack pointer first, so this exchanges it with the last global.
fn with_globals_swapped(wasm: &[u8]) -> Vec<u8> {
    use wasm_encoder::reencode::{Error, Reencode};
    use wasm_encoder::{GlobalSection, Module};
    use wasmparser::{GlobalSectionReader, Parser};

    struct Swap {
        last: u32,
    }
    impl Reencode for Swap {
        type Error = std::convert::Infallible;

        fn global_index(&mut self, index: u32) -> Result<u32, Error> {
            Ok(if index == 0 || index == self.last { self.last - index } else { index })
        }

        fn parse_global_section(
            &mut self,
            output: &mut GlobalSection,
            section: GlobalSectionReader<'_>,
        ) -> Result<(), Error> {
            let mut globals = section.into_iter().collect::<Result<Vec<_>, _>>()?;
            self.last = globals.len() as u32 - 1;
            assert!(self.last > 0);
            globals.swap(0, self.last as usize);
            globals.into_iter().try_for_each(|global| self.parse_global(output, global))
        }
    }
    let mut module = Module::new();
    Swap { last: 0 }.parse_core_module(&mut module, Parser::new(0), wasm).unwrap();
    module.finish()
}

#[test]
fn shared_memory_and_a_second_pass_are_refused_by_name() {
    let project = Project::new();
    project.write("shared.wasm", b"\0asm\x01\0\0\0\x05\x04\x01\x03\x01\x01");
    project.fails("cowrt instrument shared.wasm -o out.wasm", &["shared.wasm", "shared memory"]);
    for strip in ["", "-s"] {
        project.ok(&format!("cowrt cc race.c spin.c {strip}"));
        project.fails("cowrt instrument a.out -o out.wasm", &["already instrumented"]);
    }
}
