//! Decides which stores need a barrier. Every store does, unless one of these rules holds.
//!
//! - Its value is a [number](crate::numbers), or the result of arithmetic on floats.
//! - Its address is a constant, or lies in a [linear frame](super::frames) of its goroutine. The last pause of every collection
//!   reads such words of static data, and the stacks of the goroutines that have run. The runtime takes
//!   none of them for a number.
//! - Its address is in an [unscanned](super::unscanned) object.
//! - It fills the object that was allocated last, with no call or poll since, and no number has been
//!   noted in that word. The object is not marked yet.
//!
//! Adjacent stores with no call between them share one barrier, after the last.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use wasm_encoder::Instruction::*;
use wasm_encoder::ValType::{I32, I64};

use super::frames::{Frames, split};
use crate::bulk::Bulk;
use crate::context::Context;
use crate::ir::{Block, Cfg, Definitions, Function, Inst, Place, Value, Written};
use crate::numbers::{self, direct_access, gives_a_count};
use crate::symbols::Func;
use crate::word::{Access, Word};

/// Stores share a barrier only if they lie within this many bytes.
const MOST_SHARED_BYTES: i64 = 64;

/// The most objects whose stores are grouped at a time.
const MOST_GROUPS: usize = 8;

/// No heap starts below this, so a smaller number is never taken for a pointer.
const SMALL: i64 = 1 << 16;

/// Stores at constant offsets from one value.
struct Group {
    base: Value,
    /// The offsets that need the barrier.
    offsets: Range<i64>,
    /// The last store, and the offset of its address operand.
    last: (Place, i64),
    /// Whether it is one store of a word that is a sum.
    is_sum: bool,
}

/// The object that was allocated since the last safepoint.
#[derive(Clone, Copy)]
struct NewObject {
    start: Value,
    /// A bit for each four bytes that may be noted as a number. The last stands for all the rest.
    numbers: u64,
}

struct Chooser<'c, 'a> {
    cx: &'c Context<'a>,
    frames: &'c Frames,
    func: Func,
    definitions: &'c Definitions<'c, 'a>,
    values: numbers::Values,
    may_be_scanned: SecondaryMap<Value, bool>,
    new_object: Option<NewObject>,
    open: Vec<Group>,
    chosen: Vec<(Place, Written)>,
}

pub fn choose<'a>(cx: &Context<'a>, frames: &Frames, func: Func, function: &mut Function<'a>) {
    if cx.plan(func).is_runtime || Bulk::of(cx, func).is_some() {
        return;
    }
    let (definitions, cfg) = (&Definitions::of(function), Cfg::of(function));
    let values = cx.numbers.values(func, definitions);
    let may_be_scanned = super::unscanned::others(cx, function, &values);
    let mut chooser = Chooser {
        cx,
        frames,
        func,
        definitions,
        values,
        may_be_scanned,
        new_object: None,
        open: Vec::new(),
        chosen: Vec::new(),
    };
    // The new object at the end of each block. A loop's header may get a poll, and starts with none
    // because the blocks that branch back come later.
    let mut at_end: Vec<Option<NewObject>> = Vec::new();
    for (id, block) in function.blocks.iter().enumerate() {
        let before = cfg.predecessors[id].iter().map(|edge| at_end.get(edge.0).copied().flatten());
        let join = |one: Option<NewObject>, other: Option<NewObject>| {
            let (one, other) = one.zip(other).filter(|(one, other)| one.start == other.start)?;
            Some(NewObject { numbers: one.numbers | other.numbers, ..one })
        };
        chooser.new_object = before.reduce(join).flatten();
        chooser.block(id, block);
        at_end.push(chooser.new_object);
    }
    for ((id, number), written) in chooser.chosen {
        function.blocks[id].insts[number].written = written;
    }
}

impl Chooser<'_, '_> {
    fn block(&mut self, id: usize, block: &Block) {
        let memory = self.cx.runtime().memory.index;
        for (number, inst) in block.insts.iter().enumerate() {
            if let Some(call) = inst.call() {
                self.close(self.open.len());
                let plan = call.function().map(|it| self.cx.plan(self.cx.planning.target(it)));
                let start = plan.and_then(|plan| plan.allocates).and(inst.results.first());
                self.new_object = start.map(|&start| NewObject { start, numbers: 0 });
            } else if let Some((access, None)) = direct_access(memory, inst, self.definitions) {
                if access.stores {
                    self.store((id, number), inst, access);
                }
            } else if matches!(inst.wasm(), Some(&MemoryCopy { dst_mem, .. }) if dst_mem == memory)
                && self.matters(inst.args[0])
            {
                self.chosen.push(((id, number), Written::Copy));
            }
        }
        self.close(self.open.len());
    }

