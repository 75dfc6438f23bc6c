//! Object files, wasm or LLVM bitcode: what they say about themselves, and what they use.

mod bitcode;
mod bitstream;
mod wasm;

use anyhow::{Result, bail};
use cowrt_abi::object::{
    PROMISES_BARRIERS, PROMISES_ROOTS, SECTION, VERSION, VERSION_PREFIX, WANTS_ALL_POLLS,
    WANTS_POLLS,
};
use wasm_encoder::{CustomSection, Section};
use wasmparser::{Parser, Payload};

pub use wasm::symbols;

pub const SYMBOL_PREFIX: &str = "cowrt_";
pub const BOEHM_PREFIX: &str = "GC_";
pub const THREAD_LOCAL_BASE: &str = "__tls_base";
const ROOT_CHAIN: &str = "llvm_gc_root_chain";

/// The calls that start a thread.
const THREAD_STARTERS: [&str; 2] = ["pthread_create", "thrd_create"];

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
        let words = words.into_iter().filter(|&(set, _)| set).flat_map(|(_, word)| [word, " "]);
        format!("{VERSION_PREFIX}{VERSION} {}", words.collect::<String>())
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

/// A function or variable that other objects can see.
#[derive(Debug)]
pub struct Symbol {
    pub name: String,
    pub is_defined: bool,
    /// Only a function has one.
    pub signature: Option<Signature>,
}

/// A function's type. Those of bitcode and of wasm cannot be compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    pub parameters: usize,
    /// A hash of the whole type.
    shape: u64,
}

/// What linking needs to know of an object.
#[derive(Debug)]
pub struct Object {
    pub marks: Marks,
    pub symbols: Vec<Symbol>,
    /// The file, if it is bitcode.
    pub bitcode: Option<Vec<u8>>,
}

impl Object {
    /// Reads an object. Gives `None` for any other kind of file.
    pub fn read(bytes: &[u8]) -> Result<Option<Self>> {
        let (words, symbols, bitcode) = if bytes.starts_with(bitcode::MAGIC) {
            let module = bitcode::read(bytes)?;
            (words_in_assembly(&module.assembly), module.symbols, Some(bytes.into()))
        } else if Parser::is_core_wasm(bytes) {
            (words_in_sections(bytes)?, symbols(bytes)?, None)
        } else {
            return Ok(None);
        };
        if let Some(other) = cowrt_abi::object::other_version(&words) {
            bail!("{other}");
        }
        Ok(Some(Self { marks: Marks::parse(&words), symbols, bitcode }))
    }

    /// The linker merges all bitcode into objects of its own.
    pub fn is_bitcode(&self) -> bool {
        self.bitcode.is_some()
    }

    pub fn uses_cowrt(&self) -> bool {
        self.names().any(|name| name.starts_with(SYMBOL_PREFIX) || name == ROOT_CHAIN)
    }

    pub fn starts_threads(&self) -> bool {
        self.symbols.iter().any(|it| !it.is_defined && THREAD_STARTERS.contains(&it.name.as_str()))
    }

    pub fn may_use_thread_locals(&self) -> bool {
        self.is_bitcode() || self.names().any(|name| name == THREAD_LOCAL_BASE)
    }

    pub fn uses_setjmp(&self) -> bool {
        let is_unlowered = |name| self.is_bitcode() && mentions_setjmp(name);
        self.names().any(|name| SETJMP_HELPERS.contains(&name) || is_unlowered(name))
    }

    /// Whether it is bitcode whose C++ handlers have yet to become wasm's.
    pub fn has_cxx_handlers(&self) -> bool {
        self.is_bitcode() && self.names().any(|name| name == CXX_PERSONALITY)
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.symbols.iter().map(|symbol| symbol.name.as_str())
    }
}

fn words_in_sections(wasm: &[u8]) -> Result<String> {
    let mut words = String::new();
    for payload in Parser::new(0).parse_all(wasm) {
        if let Payload::CustomSection(section) = payload?
            && section.name() == SECTION
        {
            words += &String::from_utf8_lossy(section.data());
            words.push(' ');
        }
    }
    Ok(words)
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
        assert!(Object::read(&wasm).unwrap().unwrap().uses_cowrt());
        for sample in [wasm, marks.to_bitcode()] {
            crate::fuzz::bytes(&sample, |bytes| _ = Object::read(bytes));
        }
        let assembly = ".section .custom_section.cowrt.object,\"\",@\n.ascii \"roots \"\n.text";
        crate::fuzz::text(assembly, |text| _ = words_in_assembly(text));
    }
}
