//! The output's sections.

use std::collections::BTreeMap;

use std::convert::Infallible;

use anyhow::{Result, ensure};
use cowrt_abi::component::OWN_PREFIX;
use cowrt_abi::image::BARRIERS;
use rayon::prelude::*;
use wasm_encoder::reencode::{Error, Reencode, utils};
use wasm_encoder::{
    BranchHint, BranchHints, CodeSection, ConstExpr, CustomSection, DataCountSection, DataSection,
    ElementSection, Elements, Encode, ExportKind, ExportSection, FunctionSection, GlobalSection,
    GlobalType, ImportSection, Instruction, NameMap, NameSection, RawSection, SectionId,
    StartSection, TableSection, TableType, TypeSection, ValType,
};
use wasmparser::{ExternalKind, KnownCustom, Name, Operator, Parser, Payload};

use super::link::{Linked, entry, named_entry, shared_slots};
use super::{signatures, support, trace_table};
use crate::context::Context;
use crate::debug::{self, Sources};
use crate::input::image::Filling;
use crate::input::names::demangle;
use crate::input::retype::{Retype, is_exception};
use crate::input::{INSTRUMENTED_SECTION, SharedTable};
use crate::symbols::{Func, Global, Support, Symbol};
use crate::word::zero;
use crate::{fuel, plan};

/// What the JavaScript API lets a function have, and so what every engine does.
const MAX_BODY_BYTES: usize = 7_654_321;

const TARGET_FEATURES: &str = "target_features";

/// The sections of the input, in any order, for the writer to take in the order of the output.
#[derive(Default)]
struct Sections<'a> {
    imports: ImportSection,
    /// What a JavaScript host is told of types.
    typing: Vec<CustomSection<'a>>,
    tables: TableSection,
    globals: GlobalSection,
    exports: ExportSection,
    elements: ElementSection,
    start: Option<Func>,
    memories: Option<&'a [u8]>,
    counts_data: bool,
    data: DataSection,
    names: Option<wasmparser::NameSectionReader<'a>>,
}

/// Converts from the input's types and indices to the output's, outside code.
struct Translate<'t, 'a>(&'t Context<'a>, &'t Linked);

impl Reencode for Translate<'_, '_> {
    type Error = Infallible;

    fn function_index(&mut self, func: u32) -> Result<u32, Error> {
        let func = self.0.module.stand_ins.get(&func).copied().unwrap_or(func);
        let index = self.1.find(&Symbol::Function(func));
        Ok(index.unwrap_or_else(|| self.1.index(&Symbol::Support(Support::Unused))))
    }

    fn type_index(&mut self, ty: u32) -> Result<u32, Error> {
        Ok(self.1.index(&Symbol::Type(self.0.module.types[ty as usize].clone())))
    }

    fn val_type(&mut self, ty: wasmparser::ValType) -> Result<ValType, Error> {
        Retype.val_type(ty)
    }

    fn instruction<'a>(&mut self, operator: Operator<'a>) -> Result<Instruction<'a>, Error> {
        match operator {
            Operator::RefNull { hty } if is_exception(hty) => Ok(Instruction::V128Const(0)),
            _ => utils::instruction(self, operator),
        }
    }
}