    /// Gives the oldest groups their barriers.
    fn close(&mut self, groups: usize) {
        for Group { offsets, last: (place, origin), is_sum, .. } in self.open.drain(..groups) {
            let (offset, bytes) = (offsets.start.wrapping_sub(origin), offsets.end - offsets.start);
            let written = match is_sum {
                true => Written::Sum { offset },
                false => Written::Bytes { offset, bytes: bytes as u8 },
            };
            self.chosen.push((place, written));
        }
    }

    fn store(&mut self, place: Place, inst: &Inst, access: Access) {
        if !self.matters(inst.args[0]) {
            return;
        }
        let (base, origin) = split(self.definitions, inst.args[0]);
        // Offsets are reduced, so that no sum below overflows.
        let start = origin.wrapping_add(access.at.offset as i64) % (1 << 62);
        let (own, last) = (start..start + access.bytes as i64, (place, origin));
        let cell = |offset: i64| 1u64 << u64::try_from(offset / 4).map_or(63, |it| it.min(63));
        let cells = own.clone().fold(0, |cells, offset| cells | cell(offset));
        if self.may_mislead(inst.args[1], access) {
            self.chosen.push((place, Written::Number));
            // Through any other base, the store may have gone anywhere in the new object.
            self.new_object.take_if(|it| it.start != base);
            self.new_object.iter_mut().for_each(|it| it.numbers |= cells);
            return;
        }
        if self.new_object.is_some_and(|it| it.start == base && it.numbers & cells == 0) {
            return;
        }
        let (may_point, word) = (self.may_point(inst.args[1]), self.cx.word());
        let is_sum = access.bytes == word.bytes() as u64
            && self.definitions.function.types[inst.args[1]] == word.ty()
            && matches!(
                self.definitions.wasm(inst.args[1]),
                Some((I32Add | I32Sub | I64Add | I64Sub, _))
            );
        let joined =
            |group: &Group| group.offsets.start.min(own.start)..group.offsets.end.max(own.end);
        let is_adjacent = |group: &&mut Group| {
            let bytes = joined(group).end - joined(group).start;
            let has_gap = own.start > group.offsets.end || own.end < group.offsets.start;
            group.base == base && bytes <= MOST_SHARED_BYTES && !has_gap
        };
        match self.open.iter_mut().find(is_adjacent) {
            Some(group) if may_point => {
                (group.offsets, group.last, group.is_sum) = (joined(group), last, false)
            }
            // A constant byte may complete a pointer that was stored in pieces.
            Some(group) if !access.is_whole(word) => (group.last, group.is_sum) = (last, false),
            None if may_point => self.open.push(Group { base, offsets: own, last, is_sum }),
            _ => {}
        }
        self.close(self.open.len().saturating_sub(MOST_GROUPS));
    }

    /// Whether the collector may need to know of a store to this address.
    fn matters(&self, address: Value) -> bool {
        self.may_be_scanned[address]
            && !self.frames.hold(self.cx, self.func, self.definitions, address)
    }

    /// Arithmetic need not keep the payload of a NaN, so no program boxes a pointer by it.
    fn may_point(&self, value: Value) -> bool {
        let is_arithmetic = matches!(
            self.definitions.wasm(value),
            Some((F32Add | F32Sub | F32Mul | F32Div | F64Add | F64Sub | F64Mul | F64Div, _))
        );
        !is_arithmetic && !self.values.is_number(value)
    }

    /// Whether a store fills words with a number that could be taken for a pointer. In a 64-bit guest
    /// that is too rare to test for.
    fn may_mislead(&self, value: Value, access: Access) -> bool {
        let definitions = self.definitions;
        let is_small =
            |&value: &Value| definitions.integer(value).is_some_and(|it| (0..SMALL).contains(&it));
        let is_harmless = match definitions.wasm(value) {
            Some((I32Const(_) | I64Const(_), _)) => true,
            Some((I32And | I64And, operands)) => operands.iter().any(is_small),
            Some((instruction, _)) => gives_a_count(instruction),
            None => false,
        };
        self.cx.word() == Word::W32
            && access.is_whole(Word::W32)
            && matches!(definitions.function.types[value], I32 | I64)
            && self.values.is_number(value)
            && !is_harmless
    }
}
