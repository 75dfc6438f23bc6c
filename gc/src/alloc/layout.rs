//! Precise layouts, interned by content.
//!
//! A layout whose words are all pointers, or none, needs no description in the heap: its objects
//! are `Scan` or `NoScan`. Other layouts start in `Tagged` spans, which all layouts share at the
//! price of a word in each slot. Any layout that is used a lot gets a pool and spans of its own, and
//! with them a fast path. For the first layouts that path is as short as the inline one:
//!
//! ```text
//! if layout < STRUCT_RUNS {
//!     entry = runs + STRUCT_RUNS_OFFSET + 4 * WORD * layout      cursor, limit, slot bytes
//!     if entry.cursor != entry.limit { object = entry.cursor; entry.cursor += entry.slot_bytes }
//! }
//! ```

use cowrt_abi::alloc::{Run, STRUCT_RUNS};
use cowrt_abi::part;
use cowrt_collections::Vector;

use super::pool::{EMPTY_RUN, Pool};
use super::{Allocator, OWN_POOL_BYTES};
use crate::address::WORD;
use crate::class::{MAX_REQUEST_BYTES, SizeClass};
use crate::map::Map;
use crate::space::{Kind, Span};
use crate::{Error, Memory};

/// Names a layout: `cowrt_layout` in C. Any number may be passed; an unknown one is an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LayoutId(pub u32);

/// The run of a layout's own pool.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct StructRun {
    pub run: Run,
    pub slot_bytes: usize,
    /// Makes the size a power of two. The first is [`cowrt_abi::alloc::UNPADDED_OFFSET_WORDS`].
    pub spare: usize,
}

impl StructRun {
    pub const EMPTY: Self = Self { run: EMPTY_RUN, slot_bytes: 0, spare: 0 };
}

#[derive(Clone, Copy)]
pub struct Layout {
    /// Unless its number is under [`STRUCT_RUNS`].
    pub run: StructRun,
    pub pool: Pool,
    pub size: usize,
    /// `Scan`, `NoScan` or `Precise`.
    pub kind: Kind,
    /// How much its single structs have taken of shared spans.
    pub shared_bytes: usize,
    pub align: usize,
    /// If it is a [`Type`]'s, that type's class, and else 0.
    pub class: usize,
    pub is_owner: bool,
    /// For `Precise`, where its pointer bits start in [`Layouts::bits`].
    bits_offset: usize,
}

/// One of a Rust guest's types. Its objects have spans of their own, so each tells its type.
#[derive(Clone, Copy, Debug)]
pub struct Type<'a> {
    /// The embedder's word for it, which is not 0.
    pub class: usize,
    /// The size of an object, which is not 0. It is a multiple of a word, and of `align`.
    pub size: usize,
    /// A power of two.
    pub align: usize,
    /// As for [`Allocator::new_layout`], or none if a handle may lie at any byte.
    pub pointer_bits: Option<&'a [u8]>,
    /// Whether its objects are [owners](crate::Owners).
    pub is_owner: bool,
}

/// Which words of a struct are pointers.
#[derive(Clone, Copy)]
pub struct PointerMap<'a> {
    pub words: usize,
    bits: &'a [u8],
}

impl PointerMap<'_> {
    #[inline(always)]
    pub fn is_pointer(&self, word: usize) -> bool {
        self.bits.get(word / 8).is_some_and(|byte| byte >> (word % 8) & 1 != 0)
    }

    /// A bit for each pointer among the first `words` of an array of such structs.
    pub fn mask(&self, words: usize) -> u32 {
        let first = self.bits.iter().take(4).rfold(0, |mask, &byte| mask << 8 | u64::from(byte));
        let one = first & !(!0 << self.words.min(words));
        (0..words).step_by(self.words.max(1)).fold(0, |mask, at| mask | one << at) as u32
            & !(!0 << words)
    }

    /// The bytes that hold its bits.
    pub fn bits(&self) -> &[u8] {
        self.bits.get(..self.words.div_ceil(8)).unwrap_or(self.bits)
    }

    /// The bits as given, with those past the last word cleared and missing ones filled in.
    fn bytes(&self) -> impl Iterator<Item = u8> {
        (0..self.words.div_ceil(8)).map(|index| {
            let unused = (8 * index + 8).saturating_sub(self.words);
            self.bits.get(index).map_or(0, |byte| byte & (u8::MAX >> unused))
        })
    }
}

pub struct Layouts {
    /// Layout `n` is at `n - 1`, so that a variable that was never set names none.
    pub all: Vector<Layout>,
    bits: Vector<u8>,
    /// From a hash of the content to the number. A layout whose hash is taken uses the next.
    by_hash: Map,
    pub has_owners: bool,
}

impl Layouts {
    pub const fn new() -> Self {
        Self { all: Vector::new(), bits: Vector::new(), by_hash: Map::new(), has_owners: false }
    }

    /// How many there are.
    #[inline(always)]
    pub fn count(&self) -> usize {
        if part::layouts::is_linked() { self.all.len() } else { 0 }
    }

    #[inline(always)]
    pub fn get_mut(&mut self, id: u32) -> Option<&mut Layout> {
        self.all.get_mut((id as usize).wrapping_sub(1))
    }