pub fn emit(cx: &Context, linked: &Linked, sources: Option<&Sources>) -> Result<Vec<u8>> {
    let mut sections = Sections::read(cx, linked)?;
    sections.add_own(cx, linked);
    let mut module = wasm_encoder::Module::new();
    macro_rules! unless_empty {
        ($($section:expr),*) => {$(
            let section = $section;
            if !section.is_empty() {
                module.section(section);
            }
        )*};
    }

    let mut types = TypeSection::new();
    linked.types.iter().for_each(|ty| types.ty().func_type(ty));
    let (mut functions, mut code, mut hints) =
        (FunctionSection::new(), CodeSection::new(), BranchHints::new());
    let bodies: Vec<_> =
        linked.functions.par_iter().map(|(.., body)| linked.finish(body)).collect();
    for ((symbol, ty, _), body) in linked.functions.iter().zip(&bodies) {
        if let &Symbol::Function(func) = symbol {
            let bytes = body.bytes.len();
            ensure!(
                bytes <= MAX_BODY_BYTES,
                "cannot instrument {}: it would grow to {bytes} bytes, and engines allow {MAX_BODY_BYTES}",
                cx.module.describe(func)
            );
        }
        functions.function(linked.index(&Symbol::Type(ty.clone())));
        code.raw(&body.bytes);
        let hint = |&(at, likely): &(u32, bool)| BranchHint {
            branch_func_offset: at,
            branch_hint_value: likely.into(),
        };
        if !body.hints.is_empty() {
            hints.function_hints(
                linked.index(symbol),
                body.hints.iter().map(hint).collect::<Vec<_>>(),
            );
        }
    }
    let mapped: Vec<_> = bodies.into_iter().map(|body| body.mapped).collect();

    unless_empty!(&types, &sections.imports, &functions, &sections.tables);
    if let Some(data) = sections.memories {
        module.section(&RawSection { id: SectionId::Memory as u8, data });
    }
    unless_empty!(&sections.globals, &sections.exports);
    if let Some(func) = sections.start {
        module.section(&StartSection { function_index: linked.index(&entry(cx, func)) });
    }
    unless_empty!(&sections.elements);
    let has_trace_table = linked.find(&Symbol::Support(Support::Describe)).is_some();
    if has_trace_table {
        sections.data.passive(trace_table::build(cx, linked, sources)?);
    }
    if sections.counts_data || has_trace_table {
        module.section(&DataCountSection { count: sections.data.len() });
    }
    unless_empty!(&hints, &code, &sections.data);
    for (name, data) in
        sources.map(|sources| debug::write(sources, &mapped)).transpose()?.unwrap_or_default()
    {
        module.section(&CustomSection { name: name.into(), data: data.into() });
    }
    if let Some(names) = sections.names.clone() {
        module.section(&name_section(cx, linked, names));
    }
    for &(name, data) in
        cx.module.custom.iter().filter(|(name, data)| survives(name) && !data.is_empty())
    {
        module.section(&CustomSection { name: name.into(), data: data.into() });
    }
    sections.typing.extend(signatures::section(&cx.module)?);
    sections.typing.iter().for_each(|section| _ = module.section(section));
    if let Some(data) = target_features(cx, has_trace_table) {
        module.section(&CustomSection { name: TARGET_FEATURES.into(), data: data.into() });
    }
    module.section(&CustomSection { name: INSTRUMENTED_SECTION.into(), data: mark(linked).into() });
    Ok(module.finish())
}

/// The contents of the section that marks the output: the index of the first function that dispatches
/// a resume, of the first that pauses a function, and of the first after those.
fn mark(linked: &Linked) -> Vec<u8> {
    let symbols = || linked.functions.iter().map(|(symbol, ..)| symbol);
    let first = symbols().next().map_or(0, |symbol| linked.index(symbol) as usize);
    let dispatches =
        symbols().filter(|it| matches!(it, Symbol::Support(Support::Dispatch(_)))).count();
    let pauses =
        symbols().filter(|it| matches!(it, Symbol::Support(Support::Pause { .. }))).count();
    let mut data = Vec::new();
    [0, dispatches, dispatches + pauses].iter().for_each(|count| (first + count).encode(&mut data));
    data
}

/// Whether a custom section is still true of the output. Those that point into code are not,
/// and of those only the source positions are written anew.
fn survives(name: &str) -> bool {
    let stale = [
        ".debug_",
        "reloc.",
        "metadata.code.",
        "llvm.func_attr.",
        "sourceMappingURL",
        "external_debug_info",
    ];
    let replaced = ["name", TARGET_FEATURES, plan::SECTION, cowrt_abi::object::SECTION];
    !stale.iter().any(|prefix| name.starts_with(prefix)) && !replaced.contains(&name)
}

/// The input's list of the features that it uses, which optimisers go by, brought up to date.
fn target_features(cx: &Context, has_trace_table: bool) -> Option<Vec<u8>> {
    let mut reader = wasmparser::BinaryReader::new(cx.module.section(TARGET_FEATURES)?, 0);
    let mut features = BTreeMap::new();
    for _ in 0..reader.read_var_u32().ok()? {
        let prefix = reader.read_u8().ok()?;
        features.insert(reader.read_string().ok()?, prefix);
    }
    features.retain(|&name, _| !["atomics", "exception-handling"].contains(&name));
    let added = [
        ("multivalue", cx.planning.functions.iter().any(|plan| plan.effects.unwinds())),
        ("bulk-memory", has_trace_table),
        ("reference-types", cx.module.shared_table.is_some()),
        ("simd128", cx.surveys.iter().any(|survey| survey.holds_exnref)),
    ];
    features.extend(added.into_iter().filter(|&(_, used)| used).map(|(name, _)| (name, b'+')));
    let mut data = Vec::new();
    features.len().encode(&mut data);
    for (name, prefix) in features {
        data.push(prefix);
        name.encode(&mut data);
    }
    Some(data)
}

