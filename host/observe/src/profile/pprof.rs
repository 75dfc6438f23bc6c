//! pprof's `profile.proto`. The numbers are those of its fields.

use indexmap::IndexSet;
use wasm_encoder::Encode;

use super::{Measure, Profile};
use crate::Names;

/// A protocol buffer's varint is the LEB128 that wasm has too.
#[derive(Default)]
struct Message(Vec<u8>);

impl Message {
    fn number(mut self, field: u64, value: u64) -> Self {
        (field << 3).encode(&mut self.0);
        value.min(i64::MAX as u64).encode(&mut self.0);
        self
    }

    fn bytes(mut self, field: u64, bytes: &[u8]) -> Self {
        (field << 3 | 2).encode(&mut self.0);
        bytes.encode(&mut self.0);
        self
    }

    fn message(self, field: u64, message: Self) -> Self {
        self.bytes(field, &message.0)
    }

    fn packed(self, field: u64, values: impl IntoIterator<Item = u64>) -> Self {
        let mut bytes = Vec::new();
        values.into_iter().for_each(|value| value.min(i64::MAX as u64).encode(&mut bytes));
        self.bytes(field, &bytes)
    }
}

pub fn encode(profile: &Profile, names: &Names) -> Vec<u8> {
    let mut strings = IndexSet::from([""]);
    let mut string = |text| strings.insert_full(text).0 as u64;
    let types = match profile.measure {
        Measure::Time => [("samples", "count"), ("cpu", "nanoseconds")],
        Measure::Memory => [("alloc_objects", "count"), ("alloc_space", "bytes")],
    };
    let [count, amount] = types.map(|(name, unit)| (string(name), string(unit)));
    let value_type = |(name, unit)| Message::default().number(1, name).number(2, unit);
    let mut out = Message::default().message(1, value_type(count)).message(1, value_type(amount));

    let mut locations = IndexSet::new();
    for (stack, &values) in &profile.amounts {
        let ids = stack.iter().map(|&call| locations.insert_full(call).0 as u64 + 1);
        out = out.message(2, Message::default().packed(1, ids).packed(2, values));
    }
    // It has functions, files and lines, so pprof looks for no binary to get them from.
    let mapping = Message::default().number(1, 1).number(7, 1).number(8, 1).number(9, 1);
    out = out.message(3, mapping);
    let mut functions = IndexSet::new();
    for (id, &call) in (1..).zip(&locations) {
        let call = names.call(call);
        let function = functions.insert_full((&call.function, &call.file)).0 as u64 + 1;
        let line = Message::default().number(1, function).number(2, call.line.into());
        out = out.message(4, Message::default().number(1, id).number(2, 1).message(4, line));
    }
    for (id, (name, file)) in (1..).zip(functions) {
        let function = Message::default().number(1, id).number(2, string(name));
        out = out.message(5, function.number(4, string(file)));
    }
    out = strings.iter().fold(out, |out, text| out.bytes(6, text.as_bytes()));
    out = out.number(10, profile.duration).message(11, value_type(amount));
    gzip(&out.number(12, profile.period).0)
}

fn gzip(data: &[u8]) -> Vec<u8> {
    /// Deflate, with no name, time or system.
    const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
    let trailer = [crc32fast::hash(data), data.len() as u32].map(u32::to_le_bytes);
    [&HEADER[..], &miniz_oxide::deflate::compress_to_vec(data, 6), trailer.as_flattened()].concat()
}
