//! Lets a host observe a component, whose core modules it cannot reach.
//!
//! `wit-component` links a guest to the adapter through a table. This adds a *relay* module that takes the place of `fd_write` in
//! that table, and hands the log's records to a new import. Everything is appended, so no index or offset changes.

use std::ops::Range;

use anyhow::{Context, Result};
use cowrt_abi::host::{WASI_MODULE, export::OBSERVE};
use cowrt_abi::observe::{FIRST_DESCRIPTOR, component, kind};
use wasm_encoder::PrimitiveValType::{U8, U32, U64};
use wasm_encoder::ValType::{I32, I64};
use wasm_encoder::{
    Alias, BlockType, CanonicalFunctionSection, CanonicalOption, CodeSection,
    ComponentAliasSection, ComponentExportKind, ComponentExportSection, ComponentImportSection,
    ComponentSection, ComponentTypeRef, ComponentTypeSection, ComponentValType, ElementSection,
    Elements, EntityType, ExportKind, Function, FunctionSection, ImportSection, InstanceSection,
    MemArg, MemoryType, Module, ModuleArg, ModuleSection, RefType, StartSection, TableSection,
    TableType, TypeSection,
};
use wasmparser::{
    CanonicalFunction, ComponentAlias, ExternalKind, Instance, Parser, Payload, Validator,
    WasmFeatures,
};

/// The table of `wit-component`'s shim, which also exports a function for each slot under that slot's number.
const SHIM_TABLE: &str = "$imports";

const NO_GUEST: &str =
    "the component cannot be observed: it has no runtime, or was composed of other components";

/// Where a component has its guest.
struct Guest {
    bytes: Range<usize>,
    instance: u32,
    shim: u32,
    /// The shim's slot for `fd_write`.
    slot: i32,
}

/// The module that has the runtime, to which a log's numbers refer.
pub fn guest_module(wasm: &[u8]) -> Result<&[u8]> {
    match Parser::is_component(wasm) {
        true => Ok(&wasm[find_guest(wasm).context(NO_GUEST)?.bytes]),
        false => Ok(wasm),
    }
}

/// Gives a component the import and the export of [`component`].
pub fn expose_log(wasm: &[u8]) -> Result<Vec<u8>> {
    let counts = Validator::new_with_features(WasmFeatures::all()).validate_all(wasm)?;
    let (counts, guest) = (counts.as_ref(), find_guest(wasm).context(NO_GUEST)?);
    let (ty, func) = (counts.component_type_count(), counts.component_function_count());
    let (core_func, memory) = (counts.function_count(), counts.memory_count());
    let out = &mut wasm.to_vec();

    let ([word, long], mut types) = ([U32, U64].map(Into::into), ComponentTypeSection::new());
    types.defined_type().list(U8);
    let record = [("kind", word), ("origin", word), ("bytes", ComponentValType::Type(ty))];
    types.function().params(record).result(Some(long));
    let request = [("wants", word), ("period", word), ("bytes", word), ("above", long)];
    types.function().params(request).result(Some(word));
    types.append_to_component(out);
    ComponentImportSection::new()
        .import(component::RECORD, ComponentTypeRef::Func(ty + 1))
        .append_to_component(out);

    let alias = |instance, kind, name| Alias::CoreInstanceExport { instance, kind, name };
    ComponentAliasSection::new()
        .alias(alias(guest.instance, ExportKind::Func, OBSERVE))
        .alias(alias(guest.instance, ExportKind::Memory, "memory"))
        .alias(alias(guest.shim, ExportKind::Table, SHIM_TABLE))
        .append_to_component(out);
    CanonicalFunctionSection::new()
        .lower(func, [CanonicalOption::Memory(memory)])
        .lift(core_func, ty + 2, [])
        .append_to_component(out);

    ModuleSection(&relay(&guest)).append_to_component(out);
    InstanceSection::new()
        .export_items([
            ("record", ExportKind::Func, core_func + 1),
            ("memory", ExportKind::Memory, memory),
            ("table", ExportKind::Table, counts.table_count()),
        ])
        .instantiate(
            counts.module_count(),
            [("", ModuleArg::Instance(counts.core_instance_count()))],
        )
        .append_to_component(out);
    ComponentExportSection::new()
        .export(component::OBSERVE, ComponentExportKind::Func, func + 1, None)
        .append_to_component(out);
    Ok(std::mem::take(out))
}

