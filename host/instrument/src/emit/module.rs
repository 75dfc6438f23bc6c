//! The output's sections.

use std::collections::BTreeMap;

use anyhow::Result;
use wasm_encoder::Encode;
use wasm_encoder::reencode::Reencode;
use wasm_encoder::{
    BranchHint, BranchHints, CodeSection, ConstExpr, CustomSection, DataCountSection, DataSection,
    ElementSection, ExportKind, ExportSection, FunctionSection, GlobalSection, GlobalType,
    ImportSection, NameMap, NameSection, RawSection, SectionId, StartSection, TableSection,
    TableType, TypeSection,
};
use wasmparser::{ExternalKind, KnownCustom, Name, Parser, Payload};

use super::code::Body;
use super::{Translate, trace_table};
use crate::context::Context;
use crate::debug::{self, Sources};
use crate::input::{Func, INSTRUMENTED_SECTION};
use crate::symbols::{Global, Support, Symbols, signature_of};
use crate::word::zero;
use crate::{fuel, plan};

const TARGET_FEATURES: &str = "target_features";

/// The sections of the input, in any order, for the writer to take in the order of the output.
#[derive(Default)]
struct Sections<'a> {
    imports: ImportSection,
    /// One for each import that has several results and may wait.
    results: Vec<CustomSection<'a>>,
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

