//! "What keeps this alive?", asked of a `.heapsnapshot`.

use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};
use std::fmt::Write;
use std::io::{BufReader, Read};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::CONSERVATIVE;
use super::devtools::{EDGE_FIELDS, ELEMENT, NODE_FIELDS, OBJECT, WEAK, address_of};
use crate::text;

const NOT_OURS: &str = "this is not a whole heap snapshot that cowrt wrote";
const CLASSES_SHOWN: usize = 10;

/// A longer path keeps this many lines at each end.
const LINES_AT_AN_END: usize = 20;

/// The object to ask about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// Any address in it.
    Address(u64),
    /// The number after the `@` in DevTools.
    Id(u64),
    /// A typical one of the kind that takes most memory.
    Commonest,
}

/// A `.heapsnapshot` that [`Snapshot::write`](super::Snapshot::write) made.
#[derive(Deserialize)]
pub struct Graph {
    nodes: Vec<u32>,
    edges: Vec<u32>,
    strings: Vec<String>,
    /// For each node, and one more, how many edges those before it have.
    #[serde(skip)]
    first_edge: Vec<u32>,
}

struct Node<'a> {
    is_object: bool,
    name: &'a str,
    id: u64,
    bytes: u64,
}

struct Edge {
    is_weak: bool,
    is_conservative: bool,
    target: usize,
}

impl Graph {
    /// Reads the file's JSON.
    pub fn read(input: impl Read) -> Result<Self> {
        let mut graph: Self = serde_json::from_reader(BufReader::new(input)).context(NOT_OURS)?;
        let (nodes, []) = graph.nodes.as_chunks::<{ NODE_FIELDS.len() }>() else { bail!(NOT_OURS) };
        let (edges, []) = graph.edges.as_chunks::<{ EDGE_FIELDS.len() }>() else { bail!(NOT_OURS) };
        let mut count = 0u32;
        graph.first_edge.push(0);
        for &[_, name, _, _, edges, ..] in nodes {
            ensure!((name as usize) < graph.strings.len(), NOT_OURS);
            count = count.checked_add(edges).context(NOT_OURS)?;
            graph.first_edge.push(count);
        }
        let is_sound = |&[kind, name, target]: &[u32; 3]| {
            (u64::from(kind) == ELEMENT || (name as usize) < graph.strings.len())
                && (target as usize) < graph.nodes.len()
        };
        ensure!(
            !nodes.is_empty() && edges.len() == count as usize && edges.iter().all(is_sound),
            NOT_OURS
        );
        Ok(graph)
    }

    fn node_count(&self) -> usize {
        self.first_edge.len() - 1
    }

