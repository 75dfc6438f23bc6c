//! A snapshot's records: its objects, who holds its roots, and the pointers in its objects.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use cowrt_abi::observe::{holder, kind, shape};
use indexmap::IndexSet;

use super::CONSERVATIVE;
use super::objects::{Group, Object, Objects};
use super::types::Type;
use crate::log::{DAMAGED, Record};
use crate::names::Frame;
use crate::{Log, Names};

/// Something that holds roots.
pub struct Holder {
    /// An index into [`Dump::labels`].
    pub name: usize,
    /// Each edge's label, and its target.
    pub roots: Vec<(usize, Object)>,
}

/// `value` lives while `key` and `owner` do. Without a key, that is for ever.
#[derive(Clone, Copy)]
pub struct Weak {
    pub owner: Option<Object>,
    pub key: Option<Object>,
    pub value: Option<Object>,
}

#[derive(Default)]
struct Layout {
    words: u64,
    pointer_bits: Vec<u8>,
}

#[derive(Default)]
pub struct Dump {
    position: u64,
    word_bytes: usize,
    layouts: HashMap<u64, Layout>,
    types: HashMap<u32, Type>,
    pub objects: Objects,
    /// Only those that hold something.
    pub holders: Vec<Holder>,
    pub weak: Vec<Weak>,
    pub labels: IndexSet<String>,
}

/// What the contents that come next are of.
#[derive(Clone, Copy)]
enum Contents {
    Other,
    Layout(u64),
    /// The name of a type, or of its last field.
    Name(u32),
    Range {
        address: u64,
        is_stack: bool,
    },
}

/// Whose roots are being read.
#[derive(Default)]
struct Roots {
    holder: u64,
    name: String,
    /// The function whose locals the next range is, and that of the range being read.
    next_frame: Option<String>,
    frame: Option<String>,
    found: Vec<(usize, Object)>,
}

impl Dump {
    pub fn read(log: &mut Log, position: u64, names: &mut Names) -> Result<Self> {
        let (mut dump, mut roots) = (Self { position, ..Self::default() }, Roots::default());
        let (mut contents, mut last_type) = (Contents::Other, 0);
        log.seek(position)?;
        loop {
            let record = log.next()?.context(DAMAGED)?;
            let fields @ [first, second, third, _] = record.fields();
            if record.kind != kind::CONTENTS {
                contents = Contents::Other;
            }
            match record.kind {
                kind::SNAPSHOT => {
                    ensure!(first == 4 || first == 8, DAMAGED);
                    dump.word_bytes = first as usize;
                }
                kind::LAYOUT => {
                    let words = second / dump.word_bytes as u64;
                    dump.layouts.insert(first, Layout { words, ..Layout::default() });
                    contents = Contents::Layout(first);
                }
                kind::TYPE => {
                    last_type = first as u32;
                    dump.types.insert(last_type, Type { is_owner: second != 0, ..Type::default() });
                    contents = Contents::Name(last_type);
                }
                kind::FIELD => {
                    let field = (first..first.saturating_add(second), String::new());
                    dump.types.get_mut(&last_type).context(DAMAGED)?.fields.push(field);
                    contents = Contents::Name(last_type);
                }
                kind::SLOTS => dump.objects.add(fields)?,
                kind::HOLDER if first == holder::FRAME => {
                    let frame = Frame::Saved(second as u32, third as u32);
                    roots.next_frame = Some(names.function(frame)?.into());
                }
                kind::HOLDER => {
                    if first == holder::REGISTRY && roots.name.is_empty() {
                        dump.objects.build_index();
                    }
                    dump.end_holder(std::mem::replace(&mut roots, Roots::of(record)));
                }
                kind::WORD => {
                    let label = if roots.holder == holder::REGISTRY { "pin" } else { "root" };
                    dump.add_root(&mut roots, first, || label.into());
                }
                kind::RANGE => {
                    roots.frame = roots.next_frame.take();
                    contents = Contents::Range { address: first, is_stack: second != 0 };
                }
                kind::WEAK => {
                    let [owner, key, value] =
                        [first, second, third].map(|it| dump.objects.find(it));
                    dump.weak.push(Weak { owner, key, value });
                }
                kind::CONTENTS => {
                    dump.read_contents(&mut contents, record.bytes, &mut roots, names)
                }
                kind::SNAPSHOT_END => break,
                _ => {}
            }
        }
        dump.end_holder(roots);
        dump.add_implied_roots();
        Ok(dump)
    }

