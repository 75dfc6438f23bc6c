//! Gives a local to each value that needs one.
//!
//! A block parameter shares its local with what is passed to it, and a copy with its operand, unless
//! their lives overlap. The values that are live at the most sites get the first locals, so that
//! different sites tend to save the same ones. Saved [numbers](crate::numbers) get locals that hold
//! nothing else at a site, so that the collector can skip them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use cranelift_entity::{EntityRef, SecondaryMap};
use petgraph::unionfind::UnionFind;
use wasm_encoder::ValType;

use super::schedule::Step;
use crate::ir::{BlockId, Cfg, Definitions, Liveness, Op, Value};

pub type Local = u32;

pub struct Locals {
    /// Parameters first.
    pub types: Vec<ValType>,
    of: SecondaryMap<Value, Option<Local>>,
    /// For each local, whether it holds only numbers at the sites that save it.
    pub is_number: Vec<bool>,
    /// For each site in order, the locals that are live across it, in rising order.
    pub at_site: Vec<Vec<Local>>,
    /// For each loop, the same at its start.
    pub at_header: Vec<Vec<Local>>,
    /// For each local, the blocks that assign it, in order.
    pub assigned_in: Vec<Vec<BlockId>>,
}

/// Ranges of positions that do not overlap, by their starts. Each step has two positions.
#[derive(Clone, Default)]
struct Life(BTreeMap<u32, u32>);

impl Life {
    fn overlaps(&self, other: &Life) -> bool {
        let (few, many) = if self.0.len() < other.0.len() { (self, other) } else { (other, self) };
        few.0
            .iter()
            .any(|(&start, &end)| many.0.range(..end).next_back().is_some_and(|it| *it.1 > start))
    }

    fn absorb(&mut self, mut other: Life) {
        if self.0.len() < other.0.len() {
            std::mem::swap(self, &mut other);
        }
        self.0.extend(other.0);
    }

    /// The numbers of the positions that it covers, among some in order.
    fn covered<'l>(&'l self, positions: &'l [u32]) -> impl Iterator<Item = usize> + 'l {
        let before = |position: u32| positions.partition_point(move |&other| other < position);
        self.0.iter().flat_map(move |(&start, &end)| before(start)..before(end))
    }
}

#[derive(Default)]
struct Lives {
    of: SecondaryMap<Value, Life>,
    /// The position of each site, and of the start of each block.
    sites: Vec<u32>,
    starts: Vec<u32>,
}

impl Lives {
    fn of(definitions: &Definitions, cfg: &Cfg, steps: &[Vec<Step>]) -> Self {
        let (mut lives, liveness, mut start) =
            (Lives::default(), Liveness::of(definitions, cfg), 0);
        // Where each value that is live ends, on the way back through a block.
        let (mut ends, mut open) = (SecondaryMap::<Value, Option<u32>>::new(), Vec::new());
        // The ranges of each value in order, which are fewer to join here than in a tree.
        let mut ranges = SecondaryMap::<Value, Vec<(u32, u32)>>::new();
        for ((block, steps), live_out) in
            definitions.function.blocks.iter().zip(steps).zip(liveness.live_out)
        {
            let (end, first_site) = (start + 2 * steps.len() as u32 + 2, lives.sites.len());
            let mut read = |ends: &mut SecondaryMap<_, Option<u32>>, value, position| {
                if ends[value].is_none() && !definitions.is_constant(value) {
                    ends[value] = Some(position);
                    open.push(value);
                }
            };
            let passed = block.exit.edges.iter().flat_map(|edge| &edge.args).copied();
            live_out.into_iter().chain(passed).for_each(|value| read(&mut ends, value, end));
            for (index, &step) in steps.iter().enumerate().rev() {
                let position = start + 2 * index as u32 + 2;
                match step {
                    Step::Get(value) => read(&mut ends, value, position),
                    Step::Set(value) | Step::Tee(value) => {
                        ranges[value].push((position, ends[value].take().unwrap_or(position + 1)))
                    }
                    Step::Inst(number) if block.insts[number].is_site() => {
                        lives.sites.push(position);
                        let keeps = block.insts[number].keeps.iter();
                        keeps.for_each(|&value| read(&mut ends, value, position + 1));
                    }
                    _ => {}
                }
            }
            for value in open.drain(..) {
                match (ends[value].take(), ranges[value].last_mut()) {
                    (Some(end), Some(last)) if last.1 == start => last.1 = end,
                    (Some(end), _) => ranges[value].push((start, end)),
                    (None, _) => {}
                }
            }
            lives.sites[first_site..].reverse();
            lives.starts.push(start);
            start = end;
        }
        for (value, ranges) in ranges.iter().filter(|(_, ranges)| !ranges.is_empty()) {
            lives.of[value] = Life(ranges.iter().copied().collect());
        }
        lives
    }
}

