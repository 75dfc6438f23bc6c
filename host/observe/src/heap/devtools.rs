//! Chrome DevTools' `.heapsnapshot`: JSON with flat arrays of nodes and of their edges.
//!
//! The nodes are the root, the holders of roots, and then the objects by address. An object's id is
//! a quarter of its address, plus one: odd, as V8's are, and the same in every snapshot of a run.

use std::collections::HashMap;
use std::io::Write;

use anyhow::Result;
use cowrt_abi::observe::shape;
use indexmap::IndexSet;
use serde_json::json;

use super::CONSERVATIVE;
use super::dump::Dump;
use super::objects::{Group, Object};
use super::reach::Reached;
use crate::Log;

pub const NODE_FIELDS: [&str; 7] =
    ["type", "name", "id", "self_size", "edge_count", "trace_node_id", "detachedness"];
pub const EDGE_FIELDS: [&str; 3] = ["type", "name_or_index", "to_node"];

/// V8's own lists, since some readers go by a type's number.
const NODE_TYPES: [&str; 15] = [
    "hidden",
    "array",
    "string",
    "object",
    "code",
    "closure",
    "regexp",
    "number",
    "native",
    "synthetic",
    "concatenated string",
    "sliced string",
    "symbol",
    "bigint",
    "object shape",
];
const EDGE_TYPES: [&str; 7] =
    ["context", "element", "property", "internal", "hidden", "shortcut", "weak"];

pub const OBJECT: u64 = 3;
const SYNTHETIC: u64 = 9;
pub const ELEMENT: u64 = 1;
const PROPERTY: u64 = 2;
const INTERNAL: u64 = 3;
pub const WEAK: u64 = 6;

/// A pointer further into its object is an element, whose index is its offset. It needs no string.
const NAMED_OFFSETS: u64 = 4096;

pub fn address_of(id: u64) -> u64 {
    id.saturating_sub(1).saturating_mul(4)
}

/// Writes the numbers of one array, a row on each line.
struct Rows<W> {
    output: W,
    separator: &'static [u8],
}

impl<W: Write> Rows<W> {
    fn begin(&mut self, name: &str) -> Result<()> {
        self.separator = b"";
        Ok(write!(self.output, ",\n\"{name}\":[")?)
    }

    fn row<const N: usize>(&mut self, numbers: [u64; N]) -> Result<()> {
        for number in numbers {
            self.output.write_all(std::mem::replace(&mut self.separator, b","))?;
            self.output.write_all(itoa::Buffer::new().format(number).as_bytes())?;
        }
        Ok(self.output.write_all(b"\n")?)
    }

    fn end(&mut self) -> Result<()> {
        Ok(self.output.write_all(b"]")?)
    }
}

struct Writer<'a, W> {
    dump: &'a Dump,
    reached: &'a Reached,
    rows: Rows<W>,
    /// They follow the dump's labels.
    strings: IndexSet<String>,
    /// The edges that are no pointers, by their source: a type, a name and a target.
    weak: Vec<(Object, [u64; 3])>,
}

pub fn write(log: &mut Log, dump: &Dump, reached: &Reached, output: impl Write) -> Result<()> {
    let rows = Rows { output, separator: b"" };
    let mut writer = Writer { dump, reached, rows, strings: IndexSet::new(), weak: Vec::new() };
    writer.find_weak_edges();
    writer.header()?;
    writer.nodes()?;
    writer.edges(log)?;
    let Writer { rows: Rows { mut output, .. }, strings, .. } = writer;
    for name in ["trace_function_infos", "trace_tree", "samples", "locations"] {
        write!(output, ",\n\"{name}\":[]")?;
    }
    output.write_all(b",\n\"strings\":")?;
    serde_json::to_writer(&mut output, &Vec::from_iter(dump.labels.iter().chain(&strings)))?;
    Ok(output.write_all(b"}\n")?)
}

