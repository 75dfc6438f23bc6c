//! Which loops of one function tear, and which of its loads and stores are therefore guarded.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use super::Guards;
use crate::context::Context;
use crate::ir::{BlockId, Definition, Inst, Loop, Place, Value};
use crate::plan::Role;
use crate::provenance::addresses::Cursor;
use crate::provenance::copiers::{Copiers, may_help};
use crate::provenance::moves::{Moves, partial_access};
use crate::provenance::terms::{LEAST_STATIC, Term};
use crate::symbols::Func;
use crate::word::{Access, access};

/// A search for an access to the same struct goes no further than this, which keeps the time linear.
const NEARBY_INSTRUCTIONS: usize = 128;

/// A loop's own blocks, without those of inner loops; or all that is outside a function's loops.
#[derive(Default)]
struct Body<'s, 'a> {
    blocks: Vec<BlockId>,
    /// Its partial stores.
    stores: Vec<&'s Inst<'a>>,
    /// Its calls that move a few bytes.
    steps: Vec<&'s Inst<'a>>,
    /// Its bulk copies, its calls that copy, and the moves of its inner loops.
    copies: Vec<&'s Inst<'a>>,
    /// The addresses of the inner loops that may move only some bytes of each word, and leave the rest to
    /// this loop's next rounds.
    lanes: Vec<Value>,
    /// It or an inner loop has a safepoint of the program's own.
    blocks_somewhere: bool,
    tears: bool,
}

/// Whether one bulk copy writes where another reads. Their pieces may be of any size.
fn swaps_in_bulk(moves: &Moves, body: &Body) -> bool {
    let copies = || body.copies.iter().filter(|copy| copy.args.len() == 3);
    let sources: HashSet<Term> = copies().map(|copy| moves.term(copy.args[1])).collect();
    copies().any(|copy| sources.contains(&moves.term(copy.args[0])))
}

pub struct Study<'s, 'a> {
    pub cx: &'s Context<'a>,
    pub copiers: &'s Copiers,
    pub moves: Moves<'s, 'a>,
    /// The module has polls.
    pub preempts: bool,
}

impl<'s, 'a> Study<'s, 'a> {
    /// A helper is all part of its caller's loop.
    pub fn guards(&self, is_helper: bool) -> Guards {
        let (cfg, bodies, mut guards) = (&self.moves.cfg, self.bodies(), Guards::default());
        let (outside, blocks) = (cfg.loops.len(), &self.moves.definitions.function.blocks);
        // For each body: whether it is in a loop that tears, and in one that blocks as well.
        let mut inside = vec![(is_helper, false); bodies.len()];
        for id in [outside].into_iter().chain(0..outside) {
            let (body, each) = (&bodies[id], cfg.loops.get(id));
            let (in_tearing, in_blocking) =
                inside[each.and_then(|it| it.parent).unwrap_or(outside)];
            let tears = in_tearing || body.tears || guards.is_unrolled((body.blocks[0], 0));
            inside[id] = (tears, in_blocking || body.tears && body.blocks_somewhere);
            guards.torn.extend(body.blocks.iter().filter(|_| inside[id].1));
            for span in self.unrolled_loops(body, &each.map_or(0..0, Loop::blocks)) {
                guards.add_unrolled(span);
            }
        }

        // An optimiser may move a round out of its loop, so all that writes the same memory is guarded.
        let mut writes = Vec::new();
        for (id, block) in blocks.iter().enumerate() {
            let in_loop = inside[cfg.loop_of[id].unwrap_or(outside)].0;
            for (number, inst) in
                block.insts.iter().enumerate().filter(|it| self.may_write(it.1, in_loop))
            {
                let in_span = guards.is_unrolled((id, number));
                let moves = self.moves.is_move(inst) || inst.wasm().and_then(access).is_none();
                writes.push(((id, number), inst, moves && (in_loop || in_span)));
            }
        }
        let torn =
            writes.iter().filter(|write| write.2).flat_map(|write| self.moves.terms_of(write.1));
        let (torn, mut moved): (HashSet<Term>, _) = (torn.collect(), Vec::new());
        for (place, inst, _) in writes.into_iter().filter(|_| !torn.is_empty()) {
            if !self.moves.terms_of(inst).is_disjoint(&torn) {
                self.guard_write(place, inst, &mut guards, &mut moved);
            }
        }
        if is_helper {
            let exits = blocks.iter().map(|block| &block.exit);
            guards.helpers.extend(
                exits
                    .clone()
                    .filter_map(|exit| exit.call()?.function().filter(|&it| may_help(self.cx, it))),
            );
            moved.extend(exits.filter(|exit| exit.edges.is_empty()).flat_map(|exit| &exit.args));
        }
        self.guard_sources(moved, &mut guards);
        guards
    }

