//! Companions: values that hold the origins of others, and that sites save though nothing reads them.
//!
//! A value that is an origin, or a choice among origins, is its own companion. Any other that carries
//! a pointer is *derived*, and has its operands' companions. That costs no code, since their
//! definitions dominate its own. Only a choice needs new values, its *slots*: as many as the input with
//! the most companions has, because inputs that are never held together can share them.
//!
//! A sum that a loop carries has no bound on its origins. It keeps those that it had when it was last
//! assigned afresh, the addends that the loop does not change, and the last other addend that pointed
//! into the heap. An optimiser moves a carried value out of its object only if its step is invariant,
//! so for any other the source's own pointer is live as well.

mod edits;

use std::collections::{HashMap, HashSet};

use cranelift_entity::{EntitySet, SecondaryMap};
use petgraph::graph::{DiGraph, NodeIndex};
use wasm_encoder::{Instruction::Select, ValType};

use super::flow::{Flow, Link, Summary, links_of};
use super::rules::Change;
use super::words::Words;
use crate::context::Context;
use crate::ir::{BlockId, Builder, Cfg, Definition, Definitions, Dominators, Function, Inst};
use crate::ir::{Liveness, Op, Place, Transfer, Value};
use edits::Edits;

/// The most companions of one value, and the most slots of one type for a choice. These keep the
/// cost linear in the code. The companions beyond them are treated as a loop's addends are.
const MOST_COMPANIONS: usize = 256;
const MOST_SLOTS: usize = 16;

/// The number of slots of each type.
type Shape = Vec<(ValType, usize)>;

struct Finder<'c, 'a> {
    definitions: &'c Definitions<'c, 'a>,
    cfg: &'c Cfg,
    dominators: Dominators,
    flow: &'c Flow<'c, 'a>,
    /// Those that carry a pointer, in the order of their results.
    links: Vec<Link>,
    derived: EntitySet<Value>,
    companions: SecondaryMap<Value, Vec<Value>>,
    /// The slots that were filled for an input of a choice.
    filled: HashMap<(Value, Shape, Vec<Value>), Vec<Value>>,
    /// The values that were made to be slots.
    slots: EntitySet<Value>,
    words: Words,
    /// It writes to a function of its own, from which each instruction moves to `edits`.
    b: Builder<'c, 'a>,
    edits: Edits<'a>,
}

pub fn add<'a>(cx: &Context, summaries: &[Option<Summary>], function: &mut Function<'a>) {
    let (cfg, definitions) = (Cfg::of(function), Definitions::of(function));
    let flow = Flow::of(&definitions, Words::of(cx), summaries);
    let links = flow.carrying();
    let derived = find_derived(&links);
    let mut sites = Vec::new();
    Liveness::of(&definitions, &cfg).at_sites(&definitions, |block, number, live| {
        let inst = &function.blocks[block].insts[number];
        let is_piece = |&(n, &arg): &(usize, &Value)| {
            inst.call().is_some_and(|it| flow.passes_a_piece(it, n, arg))
        };
        let pieces = inst.args.iter().enumerate().filter(is_piece).map(|(_, arg)| arg);
        let held: Vec<Value> =
            live.iter().chain(pieces).copied().filter(|&it| derived.contains(it)).collect();
        sites.extend((!held.is_empty()).then_some(((block, number), held)));
    });
    if sites.is_empty() {
        return;
    }
    let mut scratch = Function { types: function.types.clone(), ..Function::new(&[], &[]) };
    let mut finder = Finder {
        definitions: &definitions,
        cfg: &cfg,
        dominators: Dominators::of(&cfg),
        flow: &flow,
        links,
        derived,
        companions: SecondaryMap::new(),
        filled: HashMap::new(),
        slots: EntitySet::new(),
        words: Words::of(cx),
        b: Builder::new(&mut scratch),
        edits: Edits::default(),
    };
    for component in finder.components(sites.iter().flat_map(|site| &site.1).copied()) {
        finder.solve(component);
    }
    for (place, held) in sites {
        let mut keeps: Vec<Value> =
            held.into_iter().flat_map(|it| finder.companions_of(it)).collect();
        keeps.sort_unstable();
        keeps.dedup();
        finder.edits.keeps.push((place, keeps));
    }
    let edits = finder.edits;
    function.types = scratch.types;
    edits.apply(function, &cfg);
}

