//! The custom section that tells a JavaScript host the types of the program's imports and exports.

use anyhow::Result;
use cowrt_abi::host::{BARE_MODULE, SIGNATURES_SECTION, WASI_MODULE, export};
use wasm_encoder::{
    CustomSection, EntityType, ExportKind, ExportSection, FuncType, FunctionSection, ImportSection,
    TypeSection,
};
use wasmparser::{ExternalKind, Parser, Payload, TypeRef};

use crate::input::Module;

/// Nothing if the module exchanges no function with its host but the system's.
pub fn section(module: &Module) -> Result<Option<CustomSection<'static>>> {
    let mut distinct = Vec::<FuncType>::new();
    let mut number = |ty: &FuncType| {
        let known = distinct.iter().position(|each| each == ty);
        distinct.extend(known.is_none().then(|| ty.clone()));
        known.unwrap_or(distinct.len() - 1) as u32
    };
    let (mut imports, mut functions, mut exports) =
        (ImportSection::new(), FunctionSection::new(), ExportSection::new());
    for payload in Parser::new(0).parse_all(module.bytes) {
        match payload? {
            Payload::ImportSection(all) => {
                for import in all.into_imports() {
                    let wasmparser::Import { module: from, name, ty } = import?;
                    let system = [WASI_MODULE, BARE_MODULE, cowrt_abi::intrinsic::MODULE];
                    if let TypeRef::Func(ty) = ty
                        && !system.contains(&from)
                        && !from.starts_with(cowrt_abi::component::OWN_PREFIX)
                    {
                        let ty = number(&module.types[ty as usize]);
                        imports.import(from, name, EntityType::Function(ty));
                    }
                }
            }
            Payload::ExportSection(all) => {
                for each in all {
                    let wasmparser::Export { name, kind, index } = each?;
                    if kind == ExternalKind::Func && export::is_the_programs(name) {
                        exports.export(name, ExportKind::Func, imports.len() + functions.len());
                        functions.function(number(module.signature(index)));
                    }
                }
            }
            _ => {}
        }
    }
    let (mut types, mut outline) = (TypeSection::new(), wasm_encoder::Module::new());
    distinct.iter().for_each(|ty| types.ty().func_type(ty));
    outline.section(&types).section(&imports).section(&functions).section(&exports);
    let (name, data) = (SIGNATURES_SECTION.into(), outline.finish().into());
    Ok((!distinct.is_empty()).then_some(CustomSection { name, data }))
}
