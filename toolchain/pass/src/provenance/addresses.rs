//! How the addresses of a loop change from round to round. A loop is given as its range of blocks.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use wasm_encoder::Instruction::*;

use super::moves::{Moves, partial_access};
use crate::ir::{BlockId, Definition, Inst, Op, Value};
use crate::word::access;

/// An address in a loop, as the sum of its parts.
#[derive(Clone, Copy)]
pub struct Cursor {
    pub varying: Option<Value>,
    pub invariant: Option<Value>,
    pub offset: i64,
}

impl Moves<'_, '_> {
    /// The value that an address is a constant distance from, unless it is a constant itself.
    pub fn base(&self, address: Value) -> Option<Value> {
        self.cursor_at(address, 0, &(0..0)).invariant
    }

    fn cursor(&self, inst: &Inst, range: &Range<BlockId>) -> Cursor {
        let offset = partial_access(inst, self.memory).map_or(0, |it| it.at.offset as i64);
        self.cursor_at(inst.args[0], offset, range)
    }

    pub fn cursor_at(&self, mut rest: Value, offset: i64, range: &Range<BlockId>) -> Cursor {
        let definitions = self.definitions;
        let varies = |value: Value| range.contains(&definitions.block(definitions.source(value)));
        let mut cursor = Cursor { varying: None, invariant: None, offset };
        loop {
            rest = definitions.source(rest);
            match (definitions.sum(rest), definitions.wasm(rest), definitions.integer(rest)) {
                (_, _, Some(number)) => {
                    return Cursor { offset: cursor.offset.wrapping_add(number), ..cursor };
                }
                (Some((other, number)), ..) => {
                    (rest, cursor.offset) = (other, cursor.offset.wrapping_add(number))
                }
                _ if !varies(rest) && cursor.invariant.is_none() => {
                    return Cursor { invariant: Some(rest), ..cursor };
                }
                (_, Some((I32Add | I64Add, &[left, right])), _)
                    if cursor.invariant.is_none() && varies(left) != varies(right) =>
                {
                    let (varying, fixed) = if varies(left) { (left, right) } else { (right, left) };
                    (rest, cursor.invariant) = (varying, Some(definitions.source(fixed)));
                }
                _ => return Cursor { varying: Some(rest), ..cursor },
            }
        }
    }

    /// Whether all of a loop's partial stores go through one cursor, which leaves no gap, and which no
    /// load of their bytes goes through.
    pub fn is_memcpy(&self, stores: &[&Inst], range: &Range<BlockId>) -> bool {
        let Moves { definitions, cfg, .. } = self;
        let cursors: Vec<Cursor> = stores.iter().map(|store| self.cursor(store, range)).collect();
        let Some(first) = cursors.first() else { return true };
        let mut written = BTreeSet::new();
        for (store, cursor) in stores.iter().zip(&cursors) {
            let bytes = self.partial_store(store).map_or(0, |store| store.bytes as i64);
            written.extend((0..bytes).map(|byte| cursor.offset.wrapping_add(byte)));
        }
        let span = written.first().zip(written.last()).map_or(0, |(low, high)| high.abs_diff(*low));
        let is_alike = |it: &Cursor| {
            it.invariant == first.invariant && it.varying.is_some() == first.varying.is_some()
        };
        if span >= written.len() as u64 || !cursors.iter().all(is_alike) {
            return false;
        }
        let mut pending: Vec<Value> = cursors.iter().filter_map(|cursor| cursor.varying).collect();
        let (mut positions, mut carried) = (HashSet::new(), 0);
        while let Some(value) = pending.pop().map(|value| definitions.source(value)) {
            if !range.contains(&definitions.block(value)) || !positions.insert(value) {
                continue;
            }
            match (definitions.place(value), definitions.sum(value)) {
                (Definition::Param(block, number), _) => {
                    carried += usize::from(block == range.start);
                    pending.extend(cfg.inputs(definitions.function, block, number).map(|it| it.1));
                }
                (_, Some((from, step))) if step.unsigned_abs() <= span + 1 => pending.push(from),
                _ => return false,
            }
        }
        let sources = self.sources(stores.iter().map(|store| store.args[1]).collect());
        let loads = sources.into_iter().filter_map(|source| definitions.inst(source));
        let mut loads = loads.filter(|load| partial_access(load, self.memory).is_some());
        let is_in_place = |load: &Inst| {
            let cursor = self.cursor(load, range);
            let is_near =
                cursor.offset.abs_diff(first.offset) <= span + self.memory.word.bytes() as u64;
            is_alike(&cursor) && is_near && cursor.varying.is_none_or(|it| positions.contains(&it))
        };
        carried <= 1 && !loads.any(is_in_place)
    }

    /// Whether these addresses are known to depend on a value that the loop changes by part of a word,
    /// and that is not scaled on the way.
    pub fn steps_by_bytes(&self, addresses: Vec<Value>, range: &Range<BlockId>) -> bool {
        let word = self.memory.word.bytes() as i64;
        let is_odd = |it| self.definitions.sum(it).is_some_and(|(_, step)| step % word != 0);
        let ingredients = self.ingredients(addresses, range, false);
        self.steps(&ingredients, range).into_iter().any(is_odd)
            || ingredients.iter().any(|&it| self.jumps_by_bytes(it, range))
    }

