//! Lays out a function's saved frame, and shares the code that writes it.
//!
//! A local has one place in the frame, which locals that are never saved together share. A resume
//! may therefore load more locals than its site saved: what it reads into a dead one is harmless.
//!
//! Sites save through a tree of stubs. Each stub stores some locals and goes on to its parent, so
//! the locals that most sites save are stored by one piece of code, and no site stores a dead one.
//!
//! The first cells of a *staged* frame pass through globals, which takes four bytes of code for each
//! local instead of seven, and one more copy at run time.

use std::collections::{BTreeMap, BinaryHeap};

use cowrt_abi::frame::Header;
use wasm_encoder::ValType;

use super::locals::{Local, Locals};
use crate::word::{Word, cells};

/// The cells of a staged frame that have globals. Their indices then take one byte.
pub const STAGED_CELLS: u32 = 32;

pub struct Stub {
    pub locals: Vec<Local>,
    /// None goes on to the code that ends every save.
    pub parent: Option<usize>,
}

#[derive(Clone, Copy)]
pub enum Place {
    /// The cell whose globals it passes through.
    Staged(u32),
    /// Its offset in the frame.
    Memory(u32),
}

pub struct Layout {
    /// Each local's offset in the frame, if any site saves it.
    offsets: Vec<Option<u32>>,
    pub bytes: u32,
    /// The last of those bytes hold only numbers.
    pub number_bytes: u32,
    pub staged: bool,
    /// Children come before their parents.
    pub stubs: Vec<Stub>,
    /// The stub that each site starts at, if it has locals to save.
    pub first_stub: Vec<Option<usize>>,
}

impl Layout {
    /// The frame is staged if its stubs store at least `least_staged` locals.
    pub fn of(locals: &Locals, word: Word, least_staged: usize) -> Self {
        let mut sites_of = vec![Vec::new(); locals.types.len()];
        for (site, live) in locals.at_site.iter().enumerate() {
            live.iter().for_each(|&local| sites_of[local as usize].push(site));
        }
        let mut saved: Vec<Local> = (0..)
            .zip(&sites_of)
            .filter(|(_, sites)| !sites.is_empty())
            .map(|(local, _)| local)
            .collect();
        saved.sort_by_key(|&local| std::cmp::Reverse(sites_of[local as usize].len()));

        let (offsets, bytes, number_bytes) = place(locals, &saved, &sites_of, word);
        let (stubs, first_stub) = share(locals);
        let stores: usize = stubs.iter().map(|stub| stub.locals.len()).sum();
        let staged = stores >= least_staged;
        Layout { offsets, bytes, number_bytes, staged, stubs, first_stub }
    }

    /// Where a local of this type is saved, if any site saves it.
    pub fn place(&self, local: Local, ty: ValType) -> Option<Place> {
        let offset = self.offsets[local as usize]?;
        let cell = (offset - size_of::<Header>() as u32) / 4;
        let is_staged = self.staged && ty == ValType::I32 && cell < STAGED_CELLS;
        Some(if is_staged { Place::Staged(cell) } else { Place::Memory(offset) })
    }
}