fn results_section(cx: &Context, import: &wasmparser::Import) -> Option<CustomSection<'static>> {
    let wasmparser::TypeRef::Func(ty) = import.ty else { return None };
    let (results, mut data) = (cx.module.types[ty as usize].results(), Vec::new());
    results.iter().for_each(|result| result.encode(&mut data));
    let name = format!("{}{}.{}", cowrt_abi::host::RESULTS_SECTION, import.module, import.name);
    let is_needed = results.len() > 1 && !cx.module.stand_ins.is_empty();
    is_needed.then(|| CustomSection { name: name.into(), data: data.into() })
}

impl<'a> Sections<'a> {
    fn read(cx: &Context<'a>, linked: &Linked) -> Result<Self> {
        let (mut sections, mut translate) = (Sections::default(), Translate(cx, linked));
        for payload in Parser::new(0).parse_all(cx.module.bytes) {
            match payload? {
                Payload::ImportSection(imports) => {
                    let mut is_kept = (0..).map(|it| linked.find(&Symbol::Function(it)).is_some());
                    for import in imports.into_imports() {
                        let import = import?;
                        let is_function = matches!(import.ty, wasmparser::TypeRef::Func(_));
                        sections.typing.extend(results_section(cx, &import));
                        if !is_function || is_kept.next() == Some(true) {
                            sections.imports.import(
                                import.module.strip_prefix(OWN_PREFIX).unwrap_or(import.module),
                                import.name,
                                translate.entity_type(import.ty)?,
                            );
                        }
                    }
                }
                Payload::TableSection(tables) => {
                    translate.parse_table_section(&mut sections.tables, tables)?
                }
                Payload::GlobalSection(globals) => {
                    let first = cx.module.globals.len() as u32 - globals.count();
                    for (index, global) in (first..).zip(globals) {
                        let (global, runtime) = (global?, cx.runtime.as_ref());
                        let pointer = runtime.filter(|it| it.stack_pointer == Some(index));
                        if let Some(main_stack) = pointer.and_then(|it| it.main_stack.as_ref()) {
                            let below = ConstExpr::extended([cx.word().constant(main_stack.start)]);
                            sections.globals.global(translate.global_type(global.ty)?, &below);
                        } else {
                            translate.parse_global(&mut sections.globals, global)?;
                        }
                    }
                }
                Payload::ElementSection(items) => {
                    translate.parse_element_section(&mut sections.elements, items)?
                }
                Payload::ExportSection(exports) => {
                    for export in exports {
                        let export = export?;
                        match export.kind {
                            ExternalKind::Func => {
                                sections.exports.export(
                                    export.name,
                                    ExportKind::Func,
                                    linked.index(&named_entry(cx, export.name, export.index)),
                                );
                            }
                            ExternalKind::Table
                                if let Some(table) = &cx.module.shared_table
                                    && table.private == export.index =>
                            {
                                sections.exports.export(
                                    export.name,
                                    ExportKind::Table,
                                    table.shared,
                                );
                            }
                            _ => translate.parse_export(&mut sections.exports, export)?,
                        }
                    }
                }
                Payload::StartSection { func, .. } => sections.start = Some(func),
                Payload::CustomSection(section) => {
                    if let KnownCustom::Name(names) = section.as_known() {
                        sections.names = Some(names);
                    }
                }
                Payload::MemorySection(memories) => {
                    sections.memories = Some(&cx.module.bytes[memories.range()])
                }
                Payload::DataCountSection { .. } => sections.counts_data = true,
                Payload::DataSection(segments) => {
                    for segment in segments {
                        let segment = segment?;
                        let (mut data, start) =
                            (segment.data.to_vec(), segment.range.end - segment.data.len());
                        if let Some(runtime) = &cx.runtime
                            && segment.range.contains(&runtime.record.file_offset)
                        {
                            let record = &mut data[runtime.record.file_offset - start..];
                            let barriers = if cx.has_barriers() { BARRIERS } else { 0 };
                            let filling = Filling {
                                flags: cx.module.promises | barriers,
                                unwind_bytes: linked.frames.unwind_bytes,
                                main_stack: runtime.main_stack.clone().unwrap_or_default(),
                            };
                            runtime.record.fill(record, &cx.module, filling);
                        }
                        translate.parse_data(
                            &mut sections.data,
                            wasmparser::Data { data: &data, ..segment },
                        )?;
                    }
                }
                _ => {}
            }
        }
        Ok(sections)
    }