fn find_derived(links: &[Link]) -> EntitySet<Value> {
    let (mut choices, computed): (Vec<Link>, Vec<Link>) =
        links.iter().partition(|link| link.rule.change == Change::Choice);
    choices.sort_by_key(|link| link.operand);
    let (mut derived, mut pending) =
        (EntitySet::new(), Vec::from_iter(computed.iter().map(|it| it.result)));
    while let Some(value) = pending.pop() {
        if derived.insert(value) {
            pending
                .extend(links_of(&choices, |link| link.operand, value).iter().map(|it| it.result));
        }
    }
    derived
}

impl Finder<'_, '_> {
    fn operands(&self, value: Value) -> Vec<Value> {
        links_of(&self.links, |link| link.result, value).iter().map(|link| link.operand).collect()
    }

    /// The derived values that these come from, in groups that come from each other. Each group
    /// follows those that it comes from.
    fn components(&self, values: impl Iterator<Item = Value>) -> Vec<Vec<Value>> {
        let (mut graph, mut nodes) = (DiGraph::<Value, ()>::new(), HashMap::new());
        let mut node = |graph: &mut DiGraph<_, _>, value| {
            *nodes.entry(value).or_insert_with(|| graph.add_node(value))
        };
        values.for_each(|value| _ = node(&mut graph, value));
        for from in (0..).map(NodeIndex::new) {
            let Some(&value) = graph.node_weight(from) else { break };
            for operand in self.operands(value).into_iter().filter(|&it| self.derived.contains(it))
            {
                let to = node(&mut graph, operand);
                graph.add_edge(from, to, ());
            }
        }
        let values = |nodes: Vec<NodeIndex>| nodes.into_iter().map(|node| graph[node]).collect();
        petgraph::algo::kosaraju_scc(&graph).into_iter().map(values).collect()
    }

    fn companions_of(&self, value: Value) -> Vec<Value> {
        match self.derived.contains(value) {
            true => self.companions[value].clone(),
            false => Vec::from_iter(
                self.flow.may_be_whole(value).then(|| self.definitions.source(value)),
            ),
        }
    }

    /// What a block parameter or a `select` chooses from.
    fn choices(&self, value: Value) -> Option<Vec<Value>> {
        match self.definitions.place(value) {
            Definition::Param(block, number) => Some(
                self.cfg.inputs(self.definitions.function, block, number).map(|it| it.1).collect(),
            ),
            _ => self.definitions.inst(value).and_then(|inst| {
                let selects =
                    matches!(inst.wasm(), Some(Select | wasm_encoder::Instruction::TypedSelect(_)));
                selects.then(|| inst.args[..2].into())
            }),
        }
    }

    /// The first place at which code can use a value.
    fn after(&self, value: Value) -> Place {
        let blocks = &self.definitions.function.blocks;
        let start = |block: BlockId| {
            let polls = blocks[block].insts.first().is_some_and(|it| matches!(it.op, Op::Poll(_)));
            (block, usize::from(polls))
        };
        match self.definitions.place(value) {
            Definition::Inst(id, number) => match &blocks[id] {
                block
                    if matches!(block.exit.transfer, Transfer::Catch)
                        && number + 1 == block.insts.len() =>
                {
                    (block.exit.edges[0].target, 0)
                }
                _ => (id, number + 1),
            },
            _ => start(self.definitions.block(value)),
        }
    }

    /// Moves the code that has just been built to its place after a value.
    fn put_after(&mut self, value: Value) {
        let place = self.after(value);
        let built = self.b.function.blocks[0].insts.drain(..);
        self.edits.insts.extend(built.map(|inst| (place, inst)));
    }

