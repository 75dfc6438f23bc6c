//! Reads what the pass needs of each section.

use anyhow::{Result, bail, ensure};
use cowrt_abi as abi;
use wasm_encoder::ValType::{I32, I64};
use wasm_encoder::{ValType, reencode::Reencode};
use wasmparser::{
    ConstExpr, DataKind, ElementItems, ElementKind, ExternalKind, Operator, Payload, TypeRef,
};

use super::intrinsic::Intrinsic;
use super::retype::Retype;
use super::{Module, NO_CROSSING, Reader, Segment, Sharing, component, features};
use crate::symbols::Func;
use crate::word::Word;

impl<'a> Module<'a> {
    pub(super) fn read(&mut self, payload: Payload<'a>) -> Result<()> {
        match payload {
            Payload::TypeSection(types) => {
                for ty in types.into_iter_err_on_gc_types() {
                    self.types.push(Retype.func_type(ty?)?);
                }
            }
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    self.read_import(import?)?;
                }
            }
            Payload::FunctionSection(types) => {
                for ty in types {
                    self.function_types.push(ty?);
                }
            }
            Payload::TableSection(tables) => {
                for table in tables {
                    let ty = table?.ty;
                    self.own_tables.insert(self.tables.len() as u32, Retype.table_type(ty)?);
                    self.add_table(ty)?;
                }
            }
            Payload::MemorySection(memories) => {
                for memory in memories {
                    self.add_memory(memory?)?;
                }
            }
            Payload::TagSection(tags) => {
                for tag in tags {
                    self.tags.push(tag?.func_type_idx);
                }
            }
            Payload::GlobalSection(globals) => {
                for global in globals {
                    let global = global?;
                    let (index, start) =
                        (self.globals.len() as u32, constant_of(&global.init_expr));
                    self.global_constants.extend(start.map(|start| (index, start)));
                    self.add_global(global.ty)?;
                    self.referenced.extend(function_of(&global.init_expr));
                }
            }
            Payload::ExportSection(exports) => {
                for export in exports {
                    self.read_export(export?)?;
                }
            }
            Payload::StartSection { func, .. } => self.entries.push(func),
            Payload::ElementSection(elements) => {
                for element in elements {
                    self.read_element(element?)?;
                }
            }
            Payload::CodeSectionStart { range, .. } => self.code_offset = range.start,
            Payload::DataSection(segments) => {
                self.data_segments = segments.count();
                for (index, segment) in (0..).zip(segments) {
                    let segment = segment?;
                    if matches!(segment.kind, DataKind::Passive) {
                        self.last_passive_data = Some(segment.data);
                    }
                    if let DataKind::Active { memory_index: memory, offset_expr } = &segment.kind
                        && let Some(address) = constant_of(offset_expr)
                    {
                        let (memory, data) = (*memory, segment.data);
                        let file_offset = segment.range.end - data.len();
                        self.segments.push(Segment { index, memory, address, data, file_offset });
                    }
                }
            }
            Payload::CustomSection(section) => {
                self.names.read(&section);
                self.custom.push((section.name(), section.data()));
            }
            _ => {}
        }
        Ok(())
    }

    fn read_import(&mut self, import: wasmparser::Import<'a>) -> Result<()> {
        match import.ty {
            TypeRef::FuncExact(_) => bail!("custom descriptors are not supported"),
            TypeRef::Func(ty) => {
                self.function_types.push(ty);
                let ours = import.module == abi::intrinsic::MODULE;
                if import.module.starts_with(abi::component::OWN_PREFIX) {
                    self.own_imports.push(self.imports.len() as Func);
                } else if !ours
                    && ![abi::host::WASI_MODULE, abi::host::BARE_MODULE].contains(&import.module)
                {
                    self.is_async |= component::is_async(import.name);
                    self.host_imports.push((self.imports.len() as Func, import.name));
                }
                let reader = match (import.name, self.types[ty as usize].params()) {
                    ("fd_read", [I32, I32, I32, I32]) => Some(Reader::Buffers { count: 3 }),
                    ("fd_pread", [I32, I32, I32, I64, I32])
                    | ("sock_recv", [I32, I32, I32, I32, I32, I32]) => {
                        Some(Reader::Buffers { count: 4 })
                    }
                    ("poll_oneoff", [I32, I32, I32, I32]) => Some(Reader::Events),
                    ("args_get" | "environ_get", [I32, I32]) => Some(Reader::List),
                    _ => None,
                };
                let blocking =
                    abi::host::BLOCKING_CALLS.iter().position(|&name| name == import.name);
                let is_wasi = import.module == abi::host::WASI_MODULE
                    && self.types[ty as usize] == wasm_encoder::FuncType::new([I32; 4], [I32]);
                self.blocking_imports.extend(
                    blocking.filter(|_| is_wasi).map(|it| (self.imports.len() as Func, it)),
                );
                let reader = reader.filter(|_| import.module == abi::host::WASI_MODULE);
                self.readers.extend(reader.map(|reader| (self.imports.len() as Func, reader)));
                self.imports.push(ours.then(|| Intrinsic::named(import.name)).transpose()?);
            }
            TypeRef::Table(ty) => {
                self.names.tables.insert(import.name, self.tables.len() as u32);
                self.add_table(ty)?;
            }
            TypeRef::Memory(ty) => self.add_memory(ty)?,
            TypeRef::Global(ty) => {
                self.names.globals.insert(import.name, self.globals.len() as u32);
                self.add_global(ty)?;
            }
            TypeRef::Tag(_) => bail!(
                "the imported exception tag `{}.{}` is not supported: {NO_CROSSING}",
                import.module,
                import.name
            ),
        }
        let (kind, count) = match import.ty {
            TypeRef::Func(_) => (ExternalKind::Func, self.function_types.len()),
            TypeRef::Table(_) => (ExternalKind::Table, self.tables.len()),
            TypeRef::Global(_) => (ExternalKind::Global, self.globals.len()),
            _ => return Ok(()),
        };
        self.note_shared(import.name, kind, count - 1);
        Ok(())
    }

    fn note_shared(&mut self, name: &'a str, kind: ExternalKind, index: usize) {
        let types = match kind {
            ExternalKind::Func => {
                let signature = self.signature(index as Func);
                [signature.params(), signature.results()].concat()
            }
            ExternalKind::Table => vec![self.tables[index].1],
            ExternalKind::Global => vec![self.globals[index].0],
            _ => Vec::new(),
        };
        if types.contains(&ValType::FUNCREF) {
            let is_own =
                |index: &u32| kind == ExternalKind::Table && self.own_tables.contains_key(index);
            self.sharings.push(Sharing { name, own_table: Some(index as u32).filter(is_own) });
        }
    }

    fn read_export(&mut self, export: wasmparser::Export<'a>) -> Result<()> {
        self.note_shared(export.name, export.kind, export.index as usize);
        match export.kind {
            ExternalKind::Func | ExternalKind::FuncExact => {
                self.entries.push(export.index);
                self.exports.push((export.name, export.index));
                self.is_async |= component::is_async(export.name);
                if abi::host::CANONICAL_PREFIXES.iter().any(|start| export.name.starts_with(start))
                {
                    self.canonical.push(export.index);
                }
                if export.name == "_start" {
                    self.command = Some(export.index);
                }
            }
            ExternalKind::Global => drop(self.names.globals.insert(export.name, export.index)),
            ExternalKind::Table => drop(self.names.tables.insert(export.name, export.index)),
            ExternalKind::Memory => {}
            ExternalKind::Tag => bail!(
                "the exported exception tag `{}` is not supported: {NO_CROSSING}",
                export.name
            ),
        }
        Ok(())
    }

    fn read_element(&mut self, element: wasmparser::Element<'a>) -> Result<()> {
        let functions: Vec<Option<Func>> = match element.items {
            ElementItems::Functions(items) => {
                items.into_iter().map(|f| f.map(Some)).collect::<Result<_, _>>()?
            }
            ElementItems::Expressions(ty, items) => {
                features::check_element_type(ty)?;
                items.into_iter().map(|e| e.map(|e| function_of(&e))).collect::<Result<_, _>>()?
            }
        };
        self.referenced.extend(functions.iter().flatten());
        if let ElementKind::Active { table_index, offset_expr } = element.kind
            && let Some(first) = constant_of(&offset_expr)
        {
            let table = table_index.unwrap_or(0);
            let placed = (0..).zip(functions).filter_map(|(i, f)| Some((i, f?)));
            self.slots.extend(placed.map(|(i, f)| ((table, first.wrapping_add(i)), f)));
        }
        Ok(())
    }

    fn add_table(&mut self, ty: wasmparser::TableType) -> Result<()> {
        features::check_element_type(ty.element_type)?;
        self.tables.push((Word::new(ty.table64), Retype.val_type(ty.element_type.into())?));
        Ok(())
    }

    fn add_memory(&mut self, ty: wasmparser::MemoryType) -> Result<()> {
        ensure!(
            !ty.shared,
            "the module uses shared memory, which the pass does not support: threads are \
             goroutines, and need none, so link without --shared-memory"
        );
        self.memories.push(Word::new(ty.memory64));
        Ok(())
    }

    fn add_global(&mut self, ty: wasmparser::GlobalType) -> Result<()> {
        self.globals.push((Retype.val_type(ty.content_type)?, ty.mutable));
        Ok(())
    }
}

fn only_operator<'a>(expr: &ConstExpr<'a>) -> Option<Operator<'a>> {
    let mut reader = expr.get_operators_reader();
    let operator = reader.read().ok()?;
    reader.is_end_then_eof().then_some(operator)
}

fn constant_of(expr: &ConstExpr) -> Option<u64> {
    match only_operator(expr)? {
        Operator::I32Const { value } => Some(u64::from(value as u32)),
        Operator::I64Const { value } => Some(value as u64),
        _ => None,
    }
}

fn function_of(expr: &ConstExpr) -> Option<Func> {
    match only_operator(expr)? {
        Operator::RefFunc { function_index } => Some(function_index),
        _ => None,
    }
}
