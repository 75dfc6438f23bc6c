//! Shows in the IR how origins pass through memory, with [`Op::Also`].
//!
//! A load that is not of whole words may read part of a pointer, so it also comes from the words that
//! it overlaps. Where pointers need not be aligned, every load may.
//!
//! An optimiser may keep such parts in slots of the frame. Each slot that is stored to has a *shadow*:
//! a variable that comes from whatever was last stored there, and that a load of the slot comes from in
//! its turn. The origins of a slot are thus live for just as long as the slot is. Once a slot's address
//! has escaped, it is the source's own memory: that holds pointers inside their objects, and may be
//! written from elsewhere, so its shadow takes only pieces.
//!
//! A bulk copy into the frame may leave whole pointers at odd addresses, so such a frame is scanned at
//! every byte. Only the pointers at the copy's two ends can be cut.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::RangeBounds;

use wasm_encoder::Instruction::*;
use wasm_encoder::ValType::{I32, V128};

use super::copiers::Copiers;
use super::frame::{Frame, Spot, Spots};
use super::moves::{Moves, partial_access};
use super::words::Words;
use crate::context::Context;
use crate::ir::{Builder, Definitions, Function, Inst, Op, Place, Trace, Value, Values, Variable};
use crate::symbols::Global;
use crate::word::{Access, access};

/// The bytes of the largest value, which is the type of every shadow.
const SHADOW_BYTES: i64 = 16;

/// A range of the frame, as its start and its length.
type Slot = (Spot, i64);

/// A value, and how it shows in another.
type Source = (Value, Trace);

#[derive(Default)]
struct Plan {
    /// For each bulk copy, its length if that is a constant.
    copies: HashMap<Place, Option<i64>>,
    /// The stores into the frame whose values are origins or constants, and so need no shadow.
    plain_stores: HashSet<Place>,
    /// The results of the partial loads from where the function may have put a pointer at an odd address.
    unaligned: HashSet<Value>,
    slots: Vec<Slot>,
    /// For each base, the end of the highest bytes that are known to be in the frame.
    tops: HashMap<Value, i64>,
    escapes: HashMap<Value, i64>,
    misaligns: bool,
}

struct Tracer {
    words: Words,
    frame: Frame,
    plan: Plan,
    shadows: BTreeMap<Slot, Variable>,
    /// The slots that are longer than a shadow.
    long_slots: Vec<Slot>,
}

/// Returns whether a whole pointer may lie at an odd address in the function's frames.
pub fn trace(cx: &Context, copiers: &Copiers, function: &mut Function) -> bool {
    let (words, definitions) = (Words::of(cx), Definitions::of(function));
    let moves = Moves::of(cx, &definitions);
    let (plan, frame) = (Plan::of(cx, &moves, copiers), moves.frame);
    let mut b = Builder::new(function);
    let shadows: BTreeMap<_, _> = plan.slots.iter().map(|&slot| (slot, b.declare(V128))).collect();
    let long_slots = shadows.keys().copied().filter(|slot| slot.1 > SHADOW_BYTES).collect();
    let tracer = Tracer { words, frame, plan, shadows, long_slots };
    b.rewrite_insts(|b, place, inst| {
        let own =
            inst.wasm().and_then(access).filter(|it| it.at.memory_index == words.memory.index);
        match (own, tracer.plan.copies.get(&place)) {
            (Some(store @ Access { stores: true, .. }), _) => tracer.store(b, place, inst, store),
            (Some(load), _) => tracer.load(b, inst, load),
            (None, Some(&length)) => tracer.copy(b, inst, length),
            (None, None) => tracer.pass_addresses(b, inst),
        }
    });
    tracer.plan.misaligns
}

/// The slots at the two ends of a copy that a cut pointer can be in, and the slot of all of it.
fn slots_of_copy(start: Spot, length: i64, words: Words) -> [Slot; 3] {
    let edge = length.min(words.word().bytes() as i64 - 1);
    [(start, edge), (start.plus(length - edge), edge), (start, length)]
}

/// A program may pack a value into bytes and unpack it again, with no safepoint between.
fn unaligned_loads(moves: &Moves) -> HashSet<Value> {
    let partial =
        |inst| Some((inst, partial_access(inst, moves.memory)?, moves.base(inst.args[0])));
    let accesses = || moves.definitions.function.insts().filter_map(partial);
    let packs = |access: &Access| access.stores && access.bytes >= moves.memory.word.bytes() as u64;
    let bases: HashSet<_> = accesses().filter(|it| packs(&it.1)).map(|it| it.2).collect();
    let loads = accesses().filter(|(_, access, base)| !access.stores && bases.contains(base));
    loads.map(|(load, ..)| load.results[0]).collect()
}

