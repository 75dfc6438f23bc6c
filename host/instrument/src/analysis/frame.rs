//! Lays out a function's saved frame, and shares the code that writes it.
//!
//! A local has one place in the frame, which locals that are never saved together share. A resume
//! may therefore load more locals than its site saved: what it reads into a dead one is harmless.
//!
//! Sites save through a tree of stubs. Each stub stores some locals and goes on to its parent, so
//! the locals that most sites save are stored by one piece of code, and no site stores a dead one.

use std::collections::HashMap;

use cowrt_abi::frame::Header;
use wasm_encoder::ValType;

use super::liveness::Liveness;
use crate::ir::{Function, Local};
use crate::word::cells;

pub struct Stub {
    pub locals: Vec<Local>,
    /// None goes on to the code that ends every save.
    pub parent: Option<usize>,
}

pub struct Layout {
    /// Each local's offset in the frame, if any site saves it.
    pub offsets: Vec<Option<u32>>,
    pub bytes: u32,
    /// Children come before their parents.
    pub stubs: Vec<Stub>,
    /// The stub that each site starts at, if it has locals to save.
    pub first_stub: Vec<Option<usize>>,
}

impl Layout {
    pub fn of(function: &Function, liveness: &Liveness) -> Self {
        let mut sites_of = vec![Vec::new(); function.locals.len()];
        for (site, live) in liveness.at_site.iter().enumerate() {
            if function.sites[site].saves() {
                live.iter().for_each(|&(local, _)| sites_of[local as usize].push(site));
            }
        }
        let mut saved: Vec<Local> = (0..)
            .zip(&sites_of)
            .filter(|(_, sites)| !sites.is_empty())
            .map(|(local, _)| local)
            .collect();
        saved.sort_by_key(|&local| std::cmp::Reverse(sites_of[local as usize].len()));

        let (offsets, bytes) = place(function, &saved, &sites_of);
        let (stubs, first_stub) = share(function.sites.len(), &saved, &sites_of);
        Layout { offsets, bytes, stubs, first_stub }
    }
}

/// Gives each local the first cells that are free at all its sites.
fn place(function: &Function, saved: &[Local], sites_of: &[Vec<usize>]) -> (Vec<Option<u32>>, u32) {
    let mut offsets = vec![None; function.locals.len()];
    let offset_of = |cell: usize| (size_of::<Header>() + 4 * cell) as u32;
    let is_reference =
        |local: &&Local| matches!(function.locals[**local as usize], ValType::Ref(_));
    let mut taken_at: Vec<Vec<u64>> = vec![Vec::new(); function.sites.len()];
    let mut end = 0;
    for &local in saved.iter().filter(|local| !is_reference(local)) {
        let (sites, width) =
            (&sites_of[local as usize], cells(function.locals[local as usize]) as usize);
        let taken = |chunk: usize| {
            sites.iter().fold(0, |all, &s| all | taken_at[s].get(chunk).unwrap_or(&0))
        };
        // Widths divide 64, so an aligned place lies in one chunk.
        let mask = (1u64 << width) - 1;
        let free_in = |chunk| {
            let taken = taken(chunk);
            let mut bits = (0..64).step_by(width).take_while(|_| taken != u64::MAX);
            Some((chunk, bits.find(|bit| taken & mask << bit == 0)?))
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
    (offsets, offset_of(end))
}

/// Builds the tree by taking locals in order and splitting the sites that have agreed so far.
fn share(
    sites: usize,
    saved: &[Local],
    sites_of: &[Vec<usize>],
) -> (Vec<Stub>, Vec<Option<usize>>) {
    let mut stubs: Vec<Stub> = Vec::new();
    let mut first_stub = vec![None; sites];
    // How many sites pass through each stub.
    let mut traffic: Vec<usize> = Vec::new();
    for &local in saved {
        let mut savers: HashMap<Option<usize>, usize> = HashMap::new();
        for &site in &sites_of[local as usize] {
            *savers.entry(first_stub[site]).or_default() += 1;
        }
        let mut moves = HashMap::new();
        for &site in &sites_of[local as usize] {
            let from = first_stub[site];
            first_stub[site] = Some(*moves.entry(from).or_insert_with(|| {
                let stub =
                    from.filter(|&stub| traffic[stub] == savers[&from]).unwrap_or_else(|| {
                        stubs.push(Stub { locals: Vec::new(), parent: from });
                        traffic.push(savers[&from]);
                        stubs.len() - 1
                    });
                stubs[stub].locals.push(local);
                stub
            }));
        }
    }
    // Depth first, so that each stub's last child falls into it.
    let mut children = vec![Vec::new(); stubs.len()];
    let mut pending = Vec::new();
    for (index, stub) in stubs.iter().enumerate() {
        stub.parent.map_or(&mut pending, |parent| &mut children[parent]).push(index);
    }
    let mut position = vec![0; stubs.len()];
    for next in (0..stubs.len()).rev() {
        let stub = pending.pop().expect("every stub is in the tree");
        position[stub] = next;
        pending.append(&mut children[stub]);
    }
    let mut placed: Vec<_> = position.iter().zip(stubs).collect();
    placed.sort_by_key(|&(position, _)| position);
    let moved = |stub: Option<usize>| stub.map(|stub| position[stub]);
    let stubs = placed.into_iter().map(|(_, stub)| Stub { parent: moved(stub.parent), ..stub });
    (stubs.collect(), first_stub.into_iter().map(moved).collect())
}