fn relay(guest: &Guest) -> Module {
    let (record, write, start, shared, own) = (0, 1, 2, 0, 1);
    let table = |minimum| TableType {
        element_type: RefType::FUNCREF,
        table64: false,
        minimum,
        maximum: None,
        shared: false,
    };
    let memory = MemoryType {
        minimum: 0,
        maximum: None,
        memory64: false,
        shared: false,
        page_size_log2: None,
    };
    // Each function's type has the function's own index.
    let mut types = TypeSection::new();
    types.ty().function([I32; 4], [I64]);
    types.ty().function([I32; 4], [I32]);
    types.ty().function([], []);

    let (descriptor, vector, clock) = (0, 1, 4);
    let at = |offset| MemArg { offset, align: 0, memory_index: 0 };
    let (mut writer, first) = (Function::new([(1, I64)]), FIRST_DESCRIPTOR.cast_signed());
    let code = &mut writer.instructions();
    code.local_get(descriptor).i32_const(first).i32_lt_s().if_(BlockType::Empty);
    (0..4).for_each(|argument| _ = code.local_get(argument));
    code.i32_const(0).call_indirect(own, write).return_().end();
    code.local_get(descriptor).i32_const(first).i32_sub().i32_const(guest.bytes.start as i32);
    code.local_get(vector).i32_load(at(0)).local_get(vector).i32_load(at(4));
    code.call(record).local_set(clock);
    code.local_get(descriptor).i32_const(first + kind::CLOCK.cast_signed()).i32_eq();
    code.if_(BlockType::Empty).local_get(vector).i32_load(at(0)).local_get(clock).i64_store(at(0));
    code.end().i32_const(0).end();

    let mut starter = Function::new([]);
    let code = &mut starter.instructions();
    code.i32_const(0).i32_const(guest.slot).table_get(shared).table_set(own);
    code.i32_const(guest.slot).ref_func(write).table_set(shared).end();

    let mut module = Module::new();
    module
        .section(&types)
        .section(
            ImportSection::new()
                .import("", "record", EntityType::Function(record))
                .import("", "memory", memory)
                .import("", "table", table(0)),
        )
        .section(FunctionSection::new().function(write).function(start))
        .section(TableSection::new().table(table(1)))
        .section(&StartSection { function_index: start })
        .section(ElementSection::new().declared(Elements::Functions([write][..].into())))
        .section(CodeSection::new().function(&writer).function(&starter));
    module
}

/// Follows the guest's import of `fd_write` back to the shim.
fn find_guest(wasm: &[u8]) -> Option<Guest> {
    let (mut modules, mut instances, mut functions, mut next) = (vec![], vec![], vec![], 0);
    for payload in Parser::new(0).parse_all(wasm).map_while(Result::ok) {
        // The parser goes on into each nested module and component.
        let Some((_, range)) = payload.as_section().filter(|(_, range)| range.start >= next) else {
            continue;
        };
        next = range.end;
        match payload {
            Payload::ModuleSection { .. } => modules.push(range),
            Payload::InstanceSection(all) => instances.extend(all.into_iter().flatten()),
            Payload::ComponentCanonicalSection(all) => {
                let is_core = |it: &_| !matches!(it, CanonicalFunction::Lift { .. });
                functions.extend(all.into_iter().flatten().filter(is_core).map(|_| None));
            }
            Payload::ComponentAliasSection(all) => {
                functions.extend(all.into_iter().flatten().filter_map(|alias| match alias {
                    ComponentAlias::CoreInstanceExport {
                        kind: ExternalKind::Func,
                        instance_index,
                        name,
                    } => Some(Some((instance_index, name))),
                    _ => None,
                }));
            }
            _ => {}
        }
    }
    (0..).zip(&instances).find_map(|(instance, made)| {
        let Instance::Instantiate { module_index, args } = made else { return None };
        let bytes = modules.get(*module_index as usize)?.clone();
        super::exports(wasm.get(bytes.clone())?, OBSERVE).then_some(())?;
        let wasi = args.iter().find(|it| it.name == WASI_MODULE)?;
        let Instance::FromExports(wasi) = instances.get(wasi.index as usize)? else { return None };
        let write = wasi.iter().find(|it| it.name == "fd_write")?;
        let (shim, slot) = (*functions.get(write.index as usize)?)?;
        Some(Guest { bytes, instance, shim, slot: slot.parse().ok()? })
    })
}
