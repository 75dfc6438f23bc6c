//! The little of LLVM's bitcode that a link needs: module-level assembly, symbols and their types.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{Context, Result};

use super::bitstream::{self, Block, Entry};
use super::{Signature, Symbol};

pub const MAGIC: &[u8] = b"BC\xc0\xde";

const MODULE_BLOCK: u64 = 8;
const TYPE_BLOCK: u64 = 17;
const STRING_TABLE_BLOCK: u64 = 23;

// The records of a module.
const VERSION: u64 = 1;
const ASSEMBLY: u64 = 4;
const VARIABLE: u64 = 7;
const FUNCTION: u64 = 8;
const ALIAS: u64 = 14;

/// Internal and private, and two old spellings of private.
const LOCAL_LINKAGES: [u64; 4] = [3, 9, 13, 14];

// The records of the table of types. All but the first two define the next type.
const TYPE_COUNT: u64 = 1;
const STRUCT_NAME: u64 = 19;
const ARRAY_TYPE: u64 = 11;
const VECTOR_TYPE: u64 = 12;
const STRUCT_TYPE: u64 = 18;
const NAMED_STRUCT_TYPE: u64 = 20;
const FUNCTION_TYPE: u64 = 21;

#[derive(Default)]
pub struct Module {
    pub assembly: String,
    pub symbols: Vec<Symbol>,
}

pub fn read(bytes: &[u8]) -> Result<Module> {
    read_module(bytes).context("the bitcode is truncated or damaged")
}

fn read_module(bytes: &[u8]) -> Option<Module> {
    let blocks = bitstream::top_level(bytes.strip_prefix(MAGIC)?)?;
    let entries = |id| blocks.iter().find(|block| block.id == id)?.entries();
    let names = match entries(STRING_TABLE_BLOCK).as_deref() {
        Some(&[Entry::Blob(names)]) => names,
        _ => &[],
    };
    let (mut module, mut types) = (Module::default(), Vec::new());
    for entry in entries(MODULE_BLOCK)? {
        match entry {
            Entry::Block(block) if block.id == TYPE_BLOCK => types = read_types(&block)?,
            Entry::Record(record) => match record[..] {
                [ASSEMBLY, ref text @ ..] => {
                    module.assembly = text.iter().map(|&byte| char::from(byte as u8)).collect();
                }
                [kind @ (VARIABLE | FUNCTION | ALIAS), start, length, ty, _, body, linkage, ..]
                    if !LOCAL_LINKAGES.contains(&linkage) =>
                {
                    let name = names.get(start as usize..)?.get(..length as usize)?;
                    // With this byte in front, a name is not mangled.
                    let name = name.strip_prefix(b"\x01").unwrap_or(name);
                    module.symbols.push(Symbol {
                        name: String::from_utf8_lossy(name).into(),
                        is_defined: match kind {
                            VARIABLE => body != 0,
                            FUNCTION => body == 0,
                            _ => true,
                        },
                        signature: types.get(ty as usize).copied().filter(|_| kind != VARIABLE),
                    });
                }
                _ => {}
            },
            _ => {}
        }
    }
    Some(module)
}

/// Each type as if it were a function's. A shape does not depend on how the file numbers its types.
fn read_types(block: &Block) -> Option<Vec<Signature>> {
    let mut types = Vec::<Signature>::new();
    for entry in block.entries()? {
        let Entry::Record(record) = entry else { continue };
        let (own, parts) = match *record.first()? {
            TYPE_COUNT | STRUCT_NAME => continue,
            ARRAY_TYPE | VECTOR_TYPE | STRUCT_TYPE | NAMED_STRUCT_TYPE | FUNCTION_TYPE => {
                record.split_at_checked(2)?
            }
            _ => (&record[..], &[][..]),
        };
        let mut hasher = DefaultHasher::new();
        own.hash(&mut hasher);
        parts.iter().for_each(|&part| types.get(part as usize).hash(&mut hasher));
        types.push(Signature { parameters: parts.len().saturating_sub(1), shape: hasher.finish() });
    }
    Some(types)
}

/// A module that holds nothing but `assembly`.
pub fn with_assembly(assembly: &str) -> Vec<u8> {
    // Version 1 needs no string table.
    let records = [(VERSION, &[1][..]), (ASSEMBLY, assembly.as_bytes())];
    [MAGIC, &bitstream::write_block(MODULE_BLOCK, &records)].concat()
}