    /// Gives each member of a component its companions.
    fn solve(&mut self, mut members: Vec<Value>) {
        let inside: HashSet<Value> = members.iter().copied().collect();
        members.sort_by_key(|&member| match self.definitions.place(member) {
            Definition::Inst(block, number) => (block, number + 1),
            _ => (self.definitions.block(member), 0),
        });
        let common = self.common_companions(&members, &inside);
        let shape = self.shape(&members, &inside, &common);
        let mut params = Vec::new();
        for &member in &members {
            let mut own = match (self.choices(member), self.definitions.inst(member)) {
                (Some(inputs), None) => {
                    let types =
                        shape.iter().flat_map(|&(ty, count)| std::iter::repeat_n(ty, count));
                    let slots = self.b.new_values(&Vec::from_iter(types)).to_vec();
                    params.push((self.definitions.block(member), slots.clone(), inputs));
                    self.slots.extend(slots.iter().copied());
                    slots
                }
                (Some(inputs), Some(select)) => {
                    self.select(member, &inputs, select.args[2], &shape, &common)
                }
                (None, _) => self.gather(member, &inside, &common),
            };
            own.extend(&common);
            self.companions[member] = own;
        }
        for (block, slots, inputs) in params {
            let inputs: Vec<_> =
                inputs.into_iter().map(|it| self.fill(it, &shape, &common)).collect();
            let passed = |(n, slot)| (block, slot, inputs.iter().map(|input| input[n]).collect());
            self.edits.params.extend(slots.into_iter().enumerate().map(passed));
        }
    }

    /// The companions that serve every member as they are, and so need no slots: those of all the
    /// choices' inputs from outside, and addends that are computed before any member.
    fn common_companions(&self, members: &[Value], inside: &HashSet<Value>) -> Vec<Value> {
        let entering = members.iter().filter_map(|&member| self.choices(member)).flatten();
        let entering =
            entering.filter(|input| !inside.contains(input)).map(|it| self.companions_of(it));
        let shared = entering.reduce(|mut all, next| {
            all.retain(|companion| next.contains(companion));
            all
        });
        let mut common = shared.unwrap_or_default();
        let is_cycle = members.len() > 1 || self.operands(members[0]).contains(&members[0]);
        let mut blocks: Vec<BlockId> =
            members.iter().map(|&it| self.definitions.block(it)).collect();
        blocks.dedup();
        let mut seen = HashSet::new();
        let sums = members.iter().filter(|&&member| is_cycle && self.choices(member).is_none());
        for addend in sums.flat_map(|&member| self.operands(member)) {
            let block = self.definitions.block(addend);
            let precedes =
                |&other: &BlockId| other != block && self.dominators.dominates(block, other);
            let is_invariant =
                !inside.contains(&addend) && seen.insert(addend) && blocks.iter().all(precedes);
            if is_invariant && common.len() < MOST_COMPANIONS {
                let new = self.companions_of(addend).into_iter().filter(|it| !common.contains(it));
                common.extend(new.collect::<Vec<_>>());
            }
        }
        common
    }

    fn without(&self, value: Value, common: &[Value]) -> Vec<Value> {
        self.companions_of(value).into_iter().filter(|it| !common.contains(it)).collect()
    }

