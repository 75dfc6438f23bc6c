//! Writes the output's DWARF: one unit, with a line table and a tree of inlined calls.

use std::collections::HashMap;

use anyhow::Result;
use gimli::write::{
    Address, AttributeValue, DwarfUnit, EndianVec, FileId, LineProgram, LineString, Range,
    RangeList, Sections, UnitEntryId,
};
use gimli::{Encoding, Format, LittleEndian};
use wasm_encoder::Encode;

use super::{Chain, Mapped, Position, Sources};

const ENCODING: Encoding = Encoding { address_size: 4, format: Format::Dwarf32, version: 4 };

struct Writer {
    dwarf: DwarfUnit,
    /// In the order made, so that the output does not depend on a hash.
    ranges: Vec<(UnitEntryId, Vec<(u64, u64)>)>,
}

/// The custom sections, by name. `bodies` are those of the code section.
pub fn write(sources: &Sources, bodies: &[Mapped]) -> Result<Vec<(&'static str, Vec<u8>)>> {
    let leb_bytes = |value: usize| {
        let mut bytes = Vec::new();
        value.encode(&mut bytes);
        bytes.len() as u64
    };
    let mut writer = Writer { dwarf: DwarfUnit::new(ENCODING), ranges: Vec::new() };
    let here = || LineString::String(".".into());
    writer.dwarf.unit.line_program =
        LineProgram::new(ENCODING, Default::default(), here(), None, here(), None);
    let mut end = leb_bytes(bodies.len());
    for body in bodies {
        let start = end + leb_bytes(body.bytes);
        end = start + body.bytes as u64;
        let runs = sources.runs(&body.origins)?;
        if runs.iter().any(|(_, chain)| !chain.is_empty()) {
            writer.add_function(start, body.bytes as u32, &runs);
        }
    }
    writer.ranges.push((writer.dwarf.unit.root(), vec![(1, end)]));
    for (entry, ranges) in writer.ranges {
        let range = |(begin, end)| Range::StartEnd {
            begin: Address::Constant(begin),
            end: Address::Constant(end),
        };
        let list = writer.dwarf.unit.ranges.add(RangeList(ranges.into_iter().map(range).collect()));
        writer
            .dwarf
            .unit
            .get_mut(entry)
            .set(gimli::DW_AT_ranges, AttributeValue::RangeListRef(list));
    }

    let mut sections = Sections::new(EndianVec::new(LittleEndian));
    writer.dwarf.write(&mut sections)?;
    let mut written = Vec::new();
    sections.for_each_mut(|id, data| {
        written.push((id.name(), data.take()));
        Ok::<_, gimli::write::Error>(())
    })?;
    written.retain(|(_, data)| !data.is_empty());
    Ok(written)
}

impl Writer {
    fn file(&mut self, position: &Position) -> FileId {
        let program = &mut self.dwarf.unit.line_program;
        let name = if position.file.is_empty() { "?" } else { &position.file };
        program.add_file(LineString::String(name.into()), program.default_directory(), None)
    }

    fn add_function(&mut self, start: u64, bytes: u32, runs: &[(u32, Chain)]) {
        self.dwarf.unit.line_program.begin_sequence(Some(Address::Constant(start)));
        // An entry for each parent, function and place of call.
        let mut entries: HashMap<(UnitEntryId, &str, Option<&Position>), usize> = HashMap::new();
        let ends = runs.iter().skip(1).map(|&(at, _)| at).chain([bytes]);
        for ((at, chain), end) in runs.iter().zip(ends) {
            let unknown = Position::default();
            let position = chain.first().unwrap_or(&unknown);
            let file = self.file(position);
            let program = &mut self.dwarf.unit.line_program;
            let row = program.row();
            (row.address_offset, row.file) = (u64::from(*at), file);
            (row.line, row.column) = (position.line.into(), position.column.into());
            program.generate_row();

            let (mut parent, mut call) = (self.dwarf.unit.root(), None);
            for position in chain.iter().rev() {
                let key = (parent, position.function.as_str(), call);
                let index = *entries
                    .entry(key)
                    .or_insert_with(|| self.add_entry(parent, &position.function, call));
                let (entry, ranges) = &mut self.ranges[index];
                let (from, to) = (start + u64::from(*at), start + u64::from(end));
                let from = ranges.pop_if(|last| last.1 == from).map_or(from, |last| last.0);
                ranges.push((from, to));
                (parent, call) = (*entry, Some(position));
            }
        }
        self.dwarf.unit.line_program.end_sequence(bytes.into());
    }

    /// Adds a function or, if it has a place of `call`, an inlined one. Returns its index in `ranges`.
    fn add_entry(&mut self, parent: UnitEntryId, function: &str, call: Option<&Position>) -> usize {
        let name = AttributeValue::StringRef(self.dwarf.strings.add(function));
        let mut attributes =
            vec![(gimli::DW_AT_name, name.clone()), (gimli::DW_AT_linkage_name, name)];
        if let Some(call) = call {
            attributes.extend([
                (gimli::DW_AT_call_file, AttributeValue::FileIndex(Some(self.file(call)))),
                (gimli::DW_AT_call_line, AttributeValue::Udata(call.line.into())),
                (gimli::DW_AT_call_column, AttributeValue::Udata(call.column.into())),
            ]);
        }
        let tag = if call.is_some() {
            gimli::DW_TAG_inlined_subroutine
        } else {
            gimli::DW_TAG_subprogram
        };
        let entry = self.dwarf.unit.add(parent, tag);
        for (name, value) in attributes.into_iter().skip(if function.is_empty() { 2 } else { 0 }) {
            self.dwarf.unit.get_mut(entry).set(name, value);
        }
        self.ranges.push((entry, Vec::new()));
        self.ranges.len() - 1
    }
}
