//! Object files, wasm or LLVM bitcode: what they say about themselves, and what they use.

mod bitcode;

use anyhow::Result;
use cowrt_abi::object::{PROMISES_BARRIERS, PROMISES_ROOTS, SECTION, WANTS_ALL_POLLS, WANTS_POLLS};
use wasm_encoder::{CustomSection, Section};
use wasmparser::{KnownCustom, Linking, Parser, Payload, SymbolFlags, SymbolInfo};

const SYMBOL_PREFIX: &str = "cowrt_";
const ROOT_CHAIN: &str = "llvm_gc_root_chain";

/// What an object that uses `setjmp` or `longjmp` calls once they are lowered.
const SETJMP_HELPERS: [&str; 3] = ["__wasm_setjmp", "__wasm_setjmp_test", "__wasm_longjmp"];

/// What IR names in each function that has a handler, if it was compiled with `-fwasm-exceptions`.
const CXX_PERSONALITY: &str = "__gxx_wasm_personality_v0";

/// The words of an object's custom section.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Marks {
    pub wants_polls: bool,
    pub wants_all_polls: bool,
    pub promises_roots: bool,
    pub promises_barriers: bool,
}

impl Marks {
    /// Whether the object makes any promise, which an inserted poll could break.
    pub fn promises(self) -> bool {
        self.promises_roots || self.promises_barriers
    }

    fn parse(text: &str) -> Self {
        let has = |word| text.split_whitespace().any(|found| found == word);
        Self {
            wants_polls: has(WANTS_POLLS),
            wants_all_polls: has(WANTS_ALL_POLLS),
            promises_roots: has(PROMISES_ROOTS),
            promises_barriers: has(PROMISES_BARRIERS),
        }
    }

    fn text(self) -> String {
        let words = [
            (self.wants_polls, WANTS_POLLS),
            (self.wants_all_polls, WANTS_ALL_POLLS),
            (self.promises_roots, PROMISES_ROOTS),
            (self.promises_barriers, PROMISES_BARRIERS),
        ];
        words.into_iter().filter(|&(set, _)| set).flat_map(|(_, word)| [word, " "]).collect()
    }

    /// A bitcode module that gives these marks to any module that it is linked into.
    pub fn to_bitcode(self) -> Vec<u8> {
        let words = self.text();
        bitcode::with_assembly(&format!(
            ".section .custom_section.{SECTION},\"\",@\n.ascii \"{words}\"\n.text\n"
        ))
    }

    /// Adds these marks to a wasm object.
    pub fn append_to(self, object: &mut Vec<u8>) {
        CustomSection { name: SECTION.into(), data: self.text().into_bytes().into() }
            .append_to(object);
    }
}

/// What linking needs to know of an object.
#[derive(Clone, Copy, Debug)]
pub struct Object {
    pub marks: Marks,
    pub uses_cowrt: bool,
    pub uses_setjmp: bool,
    /// It is bitcode whose C++ handlers have yet to become wasm's.
    pub has_cxx_handlers: bool,
    /// The linker merges all bitcode into objects of its own.
    pub is_bitcode: bool,
}

impl Object {
    /// Reads an object. Gives `None` for any other kind of file.
    pub fn read(bytes: &[u8]) -> Result<Option<Self>> {
        if bytes.starts_with(bitcode::MAGIC) {
            Self::read_bitcode(bytes).map(Some)
        } else if Parser::is_core_wasm(bytes) {
            Self::read_wasm(bytes).map(Some)
        } else {
            Ok(None)
        }
    }

    fn read_wasm(wasm: &[u8]) -> Result<Self> {
        let mut words = String::new();
        for payload in Parser::new(0).parse_all(wasm) {
            if let Payload::CustomSection(section) = payload?
                && section.name() == SECTION
            {
                words += &String::from_utf8_lossy(section.data());
                words.push(' ');
            }
        }
        let names = symbols(wasm)?;
        Ok(Self {
            marks: Marks::parse(&words),
            uses_cowrt: names
                .iter()
                .any(|&name| name.starts_with(SYMBOL_PREFIX) || name == ROOT_CHAIN),
            uses_setjmp: names.iter().any(|name| SETJMP_HELPERS.contains(name)),
            has_cxx_handlers: false,
            is_bitcode: false,
        })
    }

