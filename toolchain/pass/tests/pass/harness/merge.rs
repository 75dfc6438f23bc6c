//! Adds the test runtime to a module, as a linker would.

use std::convert::Infallible;
use std::sync::LazyLock;

use cowrt_instrument::{Plan, Role};
use wasm_encoder::reencode::{Error, Reencode};
use wasm_encoder::*;
use wasmparser::{KnownCustom, Name, Parser, Payload, Validator, WasmFeatures};

#[derive(Clone, Copy, Default)]
struct Counts {
    types: u32,
    imports: u32,
    bodies: u32,
    tables: u32,
    memories: u32,
    globals: u32,
}

fn count(wasm: &[u8]) -> Counts {
    let validated = Validator::new_with_features(WasmFeatures::all()).validate_all(wasm).unwrap();
    let types = validated.as_ref();
    let is_body = |payload: &_| matches!(payload, Ok(Payload::CodeSectionEntry(_)));
    let bodies = Parser::new(0).parse_all(wasm).filter(is_body).count() as u32;
    Counts {
        types: types.core_type_count_in_module(),
        imports: types.function_count() - bodies,
        bodies,
        tables: types.table_count(),
        memories: types.memory_count(),
        globals: types.global_count(),
    }
}

/// Moves one module's indices past those of the module `before` it.
struct Shift {
    own: Counts,
    before: Counts,
    other_imports: u32,
    /// It uses the first memory after its own, in place of those.
    shares_memory: bool,
}

impl Reencode for Shift {
    type Error = Infallible;

    fn function_index(&mut self, index: u32) -> Result<u32, Error> {
        let imported = index < self.own.imports;
        Ok(index
            + if imported { self.before.imports } else { self.other_imports + self.before.bodies })
    }

    fn type_index(&mut self, index: u32) -> Result<u32, Error> {
        Ok(index + self.before.types)
    }

    fn table_index(&mut self, index: u32) -> Result<u32, Error> {
        Ok(index + self.before.tables)
    }

    fn memory_index(&mut self, index: u32) -> Result<u32, Error> {
        Ok(if self.shares_memory { self.own.memories } else { index + self.before.memories })
    }

    fn global_index(&mut self, index: u32) -> Result<u32, Error> {
        Ok(index + self.before.globals)
    }
}

#[derive(Default)]
struct Sections {
    types: TypeSection,
    imports: ImportSection,
    functions: FunctionSection,
    tables: TableSection,
    memories: MemorySection,
    tags: TagSection,
    globals: GlobalSection,
    exports: ExportSection,
    start: Option<u32>,
    elements: ElementSection,
    code: CodeSection,
    data: DataSection,
}

impl Sections {
    fn add(
        &mut self,
        wasm: &[u8],
        shift: &mut Shift,
        keep_export: &dyn Fn(&str) -> bool,
    ) -> Result<(), Error> {
        for payload in Parser::new(0).parse_all(wasm) {
            match payload? {
                Payload::TypeSection(s) => shift.parse_type_section(&mut self.types, s)?,
                Payload::ImportSection(s) => shift.parse_import_section(&mut self.imports, s)?,
                Payload::FunctionSection(s) => {
                    shift.parse_function_section(&mut self.functions, s)?
                }
                Payload::TableSection(s) => shift.parse_table_section(&mut self.tables, s)?,
                Payload::MemorySection(s) => shift.parse_memory_section(&mut self.memories, s)?,
                Payload::TagSection(s) => shift.parse_tag_section(&mut self.tags, s)?,
                Payload::GlobalSection(s) => shift.parse_global_section(&mut self.globals, s)?,
                Payload::ExportSection(s) => {
                    for export in s.into_iter().flatten().filter(|export| keep_export(export.name))
                    {
                        shift.parse_export(&mut self.exports, export)?;
                    }
                }
                Payload::StartSection { func, .. } => {
                    self.start = Some(shift.function_index(func)?)
                }
                Payload::ElementSection(s) => shift.parse_element_section(&mut self.elements, s)?,
                Payload::CodeSectionEntry(body) => {
                    shift.parse_function_body(&mut self.code, body)?
                }
                Payload::DataSection(s) => shift.parse_data_section(&mut self.data, s)?,
                _ => {}
            }
        }
        Ok(())
    }
}