impl Plan {
    fn of(cx: &Context, moves: &Moves, copiers: &Copiers) -> Self {
        let (definitions, frame, words) = (moves.definitions, &moves.frame, Words::of(cx));
        let is_copy = |inst: &Inst| copiers.is_bulk_copy(inst, moves);
        let is_plain = |value: Value| {
            definitions.inst(definitions.source(value)).map_or(
                definitions.block(value) == 0,
                |inst| {
                    let load = inst.wasm().and_then(access);
                    let is_whole = load
                        .is_some_and(|it| it.is_whole(words.word()) && !frame.has(inst.args[0]));
                    is_whole || inst.is_constant() || inst.call().is_some()
                },
            )
        };
        let (mut plan, mut moved_bytes) = (Plan::default(), 0);
        for (id, block) in definitions.function.blocks.iter().enumerate() {
            for (number, inst) in block.insts.iter().enumerate() {
                let is_in_frame = |operand: usize| frame.has(inst.args[operand]);
                if moves.is_move(inst) && is_in_frame(0) {
                    moved_bytes |= moves.bytes_of_word(inst);
                }
                plan.misaligns |= inst.call().is_some_and(|call| copiers.copies(call))
                    && (0..inst.args.len()).any(is_in_frame);
                if let Some(access) = inst.wasm().and_then(access) {
                    let (spots, bytes) =
                        (frame.spots(inst.args[0], access.at.offset), access.bytes as i64);
                    plan.note_use(&spots, bytes);
                    if access.stores && access.is_whole(words.word()) && is_plain(inst.args[1]) {
                        plan.plain_stores.insert((id, number));
                    } else if access.stores {
                        plan.slots.extend(spots.iter().map(|&spot| (spot, bytes)));
                    }
                } else if is_copy(inst) && (is_in_frame(0) || is_in_frame(1)) {
                    plan.misaligns |= is_in_frame(0);
                    let length =
                        definitions.integer(inst.args[2]).filter(|it| (1..1 << 31).contains(it));
                    plan.copies.insert((id, number), length);
                    for (spot, length) in
                        frame.spots(inst.args[0], 0).into_iter().zip(length.iter().cycle())
                    {
                        plan.slots.extend(slots_of_copy(spot, *length, words));
                        if inst.call().is_none() {
                            plan.note_use(&[spot], *length);
                        }
                    }
                }
            }
        }
        plan.unaligned = unaligned_loads(moves);
        // A pointer at any address has a byte at each place in a word.
        plan.misaligns |=
            !plan.unaligned.is_empty() || moved_bytes.count_ones() == words.word().bytes() as u32;
        plan.slots.sort_unstable();
        plan.slots.dedup();
        plan.escapes = frame.escapes(definitions, |inst, operand| match inst.op {
            Op::SetGlobal(Global::StackPointer) => true,
            Op::Wasm(GlobalSet(global)) => Some(global) == cx.runtime().stack_pointer,
            _ => {
                is_copy(inst) && operand < 2
                    || operand == 0 && inst.wasm().and_then(access).is_some()
            }
        });
        plan
    }

    /// A frame ends at a multiple of 16 bytes, and the stack pointer is above all of its own.
    fn note_use(&mut self, spots: &[Spot], bytes: i64) {
        for spot in spots {
            let top = self.tops.entry(spot.base).or_insert(0);
            *top = (spot.offset.saturating_add(bytes + 15) & !15).max(*top);
        }
    }
}