    fn read_contents(
        &mut self,
        contents: &mut Contents,
        bytes: &[u8],
        roots: &mut Roots,
        names: &Names,
    ) {
        match contents {
            Contents::Other => {}
            Contents::Layout(id) => self.layouts.entry(*id).or_default().pointer_bits.extend(bytes),
            Contents::Name(id) => {
                let Type { name, fields, .. } = self.types.entry(*id).or_default();
                let name = fields.last_mut().map_or(name, |field| &mut field.1);
                name.push_str(&String::from_utf8_lossy(bytes));
            }
            Contents::Range { address, is_stack } => {
                for word in words(bytes, self.word_bytes) {
                    // A loop may hold only a pointer to an object's end.
                    let before = word.wrapping_sub(1);
                    let is_end = *is_stack && self.objects.find(before) != self.objects.find(word);
                    for (target, how) in [(word, ""), (before, ", at its end")]
                        .into_iter()
                        .take(1 + usize::from(is_end))
                    {
                        let Some(object) = self.objects.find(target) else { continue };
                        let label = format!("{}{how}{CONSERVATIVE}", roots.place(*address, names));
                        roots.found.push((self.labels.insert_full(label).0, object));
                    }
                    *address = address.wrapping_add(self.word_bytes as u64);
                }
            }
        }
    }

    fn add_root(&mut self, roots: &mut Roots, word: u64, label: impl FnOnce() -> String) {
        if let Some(object) = self.objects.find(word) {
            roots.found.push((self.labels.insert_full(label()).0, object));
        }
    }

    fn end_holder(&mut self, Roots { name, found, .. }: Roots) {
        if !found.is_empty() {
            self.holders.push(Holder { name: self.labels.insert_full(name).0, roots: found });
        }
    }

    /// Memory from `malloc` lives until it is freed, and the value of an ephemeron whose key is no
    /// collected object lives as long as its owner.
    fn add_implied_roots(&mut self) {
        let label = self.labels.insert_full("not freed".into()).0;
        let groups = self.objects.groups.iter();
        let groups = groups.filter(|group| group.shape == shape::MALLOC && !group.has_buffers());
        let found = groups.flat_map(Group::objects).map(|(object, _)| (label, object)).collect();
        self.end_holder(Roots { name: "malloc".into(), found, ..Roots::default() });
        let label = self.labels.insert_full("value".into()).0;
        let lasting = self.weak.iter().filter(|weak| weak.owner.or(weak.key).is_none());
        let found = lasting.filter_map(|weak| Some((label, weak.value?))).collect();
        self.end_holder(Roots { name: "ephemerons".into(), found, ..Roots::default() });
    }

    /// Makes roots of buffers that nothing leads to.
    pub fn add_unfreed(&mut self, buffers: Vec<Object>) {
        let label = self.labels.insert_full("not freed".into()).0;
        let found = buffers.into_iter().map(|buffer| (label, buffer)).collect();
        self.end_holder(Roots { name: "the global allocator".into(), found, ..Roots::default() });
    }

    pub fn type_of(&self, group: &Group) -> Option<&Type> {
        self.types.get(&group.detail).filter(|_| group.shape != shape::MALLOC)
    }

