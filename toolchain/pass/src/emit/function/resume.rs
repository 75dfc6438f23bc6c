//! The head of a region: its test of fuel, and in that test's cold branch, the dispatch of a resume.
//!
//! A local is restored in the outermost region from which it stays live down to the site. What a
//! loop does not assign therefore has one value throughout it, as far as an engine can tell.

use std::collections::BTreeSet;

use wasm_encoder::{Instruction::*, ValType};

use super::Emitter;
use super::regions::Region;
use crate::emit::code::Label;
use crate::emit::locals::Local;
use crate::emit::support::restore;
use crate::fuel;
use crate::ir::Hint;
use crate::symbols::{Global, numbered};
use crate::word::zero;

/// The bytes of one comparison of the site's number, and of a table besides its entries.
const TEST_BYTES: u32 = 7;
const TABLE_BYTES: u32 = 12;
const SUBTRACTION_BYTES: u32 = 3;

/// With more inner regions than this, a table is faster than comparisons.
const MOST_TESTS: usize = 8;

impl Emitter<'_, '_> {
    /// `poll` is the site of the head's own poll, which shares the test.
    pub(super) fn emit_head(&mut self, region: usize, poll: Option<usize>) {
        if self.regions.regions[region].count == 0 {
            return;
        }
        let spent = if poll.is_some() && self.plan.polls { fuel::ONE_POLL } else { 0 };
        if region == 0 && self.charge != 0 {
            self.spend(self.charge as i32 - spent);
            self.code.ops([I32Const(fuel::ENTRY_MASK), I32And]);
        } else {
            self.spend(-spent);
            self.code.ops([I32Const(0), I32LtS]);
        }
        let hot = poll.map_or_else(|| self.code.label(), |site| self.site_labels[site]);
        self.code.branch(hot, false, Hint::Likely);
        if let Some(site) = poll {
            let stub = self.begin_save(site);
            self.code.ops([LocalGet(self.fuel), I32Const(fuel::LOWEST_EXHAUSTED), I32GeS]);
            // The hint tells Cranelift that what follows is cold, which it does not work out.
            self.code.br_if(stub, Hint::Likely).op(&Drop);
        }
        self.restore(region);
        self.dispatch(&self.regions.regions[region]);
        self.code.place(hot);
    }

    /// The locals that a resume must have once it leaves a region's head, and has not had before.
    pub(super) fn restored_in(&self, index: usize) -> BTreeSet<Local> {
        let (regions, locals) = (&self.regions.regions, self.locals);
        let at_head = |region: usize| {
            regions[region].own_loop.into_iter().flat_map(|it| &locals.at_header[it])
        };
        let at_sites = regions[index].sites.iter().flat_map(|&site| &locals.at_site[site]);
        let at_inner = regions[index].inner.iter().flat_map(|&inner| at_head(inner));
        let mut restored: BTreeSet<Local> = at_sites.chain(at_inner).copied().collect();
        at_head(index).for_each(|local| _ = restored.remove(local));
        // A handle can be redeemed only once, so references are all restored at the function's head.
        let is_reference = |local: &Local| locals.types[*local as usize].is_reference();
        restored.retain(|local| !is_reference(local));
        if index == 0 {
            restored.extend((0..locals.types.len() as Local).filter(is_reference));
        }
        restored
    }

    fn restore(&mut self, region: usize) {
        for local in self.restored_in(region) {
            let ty = self.locals.types[local as usize];
            match self.layout.place(local, ty) {
                // It came as an argument.
                _ if region == 0
                    && (local as usize) < self.function.params().len()
                    && !ty.is_reference() =>
                {
                    continue;
                }
                Some(place) => restore(&mut self.code, self.cx.runtime().memory, ty, place),
                // No site needs it, but an engine would keep it alive all round the loop for this edge.
                None if region != 0 => _ = self.code.op(&zero(ty)),
                None => continue,
            }
            self.code.op(&LocalSet(self.index(local)));
        }
    }

    fn entry_of(&self, region: &Region) -> Label {
        self.labels[self.cfg.loops[region.own_loop.expect("an inner region is a loop")].header]
    }

    fn dispatch(&mut self, region: &Region) {
        self.dispatch_inwards(region);
        if region.sites.is_empty() {
            return;
        }
        self.code.get(Global::SavedFuel);
        if self.attends_throws() {
            self.code.get(Global::Thrown).ops([I32Eqz, I32Mul]);
        }
        self.code.op(&LocalSet(self.fuel));
        let sites = &self.regions.sites;
        let mut groups =
            region.sites.chunk_by(|&one, &other| sites[one].types == sites[other].types).peekable();
        while let Some(group) = groups.next() {
            let label = |&site: &usize| match sites[site].lone_in {
                Some(each) => self.labels[self.cfg.loops[each].header],
                None => self.site_labels[site],
            };
            let (mut labels, types) =
                (Vec::from_iter(group.iter().map(label)), &sites[group[0]].types);
            let next = groups.peek().map(|_| self.code.label());
            self.code.boundary();
            numbered(types)
                .into_iter()
                .for_each(|(ty, n)| _ = self.code.get(Global::Result(ty, n)));
            match (&labels[..], next) {
                (&[only], None) => _ = self.code.br(only),
                (&[only], Some(_)) => {
                    match sites[group[0]].number {
                        0 => self.code.get(Global::Site).op(&I32Eqz),
                        number => self.code.get(Global::Site).ops([I32Const(number as i32), I32Eq]),
                    };
                    self.code.br_if(only, Hint::None);
                }
                _ => {
                    labels.extend(next);
                    self.branch_by_site(sites[group[0]].number, &labels);
                }
            }
            if let Some(next) = next {
                self.code.place_with(next, types, false).ops(types.iter().map(|_: &ValType| Drop));
            }
        }
    }

    /// Goes to the inner region that has the frame's site, if one does. Fuel still says "resuming".
    fn dispatch_inwards(&mut self, region: &Region) {
        let inner: Vec<&Region> =
            region.inner.iter().map(|&it| &self.regions.regions[it]).collect();
        let inside = region.count - region.sites.len() as u32;
        if inner.len() > MOST_TESTS || TEST_BYTES * inner.len() as u32 > TABLE_BYTES + inside {
            let own = self.code.label();
            let entries = inner
                .iter()
                .flat_map(|it| std::iter::repeat_n(self.entry_of(it), it.count as usize));
            let labels: Vec<Label> =
                entries.chain((!region.sites.is_empty()).then_some(own)).collect();
            self.code.boundary();
            self.branch_by_site(inner[0].first, &labels);
            self.code.place(own);
            return;
        }
        for each in inner.into_iter().rev() {
            let entry = self.entry_of(each);
            if each.first == region.first {
                self.code.br(entry);
            } else {
                self.code
                    .get(Global::Site)
                    .ops([I32Const(each.first as i32), I32GeU])
                    .br_if(entry, Hint::None);
            }
        }
    }

    /// Branches to the label for the frame's site, counted from `first`, or to the last.
    fn branch_by_site(&mut self, first: u32, labels: &[Label]) {
        self.code.get(Global::Site);
        // A few more entries for the last label are shorter than a subtraction.
        let below = if first < SUBTRACTION_BYTES { first } else { 0 };
        if first != below {
            self.code.ops([I32Const(first as i32), I32Sub]);
        }
        let padding = std::iter::repeat_n(&labels[labels.len() - 1], below as usize);
        self.code.br_table(&Vec::from_iter(padding.chain(labels).copied()));
    }
}
