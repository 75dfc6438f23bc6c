//! Which locals are live at each site, and which assignments reach which reads.
//!
//! Compilers reuse one local for unrelated values, so the second answer is given as webs: sets of
//! assignments and reads that are joined by values flowing between them. Each local is traced
//! backwards from its reads by itself, so the time is that of writing the answer down.

use petgraph::unionfind::UnionFind;

use crate::ir::{Function, Label, Local, Op, SiteId};

/// The index of one of the web's ops or, past the ops, of a local's value at entry.
pub type Web = u32;

pub struct Liveness {
    /// For each site, the locals that are live after it or that it keeps, in rising order.
    pub at_site: Vec<Vec<(Local, Web)>>,
    /// For each local, whether the value that it starts with may be read.
    pub at_entry: Vec<bool>,
    webs: Vec<Web>,
    ops: usize,
}

const NONE: u32 = u32::MAX;

#[derive(Default)]
struct BasicBlock {
    predecessors: Vec<u32>,
    /// The site that it ends with.
    site: Option<SiteId>,
}

/// A read or an assignment.
#[derive(Clone, Copy)]
struct Access {
    op: u32,
    block: u32,
    kind: AccessKind,
}

#[derive(Clone, Copy, PartialEq)]
enum AccessKind {
    Read,
    Assign,
    /// A read that is no op of its own, and so joins no web.
    Implicit,
}

/// What one local's trace has seen of a block. Entries of other locals are stale.
#[derive(Clone, Copy)]
struct Seen {
    local: Local,
    last_assignment: u32,
    live_in: u32,
    live_out: bool,
}

impl Liveness {
    pub fn of(function: &Function) -> Self {
        let (blocks, accesses) = split(function);
        let ops = function.ops.len();
        let mut webs = UnionFind::<u32>::new(ops + function.locals.len());
        let mut at_site = vec![Vec::new(); function.sites.len()];
        let mut at_entry = vec![false; function.locals.len()];
        let fresh = |local| Seen { local, last_assignment: NONE, live_in: NONE, live_out: false };
        let mut seen = vec![fresh(NONE); blocks.len()];
        let (mut exposed, mut pending) = (Vec::new(), Vec::new());

        for (local, accesses) in (0..).zip(&accesses) {
            for access in accesses {
                let seen = &mut seen[access.block as usize];
                if seen.local != local {
                    *seen = fresh(local);
                }
                match (access.kind, seen.last_assignment) {
                    (AccessKind::Assign, _) => seen.last_assignment = access.op,
                    (AccessKind::Read, NONE) => exposed.push((access.block, access.op)),
                    (AccessKind::Implicit, NONE) => exposed.push((access.block, webs.new_set())),
                    (AccessKind::Read, assignment) => drop(webs.union(access.op, assignment)),
                    (AccessKind::Implicit, _) => {}
                }
            }
            for (block, web) in exposed.drain(..) {
                pending.push(block);
                while let Some(block) = pending.pop() {
                    let live_in = std::mem::replace(&mut seen[block as usize].live_in, web);
                    if live_in != NONE {
                        webs.union(web, live_in);
                        continue;
                    }
                    if block == 0 {
                        at_entry[local as usize] = true;
                        webs.union(web, ops as u32 + local);
                    }
                    for &before in &blocks[block as usize].predecessors {
                        let seen = &mut seen[before as usize];
                        if seen.local != local {
                            *seen = fresh(local);
                        }
                        let first = !std::mem::replace(&mut seen.live_out, true);
                        if let Some(site) = blocks[before as usize].site.filter(|_| first) {
                            at_site[site as usize].push((local, web));
                        }
                        match seen.last_assignment {
                            NONE => pending.push(before),
                            assignment => drop(webs.union(web, assignment)),
                        }
                    }
                }
            }
        }

        let webs = webs.into_labeling();
        for (live, site) in at_site.iter_mut().zip(&function.sites) {
            live.iter_mut().for_each(|(_, web)| *web = webs[*web as usize]);
            if !site.keeps.is_empty() {
                live.extend(site.keeps.iter().map(|&local| (local, NONE)));
                live.sort_unstable();
                live.dedup_by_key(|&mut (local, _)| local);
            }
        }
        Liveness { at_site, at_entry, webs, ops }
    }

    /// The number that every web is below.
    pub fn web_limit(&self) -> usize {
        self.webs.len()
    }

    /// The web of the read or assignment at this index. Any other op is a web by itself.
    pub fn web_of(&self, op: usize) -> Web {
        self.webs[op]
    }

    /// The web of the value that a local has at entry.
    pub fn web_at_entry(&self, local: Local) -> Web {
        self.webs[self.ops + local as usize]
    }
}

/// The basic blocks, and each local's accesses in program order. A site ends its block.
fn split(function: &Function) -> (Vec<BasicBlock>, Vec<Vec<Access>>) {
    let mut blocks = vec![BasicBlock::default()];
    let mut accesses = vec![Vec::new(); function.locals.len()];
    let mut block_at = vec![NONE; function.labels as usize];
    let mut branches: Vec<(u32, Label)> = Vec::new();
    for (index, (op, _)) in (0..).zip(&function.ops) {
        let block = blocks.len() as u32 - 1;
        let mut access =
            |local: Local, kind| accesses[local as usize].push(Access { op: index, block, kind });
        if let &Op::Site(site) | &Op::BackEdge(site, _) = op {
            function.site(site).keeps.iter().for_each(|&local| access(local, AccessKind::Implicit));
        }
        let falls_through = match op {
            &Op::Get(local) => {
                access(local, AccessKind::Read);
                continue;
            }
            &Op::Set(local) | &Op::Tee(local) => {
                access(local, AccessKind::Assign);
                continue;
            }
            &Op::End(label) | &Op::Loop(label) => {
                block_at[label as usize] = block + 1;
                true
            }
            &Op::Br(label) | &Op::BrIf(label, _) | &Op::BackEdge(_, label) => {
                branches.push((block, label));
                matches!(op, Op::BrIf(..))
            }
            Op::BrTable(labels) => {
                branches.extend(labels.iter().map(|&label| (block, label)));
                false
            }
            Op::Return => {
                if let Some(entry) = function.entry_stack {
                    access(entry.pointer, AccessKind::Implicit);
                    access(entry.limit, AccessKind::Implicit);
                }
                false
            }
            Op::Unreachable | Op::Escape => false,
            &Op::Site(site) => {
                blocks[block as usize].site = Some(site);
                let call = function.site(site).call();
                branches.extend(call.and_then(|call| call.handler).map(|label| (block, label)));
                !call.is_some_and(|call| call.tail)
            }
            _ => continue,
        };
        let predecessors = if falls_through { vec![block] } else { Vec::new() };
        blocks.push(BasicBlock { predecessors, site: None });
    }
    branches.sort_unstable();
    branches.dedup();
    for (from, label) in branches {
        blocks[block_at[label as usize] as usize].predecessors.push(from);
    }
    (blocks, accesses)
}