/// Gives each local the first cells that are free at all its sites, and numbers cells after all others.
/// Also returns the size of the frame, and of its part for numbers.
fn place(
    locals: &Locals,
    saved: &[Local],
    sites_of: &[Vec<usize>],
    word: Word,
) -> (Vec<Option<u32>>, u32, u32) {
    let mut offsets = vec![None; locals.types.len()];
    // The collector reads only aligned words.
    let first = size_of::<Header>().next_multiple_of(word.bytes());
    let offset_of = |cell: usize| (first + 4 * cell) as u32;
    let is_reference = |local: &&Local| matches!(locals.types[**local as usize], ValType::Ref(_));
    let mut taken_at: Vec<Vec<u64>> = vec![Vec::new(); locals.at_site.len()];
    let (mut end, mut numbers_start) = (0, None);
    let values = || saved.iter().filter(|local| !is_reference(local));
    let is_number = |local: &&Local| locals.is_number[**local as usize];
    for &local in values().filter(|it| !is_number(it)).chain(values().filter(is_number)) {
        let least = if is_number(&&local) { *numbers_start.get_or_insert(end) } else { 0 };
        let (sites, width) =
            (&sites_of[local as usize], cells(locals.types[local as usize]) as usize);
        let taken = |chunk: usize| {
            sites.iter().fold(0, |all, &s| all | taken_at[s].get(chunk).unwrap_or(&0))
        };
        // Widths divide 64, so an aligned place lies in one chunk.
        let mask = (1u64 << width) - 1;
        let free_in = |chunk| {
            let taken = taken(chunk);
            let mut bits = (0..64).step_by(width).take_while(|_| taken != u64::MAX);
            Some((chunk, bits.find(|bit| taken & mask << bit == 0 && 64 * chunk + bit >= least)?))
        };
        let (chunk, bit) = (0..).find_map(free_in).expect("the frame has no end");
        for &site in sites {
            let taken = &mut taken_at[site];
            taken.resize(taken.len().max(chunk + 1), 0);
            taken[chunk] |= mask << bit;
        }
        offsets[local as usize] = Some(offset_of(64 * chunk + bit));
        end = end.max(64 * chunk + bit + width);
    }
    // A reference's handle is always redeemed, so its cell holds a true one or zero.
    for &local in saved.iter().filter(is_reference) {
        offsets[local as usize] = Some(offset_of(end));
        end += 1;
    }
    let [numbers, bytes] = [numbers_start.unwrap_or(end), end]
        .map(|it| offset_of(it).next_multiple_of(word.bytes() as u32));
    (offsets, bytes, bytes - numbers)
}

/// Each level of the tree counts its sites' locals again, so below this one groups are halved.
const DEEP_TREE: usize = 32;

/// A site, and the locals that no stub on its way stores yet.
type Unsaved = (usize, Vec<Local>);

/// Builds the tree from its root. Of the sites that pass through a stub, those that save the
/// commonest local left get a child, which stores all that they have in common; and so on.
fn share(locals: &Locals) -> (Vec<Stub>, Vec<Option<usize>>) {
    let mut stubs: Vec<Stub> = Vec::new();
    let mut first_stub = vec![None; locals.at_site.len()];
    let all = locals.at_site.iter().cloned().enumerate();
    let mut pending: Vec<_> =
        split(all.collect()).into_iter().map(|sites| (None, 0, sites)).collect();
    while let Some((parent, depth, mut sites)) = pending.pop() {
        let mut common = sites[0].1.clone();
        for (_, locals) in &sites {
            common.retain(|local| locals.binary_search(local).is_ok());
        }
        let stub = Some(stubs.len());
        for (site, locals) in &mut sites {
            locals.retain(|local| common.binary_search(local).is_err());
            first_stub[*site] = stub;
        }
        stubs.push(Stub { locals: common, parent });
        for mut sites in split(sites) {
            if depth >= DEEP_TREE && sites.len() > 1 {
                sites.sort_by_key(|(_, locals)| locals.len());
                pending.push((stub, depth + 1, sites.split_off(sites.len() / 2)));
            }
            pending.push((stub, depth + 1, sites));
        }
    }
    // They were made depth first, so in reverse each stub's last child falls into it.
    let count = stubs.len();
    let reversed = |stub: Option<usize>| stub.map(|stub| count - 1 - stub);
    let stubs = stubs.into_iter().rev().map(|stub| Stub { parent: reversed(stub.parent), ..stub });
    (stubs.collect(), first_stub.into_iter().map(reversed).collect())
}

/// Groups the sites that have locals left, such that those of each group share one.
fn split(sites: Vec<Unsaved>) -> Vec<Vec<Unsaved>> {
    let mut savers: BTreeMap<Local, Vec<usize>> = BTreeMap::new();
    for (index, (_, locals)) in sites.iter().enumerate() {
        locals.iter().for_each(|&local| savers.entry(local).or_default().push(index));
    }
    let mut ungrouped: Vec<_> = sites.into_iter().map(Some).collect();
    let mut commonest: BinaryHeap<_> =
        savers.into_iter().map(|(local, all)| (all.len(), local, all)).collect();
    let mut groups = Vec::new();
    while let Some((count, local, mut savers)) = commonest.pop() {
        savers.retain(|&index| ungrouped[index].is_some());
        if savers.len() == count {
            groups.push(savers.into_iter().filter_map(|index| ungrouped[index].take()).collect());
        } else if !savers.is_empty() {
            commonest.push((savers.len(), local, savers));
        }
    }
    groups
}
