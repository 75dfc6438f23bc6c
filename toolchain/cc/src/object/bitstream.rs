//! The container that LLVM's bitcode is written in.
//!
//! A file is a stream of bits, lowest first. Each entry starts with an id: the end of a block, a
//! nested block with its length, the definition of an abbreviation, a plain record, or a record in
//! the shape of an abbreviation. Abbreviations that a file defines for all blocks of a kind are not
//! read: LLVM has none for the blocks that we open.

const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const PLAIN_RECORD: u64 = 3;
const FIRST_ABBREVIATION: u64 = 4;
const TOP_LEVEL_ID_BITS: u64 = 2;

/// A block's header, which is as short as an entry at the top level can be.
const BLOCK_HEADER_BYTES: usize = 8;

pub struct Block<'a> {
    pub id: u64,
    /// The width of the ids of its entries.
    id_bits: u64,
    body: &'a [u8],
}

pub enum Entry<'a> {
    Block(Block<'a>),
    /// A code, then operands.
    Record(Vec<u64>),
    /// The bytes that end a record.
    Blob(&'a [u8]),
}

/// How an abbreviation encodes one operand.
#[derive(Clone, Copy)]
enum Field {
    Literal(u64),
    Fixed(u64),
    Variable(u64),
    /// A length, and that many of the next field.
    Array,
    Blob,
}

/// The blocks of a file, after its magic. Like all here, it gives `None` for damaged input.
pub fn top_level(bytes: &[u8]) -> Option<Vec<Block<'_>>> {
    let mut reader = Reader { bytes, bit: 0 };
    let mut blocks = Vec::new();
    while reader.bytes.len() > BLOCK_HEADER_BYTES && reader.fixed(TOP_LEVEL_ID_BITS)? == ENTER_BLOCK
    {
        blocks.push(reader.block()?);
    }
    Some(blocks)
}

impl<'a> Block<'a> {
    pub fn entries(&self) -> Option<Vec<Entry<'a>>> {
        let mut reader = Reader { bytes: self.body, bit: 0 };
        let (mut entries, mut abbreviations) = (Vec::new(), Vec::new());
        loop {
            match reader.fixed(self.id_bits)? {
                END_BLOCK => return Some(entries),
                ENTER_BLOCK => entries.push(Entry::Block(reader.block()?)),
                DEFINE_ABBREVIATION => abbreviations.push(reader.abbreviation()?),
                PLAIN_RECORD => {
                    let fields = [Field::Variable(6), Field::Array, Field::Variable(6)];
                    entries.push(reader.record(&fields)?);
                }
                id => {
                    let index = usize::try_from(id - FIRST_ABBREVIATION).ok()?;
                    entries.push(reader.record(abbreviations.get(index)?)?);
                }
            }
        }
    }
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

    /// Bytes that are padded to 32 bits at both ends.
    fn aligned(&mut self, length: u64) -> Option<&'a [u8]> {
        let length = usize::try_from(length).ok()?;
        let bytes = self.bytes.get(self.bit.next_multiple_of(32) / 8..)?;
        *self = Self { bytes: bytes.get(length.checked_next_multiple_of(4)?..)?, bit: 0 };
        Some(&bytes[..length])
    }

    /// Steps over the block whose [`ENTER_BLOCK`] was just read.
    fn block(&mut self) -> Option<Block<'a>> {
        let (id, id_bits) = (self.variable(8)?, self.variable(4)?);
        self.aligned(0)?;
        let words = self.fixed(32)?;
        Some(Block { id, id_bits, body: self.aligned(words * 4)? })
    }

    fn abbreviation(&mut self) -> Option<Vec<Field>> {
        (0..self.variable(5)?).map(|_| self.field()).collect()
    }

    fn field(&mut self) -> Option<Field> {
        if self.fixed(1)? == 1 {
            return self.variable(8).map(Field::Literal);
        }
        match self.fixed(3)? {
            kind @ (1 | 2) => match (kind, self.variable(5)?) {
                (_, 0) => Some(Field::Literal(0)),
                (1, bits @ ..=64) => Some(Field::Fixed(bits)),
                (2, bits @ 2..=32) => Some(Field::Variable(bits)),
                _ => None,
            },
            3 => Some(Field::Array),
            // A character of a small alphabet. Nothing that we read is written in it.
            4 => Some(Field::Fixed(6)),
            5 => Some(Field::Blob),
            _ => None,
        }
    }

    fn record(&mut self, mut fields: &[Field]) -> Option<Entry<'a>> {
        let mut values = Vec::new();
        loop {
            match *fields {
                [] => break,
                [Field::Blob] => {
                    let length = self.variable(6)?;
                    return self.aligned(length).map(Entry::Blob);
                }
                // Elements that take no room could be as many as a damaged length says.
                [Field::Array, element @ (Field::Fixed(_) | Field::Variable(_))] => {
                    for _ in 0..self.variable(6)? {
                        values.push(self.scalar(element)?);
                    }
                    break;
                }
                [field, ..] => values.push(self.scalar(field)?),
            }
            fields = &fields[1..];
        }
        Some(Entry::Record(values))
    }

    fn scalar(&mut self, field: Field) -> Option<u64> {
        match field {
            Field::Literal(value) => Some(value),
            Field::Fixed(bits) => self.fixed(bits),
            Field::Variable(bits) => self.variable(bits),
            Field::Array | Field::Blob => None,
        }
    }
}

/// A top-level block of plain records, each a code and operands.
pub fn write_block(id: u64, records: &[(u64, &[u8])]) -> Vec<u8> {
    const ID_BITS: u64 = 3;
    let mut body = Writer::default();
    for &(code, operands) in records {
        body.fixed(PLAIN_RECORD, ID_BITS);
        body.variable(code, 6);
        body.variable(operands.len() as u64, 6);
        operands.iter().for_each(|&operand| body.variable(operand.into(), 6));
    }
    body.fixed(END_BLOCK, ID_BITS);
    let body = body.finish();

    let mut header = Writer::default();
    header.fixed(ENTER_BLOCK, TOP_LEVEL_ID_BITS);
    header.variable(id, 8);
    header.variable(ID_BITS, 4);
    let words = (body.len() / 4) as u32;
    [&header.finish()[..], &words.to_le_bytes(), &body].concat()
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
