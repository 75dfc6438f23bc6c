//! What the edges say: predecessors, loops and dominators.

use std::ops::Range;

use smallvec::SmallVec;

use super::{BlockId, Function, Value};

pub type LoopId = usize;

/// A range of blocks that ends with the last to branch back, or with an inner loop.
pub struct Loop {
    pub header: BlockId,
    pub last: BlockId,
    pub parent: Option<LoopId>,
}

impl Loop {
    pub fn blocks(&self) -> Range<BlockId> {
        self.header..self.last + 1
    }

    pub fn contains(&self, block: BlockId) -> bool {
        self.blocks().contains(&block)
    }
}

pub struct Cfg {
    /// For each block, the edges to it in order, as a block and the number of its edge.
    pub predecessors: Vec<SmallVec<[(BlockId, usize); 2]>>,
    /// By header, so each comes before those inside it.
    pub loops: Vec<Loop>,
    /// For each block, the innermost loop around it.
    pub loop_of: Vec<Option<LoopId>>,
}

impl Cfg {
    pub fn of(function: &Function) -> Self {
        let count = function.blocks.len();
        let mut predecessors = vec![SmallVec::<[_; 2]>::new(); count];
        for (from, block) in function.blocks.iter().enumerate() {
            for (number, edge) in block.exit.edges.iter().enumerate() {
                predecessors[edge.target].push((from, number));
            }
        }
        let mut loops: Vec<Loop> = Vec::new();
        let (mut loop_of, mut open) = (Vec::with_capacity(count), None::<LoopId>);
        for block in 0..=count {
            while let Some(id) = open.filter(|&id| loops[id].last < block) {
                open = loops[id].parent;
                if let Some(parent) = open {
                    loops[parent].last = loops[parent].last.max(loops[id].last);
                }
            }
            let Some(edges) = predecessors.get(block) else { break };
            if let Some(&(last, _)) = edges.last().filter(|&&(from, _)| from >= block) {
                loops.push(Loop { header: block, last, parent: open });
                open = Some(loops.len() - 1);
            }
            loop_of.push(open);
        }
        Cfg { predecessors, loops, loop_of }
    }

    /// The loop that starts with this block.
    pub fn loop_at(&self, header: BlockId) -> Option<LoopId> {
        self.loop_of[header].filter(|&id| self.loops[id].header == header)
    }

    /// What each edge to a block gives its nth parameter, and the block that the edge leaves.
    pub fn inputs(
        &self,
        function: &Function,
        block: BlockId,
        param: usize,
    ) -> impl Iterator<Item = (BlockId, Value)> {
        let input = move |&(from, edge): &(BlockId, usize)| {
            (from, function.blocks[from].exit.edges[edge].args[param])
        };
        self.predecessors[block].iter().map(input)
    }
}

/// For each block, the numbers of itself and of the blocks that it dominates, in a walk of the
/// dominator tree.
pub struct Dominators(Vec<Range<usize>>);

impl Dominators {
    /// Back edges change no dominator, so one pass in order finds them all.
    pub fn of(cfg: &Cfg) -> Self {
        let count = cfg.predecessors.len();
        let mut parents = vec![0; count];
        for block in 1..count {
            let forward = cfg.predecessors[block].iter().rev().filter(|edge| edge.0 < block);
            let common = forward.map(|edge| edge.0).reduce(|mut one, mut other| {
                while one != other {
                    if one > other { one = parents[one] } else { other = parents[other] }
                }
                one
            });
            parents[block] = common.unwrap_or(0);
        }
        let mut sizes = vec![1; count];
        for block in (1..count).rev() {
            sizes[parents[block]] += sizes[block];
        }
        let (mut ranges, mut next) = (vec![0..count; count], vec![1; count]);
        for block in 1..count {
            let start = next[parents[block]];
            ranges[block] = start..start + sizes[block];
            (next[parents[block]], next[block]) = (ranges[block].end, start + 1);
        }
        Dominators(ranges)
    }

    /// Whether every way to `block` passes `dominator`, which may be that block itself.
    pub fn dominates(&self, dominator: BlockId, block: BlockId) -> bool {
        self.0[dominator].contains(&self.0[block].start)
    }
}
