//! What the edits need to know of the module that wasm-bindgen has written.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, ensure};
use cowrt_cc::pass;
use wasmparser::{ExternalKind, FunctionBody, Operator, Parser, Payload, TypeRef};

use super::loader::BUILT_IN;

#[derive(Default)]
pub struct Linked<'a> {
    /// The JavaScript modules that it imports from.
    pub modules: BTreeSet<&'a str>,
    exports: HashMap<&'a str, u32>,
    /// By index. An import has none.
    functions: Vec<Option<FunctionBody<'a>>>,
}

impl<'a> Linked<'a> {
    pub fn read(wasm: &'a [u8]) -> Result<Self> {
        ensure!(pass::is_needed(wasm), "the module uses nothing of cowrt, or is instrumented");
        let (mut linked, mut has_names) = (Self::default(), false);
        let mut holds_functions = Vec::new();
        for payload in Parser::new(0).parse_all(wasm) {
            match payload? {
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        let import = import?;
                        linked.modules.insert(import.module);
                        if matches!(import.ty, TypeRef::Func(_)) {
                            linked.functions.push(None);
                        }
                    }
                }
                Payload::TableSection(tables) => {
                    for table in tables {
                        holds_functions.push(table?.ty.element_type.is_func_ref());
                    }
                }
                Payload::ExportSection(exports) => {
                    for export in exports {
                        let export = export?;
                        // Its JavaScript would call through the table, past the npm package.
                        ensure!(
                            export.kind != ExternalKind::Table
                                || !holds_functions.get(export.index as usize).unwrap_or(&true),
                            "the module exports its table of functions: use a later wasm-bindgen"
                        );
                        if export.kind == ExternalKind::Func {
                            linked.exports.insert(export.name, export.index);
                        }
                    }
                }
                Payload::CodeSectionEntry(body) => linked.functions.push(Some(body)),
                Payload::CustomSection(section) => has_names |= section.name() == "name",
                _ => {}
            }
        }
        ensure!(
            has_names,
            "the module has lost its names, which the pass needs. Do not strip it or run wasm-opt \
             first: give wasm-pack --no-opt"
        );
        linked.modules.retain(|module| !BUILT_IN.contains(module));
        Ok(linked)
    }

    /// Whether an export puts references on wasm-bindgen's stack of them, which calls must leave in the order opposite to
    /// their start. Only the shim that pops those fills a table, and one more shim may come before it.
    pub fn borrows_values(&self, export: &str) -> Result<bool> {
        let function = self.exports.get(export).context("the module does not export it")?;
        self.fills_table(*function, 1)
    }

    fn fills_table(&self, function: u32, depth: u32) -> Result<bool> {
        let Some(Some(body)) = self.functions.get(function as usize) else { return Ok(false) };
        for operator in body.get_operators_reader()? {
            let fills = match operator? {
                Operator::TableFill { .. } => true,
                Operator::Call { function_index } if depth > 0 => {
                    self.fills_table(function_index, depth - 1)?
                }
                _ => false,
            };
            if fills {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