    /// Whether it may put part of a pointer somewhere other than in a known slot of the frame.
    fn may_write(&self, inst: &Inst, in_tearing: bool) -> bool {
        let leaves_frame = |it: Access| it.stores && !self.moves.frame.is_slot(inst.args[0]);
        inst.wasm().and_then(access).is_some_and(leaves_frame)
            || self.is_unguarded_copy(inst)
            || inst.call().is_some_and(|call| {
                self.copiers.steps(call) || in_tearing && self.copiers.is_own(self.cx, call)
            })
    }

    /// Adds what it writes to `moved`.
    fn guard_write(&self, place: Place, inst: &Inst, guards: &mut Guards, moved: &mut Vec<Value>) {
        let (values, is_cut) = match inst.wasm().and_then(access) {
            Some(store) => (&inst.args[1..], !store.is_whole(self.moves.memory.word)),
            None if self.is_unguarded_copy(inst) => {
                guards.copies.insert(place);
                return;
            }
            None => (&inst.args[1.min(inst.args.len())..], true),
        };
        guards.helpers.extend(inst.call().and_then(|call| call.function()));
        moved.extend(values);
        let words: Vec<Value> =
            values.iter().flat_map(|&it| self.moves.rearranged(it, is_cut)).collect();
        guards.rearranged.extend((!words.is_empty()).then_some((place, words)));
    }

    /// Whether it is a bulk copy whose own loop cannot have guards: an instruction, or a function of the
    /// library that needs nothing but its three operands.
    fn is_unguarded_copy(&self, inst: &Inst) -> bool {
        let is_plain = |callee: Func| {
            self.cx.module.role(callee) == Role::Library
                && self.cx.survey(callee).stack.is_none()
                && !self.cx.plan(callee).effects.unwinds()
        };
        self.copiers.is_bulk_copy(inst, &self.moves)
            && inst.args.len() == 3
            && inst.call().and_then(|call| call.function()).is_none_or(is_plain)
    }

    /// Guards the partial loads whose bytes may be in these values.
    fn guard_sources(&self, moved: Vec<Value>, guards: &mut Guards) {
        let Moves { definitions, frame, memory, .. } = &self.moves;
        for source in self.moves.sources(moved) {
            let Definition::Inst(id, number) = definitions.place(source) else { continue };
            let inst = &definitions.function.blocks[id].insts[number];
            if partial_access(inst, *memory).is_some() && !frame.is_slot(inst.args[0]) {
                guards.loads.insert((id, number));
            }
            let getter = inst.call().and_then(|call| call.function());
            guards.helpers.extend(getter.filter(|&it| may_help(self.cx, it)));
        }
    }

    /// One for each loop, and then the function's.
    fn bodies(&self) -> Vec<Body<'s, 'a>> {
        let (function, cfg) = (self.moves.definitions.function, &self.moves.cfg);
        let mut bodies: Vec<Body> = (0..=cfg.loops.len()).map(|_| Body::default()).collect();
        for (id, block) in function.blocks.iter().enumerate() {
            let body = &mut bodies[cfg.loop_of[id].unwrap_or(cfg.loops.len())];
            body.blocks.push(id);
            for inst in &block.insts {
                body.stores.extend(self.moves.partial_store(inst).map(|_| inst));
                body.steps.extend(inst.call().filter(|it| self.copiers.steps(it)).map(|_| inst));
                let copies = self.is_unguarded_copy(inst)
                    || inst.call().is_some_and(|call| self.copiers.is_own(self.cx, call));
                body.copies.extend(copies.then_some(inst));
                body.blocks_somewhere |= inst.call().is_some_and(|call| self.cx.blocks(call));
            }
        }
        for (id, each) in cfg.loops.iter().enumerate().rev() {
            let (body, range) = (&mut bodies[id], each.blocks());
            let moves = body.stores.iter().filter(|store| self.moves.is_move(store));
            let moves: Vec<&Inst> = moves.copied().collect();
            let mut tearing = if self.is_memcpy(body, &range) { Vec::new() } else { moves.clone() };
            tearing.retain(|store| !self.is_field(store.args[0], body));
            let mut addresses: Vec<Value> = tearing.iter().map(|store| store.args[0]).collect();
            addresses.extend(body.steps.iter().flat_map(|call| &call.args));
            addresses.append(&mut body.lanes);
            let by_bytes = self.moves.steps_by_bytes(addresses.clone(), &range);
            let is_complete = by_bytes || self.moves.cover_words(&tearing, &range);
            let is_lane = !is_complete
                && body.steps.is_empty()
                && self.moves.steps_by_words(addresses.clone(), &range);
            body.tears = match body.blocks_somewhere {
                true => by_bytes,
                false => self.preempts && (!is_lane || swaps_in_bulk(&self.moves, body)),
            };
            let (blocks, steps) = (body.blocks_somewhere, body.steps.clone());
            let parent = &mut bodies[each.parent.unwrap_or(cfg.loops.len())];
            parent.blocks_somewhere |= blocks;
            parent.copies.extend(moves.into_iter().chain(steps));
            parent.lanes.extend(addresses.into_iter().filter(|_| !is_complete));
        }
        bodies
    }