    /// The slots of each choice: room for any input from outside, and for an addend if a cycle has one.
    fn shape(&self, members: &[Value], inside: &HashSet<Value>, common: &[Value]) -> Shape {
        const TYPES: [ValType; 5] =
            [ValType::I32, ValType::I64, ValType::F32, ValType::F64, ValType::V128];
        let (mut entering, mut added, mut doubles) =
            ([0; TYPES.len()], [false; TYPES.len()], false);
        for &member in members {
            let (choices, operands) = (self.choices(member), self.operands(member));
            let (own, others): (Vec<Value>, Vec<Value>) =
                operands.iter().partition(|it| inside.contains(it));
            doubles |= choices.is_none() && own.iter().any(|&it| it != own[0]);
            for companions in others.into_iter().map(|it| self.without(it, common)) {
                for (n, ty) in TYPES.into_iter().enumerate() {
                    let count = companions.iter().filter(|&&it| self.b.ty(it) == ty).count();
                    match choices {
                        Some(_) => entering[n] = count.max(entering[n]),
                        None => added[n] |= count != 0,
                    }
                }
            }
        }
        let count = |n: usize| {
            let grows = added[n] || doubles && entering[n] != 0;
            entering[n].min(MOST_SLOTS) + usize::from(grows)
        };
        TYPES.into_iter().enumerate().map(|(n, ty)| (ty, count(n))).filter(|it| it.1 != 0).collect()
    }

    /// The companions of a value's operands. Those that a loop carries come first.
    fn gather(&mut self, value: Value, inside: &HashSet<Value>, common: &[Value]) -> Vec<Value> {
        let mut operands = self.operands(value);
        operands.sort_by_key(|operand| !inside.contains(operand));
        let mut all: Vec<Value> = Vec::new();
        for operand in operands {
            let new: Vec<_> =
                self.without(operand, common).into_iter().filter(|it| !all.contains(it)).collect();
            all.extend(new);
        }
        // A load of one lane is an origin as well as a change to a vector.
        let is_load = |inst: &Inst| inst.wasm().and_then(crate::word::access).is_some();
        all.extend(self.definitions.inst(value).is_some_and(is_load).then_some(value));
        while all.len() > MOST_COMPANIONS {
            let newer = all.pop().expect("there are many");
            match all.iter().rposition(|&other| self.b.ty(other) == self.b.ty(newer)) {
                Some(older) => all[older] = self.latest(all[older], newer),
                None => all.insert(0, newer),
            }
        }
        self.put_after(value);
        all
    }

    /// The newer of two companions if that points into the heap, and else the older.
    fn latest(&mut self, older: Value, newer: Value) -> Value {
        let points = self.words.may_point(&mut self.b, newer);
        let result = self.b.wasm(Select, &[newer, older, points], self.b.ty(newer));
        self.slots.insert(result);
        result
    }

    /// An input's companions in the slots of a choice. They are put there right after its definition,
    /// so that one piece of code serves all the edges that pass it.
    fn fill(&mut self, input: Value, shape: &Shape, common: &[Value]) -> Vec<Value> {
        let companions = self.without(input, common);
        let key = (input, shape.clone(), companions.clone());
        if let Some(known) = self.filled.get(&key) {
            return known.clone();
        }
        let mut all = Vec::new();
        for &(ty, count) in shape {
            let mut own: Vec<Value> =
                companions.iter().copied().filter(|&it| self.b.ty(it) == ty).collect();
            for newer in own.split_off(own.len().min(count)) {
                own[count - 1] = self.latest(own[count - 1], newer);
            }
            own.resize_with(count, || self.b.zero(ty));
            all.extend(own);
        }
        if !self.definitions.is_constant(input) {
            for value in all.iter_mut().filter(|value| !self.slots.contains(**value)) {
                *value = self.b.copy(*value);
            }
        }
        self.put_after(input);
        self.filled.entry(key).or_insert(all).clone()
    }

    fn select(
        &mut self,
        value: Value,
        inputs: &[Value],
        condition: Value,
        shape: &Shape,
        common: &[Value],
    ) -> Vec<Value> {
        let [first, second] = [0, 1].map(|arm| self.fill(inputs[arm], shape, common));
        let choose = |(first, second)| match first == second {
            true => first,
            false => self.b.wasm(Select, &[first, second, condition], self.b.ty(first)),
        };
        let slots: Vec<Value> = first.into_iter().zip(second).map(choose).collect();
        self.slots.extend(slots.iter().copied());
        self.put_after(value);
        slots
    }
}