/// The test runtime, for words of this many bytes.
fn runtime(word_bytes: usize) -> Vec<u8> {
    let unset = cowrt_abi::image::UNSET.into();
    let unused = [0; 10 + cowrt_abi::host::export::ALL.len()];
    let fields: Vec<u64> =
        [&[16, 256, 248, 1, 2, 3, 5, 6, 5, 6, 5, 5][..], &unused, &[unset; 9]].concat();
    let mut image = [&cowrt_abi::image::MAGIC[..], &cowrt_abi::VERSION.to_le_bytes()].concat();
    image.extend(fields.iter().flat_map(|field| field.to_le_bytes().into_iter().take(word_bytes)));
    let text = include_str!("runtime.wat")
        .replace("WORD", &format!("i{}", 8 * word_bytes))
        .replace("UNWIND_BYTES", &(16 + image.len() - word_bytes).to_string())
        .replace("IMAGE", &image.iter().map(|byte| format!("\\{byte:02x}")).collect::<String>());
    super::wat(&text)
}

/// How to link a module with the test runtime.
#[derive(Default)]
pub struct Link<'a> {
    /// The runtime's memory is 64-bit.
    pub wide: bool,
    pub roots_published: bool,
    /// The module's code uses the runtime's memory, of which the first 16 bytes are free.
    pub shares_memory: bool,
    /// The only exports to keep.
    pub exports: Option<&'a [String]>,
}

/// `wasm`, which is valid, with the runtime and a plan that makes all its own code preemptible.
pub fn with_runtime(wasm: &[u8], link: &Link) -> Vec<u8> {
    static RUNTIMES: LazyLock<[Vec<u8>; 2]> = LazyLock::new(|| [runtime(4), runtime(8)]);
    let runtime_wasm = &RUNTIMES[usize::from(link.wide)];
    let keep_export = &|name: &str| link.exports.is_none_or(|kept| kept.iter().any(|k| k == name));
    let (own, runtime) = (count(wasm), count(runtime_wasm));
    let mut s = Sections::default();
    let mut first = Shift {
        own,
        before: Counts::default(),
        other_imports: runtime.imports,
        shares_memory: link.shares_memory,
    };
    s.add(wasm, &mut first, keep_export).unwrap();
    s.add(
        runtime_wasm,
        &mut Shift { own: runtime, before: own, other_imports: own.imports, shares_memory: false },
        &|_| true,
    )
    .unwrap();
    // A function that `ref.func` names may have been declared only by an export that is now gone.
    let all: Vec<u32> = Parser::new(0)
        .parse_all(wasm)
        .filter_map(
            |payload| if let Ok(Payload::ExportSection(s)) = payload { Some(s) } else { None },
        )
        .flatten()
        .flatten()
        .filter(|export| export.kind == wasmparser::ExternalKind::Func && !keep_export(export.name))
        .map(|export| first.function_index(export.index).unwrap())
        .collect();
    s.elements.declared(Elements::Functions(all.into()));

    let mut module = Module::new();
    module.section(&s.types).section(&s.imports).section(&s.functions).section(&s.tables);
    module.section(&s.memories).section(&s.tags).section(&s.globals).section(&s.exports);
    if let Some(function_index) = s.start {
        module.section(&StartSection { function_index });
    }
    module.section(&s.elements).section(&DataCountSection { count: s.data.len() });
    module.section(&s.code).section(&s.data);
    let name = |index, name| {
        let mut map = NameMap::new();
        map.append(index, name);
        map
    };
    let mut names = NameSection::new();
    for payload in Parser::new(0).parse_all(wasm).flatten() {
        if let Payload::CustomSection(section) = payload
            && let KnownCustom::Name(own) = section.as_known()
        {
            for functions in own.flatten().filter(|it| matches!(it, Name::Function(_))) {
                first.parse_custom_name_subsection(&mut names, functions).unwrap();
            }
        }
    }
    names.tables(&name(own.tables, "__indirect_function_table"));
    names.globals(&name(own.globals, "__stack_pointer"));
    module.section(&names);

    let mut roles = vec![Role::Preemptible; own.bodies as usize];
    roles.extend(vec![Role::Library; runtime.bodies as usize]);
    let mut linked = module.finish();
    Plan {
        roots_published: link.roots_published,
        barriers: false,
        roles,
        runtime: Default::default(),
        variables: Vec::new(),
        thread_locals: Default::default(),
    }
    .append_to(&mut linked);
    linked
}