    /// Whether an address is in a struct that the loop has just found, and also has a whole word of.
    fn is_field(&self, address: Value, body: &Body) -> bool {
        let Moves { definitions, memory, .. } = &self.moves;
        let base = |address| self.moves.base(address);
        let Some(own) = base(address) else { return false };
        let is_whole =
            |inst: &&Inst| inst.wasm().and_then(access).is_some_and(|it| it.is_whole(memory.word));
        let (id, number) = match definitions.place(own) {
            Definition::Inst(id, number) => (id, number),
            _ => (definitions.block(own), 0),
        };
        let nearby = &definitions.function.blocks[id].insts;
        body.blocks.binary_search(&id).is_ok()
            && nearby
                .iter()
                .skip(number)
                .take(NEARBY_INSTRUCTIONS)
                .filter(is_whole)
                .any(|inst| base(inst.args[0]) == Some(own))
    }

    /// Whether its stores fill a run of memory in order, and nothing else in it writes there.
    fn is_memcpy(&self, body: &Body, range: &Range<BlockId>) -> bool {
        let is_apart = |store: &&Inst| {
            let terms = self.moves.terms_of(store);
            body.copies.iter().all(|copy| self.moves.terms_of(copy).is_disjoint(&terms))
        };
        self.moves.is_memcpy(&body.stores, range) && body.stores.first().is_none_or(is_apart)
    }

    /// The stretches of a body that move all the bytes of a word, with a site among the moves. A call
    /// that moves a few bytes is taken to move half a word at each of its arguments.
    fn unrolled_loops(&self, body: &Body, range: &Range<BlockId>) -> Vec<Range<Place>> {
        let (blocks, word) =
            (&self.moves.definitions.function.blocks, self.moves.memory.word.bytes() as i64);
        let has_moves = body.stores.iter().any(|store| self.moves.is_move(store));
        if body.steps.is_empty() && (!has_moves || self.is_memcpy(body, range)) {
            return Vec::new();
        }
        // For each byte that is moved, by its address: where that is first and last done.
        let (mut moved, mut sites) = (BTreeMap::<_, Range<Place>>::new(), Vec::new());
        for id in body
            .blocks
            .first()
            .zip(body.blocks.last())
            .map_or(0..0, |(&first, &last)| first..last + 1)
        {
            for (number, inst) in blocks[id].insts.iter().enumerate() {
                // An optimiser may take the first byte from a word that it has just stored.
                let varies = |_: &Access| !self.moves.definitions.is_constant(inst.args[1]);
                let store = self.moves.partial_store(inst).filter(varies);
                let (addresses, offset, bytes) = match store {
                    Some(store) => (&inst.args[..1], store.at.offset as i64, store.bytes as i64),
                    None if inst.call().is_some_and(|it| self.copiers.steps(it)) => {
                        (&inst.args[..], 0, word / 2)
                    }
                    None => (&[][..], 0, 0),
                };
                let cursors =
                    addresses.iter().map(|&address| self.moves.cursor_at(address, offset, range));
                let is_address = |it: &Cursor| {
                    it.varying.or(it.invariant).is_some() || it.offset >= LEAST_STATIC as i64
                };
                for cursor in cursors.filter(is_address) {
                    for byte in (0..bytes).map(|byte| cursor.offset.wrapping_add(byte)) {
                        let span = moved.entry((cursor.varying, cursor.invariant, byte));
                        span.or_insert((id, number)..(id, number)).end = (id, number + 1);
                    }
                }
                sites.extend(inst.is_site().then_some((id, number)));
            }
        }
        let whole_word = |&(varying, invariant, start): &(_, _, i64)| {
            let spans =
                (0..word).map(|byte| moved.get(&(varying, invariant, start.wrapping_add(byte))));
            let spans: Vec<&Range<Place>> = spans.collect::<Option<_>>()?;
            let span =
                spans.iter().map(|it| it.start).min()?..spans.iter().map(|it| it.end).max()?;
            let site = sites.get(sites.partition_point(|site| *site < span.start))?;
            span.contains(site).then_some(span)
        };
        moved.keys().filter_map(whole_word).collect()
    }
}