    fn add_shared_table(&mut self, cx: &Context, linked: &Linked, table: &SharedTable) {
        self.tables.table(table.ty);
        let (word, slots) =
            (cx.module.tables[table.private as usize].0, Vec::from_iter(shared_slots(cx)));
        for run in slots.chunk_by(|first, second| first.0 + 1 == second.0) {
            let functions = Elements::Functions(run.iter().map(|it| linked.index(&it.1)).collect());
            self.elements.active(
                Some(table.shared),
                &ConstExpr::extended([word.constant(run[0].0)]),
                functions,
            );
        }
        for (gateway, name) in &table.exports {
            let index = linked.index(&entry(cx, *gateway));
            name.iter().for_each(|name| _ = self.exports.export(name, ExportKind::Func, index));
        }
    }

    fn add_own(&mut self, cx: &Context, linked: &Linked) {
        let protocol = cx.runtime.as_ref().and_then(|runtime| runtime.hooks.protocol);
        let hooks = protocol.into_iter().flat_map(|protocol| protocol.exports);
        for (name, func) in cowrt_abi::host::export::ALL.into_iter().zip(hooks) {
            self.exports.export(name, ExportKind::Func, linked.index(&Symbol::Function(func)));
        }
        if cx.parts.contains(&cowrt_abi::part::escaping_exceptions::NAME) {
            for (name, global) in cowrt_abi::host::export::EXCEPTION
                .into_iter()
                .zip([Global::Thrown, Global::Payload(0)])
            {
                linked
                    .find(&Symbol::Global(global))
                    .inspect(|&index| _ = self.exports.export(name, ExportKind::Global, index));
            }
        }
        cx.module.shared_table.iter().for_each(|table| self.add_shared_table(cx, linked, table));
        for &element_type in &linked.side_tables {
            self.tables.table(TableType {
                element_type,
                table64: false,
                minimum: 0,
                maximum: None,
                shared: false,
            });
        }
        for &global in &linked.globals {
            let val_type = global.ty(cx.word());
            let value = match global {
                Global::Fuel | Global::BaseDepth => ConstExpr::i32_const(fuel::BASE_DEPTH),
                _ => ConstExpr::extended([zero(val_type)]),
            };
            self.globals.global(GlobalType { val_type, mutable: true, shared: false }, &value);
        }
        // In the input an export may have declared one of these, and a wrapper has taken its place.
        let declared: Vec<u32> =
            linked.references.iter().map(|&func| linked.index(&Symbol::Function(func))).collect();
        if !declared.is_empty() {
            self.elements.declared(Elements::Functions(declared.into()));
        }
    }
}

/// Names of locals and labels are dropped, since those of rewritten functions have moved.
fn name_section(
    cx: &Context,
    linked: &Linked,
    input: wasmparser::NameSectionReader,
) -> NameSection {
    let (mut section, mut functions) = (NameSection::new(), NameMap::new());
    let imports = (0..cx.module.defined().start).map(Symbol::Function);
    for symbol in imports.chain(linked.functions.iter().map(|(symbol, ..)| symbol.clone())) {
        let name = match &symbol {
            Symbol::Support(support) => Some(support::name(cx, support)),
            Symbol::Function(func) => {
                cx.module.names.functions.get(func).map(|&name| match cx.module.is_rust {
                    true => demangle(name),
                    false => name.into(),
                })
            }
            _ => None,
        };
        if let Some((index, name)) = linked.find(&symbol).zip(name) {
            functions.append(index, &name);
        }
    }
    let subsections: Vec<Name> = input.map_while(Result::ok).collect();
    if let Some(Name::Module { name, .. }) = subsections.first() {
        section.module(name);
    }
    section.functions(&functions);
    for subsection in subsections {
        if matches!(subsection, Name::Table(_) | Name::Memory(_) | Name::Global(_) | Name::Data(_))
        {
            // A damaged subsection is left out.
            _ = Translate(cx, linked).parse_custom_name_subsection(&mut section, subsection);
        }
    }
    section
}
