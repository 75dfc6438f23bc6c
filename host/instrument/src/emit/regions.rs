//! Works out how a resume gets from a function's entry to its site.
//!
//! Wasm can jump forwards only out of a block, so every block around a site is opened early, at the
//! head of its *region*: the function, or the innermost loop around it. From there one `br_table`
//! reaches any site of the region, or the start of an inner region, which dispatches in its turn.
//! Sites are numbered so that each region's form a range.

use wasm_encoder::{BlockType, ValType};

use super::code::Code;
use crate::ir::{Function, Kind, Label, Op, SiteId};

#[derive(Default)]
pub struct Region {
    pub head: SiteId,
    /// The blocks that open at its head, in the order that they close.
    pub hoisted: Vec<(Label, BlockType)>,
    /// Its sites whose labels take a call's `i32` result. They are numbered first.
    pub value_sites: Vec<SiteId>,
    /// Its other sites, the head among them if it is one.
    pub bare_sites: Vec<SiteId>,
    /// The regions directly inside it, numbered last.
    pub inner: Vec<usize>,
    /// The label just before its loop.
    pub entry: Label,
    /// The number of its first site, and the count of all inside it.
    pub first: u32,
    pub count: u32,
}

pub struct Regions {
    /// The function's first, and each before those inside it.
    pub regions: Vec<Region>,
    /// For each site that saves: the number that its frames carry, and the label that it resumes at.
    pub numbers: Vec<u32>,
    pub labels: Vec<Label>,
    /// For each head, its region.
    pub region_of: Vec<usize>,
    /// For each label of the function, whether its block opens at a region's head.
    pub is_hoisted: Vec<bool>,
}

impl Regions {
    /// In a function that `attends_throws`, a call's label comes before its test.
    pub fn of(function: &Function, attends_throws: bool, code: &mut Code) -> Self {
        let sites = function.sites.len();
        let mut this = Regions {
            regions: Vec::new(),
            numbers: vec![0; sites],
            labels: (0..sites).map(|_| code.new_label()).collect(),
            region_of: vec![0; sites],
            is_hoisted: vec![false; function.labels as usize],
        };
        // The open regions, each with its loop and with its open blocks that are not yet hoisted.
        let mut open: Vec<(usize, Option<Label>, Vec<Label>)> = Vec::new();
        let (mut last_loop, mut entry) = (None, 0);
        for (op, _) in &function.ops {
            let mut target = None;
            match *op {
                Op::Approach(label) => entry = label,
                Op::Loop(label) => last_loop = Some(label),
                Op::Site(site) if matches!(function.site(site).kind, Kind::Head { .. }) => {
                    let index = this.regions.len();
                    let bare_sites =
                        function.site(site).saves().then_some(site).into_iter().collect();
                    this.regions.push(Region {
                        head: site,
                        entry,
                        bare_sites,
                        ..Region::default()
                    });
                    this.region_of[site as usize] = index;
                    if let Some((outer, _, blocks)) = open.last_mut() {
                        this.regions[*outer].inner.push(index);
                        this.add_target(*outer, blocks, (entry, BlockType::Empty));
                    }
                    open.push((index, last_loop, Vec::new()));
                }
                Op::Site(site) if function.site(site).saves() => target = Some(site),
                _ => {}
            }
            let (region, own_loop, blocks) =
                open.last_mut().expect("the function's head comes first");
            match (op, target) {
                (_, Some(site)) => {
                    let takes_value = function
                        .site(site)
                        .call()
                        .is_some_and(|call| call.results == [ValType::I32]);
                    let sites = &mut this.regions[*region];
                    if takes_value { &mut sites.value_sites } else { &mut sites.bare_sites }
                        .push(site);
                    let ty = if takes_value {
                        BlockType::Result(ValType::I32)
                    } else {
                        BlockType::Empty
                    };
                    this.add_target(*region, blocks, (this.labels[site as usize], ty));
                }
                (&Op::Block(label), _) => blocks.push(label),
                (&Op::End(label), _) if this.is_hoisted[label as usize] => {
                    this.regions[*region].hoisted.push((label, BlockType::Empty));
                }
                (Op::End(_), _) => _ = blocks.pop(),
                (&Op::EndLoop(label), _) if *own_loop == Some(label) => _ = open.pop(),
                _ => {}
            }
        }
        this.number_sites();
        this.join_labels(function, attends_throws, code);
        this
    }

    /// Lets labels with no code between them share one block.
    fn join_labels(&self, function: &Function, attends_throws: bool, code: &mut Code) {
        let only_label = |op: &Op| match *op {
            Op::End(label) | Op::Approach(label) => Some(label),
            Op::Site(site) if matches!(function.site(site).kind, Kind::LoopEntry) => {
                Some(self.labels[site as usize])
            }
            _ => None,
        };
        let ends_with_label = |op: &Op| {
            let &Op::Site(id) = op else { return None };
            let ends_so = match &function.site(id).kind {
                Kind::Call(call) => {
                    function.site(id).saves() && call.results.is_empty() && !attends_throws
                }
                kind => matches!(kind, Kind::Poll),
            };
            ends_so.then_some(self.labels[id as usize])
        };
        for pair in function.ops.windows(2).rev() {
            let first = only_label(&pair[0].0).or_else(|| ends_with_label(&pair[0].0));
            if let Some((first, second)) = first.zip(only_label(&pair[1].0)) {
                code.join(first, second);
            }
        }
    }

    fn add_target(
        &mut self,
        region: usize,
        open_blocks: &mut Vec<Label>,
        target: (Label, BlockType),
    ) {
        open_blocks.drain(..).for_each(|label| self.is_hoisted[label as usize] = true);
        self.regions[region].hoisted.push(target);
    }

    fn number_sites(&mut self) {
        for index in (0..self.regions.len()).rev() {
            let mut inner = std::mem::take(&mut self.regions[index].inner);
            // The largest is the table's default, and so takes one entry instead of one for each site.
            inner.sort_by_key(|&inner| self.regions[inner].count);
            let inside: u32 = inner.iter().map(|&inner| self.regions[inner].count).sum();
            let region = &mut self.regions[index];
            region.count = (region.value_sites.len() + region.bare_sites.len()) as u32 + inside;
            region.inner = inner;
        }
        for index in 0..self.regions.len() {
            let region = &self.regions[index];
            let mut next = region.first;
            for &site in region.value_sites.iter().chain(&region.bare_sites) {
                self.numbers[site as usize] = next;
                next += 1;
            }
            for inner in region.inner.clone() {
                self.regions[inner].first = next;
                next += self.regions[inner].count;
            }
        }
    }
}