    /// A layout's own pool and its run, which may be one of the `fixed`.
    #[inline(always)]
    pub fn own_pool<'a>(
        &'a mut self,
        id: u32,
        fixed: &'a mut [StructRun; STRUCT_RUNS],
    ) -> Option<(&'a mut Pool, &'a mut StructRun)> {
        let layout = self.get_mut(id)?;
        Some((&mut layout.pool, fixed.get_mut(id as usize).unwrap_or(&mut layout.run)))
    }

    /// The class of the objects of a span, if those are owners.
    pub fn owner_class(&self, span: &Span) -> Option<usize> {
        let layout = self.all.get((span.layout.get() as usize).wrapping_sub(1))?;
        (layout.is_owner && span.kind.get().is_collected()).then_some(layout.class)
    }

    /// The map of a `Precise` layout.
    #[inline(always)]
    pub fn pointer_map(&self, id: usize) -> Option<PointerMap<'_>> {
        let layout = self.all.get(id.wrapping_sub(1)).filter(|it| it.kind == Kind::Precise)?;
        Some(PointerMap { words: layout.size / WORD, bits: self.bits.get(layout.bits_offset..)? })
    }
}

impl<M: Memory> Allocator<M> {
    /// The size of a layout's struct, and whether it has a pointer.
    pub fn layout_shape(&mut self, LayoutId(id): LayoutId) -> Result<(usize, bool), Error> {
        self.layouts
            .get_mut(id)
            .map(|it| (it.size, it.kind != Kind::NoScan))
            .ok_or(Error::UnknownLayout)
    }

    /// The layout of a struct of `size` bytes whose word `i` is a pointer if bit `i % 8` of
    /// `pointer_bits[i / 8]` is set. Missing bits are zero, and those past the last whole word are
    /// ignored. Equal descriptions give the same layout. Never collects.
    pub fn new_layout(&mut self, size: usize, pointer_bits: &[u8]) -> Result<LayoutId, Error> {
        part::layouts::link();
        if size > MAX_REQUEST_BYTES {
            return Err(Error::TooLarge);
        }
        let map = PointerMap { words: size / WORD, bits: pointer_bits };
        let (mut hash, mut pointers) = (size, 0);
        for byte in map.bytes() {
            hash = (hash ^ usize::from(byte)).wrapping_mul(0x0100_0193);
            pointers += byte.count_ones() as usize;
        }
        let kind = match pointers {
            0 => Kind::NoScan,
            _ if !size.is_multiple_of(WORD) => return Err(Error::BadLayout),
            _ if pointers == map.words => Kind::Scan,
            _ => Kind::Precise,
        };
        let layouts = &self.layouts;
        hash |= 1;
        while let Some(id) = layouts.by_hash.get(hash) {
            if layouts.all.get(id - 1).is_some_and(|it| it.size == size && it.kind == kind)
                && layouts.pointer_map(id).is_none_or(|known| known.bytes().eq(map.bytes()))
            {
                return Ok(LayoutId(id as u32));
            }
            hash = hash.wrapping_add(2);
        }
        let id = self.push_layout(size, kind, map)?;
        self.layouts.by_hash.insert(hash, id.0 as usize, &mut self.space)?;
        Ok(id)
    }

    /// The layout of a type, which is no other's. Never collects.
    pub fn new_type(&mut self, of: Type) -> Result<LayoutId, Error> {
        part::layouts::link();
        let map = PointerMap { words: of.size / WORD, bits: of.pointer_bits.unwrap_or(&[]) };
        let kind = match of.pointer_bits {
            None => Kind::Scan,
            Some(_) if map.bytes().all(|byte| byte == 0) => Kind::NoScan,
            Some(_) => Kind::Precise,
        };
        let id = self.push_layout(of.size, kind, map)?;
        let layout = self.layouts.get_mut(id.0).ok_or(Error::UnknownLayout)?;
        (layout.class, layout.is_owner) = (of.class, of.is_owner);
        (layout.align, layout.shared_bytes) = (of.align, OWN_POOL_BYTES);
        self.layouts.has_owners |= of.is_owner;
        Ok(id)
    }

    /// Whether a layout is that of a type whose objects are owners.
    pub fn is_owner(&mut self, LayoutId(id): LayoutId) -> bool {
        self.layouts.get_mut(id).is_some_and(|layout| layout.is_owner)
    }

    fn push_layout(&mut self, size: usize, kind: Kind, map: PointerMap) -> Result<LayoutId, Error> {
        let Self { layouts, struct_runs, space, .. } = self;
        let bits_offset = layouts.bits.len();
        if kind == Kind::Precise {
            map.bytes().try_for_each(|byte| layouts.bits.push(space, byte))?;
        }
        let run =
            StructRun { slot_bytes: SizeClass::of(size.max(1)).slot_bytes, ..StructRun::EMPTY };
        let (pool, align, class, is_owner) = (Pool::new(), 1, 0, false);
        let layout =
            Layout { run, pool, size, kind, shared_bytes: 0, align, class, is_owner, bits_offset };
        layouts.all.push(space, layout)?;
        if let Some(fixed) = struct_runs.get_mut(layouts.all.len()) {
            *fixed = run;
        }
        Ok(LayoutId(layouts.all.len() as u32))
    }
}