impl<'a> Tracer {
    fn also(&self, b: &mut Builder, value: Value, sources: &[Source], result: Value) {
        let args: Vec<Value> = [value].into_iter().chain(sources.iter().map(|it| it.0)).collect();
        b.define(Op::Also(sources.iter().map(|it| it.1).collect()), &args, &[result]);
    }

    /// The shadows of the slots that overlap a range, as they show in a value read from there.
    fn read_shadows(&self, b: &mut Builder, (start, bytes): Slot) -> Vec<Source> {
        let near = self.shadows.range((start.plus(1 - SHADOW_BYTES), 0)..(start.plus(bytes), 0));
        let short = near.map(|(slot, _)| slot).filter(|slot| slot.1 <= SHADOW_BYTES);
        let overlaps = |&&(spot, length): &&Slot| {
            spot.base == start.base && spot < start.plus(bytes) && start < spot.plus(length)
        };
        let source = |slot @ &(spot, length): &Slot| {
            let trace = match length.max(bytes) {
                ..=SHADOW_BYTES => {
                    Trace::Moved { bytes: (spot.offset - start.offset) as i8, only_pieces: false }
                }
                _ => Trace::Pieces,
            };
            (b.get(self.shadows[slot]), trace)
        };
        short.chain(&self.long_slots).filter(overlaps).map(source).collect()
    }

    /// Gives a slot's shadow its sources. Unless the write is `certain`, the old ones stay too.
    fn write_shadow(&self, b: &mut Builder, slot: Slot, mut sources: Vec<Source>, certain: bool) {
        let Some(&shadow) = self.shadows.get(&slot) else { return };
        if !certain {
            sources.insert(0, (b.get(shadow), Trace::Moved { bytes: 0, only_pieces: false }));
        }
        let (nothing, value) = (b.zero(V128), b.new_values(&[V128])[0]);
        self.also(b, nothing, &sources, value);
        b.set(shadow, value);
    }

    /// Empties the shadows of the slots that lie inside a range.
    fn clear_shadows(&self, b: &mut Builder, (start, bytes): Slot) {
        let near = self.shadows.range((start, 0)..(start.plus(bytes), 0));
        for (_, &shadow) in
            near.filter(|((spot, length), _)| spot.plus(*length) <= start.plus(bytes))
        {
            let nothing = b.zero(V128);
            b.set(shadow, nothing);
        }
    }

    /// A variable whose address a callee is given is as the source has it, with its pointers whole.
    fn pass_addresses(&self, b: &mut Builder<'_, 'a>, inst: Inst<'a>) {
        let args = if inst.call().is_some() { inst.args.clone() } else { Values::new() };
        b.push(inst);
        for spots in args.iter().map(|&arg| self.frame.spots(arg, 0)) {
            if let [spot] = spots[..] {
                let starting = self.shadows.range((spot, 0)..=(spot, SHADOW_BYTES)).next_back();
                starting.into_iter().for_each(|(&slot, _)| self.clear_shadows(b, slot));
            }
        }
    }

    /// In a frame that misaligns: the words that lie across the boundary before a spot, if their third byte is at one of the
    /// `wanted` offsets. The value that has that byte keeps the pointer.
    fn across(&self, b: &mut Builder, spot: Spot, wanted: impl RangeBounds<i64>) -> Vec<Value> {
        let (word, top) = (self.words.word(), self.plan.tops.get(&spot.base).copied().unwrap_or(0));
        let starts =
            (spot.offset + 1 - word.bytes() as i64..spot.offset).filter(|_| self.plan.misaligns);
        let read = |start| {
            let address = self.words.offset(b, spot.base, start);
            b.peek(self.words.memory.load(word.ty(), 0), address, word.ty())
        };
        starts
            .filter(|start| start + word.bytes() as i64 <= top && wanted.contains(&(start + 2)))
            .map(read)
            .collect()
    }

    /// The bytes of a value of this size that may be of a pointer which is not whole there.
    fn cut(&self, size: u64, bytes: impl Iterator<Item = u64>) -> Trace {
        let word = self.words.word().bytes() as u64;
        let is_third_of_word = |byte: &u64| byte % word == 2 && byte - 2 + word <= size;
        Trace::Cut {
            bytes: bytes.filter(|it| !is_third_of_word(it)).fold(0, |all, it| all | 1 << it),
        }
    }

    fn load(&self, b: &mut Builder<'_, 'a>, mut inst: Inst<'a>, load: Access) {
        let (address, result) = (inst.args[0], inst.results[0]);
        let spots: Spots = self.frame.spots(address, load.at.offset);
        // The pass's own loads are of the runtime's words, which are aligned.
        let is_anywhere =
            self.words.may_be_unaligned && !inst.optional || self.plan.unaligned.contains(&result);
        if spots.is_empty() && load.is_whole(self.words.word()) && !is_anywhere {
            return b.push(inst);
        }
        inst.results = b.new_values(&[b.ty(result)]);
        let loaded = inst.results[0];
        b.push(inst);
        let (mut sources, anywhere) = (Vec::new(), Trace::Cut { bytes: u16::MAX });
        let mut words = match load.is_whole(self.words.word()) {
            false => self.words.overlapped(b, address, load),
            true => Vec::new(),
        };
        if is_anywhere && spots.is_empty() {
            words.extend(self.words.around(b, address, load));
        }
        sources.extend(words.into_iter().map(|word| (word, self.cut(load.bytes, 0..load.bytes))));
        let edge = load.bytes.min(self.words.word().bytes() as u64 - 1);
        for spot in spots {
            sources.extend(self.read_shadows(b, (spot, load.bytes as i64)));
            for (at, bytes) in [(0, 0..edge), (load.bytes as i64, load.bytes - edge..load.bytes)] {
                let trace = self.cut(load.bytes, bytes);
                let loaded = spot.offset..spot.plus(load.bytes as i64).offset;
                sources.extend(
                    self.across(b, spot.plus(at), loaded).into_iter().map(|it| (it, trace)),
                );
            }
        }
        if !load.in_order {
            sources.iter_mut().for_each(|source| source.1 = anywhere);
        }
        self.also(b, loaded, &sources, result);
    }

    fn store(&self, b: &mut Builder<'_, 'a>, place: Place, inst: Inst<'a>, store: Access) {
        let (spots, value) = (self.frame.spots(inst.args[0], store.at.offset), inst.args[1]);
        b.push(inst);
        if let [spot] = spots[..] {
            self.clear_shadows(b, (spot, store.bytes as i64));
        }
        for &spot in &spots {
            let end = spot.offset.saturating_add(store.bytes as i64);
            let only_pieces = self.plan.escapes.get(&spot.base).is_some_and(|&lowest| lowest < end);
            let trace = match store.is_whole(self.words.word()) && store.in_order {
                true => Trace::Moved { bytes: 0, only_pieces },
                false => Trace::Cut { bytes: ((1u32 << store.bytes) - 1) as u16 },
            };
            let source = (!self.plan.plain_stores.contains(&place)).then_some((value, trace));
            self.write_shadow(
                b,
                (spot, store.bytes as i64),
                Vec::from_iter(source),
                spots.len() == 1,
            );
        }
    }

    /// The word that lies across the boundary before an address, or 0 if that is aligned. The copy
    /// may be some other function's, so the address is not trusted to be in memory.
    fn across_address(&self, b: &mut Builder, address: Value) -> Value {
        let (word, ty) = (self.words.word(), self.words.word().ty());
        let (is_valid, null) = (self.words.is_in_memory(b, address, 0), b.zero(ty));
        let address = b.wasm(Select, &[address, null, is_valid], ty);
        let whole = self.words.holding(b, address);
        let odd_bytes = b.with_constant(word.and(), address, word.bytes() as i64 - 1);
        let is_odd = b.wasm(word.lt_u(), &[null, odd_bytes], I32);
        b.wasm(Select, &[whole, null, is_odd], ty)
    }

    fn copy(&self, b: &mut Builder<'_, 'a>, mut inst: Inst<'a>, length: Option<i64>) {
        let [to, from] = [0, 1].map(|operand| self.frame.spots(inst.args[operand], 0));
        let (source, read) = (inst.args[1], length.unwrap_or(i32::MAX.into()));
        let shadows = from.iter().flat_map(|&spot| self.read_shadows(b, (spot, read)));
        let shadows: Vec<Source> = shadows.map(|(shadow, _)| (shadow, Trace::Pieces)).collect();
        match length.filter(|_| !to.is_empty()) {
            Some(length) => {
                let edge = length.min(self.words.word().bytes() as i64 - 1);
                let trace = Trace::Cut { bytes: (1 << edge) - 1 };
                let [first, last] = [0, length].map(|at| {
                    let address = self.words.offset(b, source, at);
                    let mut words = vec![self.across_address(b, address)];
                    from.iter().for_each(|spot| words.extend(self.across(b, spot.plus(at), ..)));
                    Vec::from_iter(words.into_iter().map(|word| (word, trace)))
                });
                for &spot in &to {
                    // The three slots of a very short copy are one.
                    let mut writes = BTreeMap::<Slot, Vec<Source>>::new();
                    let slots = slots_of_copy(spot, length, self.words);
                    for (slot, sources) in slots.into_iter().zip([&first, &last, &shadows]) {
                        writes.entry(slot).or_default().extend(sources);
                    }
                    for (slot, sources) in writes {
                        self.write_shadow(b, slot, sources, to.len() == 1);
                    }
                }
            }
            // The pieces matter up to here, as the address that they are read from does.
            None => {
                inst.args[1] = b.new_values(&[b.ty(source)])[0];
                self.also(b, source, &shadows, inst.args[1]);
            }
        }
        b.push(inst);
    }
}
