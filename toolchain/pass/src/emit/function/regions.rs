//! Works out how a resume gets from a function's entry to its site.
//!
//! Wasm enters a loop only at its start. So each site belongs to a *region*: the function, or the
//! innermost loop around it. From a region's head a resume goes to one of its own sites, or to the
//! start of an inner region, which dispatches in its turn. A loop whose only site is its own poll is no
//! region: it polls on its way back and resumes from outside, which leaves nothing cold inside it.

use wasm_encoder::ValType;

use crate::emit::schedule::Step;
use crate::ir::{Cfg, Function, LoopId, Op, Poll};

pub struct Site {
    /// The number that its frames carry. Those of a region, inner ones included, form a range.
    pub number: u32,
    /// The results that its label takes.
    pub types: Vec<ValType>,
    /// Its offset in the input.
    pub offset: u32,
    pub torn: bool,
    /// For the poll of a loop that is no region: that loop.
    pub lone_in: Option<LoopId>,
}

#[derive(Default)]
pub struct Region {
    pub own_loop: Option<LoopId>,
    /// Its own sites, by their numbers, which put like types together.
    pub sites: Vec<usize>,
    /// The regions directly inside it, whose sites are numbered after its own.
    pub inner: Vec<usize>,
    /// The number of its first site, and the count of all inside it.
    pub first: u32,
    pub count: u32,
}

pub struct Regions {
    /// In the order of the code.
    pub sites: Vec<Site>,
    /// The function's first, and each before those inside it.
    pub regions: Vec<Region>,
    /// For each loop: its region, or else its poll.
    pub region_of: Vec<Option<usize>>,
    pub lone_poll: Vec<Option<usize>>,
}

impl Regions {
    pub fn of(function: &Function, cfg: &Cfg, steps: &[Vec<Step>]) -> Self {
        let (mut sites, mut homes) = (Vec::new(), Vec::new());
        let mut is_region = vec![false; cfg.loops.len()];
        for (id, (block, steps)) in function.blocks.iter().zip(steps).enumerate() {
            for (index, &step) in steps.iter().enumerate() {
                let Step::Inst(number) = step else { continue };
                let Some(inst) = Some(&block.insts[number]).filter(|inst| inst.is_site()) else {
                    continue;
                };
                let own_loop = cfg.loop_of[id].filter(|_| matches!(inst.op, Op::Poll(Poll::Loop)));
                let mut around = own_loop.map_or(cfg.loop_of[id], |each| cfg.loops[each].parent);
                while let Some(each) = around.filter(|&each| !is_region[each]) {
                    (is_region[each], around) = (true, cfg.loops[each].parent);
                }
                let is_dropped =
                    inst.results.len() == 1 && steps.get(index + 1) == Some(&Step::Drop);
                let results = inst.results.iter().filter(|_| !is_dropped);
                let types = results.map(|&result| function.types[result]).collect();
                sites.push(Site {
                    number: 0,
                    types,
                    offset: inst.offset,
                    torn: inst.torn,
                    lone_in: own_loop,
                });
                homes.push(cfg.loop_of[id]);
            }
        }
        let (regions, loops) = (vec![Region::default()], vec![None; cfg.loops.len()]);
        let mut this = Regions { sites, regions, region_of: loops.clone(), lone_poll: loops };
        for (id, each) in cfg.loops.iter().enumerate().filter(|&(id, _)| is_region[id]) {
            let (outer, index) = (this.region_in(each.parent), this.regions.len());
            this.regions[outer].inner.push(index);
            this.regions.push(Region { own_loop: Some(id), ..Region::default() });
            this.region_of[id] = Some(index);
        }
        for (site, mut home) in homes.into_iter().enumerate() {
            this.sites[site].lone_in.take_if(|each| is_region[*each]);
            if let Some(each) = this.sites[site].lone_in {
                (this.lone_poll[each], home) = (Some(site), cfg.loops[each].parent);
            }
            let region = this.region_in(home);
            this.regions[region].sites.push(site);
        }
        this.number_sites();
        this
    }

    fn region_in(&self, each: Option<LoopId>) -> usize {
        each.map_or(0, |each| self.region_of[each].expect("a loop around a site is a region"))
    }

    fn number_sites(&mut self) {
        for index in (0..self.regions.len()).rev() {
            let inside: u32 =
                self.regions[index].inner.iter().map(|&it| self.regions[it].count).sum();
            let region = &mut self.regions[index];
            region.count = region.sites.len() as u32 + inside;
            region.sites.sort_by_key(|&site| std::cmp::Reverse(&self.sites[site].types));
        }
        for index in 0..self.regions.len() {
            let mut next = self.regions[index].first;
            for &site in &self.regions[index].sites {
                self.sites[site].number = next;
                next += 1;
            }
            for inner in self.regions[index].inner.clone() {
                self.regions[inner].first = next;
                next += self.regions[inner].count;
            }
        }
    }
}