    /// Whether some stores, between them, write every byte of a word.
    pub fn cover_words(&self, stores: &[&Inst], range: &Range<BlockId>) -> bool {
        let word = self.memory.word.bytes() as i64;
        let bytes = |store: &&Inst| {
            let start = self.cursor(store, range).offset;
            let count = self.partial_store(store).map_or(0, |it| it.bytes as i64);
            (0..count).map(move |byte| start.wrapping_add(byte).rem_euclid(word))
        };
        stores.iter().flat_map(bytes).collect::<BTreeSet<_>>().len() == word as usize
    }

    /// Whether the loop changes each of these addresses, and is known to do so only by whole words.
    pub fn steps_by_words(&self, addresses: Vec<Value>, range: &Range<BlockId>) -> bool {
        let (definitions, word) = (self.definitions, self.memory.word.bytes() as i64);
        let is_fetched = |&value: &Value| {
            let inst = definitions.inst(value);
            inst.is_some_and(|it| it.call().is_some() || it.wasm().and_then(access).is_some())
        };
        let is_even = |value: Value| match definitions.inst(value).filter(|it| !it.is_constant()) {
            None | Some(Inst { op: Op::Copy, .. }) => true,
            Some(_) => definitions.sum(value).is_some_and(|(_, step)| step % word == 0),
        };
        let varies = |&address: &Value| self.cursor_at(address, 0, range).varying.is_some();
        let (all_vary, ingredients) =
            (addresses.iter().all(varies), self.ingredients(addresses, range, true));
        all_vary
            && !ingredients.iter().any(is_fetched)
            && !ingredients.iter().any(|&it| self.is_reset(it, range))
            && self.steps(&ingredients, range).into_iter().all(is_even)
    }

    /// Which parameter of the loop's head a value is, if the loop carries it.
    fn carried(&self, value: Value, range: &Range<BlockId>) -> Option<usize> {
        match self.definitions.place(value) {
            Definition::Param(block, number) if block == range.start => Some(number),
            _ => None,
        }
    }

    /// The constants that a round may start with in a value, each with the block that gives it.
    fn start_constants(
        &self,
        value: Value,
        range: &Range<BlockId>,
    ) -> impl Iterator<Item = (BlockId, i64)> {
        let inputs = |number| self.cfg.inputs(self.definitions.function, range.start, number);
        let inputs = self.carried(value, range).into_iter().flat_map(inputs);
        inputs.filter_map(|(from, input)| Some((from, self.definitions.integer(input)?)))
    }

    /// Whether the loop sets a value to a constant for its next round, which may be any distance from the
    /// last. That is how LLVM counts in a loop of two rounds.
    fn is_reset(&self, value: Value, range: &Range<BlockId>) -> bool {
        self.start_constants(value, range).any(|(from, _)| range.contains(&from))
    }

    /// Whether two rounds may start with constants in a value that differ by part of a word.
    fn jumps_by_bytes(&self, value: Value, range: &Range<BlockId>) -> bool {
        let word = self.memory.word.bytes() as i64;
        let mut places = self.start_constants(value, range).map(|it| it.1.rem_euclid(word));
        places.next().is_some_and(|first| places.any(|place| place != first))
    }

    /// All that goes into the next round's value of those that the loop carries.
    fn steps(&self, values: &HashSet<Value>, range: &Range<BlockId>) -> HashSet<Value> {
        let is_carried = |&value: &Value| self.carried(value, range).is_some();
        self.ingredients(values.iter().copied().filter(is_carried).collect(), range, true)
    }

    /// All that is computed in a loop on the way to these values, short of loads, calls and whatever
    /// is scaled to whole words. Other products count only `with_products`.
    fn ingredients(
        &self,
        mut pending: Vec<Value>,
        range: &Range<BlockId>,
        with_products: bool,
    ) -> HashSet<Value> {
        let (definitions, word) = (self.definitions, self.memory.word.bytes() as i64);
        let mut terms = HashSet::new();
        while let Some(value) = pending.pop() {
            if !range.contains(&definitions.block(value)) || !terms.insert(value) {
                continue;
            }
            if let Definition::Param(block, number) = definitions.place(value) {
                pending.extend(self.cfg.inputs(definitions.function, block, number).map(|it| it.1));
            }
            let Some(inst) = definitions.inst(value).filter(|inst| inst.call().is_none()) else {
                continue;
            };
            match (inst.wasm(), inst.args.get(1).and_then(|&right| definitions.integer(right))) {
                (Some(I32Mul | I64Mul), Some(factor)) if factor % word == 0 => {}
                (Some(I32Mul | I64Mul), None) if !with_products => {}
                (Some(I32And | I64And), Some(mask)) if mask % word == 0 => {}
                (Some(I32Shl | I64Shl), Some(bits)) if bits >= word.ilog2().into() => {}
                (Some(instruction), _) if access(instruction).is_some() => {}
                _ => pending.extend(&inst.args),
            }
        }
        terms
    }
}