    fn node(&self, index: usize) -> Node<'_> {
        let [kind, name, id, bytes] =
            std::array::from_fn(|field| self.nodes[index * NODE_FIELDS.len() + field]);
        let name = &self.strings[name as usize];
        Node { is_object: u64::from(kind) == OBJECT, name, id: id.into(), bytes: bytes.into() }
    }

    fn edge_fields(&self, index: u32) -> [u32; 3] {
        std::array::from_fn(|field| self.edges[index as usize * EDGE_FIELDS.len() + field])
    }

    fn edge(&self, source: usize, index: u32) -> Edge {
        let [kind, name, target] = self.edge_fields(index);
        let marked = if u64::from(kind) == ELEMENT {
            self.node(source).name
        } else {
            &self.strings[name as usize]
        };
        let (is_weak, is_conservative) = (u64::from(kind) == WEAK, marked.ends_with(CONSERVATIVE));
        Edge { is_weak, is_conservative, target: target as usize / NODE_FIELDS.len() }
    }

    /// The path from a root to the object, in lines for a terminal. It is the shortest of those
    /// without a conservative edge, and if there are none, the shortest of all.
    pub fn explain(&self, target: Target) -> Result<String> {
        let mut lines = String::new();
        let mut objects = (0..self.node_count()).filter(|&index| self.node(index).is_object);
        let index = match target {
            Target::Commonest => {
                self.summarise(&mut lines).context("the snapshot has no live object")?
            }
            Target::Id(id) => objects
                .find(|&index| self.node(index).id == id)
                .with_context(|| format!("no object has the id @{id}"))?,
            Target::Address(address) => {
                let holds = |node: Node| {
                    address.checked_sub(address_of(node.id)).is_some_and(|at| at < node.bytes)
                };
                objects.find(|&index| holds(self.node(index))).with_context(|| {
                    format!(
                        "nothing keeps {address:#x} alive: it is garbage, or in no collected object"
                    )
                })?
            }
        };
        let path = self.path(index, false).or_else(|| self.path(index, true)).context(NOT_OURS)?;
        _ = writeln!(lines, "{} is kept alive by:", self.describe(index));
        let mut steps = self.fold(&path);
        if steps.len() > 2 * LINES_AT_AN_END + 1 {
            let middle = LINES_AT_AN_END..steps.len() - LINES_AT_AN_END;
            let count: usize = steps[middle.clone()].iter().map(|step| step.1).sum();
            steps.splice(middle, [(format!("    ... {count} more objects"), count)]);
        }
        steps.iter().for_each(|step| _ = writeln!(lines, "{}", text::printable(&step.0)));
        if path.iter().any(|&(source, edge)| self.edge(source, edge).is_conservative) {
            lines.push_str(
                "? marks a conservative edge: a word that may only look like a pointer.\n",
            );
        }
        Ok(lines)
    }

    /// Lists the kinds of object that take most, and picks the middle one of the first.
    fn summarise(&self, lines: &mut String) -> Option<usize> {
        let objects = || (0..self.node_count()).filter(|&index| self.node(index).is_object);
        let mut classes = HashMap::<&str, (u64, usize)>::new();
        for node in objects().map(|index| self.node(index)) {
            let (bytes, count) = classes.entry(node.name).or_default();
            (*bytes, *count) = (*bytes + node.bytes, *count + 1);
        }
        let mut classes = Vec::from_iter(classes);
        classes.sort_by_key(|&(name, sums)| (Reverse(sums), name));
        for (name, (bytes, count)) in classes.iter().take(CLASSES_SHOWN) {
            let name = text::printable(name.trim_end_matches(CONSERVATIVE));
            _ = writeln!(lines, "{:>9} {count:>10} × {name}", text::size(*bytes));
        }
        lines.push('\n');
        let &(name, (_, count)) = classes.first()?;
        objects().filter(|&index| self.node(index).name == name).nth(count / 2)
    }

    /// Each step's node, and the edge that it leaves by.
    fn path(&self, target: usize, may_be_conservative: bool) -> Option<Vec<(usize, u32)>> {
        let mut reached_by = vec![None::<u32>; self.node_count()];
        let mut queue = VecDeque::from([0]);
        while reached_by[target].is_none() {
            let source = queue.pop_front()?;
            for index in self.first_edge[source]..self.first_edge[source + 1] {
                let edge = self.edge(source, index);
                let counts = !edge.is_weak && (may_be_conservative || !edge.is_conservative);
                if counts && edge.target != 0 && reached_by[edge.target].is_none() {
                    reached_by[edge.target] = Some(index);
                    queue.push_back(edge.target);
                }
            }
        }
        let (mut path, mut node) = (Vec::new(), target);
        while let Some(edge) = reached_by[node] {
            node = self.first_edge.partition_point(|&first| first <= edge) - 1;
            path.push((node, edge));
        }
        path.reverse();
        Some(path)
    }

    fn describe(&self, index: usize) -> String {
        let Node { is_object, name, id, .. } = self.node(index);
        match is_object {
            true => format!("{} at {:#x}", name.trim_end_matches(CONSERVATIVE), address_of(id)),
            false => name.into(),
        }
    }

    /// A line for each step, or for a run of like ones, with how many it stands for.
    fn fold(&self, path: &[(usize, u32)]) -> Vec<(String, usize)> {
        let line = |&(source, index): &(usize, u32)| {
            let (edge, [kind, name, _]) = (self.edge(source, index), self.edge_fields(index));
            let (mark, target) =
                (if edge.is_conservative { '?' } else { ' ' }, self.describe(edge.target));
            let text = match u64::from(kind) {
                _ if source == 0 => format!("  {target}"),
                ELEMENT => format!("  {mark} +{name} -> {target}"),
                _ => format!(
                    "  {mark} {} -> {target}",
                    self.strings[name as usize].trim_end_matches(CONSERVATIVE)
                ),
            };
            (text, 1)
        };
        let likeness = |&(source, index): &(usize, u32)| {
            let [kind, name, _] = self.edge_fields(index);
            (kind, name, self.node(self.edge(source, index).target).name)
        };
        let mut lines = Vec::new();
        for run in path.chunk_by(|a, b| likeness(a) == likeness(b)) {
            match run {
                [first, between @ .., last] if between.len() > 1 => {
                    let count = between.len();
                    lines.extend([
                        line(first),
                        (format!("    ... {count} more like it"), count),
                        line(last),
                    ]);
                }
                _ => lines.extend(run.iter().map(line)),
            }
        }
        lines
    }
}
