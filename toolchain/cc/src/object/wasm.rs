//! The symbols of a wasm object.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use anyhow::Result;
use wasmparser::{
    CompositeInnerType, KnownCustom, Linking, Parser, Payload, SymbolFlags, SymbolInfo, TypeRef,
};

use super::{Signature, Symbol, THREAD_LOCAL_BASE};

/// The global functions and data that an object defines or needs.
pub fn symbols(wasm: &[u8]) -> Result<Vec<Symbol>> {
    let (mut types, mut symbols) = (Vec::new(), Vec::new());
    // The type of each function, and for an imported one its name.
    let mut functions = Vec::new();
    for payload in Parser::new(0).parse_all(wasm) {
        match payload? {
            Payload::TypeSection(section) => {
                for group in section {
                    types.extend(group?.types().map(|ty| signature(&ty.composite_type.inner)));
                }
            }
            Payload::ImportSection(section) => {
                for import in section.into_imports() {
                    let import = import?;
                    if let TypeRef::Func(ty) = import.ty {
                        functions.push((ty, Some(import.name)));
                    } else if import.name == THREAD_LOCAL_BASE {
                        symbols.push(Symbol {
                            name: import.name.into(),
                            is_defined: false,
                            signature: None,
                        });
                    }
                }
            }
            Payload::FunctionSection(section) => {
                for ty in section {
                    functions.push((ty?, None));
                }
            }
            Payload::CustomSection(section) => {
                let KnownCustom::Linking(linking) = section.as_known() else { continue };
                for subsection in linking {
                    let Linking::SymbolTable(table) = subsection? else { continue };
                    for symbol in table {
                        symbols.extend(global(symbol?, &functions, &types));
                    }
                }
            }
            _ => {}
        }
    }
    Ok(symbols)
}

fn signature(ty: &CompositeInnerType) -> Option<Signature> {
    let CompositeInnerType::Func(ty) = ty else { return None };
    let shape = BuildHasherDefault::<DefaultHasher>::new().hash_one(ty);
    Some(Signature { parameters: ty.params().len(), shape })
}

fn global(
    symbol: SymbolInfo,
    functions: &[(u32, Option<&str>)],
    types: &[Option<Signature>],
) -> Option<Symbol> {
    let (flags, name, signature) = match symbol {
        SymbolInfo::Func { flags, index, name } => {
            let &(ty, import) = functions.get(index as usize)?;
            (flags, name.or(import)?, *types.get(ty as usize)?)
        }
        SymbolInfo::Data { flags, name, .. } => (flags, name, None),
        _ => return None,
    };
    let is_defined = !flags.contains(SymbolFlags::UNDEFINED);
    (!flags.contains(SymbolFlags::BINDING_LOCAL)).then(|| Symbol {
        name: name.into(),
        is_defined,
        signature,
    })
}