    fn read_bitcode(bytes: &[u8]) -> Result<Self> {
        let module = bitcode::read(bytes)?;
        // Names are not delimited in the table, so this may err, but only by linking too much.
        let names = String::from_utf8_lossy(module.string_table);
        Ok(Self {
            marks: Marks::parse(&words_in_assembly(&module.assembly)),
            uses_cowrt: names.contains(SYMBOL_PREFIX) || names.contains(ROOT_CHAIN),
            uses_setjmp: mentions_setjmp(&names),
            has_cxx_handlers: names.contains(CXX_PERSONALITY),
            is_bitcode: true,
        })
    }
}

/// Whether IR, as text or as bitcode, may call `setjmp` or `longjmp`.
pub fn mentions_setjmp(ir: &str) -> bool {
    ir.contains("setjmp") || ir.contains("longjmp")
}

/// The strings that module-level assembly puts in the custom section.
fn words_in_assembly(assembly: &str) -> String {
    let section = format!(".custom_section.{SECTION},");
    let after_each_start = assembly.split(&section).skip(1);
    let strings = after_each_start.flat_map(|text| {
        let lines = text.lines().skip(1).map(str::trim).filter(|line| !line.is_empty());
        lines.map_while(|line| line.strip_prefix(".ascii")?.split('"').nth(1))
    });
    strings.collect()
}

/// The names of the global functions and data that a wasm object defines or needs.
pub fn symbols(wasm: &[u8]) -> Result<Vec<&str>> {
    let mut names = Vec::new();
    for payload in Parser::new(0).parse_all(wasm) {
        match payload? {
            // An undefined function has its name here, and not in the symbol table.
            Payload::ImportSection(section) => {
                for import in section.into_imports() {
                    let import = import?;
                    names.extend((import.module == "env").then_some(import.name));
                }
            }
            Payload::CustomSection(section) => {
                let KnownCustom::Linking(linking) = section.as_known() else { continue };
                for subsection in linking {
                    let Linking::SymbolTable(table) = subsection? else { continue };
                    for symbol in table {
                        names.extend(global_name(symbol?));
                    }
                }
            }
            _ => {}
        }
    }
    Ok(names)
}

fn global_name(symbol: SymbolInfo<'_>) -> Option<&str> {
    let (flags, name) = match symbol {
        SymbolInfo::Func { flags, name, .. } => (flags, name?),
        SymbolInfo::Data { flags, name, .. } => (flags, name),
        _ => return None,
    };
    (!flags.contains(SymbolFlags::BINDING_LOCAL)).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::{Marks, Object, words_in_assembly};

    #[test]
    fn marks_read_back_from_both_kinds_of_object() {
        for bits in 0..16 {
            let [wants_polls, wants_all_polls, promises_roots, promises_barriers] =
                [1, 2, 4, 8].map(|bit| bits & bit != 0);
            let marks = Marks { wants_polls, wants_all_polls, promises_roots, promises_barriers };
            let mut wasm = wasm_encoder::Module::new().finish();
            marks.append_to(&mut wasm);
            for bytes in [wasm, marks.to_bitcode()] {
                assert_eq!(Object::read(&bytes).unwrap().unwrap().marks, marks);
            }
        }
    }

    #[test]
    fn strings_of_other_sections_are_not_marks() {
        let assembly = ".ascii \"roots \"\n.section .custom_section.cowrt.object,\"\",@\n\
                        \t.ascii\t\"polls \"\n.section .custom_section.other,\"\",@\n.ascii \"roots \"";
        assert_eq!(words_in_assembly(assembly), "polls ");
    }

    #[test]
    fn truncated_bitcode_is_an_error() {
        let bytes = Marks::default().to_bitcode();
        for length in 4..bytes.len() {
            assert!(Object::read(&bytes[..length]).is_err(), "{length}");
        }
    }

    #[test]
    fn no_object_panics() {
        let marks = Marks {
            wants_polls: true,
            wants_all_polls: true,
            promises_roots: true,
            promises_barriers: true,
        };
        let mut symbols = wasm_encoder::SymbolTable::new();
        symbols.function(0, 0, Some("cowrt_poll")).data(0x10, "llvm_gc_root_chain", None);
        let mut module = wasm_encoder::Module::new();
        module.section(wasm_encoder::LinkingSection::new().symbol_table(&symbols));
        let mut wasm = module.finish();
        marks.append_to(&mut wasm);
        assert!(Object::read(&wasm).unwrap().unwrap().uses_cowrt);
        for sample in [wasm, marks.to_bitcode()] {
            crate::fuzz::bytes(&sample, |bytes| _ = Object::read(bytes));
        }
        let assembly = ".section .custom_section.cowrt.object,\"\",@\n.ascii \"roots \"\n.text";
        crate::fuzz::text(assembly, |text| _ = words_in_assembly(text));
    }
}
