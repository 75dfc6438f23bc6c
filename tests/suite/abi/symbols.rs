//! The headers declare exactly the functions that the runtime defines, with the same wasm types.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::time::Duration;

use serde_json::Value;
use wasmparser::{
    FuncType, KnownCustom, Linking, Parser, Payload, SymbolFlags, SymbolInfo, TypeRef,
};

use crate::harness::{cargo, cc, cowrt, execute, scratch};

const HEADERS: &str =
    "#define GC_THREADS\n#include <cowrt.h>\n#include <gc/gc_mark.h>\n#include <gc/gc_typed.h>\n";

type Functions = BTreeMap<String, FuncType>;

/// The public functions that an object defines, or else those that it imports.
fn functions(object: &Path, defined: bool) -> Functions {
    let wasm = fs::read(object).unwrap();
    let (mut types, mut all, mut imports, mut found) = (vec![], vec![], vec![], Functions::new());
    for payload in Parser::new(0).parse_all(&wasm) {
        match payload.unwrap() {
            Payload::TypeSection(section) => {
                types = section.into_iter_err_on_gc_types().map(Result::unwrap).collect();
            }
            Payload::ImportSection(section) => {
                for import in section.into_imports().map(Result::unwrap) {
                    if let TypeRef::Func(ty) = import.ty {
                        all.push(ty);
                        imports.push(import.name);
                    }
                }
            }
            Payload::FunctionSection(section) => all.extend(section.into_iter().flatten()),
            Payload::CustomSection(section) => {
                let KnownCustom::Linking(parts) = section.as_known() else { continue };
                for part in parts {
                    let Linking::SymbolTable(symbols) = part.unwrap() else { continue };
                    for symbol in symbols {
                        if let SymbolInfo::Func { flags, index, name } = symbol.unwrap()
                            && flags.contains(SymbolFlags::UNDEFINED) != defined
                            && !flags.contains(SymbolFlags::BINDING_LOCAL)
                        {
                            let name = name.unwrap_or_else(|| imports[index as usize]);
                            found.insert(name.into(), types[all[index as usize] as usize].clone());
                        }
                    }
                }
            }
            _ => {}
        }
    }
    found.retain(|name, _| is_public(name));
    found
}

fn is_public(name: &str) -> bool {
    name.starts_with("cowrt_") || name.starts_with("GC_")
}

/// What the runtime defines, with the pass or without.
fn defined() -> Functions {
    let messages = cargo(&["build", "--release", "-p", "cowrt-cli", "--message-format=json"]);
    let directories = messages.iter().filter_map(|message| message["out_dir"].as_str());
    let mut directories = directories.map(Path::new);
    let directory = directories.find(|it| it.join("runtime.o").exists()).unwrap();
    ["runtime.o", "no-pass.o"].iter().flat_map(|it| functions(&directory.join(it), true)).collect()
}

/// Has clang list the functions that a source declares, and compiles a reference to each.
fn declared(name: &str, text: &str) -> Functions {
    let [source, object] = ["c", "o"].map(|suffix| scratch(&format!("{name}.{suffix}")));
    fs::write(&source, text).unwrap();
    let dump = ["cc", "--no-pass", "-fsyntax-only", "-Xclang", "-ast-dump=json"];
    let tree = execute(cowrt().args(dump).arg(&source), Duration::from_secs(60)).output();
    let tree: Value = serde_json::from_str(&tree).unwrap();
    let nodes = tree["inner"].as_array().unwrap().iter();
    let names =
        nodes.filter(|it| it["kind"] == "FunctionDecl").filter_map(|it| it["name"].as_str());
    let names: Vec<_> = names.filter(|name| is_public(name)).collect();
    fs::write(&source, format!("{text}void *all[] = {{{}}};", names.join(", "))).unwrap();
    cc(&["-c", "--no-pass", source.to_str().unwrap()], &object);
    functions(&object, false)
}

fn disagreements(declared: &Functions, defined: &Functions) -> Vec<String> {
    let names: BTreeSet<_> = declared.keys().chain(defined.keys()).collect();
    names.into_iter().filter(|&name| declared.get(name) != defined.get(name)).cloned().collect()
}

#[test]
fn the_headers_and_the_runtime_agree() {
    let defined = defined();
    assert_eq!(disagreements(&declared("declared", HEADERS), &defined), [""; 0]);

    let faulty = format!(
        "#define cowrt_pin other_pin\n#define cowrt_sleep other_sleep\n{HEADERS}\
         #undef cowrt_sleep\nvoid cowrt_sleep(int32_t);\nvoid GC_absent(void);\n"
    );
    let found = disagreements(&declared("declared-faulty", &faulty), &defined);
    assert_eq!(found, ["GC_absent", "cowrt_pin", "cowrt_sleep"]);
}