impl Locals {
    pub fn allocate(
        definitions: &Definitions,
        cfg: &Cfg,
        steps: &[Vec<Step>],
        is_number: impl Fn(Value) -> bool,
    ) -> Self {
        let (function, mut lives) = (definitions.function, Lives::of(definitions, cfg, steps));
        let needs_local: Vec<Value> =
            lives.of.keys().filter(|&it| !lives.of[it].0.is_empty()).collect();
        let is_saved = |value: Value| lives.of[value].covered(&lives.sites).next().is_some();
        let saved: Vec<Value> = needs_local.iter().copied().filter(|&it| is_saved(it)).collect();
        let groups = coalesce(definitions, &mut lives.of);
        let group_of = |value: Value| Value::new(groups[value.index()]);
        // For each group, and then for each local: whether all that is saved of it is numbers.
        let mut saves_numbers = SecondaryMap::<Value, Option<bool>>::new();
        for value in saved {
            *saves_numbers[group_of(value)].get_or_insert(true) &= is_number(value);
        }
        let mut numbers: Vec<_> =
            function.params().iter().map(|&it| saves_numbers[group_of(it)]).collect();

        let mut types: Vec<ValType> =
            function.params().iter().map(|&it| function.types[it]).collect();
        let (mut taken, mut of) = (Vec::new(), SecondaryMap::<Value, Option<Local>>::new());
        for (local, &param) in (0..).zip(function.params()) {
            of[group_of(param)] = Some(local);
            taken.push(std::mem::take(&mut lives.of[group_of(param)]));
        }
        let mut rest: Vec<Value> =
            lives.of.keys().filter(|&it| !lives.of[it].0.is_empty()).collect();
        rest.sort_by_cached_key(|&group| {
            let life = &lives.of[group];
            (Reverse(life.covered(&lives.sites).count()), life.0.keys().next().copied())
        });
        for group in rest {
            let (life, ty) = (std::mem::take(&mut lives.of[group]), function.types[group]);
            let suits =
                |other: Option<bool>| other.zip(saves_numbers[group]).is_none_or(|it| it.0 == it.1);
            let free = (0..types.len()).find(|&local| {
                types[local] == ty && suits(numbers[local]) && !taken[local].overlaps(&life)
            });
            let local = free.unwrap_or_else(|| {
                types.push(ty);
                numbers.push(None);
                taken.push(Life::default());
                types.len() - 1
            });
            taken[local].absorb(life);
            numbers[local] = numbers[local].or(saves_numbers[group]);
            of[group] = Some(local as Local);
        }

        // Locals of one type are declared together.
        let mut order: Vec<usize> = (0..types.len()).collect();
        order[function.params().len()..].sort_by_key(|&local| types[local]);
        let mut renamed = vec![0; order.len()];
        (0..).zip(&order).for_each(|(new, &old)| renamed[old] = new);
        let mut locals = Locals {
            types: order.iter().map(|&old| types[old]).collect(),
            of: SecondaryMap::new(),
            is_number: order.iter().map(|&old| numbers[old] == Some(true)).collect(),
            at_site: vec![Vec::new(); lives.sites.len()],
            at_header: vec![Vec::new(); cfg.loops.len()],
            assigned_in: vec![Vec::new(); order.len()],
        };
        let headers: Vec<u32> = cfg.loops.iter().map(|each| lives.starts[each.header]).collect();
        for (local, &old) in (0..).zip(&order) {
            taken[old].covered(&lives.sites).for_each(|site| locals.at_site[site].push(local));
            taken[old].covered(&headers).for_each(|each| locals.at_header[each].push(local));
        }
        for value in needs_local {
            let local = renamed[of[group_of(value)].expect("its group has a local") as usize];
            locals.of[value] = Some(local);
            locals.assigned_in[local as usize].push(definitions.block(value));
        }
        locals.assigned_in.iter_mut().for_each(|blocks| blocks.sort_unstable());
        locals
    }

    /// None for a constant, and for a value that only passes through the operand stack.
    pub fn find(&self, value: Value) -> Option<Local> {
        self.of[value]
    }

    pub fn of(&self, value: Value) -> Local {
        self.find(value).expect("it is read from a local")
    }
}

/// Joins values into groups that will share a local. Returns each value's group, by the index of the
/// member that now has the whole group's life.
fn coalesce(definitions: &Definitions, lives: &mut SecondaryMap<Value, Life>) -> Vec<usize> {
    let function = definitions.function;
    let mut groups = UnionFind::<usize>::new(function.types.len());
    // Back edges first, since a move there costs most.
    let edges = function
        .blocks
        .iter()
        .enumerate()
        .flat_map(|(id, block)| block.exit.edges.iter().map(move |edge| (id, edge)));
    let (back, forward): (Vec<_>, Vec<_>) = edges.partition(|(id, edge)| edge.target <= *id);
    let passed = back.into_iter().chain(forward).flat_map(|(_, edge)| {
        edge.args.iter().copied().zip(function.blocks[edge.target].params.iter().copied())
    });
    let copies = function.insts().filter(|inst| matches!(inst.op, Op::Copy));
    for pair in passed.chain(copies.map(|copy| (copy.args[0], copy.results[0]))) {
        let [one, other] =
            <[Value; 2]>::from(pair).map(|it| Value::new(groups.find_mut(it.index())));
        let have_locals = !(lives[one].0.is_empty() || lives[other].0.is_empty());
        if one != other && have_locals && !lives[one].overlaps(&lives[other]) {
            groups.union(one.index(), other.index());
            let (mut life, rest) =
                (std::mem::take(&mut lives[one]), std::mem::take(&mut lives[other]));
            life.absorb(rest);
            lives[Value::new(groups.find_mut(one.index()))] = life;
        }
    }
    groups.into_labeling()
}
