//! The head of a region: its test of fuel, and in that test's cold branch, the dispatch of a resume.
//!
//! A local is restored in the outermost region from which it stays live down to the site. What a
//! loop does not assign therefore has one value throughout it, as far as an engine can tell.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::offset_of;

use cowrt_abi::frame::Header;
use wasm_encoder::{BlockType, Instruction::*, ValType};

use super::Emitter;
use crate::fuel;
use crate::ir::{Hint, Label, Local, SiteId};
use crate::symbols::{Global, Support, numbered};
use crate::word::zero;

impl Emitter<'_, '_> {
    pub(super) fn emit_head(&mut self, site: SiteId, checks: bool) {
        let region = self.regions.region_of[site as usize];
        if self.regions.regions[region].count == 0 {
            return;
        }
        for &(label, ty) in self.regions.regions[region].hoisted.iter().rev() {
            self.code.block(label, ty);
        }
        if region == 0 && checks {
            self.spend(self.plan.charge as i32 - if self.plan.polls { fuel::ONE_POLL } else { 0 });
            self.code.ops([I32Const(fuel::ENTRY_MASK), I32And]);
        } else {
            self.spend(if checks { -fuel::ONE_POLL } else { 0 });
            self.code.ops([I32Const(0), I32LtS]);
        }
        self.code.labelled_if(self.regions.labels[site as usize], Hint::Unlikely);
        if checks {
            let stub = self.begin_save(site);
            self.code.ops([LocalGet(self.fuel), I32Const(fuel::LOWEST_EXHAUSTED), I32GeS]);
            self.code.br_if(stub, Hint::None).op(&Drop);
        }
        self.restore(region);
        self.dispatch(region);
        self.code.end();
    }

    fn live(&self, site: SiteId) -> impl Iterator<Item = Local> {
        self.liveness.at_site[site as usize].iter().map(|&(local, _)| local)
    }

    fn restore(&mut self, index: usize) {
        let (memory, symbols, function) = (self.cx.runtime().memory, self.symbols, self.function);
        let region = &self.regions.regions[index];
        let inner_heads = region.inner.iter().map(|&inner| self.regions.regions[inner].head);
        let sites = region.value_sites.iter().chain(&region.bare_sites).copied();
        let mut locals: BTreeSet<Local> =
            sites.chain(inner_heads).flat_map(|site| self.live(site)).collect();
        // A handle can be redeemed only once, so references are all restored at the function's head.
        let is_reference =
            |local: Local| matches!(function.locals[local as usize], ValType::Ref(_));
        if index == 0 {
            self.code.ops(self.layout.staged.then(|| symbols.call(Support::Stage)));
            let saved = |&local: &Local| self.layout.offsets[local as usize].is_some();
            locals.extend(
                (0..function.locals.len() as Local)
                    .filter(|&local| is_reference(local))
                    .filter(saved),
            );
        } else {
            self.live(region.head).for_each(|local| _ = locals.remove(&local));
            locals.retain(|&local| !is_reference(local));
        }
        for local in locals {
            let ty = function.locals[local as usize];
            match self.layout.offsets[local as usize] {
                Some(offset) if let Some(cell) = self.layout.staged_cell(ty, offset) => {
                    self.code.op(&symbols.get(Global::Restoring(cell)));
                }
                Some(offset) => {
                    self.code.ops([symbols.get(Global::Frame), memory.load(ty, offset.into())]);
                    if let ValType::Ref(ty) = ty {
                        self.code.op(&symbols.call(Support::Unstash(ty)));
                    }
                }
                // No site needs it, but an engine would keep it alive all round the loop for this edge.
                None if index != 0 => _ = self.code.op(&zero(ty)),
                None => continue,
            }
            self.code.op(&LocalSet(self.local(local)));
        }
        let mut results = BTreeMap::new();
        for site in self.regions.regions[index].bare_sites.clone() {
            if let Some(call) = function.site(site).call() {
                results.extend(self.result_temps_of(call).into_iter().zip(numbered(&call.results)));
            }
        }
        for (temp, (ty, n)) in results {
            self.code.ops([symbols.get(Global::Result(ty, n)), LocalSet(temp)]);
        }
    }

    fn dispatch(&mut self, index: usize) {
        let (symbols, regions) = (self.symbols, &self.regions);
        let region = &regions.regions[index];
        let labels = |sites: &[SiteId]| {
            sites.iter().map(|&site| regions.labels[site as usize]).collect::<Vec<_>>()
        };
        let (mut value_labels, mut bare_labels) =
            (labels(&region.value_sites), labels(&region.bare_sites));
        let (first, first_bare) = (region.first, region.first + value_labels.len() as u32);
        let inner: Vec<_> = region
            .inner
            .iter()
            .map(|&i| (regions.regions[i].entry, regions.regions[i].count))
            .collect();

        // The charge goes into the saved fuel, since a handler takes its fuel from there too.
        if index == 0 && self.plan.charge != 0 {
            self.code.ops([
                symbols.get(Global::SavedFuel),
                I32Const(self.plan.charge as i32),
                I32Add,
            ]);
            self.code.op(&symbols.set(Global::SavedFuel));
        }
        let has_own_sites = !(value_labels.is_empty() && bare_labels.is_empty());
        if has_own_sites {
            self.code.op(&symbols.get(Global::SavedFuel));
            if self.cx.attends_throws(self.func) {
                self.code.ops([symbols.get(Global::Thrown), I32Eqz, I32Mul]);
            }
            self.code.op(&LocalSet(self.fuel));
        }
        // With fuel made true for its own sites, the way to an inner region must undo that.
        let mut ways: Vec<Label> = inner.iter().map(|&(entry, _)| entry).collect();
        if has_own_sites {
            ways.iter_mut().rev().for_each(|way| *way = self.code.new_block(BlockType::Empty));
        }
        for (n, (&way, &(_, count))) in ways.iter().zip(&inner).enumerate() {
            bare_labels.extend((0..if n + 1 == ways.len() { 1 } else { count }).map(|_| way));
        }

        if !value_labels.is_empty() {
            if !bare_labels.is_empty() {
                value_labels.push(self.code.new_block(BlockType::Result(ValType::I32)));
            }
            self.code.op(&symbols.get(Global::Result(ValType::I32, 0)));
            self.branch_by_site(first, &value_labels);
            if !bare_labels.is_empty() {
                self.code.end().op(&Drop);
            }
        }
        if !bare_labels.is_empty() {
            self.branch_by_site(first_bare, &bare_labels);
        }
        for (entry, _) in inner.into_iter().filter(|_| has_own_sites) {
            self.code.end().ops([I32Const(fuel::RESUMING), LocalSet(self.fuel)]).br(entry);
        }
    }

    /// Branches to the label for the frame's site, counted from `first`, or to the last.
    fn branch_by_site(&mut self, first: u32, labels: &[Label]) {
        if let &[only] = labels {
            self.code.br(only);
            return;
        }
        if self.layout.staged {
            self.code.op(&self.symbols.get(Global::Site));
        } else {
            let site = self.cx.runtime().memory.load(ValType::I32, offset_of!(Header, site) as u64);
            self.code.ops([self.symbols.get(Global::Frame), site]);
        }
        if first != 0 {
            self.code.ops([I32Const(first as i32), I32Sub]);
        }
        self.code.br_table(labels);
    }
}