impl<W: Write> Writer<'_, W> {
    fn string(&mut self, text: String) -> u64 {
        (self.dump.labels.len() + self.strings.insert_full(text).0) as u64
    }

    /// Where an object's node starts in the array.
    fn node(&self, object: Object) -> u64 {
        (1 + self.dump.holders.len() as u64 + u64::from(self.reached.rank(object)))
            * NODE_FIELDS.len() as u64
    }

    fn find_weak_edges(&mut self) {
        let (dump, reached) = (self.dump, self.reached);
        let names =
            ["weak reference", "value of its ephemeron"].map(|name| self.string(name.into()));
        for weak in dump.weak.iter().filter(|weak| reached.has_all([weak.owner, weak.key])) {
            if let Some((owner, key)) = weak.owner.zip(weak.key) {
                self.weak.push((owner, [WEAK, names[0], self.node(key)]));
            }
            if let Some((source, value)) = weak.key.or(weak.owner).zip(weak.value) {
                self.weak.push((source, [INTERNAL, names[1], self.node(value)]));
            }
        }
        self.weak.sort_by_key(|edge| edge.0);
    }

    fn header(&mut self) -> Result<()> {
        let (dump, reached) = (self.dump, self.reached);
        let objects = (0..dump.objects.count).filter(|&object| reached.has(object));
        let pointers: usize = objects.map(|object| reached.pointers(object).len()).sum();
        let roots: usize = dump.holders.iter().map(|holder| 1 + holder.roots.len()).sum();
        let meta = json!({
            "node_fields": NODE_FIELDS,
            "node_types": [NODE_TYPES, "string", "number", "number", "number", "number", "number"],
            "edge_fields": EDGE_FIELDS,
            "edge_types": [EDGE_TYPES, "string_or_number", "node"],
            "trace_function_info_fields": ["function_id", "name", "script_name", "script_id", "line", "column"],
            "trace_node_fields": ["id", "function_info_index", "count", "size", "children"],
            "sample_fields": ["timestamp_us", "last_assigned_id"],
            "location_fields": ["object_index", "script_id", "line", "column"],
        });
        let (nodes, edges) =
            (1 + dump.holders.len() + reached.count() as usize, roots + pointers + self.weak.len());
        Ok(write!(
            self.rows.output,
            r#"{{"snapshot":{{"meta":{meta},"node_count":{nodes},"edge_count":{edges},"trace_function_count":0}}"#
        )?)
    }

    fn nodes(&mut self) -> Result<()> {
        let (dump, reached) = (self.dump, self.reached);
        self.rows.begin("nodes")?;
        let no_name = self.string(String::new());
        self.rows.row([SYNTHETIC, no_name, 1, 0, dump.holders.len() as u64, 0, 0])?;
        for (index, holder) in (1..).zip(&dump.holders) {
            self.rows.row([
                SYNTHETIC,
                holder.name as u64,
                2 * index,
                0,
                holder.roots.len() as u64,
                0,
                0,
            ])?;
        }
        let mut weak = 0;
        for group in &dump.objects.groups {
            let name = self.string(class_of(dump, group));
            for (object, address) in group.objects().filter(|&(object, _)| reached.has(object)) {
                let weak_edges =
                    self.weak[weak..].iter().take_while(|edge| edge.0 == object).count();
                weak += weak_edges;
                let edges = (reached.pointers(object).len() + weak_edges) as u64;
                self.rows.row([OBJECT, name, address / 4 + 1, group.slot_bytes, edges, 0, 0])?;
            }
        }
        self.rows.end()
    }

    fn edges(&mut self, log: &mut Log) -> Result<()> {
        let (dump, reached) = (self.dump, self.reached);
        self.rows.begin("edges")?;
        for index in 1..=dump.holders.len() as u64 {
            self.rows.row([ELEMENT, index, index * NODE_FIELDS.len() as u64])?;
        }
        for &(label, object) in dump.holders.iter().flat_map(|holder| &holder.roots) {
            self.rows.row([PROPERTY, label as u64, self.node(object)])?;
        }
        let mut weak = std::mem::take(&mut self.weak).into_iter().peekable();
        let (mut groups, mut names) = (&dump.objects.groups[..], HashMap::new());
        dump.for_each_pointer(log, |source, offset, target| {
            if !reached.has(source) {
                return Ok(());
            }
            while let Some((_, edge)) = weak.next_if(|edge| edge.0 < source) {
                self.rows.row(edge)?;
            }
            if offset >= NAMED_OFFSETS {
                return self.rows.row([ELEMENT, offset, self.node(target)]);
            }
            while groups.get(1).is_some_and(|next| next.first <= source) {
                groups = &groups[1..];
            }
            let group = &groups[0];
            let name = *names.entry((offset, group.shape, group.detail)).or_insert_with(|| {
                let field = dump.type_of(group).and_then(|of| of.field_at(offset));
                let place = field.unwrap_or_else(|| format!("+{offset}"));
                self.string(format!("{place}{}", mark_of(group)))
            });
            self.rows.row([PROPERTY, name, self.node(target)])
        })?;
        weak.try_for_each(|(_, edge)| self.rows.row(edge))?;
        self.rows.end()
    }
}

/// A Rust guest's words are nearly all handles or its buffers' own addresses, so they are not marked.
fn mark_of(group: &Group) -> &'static str {
    let is_conservative = matches!(group.shape, shape::SCAN | shape::MALLOC) && group.detail == 0;
    if is_conservative { CONSERVATIVE } else { "" }
}

/// DevTools groups objects that have no type by how they are scanned, and by size.
fn class_of(dump: &Dump, group: &Group) -> String {
    if let Some(of) = dump.type_of(group) {
        return of.short_name();
    }
    let what = match group.shape {
        shape::SCAN => "object".into(),
        shape::NO_SCAN => "data".into(),
        shape::MALLOC if group.has_buffers() => "buffer".into(),
        shape::MALLOC => "malloc block".into(),
        shape::TAGGED => "struct".into(),
        layout => format!("struct {}", layout - shape::LAYOUT),
    };
    format!("{what} of {} bytes{}", group.slot_bytes, mark_of(group))
}