pub fn emit(
    cx: &Context,
    symbols: &Symbols,
    bodies: &[Body],
    sources: Option<&Sources>,
    reserve_bytes: u64,
) -> Result<Vec<u8>> {
    let mut sections = Sections::read(cx, symbols, reserve_bytes)?;
    sections.add_own(cx, symbols);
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
    cx.module.types.iter().chain(&symbols.types.added).for_each(|ty| types.ty().func_type(ty));
    let mut functions = FunctionSection::new();
    let own = cx.module.defined().map(|func| signature_of(cx, func));
    for signature in own.chain(symbols.support.added.iter().map(|support| support.signature(cx))) {
        functions.function(symbols.types.index(&signature));
    }
    let first_defined =
        cx.module.imports.iter().filter(|intrinsic| intrinsic.is_none()).count() as u32;
    let (mut code, mut hints) = (CodeSection::new(), BranchHints::new());
    for (index, body) in (first_defined..).zip(bodies) {
        code.raw(&body.bytes);
        let hint = |&(at, likely): &(u32, bool)| BranchHint {
            branch_func_offset: at,
            branch_hint_value: likely.into(),
        };
        if !body.hints.is_empty() {
            hints.function_hints(index, body.hints.iter().map(hint).collect::<Vec<_>>());
        }
    }

    unless_empty!(&types, &sections.imports, &functions, &sections.tables);
    if let Some(data) = sections.memories {
        module.section(&RawSection { id: SectionId::Memory as u8, data });
    }
    unless_empty!(&sections.globals, &sections.exports);
    if let Some(func) = sections.start {
        module.section(&StartSection { function_index: entry(symbols, func) });
    }
    unless_empty!(&sections.elements);
    let has_trace_table = symbols.support.find(&Support::Describe).is_some();
    if has_trace_table {
        sections.data.passive(trace_table::build(cx, symbols, bodies, sources)?);
    }
    if sections.counts_data || has_trace_table {
        module.section(&DataCountSection { count: sections.data.len() });
    }
    unless_empty!(&hints, &code, &sections.data);
    for (name, data) in
        sources.map(|sources| debug::write(sources, bodies)).transpose()?.unwrap_or_default()
    {
        module.section(&CustomSection { name: name.into(), data: data.into() });
    }
    if let Some(names) = sections.names.clone() {
        module.section(&name_section(cx, symbols, names));
    }
    for &(name, data) in cx.module.custom.iter().filter(|(name, _)| survives(name)) {
        module.section(&CustomSection { name: name.into(), data: data.into() });
    }
    sections.results.iter().for_each(|section| _ = module.section(section));
    if let Some(data) = target_features(cx, has_trace_table) {
        module.section(&CustomSection { name: TARGET_FEATURES.into(), data: data.into() });
    }
    module.section(&CustomSection { name: INSTRUMENTED_SECTION.into(), data: (&[]).into() });
    Ok(module.finish())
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
    features.remove("exception-handling");
    let added = [
        ("multivalue", cx.planning.functions.iter().any(|plan| plan.effects.unwinds())),
        ("bulk-memory", has_trace_table),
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

/// What the host calls for an export or the start function.
fn entry(symbols: &Symbols, func: Func) -> u32 {
    symbols.support.find(&Support::Export(func)).unwrap_or_else(|| symbols.function(func))
}

impl<'a> Sections<'a> {
    fn read(cx: &Context<'a>, symbols: &Symbols, reserve_bytes: u64) -> Result<Self> {
        let (mut sections, mut translate) = (Sections::default(), Translate(symbols));
        for payload in Parser::new(0).parse_all(cx.module.bytes) {
            match payload? {
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        let import = import?;
                        let is_function = matches!(import.ty, wasmparser::TypeRef::Func(_));
                        sections.results.extend(results_section(cx, &import));
                        if !(is_function && import.module == cowrt_abi::intrinsic::MODULE) {
                            sections.imports.import(
                                import.module,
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
                    translate.parse_global_section(&mut sections.globals, globals)?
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
                                    entry(symbols, export.index),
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
                            runtime.record.fill(record, &cx.module, runtime.flags, reserve_bytes);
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

    fn add_own(&mut self, cx: &Context, symbols: &Symbols) {
        let protocol = cx.runtime.as_ref().and_then(|runtime| runtime.hooks.protocol);
        let hooks = protocol.into_iter().flat_map(|protocol| protocol.exports);
        for (name, func) in cowrt_abi::host::export::ALL.into_iter().zip(hooks) {
            self.exports.export(name, ExportKind::Func, symbols.function(func));
        }
        for &element_type in &symbols.side_tables.added {
            self.tables.table(TableType {
                element_type,
                table64: false,
                minimum: 0,
                maximum: None,
                shared: false,
            });
        }
        for &global in &symbols.globals.added {
            let val_type = global.ty(cx);
            let value = match global {
                Global::Fuel | Global::BaseDepth => ConstExpr::i32_const(fuel::BASE_DEPTH),
                _ => ConstExpr::extended([zero(val_type)]),
            };
            self.globals.global(GlobalType { val_type, mutable: true, shared: false }, &value);
        }
        // An export declares its function for `ref.func`, and a wrapper has taken its place.
        let wrapped = |func: &&Func| {
            cx.plan(**func).address_taken && entry(symbols, **func) != symbols.function(**func)
        };
        let wrapped = cx.module.entries.iter().filter(wrapped);
        let stand_ins = cx.module.entries.iter().filter_map(|func| cx.module.stand_ins.get(func));
        let declared: Vec<u32> =
            wrapped.chain(stand_ins).map(|&func| symbols.function(func)).collect();
        if !declared.is_empty() {
            self.elements.declared(wasm_encoder::Elements::Functions(declared.into()));
        }
    }
}

/// Names of locals and labels are dropped, since those of rewritten functions have moved.
fn name_section(
    cx: &Context,
    symbols: &Symbols,
    input: wasmparser::NameSectionReader,
) -> NameSection {
    let mut section = NameSection::new();
    let mut functions = NameMap::new();
    for func in (0..cx.module.defined().end).filter(|&func| !cx.survey(func).pruned) {
        if let Some((index, name)) =
            symbols.find_function(func).zip(cx.module.names.functions.get(&func))
        {
            functions.append(index, name);
        }
    }
    for support in &symbols.support.added {
        functions.append(symbols.support.index(support), &support.name(cx));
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
            _ = Translate(symbols).parse_custom_name_subsection(&mut section, subsection);
        }
    }
    section
}
