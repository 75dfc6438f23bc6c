//! The little of LLVM's bitcode that marks need: module-level assembly and the string table.
//!
//! A file is a stream of bits, lowest first. Each entry starts with an id: the end of a block, a
//! nested block with its length, a plain record, or something to do with abbreviations. LLVM
//! writes a module's assembly as a plain record before the module's first abbreviation, so
//! reading stops there.

use anyhow::{Context, Result};

pub const MAGIC: &[u8] = b"BC\xc0\xde";

const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const PLAIN_RECORD: u64 = 3;
const TOP_LEVEL_ID_BITS: u64 = 2;

const MODULE_BLOCK: u64 = 8;
const STRING_TABLE_BLOCK: u64 = 23;
const VERSION_RECORD: u64 = 1;
const ASSEMBLY_RECORD: u64 = 4;

/// A block's header, which is as short as an entry at the top level can be.
const BLOCK_HEADER_BYTES: usize = 8;

pub struct Module<'a> {
    pub assembly: String,
    /// The block that holds the names of all symbols, as plain bytes.
    pub string_table: &'a [u8],
}

pub fn read(bytes: &[u8]) -> Result<Module<'_>> {
    read_top_level(bytes).context("the bitcode is truncated or damaged")
}

fn read_top_level(bytes: &[u8]) -> Option<Module<'_>> {
    let mut reader = Reader { bytes: bytes.strip_prefix(MAGIC)?, bit: 0 };
    let (mut assembly, mut string_table) = (None, &[][..]);
    while reader.bytes.len() > BLOCK_HEADER_BYTES && reader.fixed(TOP_LEVEL_ID_BITS)? == ENTER_BLOCK
    {
        let block = reader.block()?;
        match block.id {
            MODULE_BLOCK => assembly = Some(read_assembly(&block)?),
            STRING_TABLE_BLOCK => string_table = block.body,
            _ => {}
        }
    }
    Some(Module { assembly: assembly?, string_table })
}

fn read_assembly(module: &Block) -> Option<String> {
    let mut reader = Reader { bytes: module.body, bit: 0 };
    loop {
        match reader.fixed(module.id_bits)? {
            ENTER_BLOCK => _ = reader.block()?,
            PLAIN_RECORD => {
                let (code, length) = (reader.variable(6)?, reader.variable(6)?);
                let operands = (0..length).map(|_| Some(char::from(reader.variable(6)? as u8)));
                let text = operands.collect::<Option<String>>()?;
                if code == ASSEMBLY_RECORD {
                    return Some(text);
                }
            }
            _ => return Some(String::new()),
        }
    }
}

/// A module that holds nothing but `assembly`.
pub fn with_assembly(assembly: &str) -> Vec<u8> {
    const ID_BITS: u64 = 3;
    let mut body = Writer::default();
    // Version 1 needs no string table.
    for (code, operands) in [(VERSION_RECORD, &[1][..]), (ASSEMBLY_RECORD, assembly.as_bytes())] {
        body.fixed(PLAIN_RECORD, ID_BITS);
        body.variable(code, 6);
        body.variable(operands.len() as u64, 6);
        operands.iter().for_each(|&operand| body.variable(operand.into(), 6));
    }
    body.fixed(END_BLOCK, ID_BITS);
    let body = body.finish();

    let mut header = Writer::default();
    header.fixed(ENTER_BLOCK, TOP_LEVEL_ID_BITS);
    header.variable(MODULE_BLOCK, 8);
    header.variable(ID_BITS, 4);
    let words = (body.len() / 4) as u32;
    [MAGIC, &header.finish(), &words.to_le_bytes(), &body].concat()
}

struct Block<'a> {
    id: u64,
    /// The width of the ids of its entries.
    id_bits: u64,
    body: &'a [u8],
}

/// `bytes` always starts at a 32-bit boundary of the file.
struct Reader<'a> {
    bytes: &'a [u8],
    bit: usize,
}

impl<'a> Reader<'a> {
    fn fixed(&mut self, bits: u64) -> Option<u64> {
        (0..bits).try_fold(0, |value, place| {
            let bit = self.bytes.get(self.bit / 8)? >> (self.bit % 8) & 1;
            self.bit += 1;
            Some(value | u64::from(bit).checked_shl(place as u32)?)
        })
    }

    /// A number in chunks of `bits`, whose top bit says that another follows.
    fn variable(&mut self, bits: u64) -> Option<u64> {
        let more = 1 << (bits - 1);
        let mut value = 0;
        for shift in (0..64).step_by(bits as usize - 1) {
            let chunk = self.fixed(bits)?;
            value |= (chunk & !more) << shift;
            if chunk & more == 0 {
                return Some(value);
            }
        }
        None
    }

    /// Steps over the block whose [`ENTER_BLOCK`] was just read.
    fn block(&mut self) -> Option<Block<'a>> {
        let (id, id_bits) = (self.variable(8)?, self.variable(4)?);
        self.bit = self.bit.next_multiple_of(32);
        let length = usize::try_from(self.fixed(32)? * 4).ok()?;
        let (body, rest) = self.bytes[self.bit / 8..].split_at_checked(length)?;
        *self = Self { bytes: rest, bit: 0 };
        Some(Block { id, id_bits, body })
    }
}

#[derive(Default)]
struct Writer {
    bytes: Vec<u8>,
    bit: usize,
}

impl Writer {
    fn fixed(&mut self, value: u64, bits: u64) {
        for place in 0..bits {
            self.bytes.resize(self.bit / 8 + 1, 0);
            self.bytes[self.bit / 8] |= ((value >> place & 1) as u8) << (self.bit % 8);
            self.bit += 1;
        }
    }

    fn variable(&mut self, mut value: u64, bits: u64) {
        let more = 1 << (bits - 1);
        while value >= more {
            self.fixed(value | more, bits);
            value >>= bits - 1;
        }
        self.fixed(value, bits);
    }

    /// The bytes, padded to 32 bits.
    fn finish(mut self) -> Vec<u8> {
        self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
        self.bytes
    }
}