    /// Gives `visit` each object that has a pointer, the pointer's offset and its target, in order.
    pub fn for_each_pointer(
        &self,
        log: &mut Log,
        mut visit: impl FnMut(Object, u64, Object) -> Result<()>,
    ) -> Result<()> {
        let (mut groups, mut group) = (self.objects.groups.iter(), None::<&Group>);
        // How much of the group has been read; and of tagged slots, what is not yet a whole one.
        let (mut done, mut pending) = (0, Vec::new());
        log.seek(self.position)?;
        loop {
            let record = log.next()?.context(DAMAGED)?;
            match (record.kind, group) {
                (kind::SLOTS, _) => (group, done, _) = (groups.next(), 0, pending.clear()),
                (kind::CONTENTS, Some(group)) if group.shape == shape::TAGGED => {
                    pending.extend(record.bytes);
                    let whole = pending.len() - pending.len() % group.slot_bytes as usize;
                    for slot in pending[..whole].chunks(group.slot_bytes as usize) {
                        let (fields, tag) = slot.split_at(slot.len() - self.word_bytes);
                        let layout = words(tag, self.word_bytes).next();
                        self.scan(group, layout, done, fields, &mut visit)?;
                        done += group.slot_bytes;
                    }
                    pending.drain(..whole);
                }
                (kind::CONTENTS, Some(group)) => {
                    let layout = group.shape.checked_sub(shape::LAYOUT);
                    self.scan(group, layout, done, record.bytes, &mut visit)?;
                    done += record.bytes.len() as u64;
                }
                (kind::SNAPSHOT_END, _) => return Ok(()),
                _ => group = None,
            }
        }
    }

    /// `bytes` lie at `offset` in the group.
    fn scan(
        &self,
        group: &Group,
        layout: Option<u64>,
        offset: u64,
        bytes: &[u8],
        visit: &mut impl FnMut(Object, u64, Object) -> Result<()>,
    ) -> Result<()> {
        let layout = layout.and_then(|id| self.layouts.get(&id)).filter(|it| it.words != 0);
        let is_bytes = group.has_buffers() && group.detail == shape::BYTES;
        for (at, word) in (offset..).step_by(self.word_bytes).zip(words(bytes, self.word_bytes)) {
            let find = if is_bytes { Objects::find_by_handle } else { Objects::find };
            let Some(target) = find(&self.objects, word) else { continue };
            let Some(source) = group.object(at / group.slot_bytes) else { continue };
            let at = at % group.slot_bytes;
            let is_pointer = layout.is_none_or(|layout| {
                let index = (at / self.word_bytes as u64 % layout.words) as usize;
                layout.pointer_bits.get(index / 8).is_some_and(|bits| bits >> (index % 8) & 1 != 0)
            });
            if is_pointer {
                visit(source, at, target)?;
            }
        }
        Ok(())
    }
}

impl Roots {
    fn of(record: Record) -> Self {
        let [holder, number, ..] = record.fields();
        let name = match holder {
            holder::STATICS => "static data".into(),
            holder::CALLBACKS => "root callbacks".into(),
            holder::REGISTRY => "pins and registered roots".into(),
            holder::FINALIZERS => "finalizers".into(),
            holder::GOROUTINE => format!("goroutine {number}: {}", record.text()),
            _ => "the runtime".into(),
        };
        Self { holder, name, ..Self::default() }
    }

    /// What to call the word at `address`, in the range being read.
    fn place(&self, address: u64, names: &Names) -> String {
        match (&self.frame, names.lookup.static_at(address)) {
            (Some(function), _) => format!("local of {function}"),
            (None, Some((name, 0))) => name.into(),
            (None, Some((name, offset))) => format!("{name}+{offset}"),
            (None, None) if self.holder == holder::GOROUTINE => "linear stack".into(),
            (None, None) => format!("word at {address:#x}"),
        }
    }
}

fn words(bytes: &[u8], word_bytes: usize) -> impl Iterator<Item = u64> {
    bytes.chunks_exact(word_bytes).map(|word| match word.try_into() {
        Ok(half) => u32::from_le_bytes(half).into(),
        Err(_) => word.try_into().map_or(0, u64::from_le_bytes),
    })
}
