//! Finds the stores that move bytes from one place in memory to another.

use std::collections::HashSet;

use cranelift_entity::{EntitySet, SecondaryMap};
use wasm_encoder::Instruction::*;

use super::frame::Frame;
use super::rules::{self, Change};
use crate::context::Context;
use crate::ir::{Cfg, Definition, Definitions, Inst, Op, Value};
use crate::word::{Access, Memory, access};

/// A load or a store of the runtime's memory that may touch part of a word.
pub fn partial_access(inst: &Inst, memory: Memory) -> Option<Access> {
    access(inst.wasm()?)
        .filter(|it| it.at.memory_index == memory.index && !it.is_whole(memory.word))
}

/// How bytes pass through one function unchanged.
pub struct Moves<'m, 'a> {
    pub definitions: &'m Definitions<'m, 'a>,
    pub cfg: Cfg,
    pub frame: Frame,
    pub memory: Memory,
    /// The values that may have bytes just as they were loaded, or as they were passed or returned.
    moved: EntitySet<Value>,
}

impl<'m, 'a> Moves<'m, 'a> {
    pub fn of(cx: &Context, definitions: &'m Definitions<'m, 'a>) -> Self {
        let (function, runtime) = (definitions.function, cx.runtime());
        let cfg = Cfg::of(function);
        let frame = Frame::of(definitions, &cfg, runtime.stack_pointer);
        let (memory, moved) = (runtime.memory, EntitySet::new());
        let mut moves = Moves { definitions, cfg, frame, memory, moved };
        let stored =
            function.insts().filter_map(|inst| moves.partial_store(inst).map(|_| inst.args[1]));
        let passed = function.calls().flat_map(|(_, args)| args).copied();
        let (mut users, mut pending) = (SecondaryMap::<Value, Vec<Value>>::new(), Vec::new());
        for value in moves.sources(stored.chain(passed).collect()) {
            moves.inputs(value).into_iter().for_each(|input| users[input].push(value));
            let is_source = definitions.inst(value).map_or(definitions.block(value) == 0, |inst| {
                let from_frame =
                    inst.wasm().and_then(access).is_some() && moves.frame.has(inst.args[0]);
                inst.call().is_some() || from_frame || partial_access(inst, memory).is_some()
            });
            pending.extend(is_source.then_some(value));
        }
        while let Some(value) = pending.pop() {
            if moves.moved.insert(value) {
                pending.extend(&users[value]);
            }
        }
        moves
    }

    /// The values whose bytes may be in this one. Arithmetic makes new bytes, and a program that
    /// applies it to a pointer's bytes hides that pointer.
    fn inputs(&self, value: Value) -> Vec<Value> {
        let (definitions, word) = (self.definitions, self.memory.word);
        if let Definition::Param(block, number) = definitions.place(value) {
            return self.cfg.inputs(definitions.function, block, number).map(|it| it.1).collect();
        }
        let inst = definitions.inst(value).expect("it is no parameter");
        let has_constant = inst.args.iter().any(|&arg| definitions.is_constant(arg));
        match inst.wasm() {
            Some(I32Add | I64Add | I32Sub | I64Sub | I32Mul | I64Mul) => Vec::new(),
            Some(I8x16Add | I8x16Sub | I16x8Add | I16x8Sub | I32x4Add | I32x4Sub) => Vec::new(),
            Some(I32Xor | I64Xor | V128Xor | I32Or | I64Or) if has_constant => Vec::new(),
            _ => rules::of(inst, definitions, word).iter().map(|rule| inst.args[rule.0]).collect(),
        }
    }

    /// The nearest values of which this one has the bytes, but not all in their places. With `is_cut`, the
    /// value itself is about to be cut.
    pub fn rearranged(&self, value: Value, is_cut: bool) -> Vec<Value> {
        const MOST_STEPS: usize = 256;
        let (mut pending, mut seen, mut words) =
            (vec![(value, is_cut)], HashSet::new(), Vec::new());
        while let Some((value, is_cut)) = pending.pop().filter(|_| seen.len() < MOST_STEPS) {
            if !seen.insert((value, is_cut)) || self.definitions.is_constant(value) {
                continue;
            }
            let inst = self.definitions.inst(value);
            if let Some(Inst { op: Op::Also(_), args, .. }) = inst {
                pending.push((args[0], is_cut));
                continue;
            }
            let inputs = inst.map_or(Vec::new(), |_| self.inputs(value));
            // A partial load has a guard of its own.
            let is_whole = inst.is_none_or(|inst| partial_access(inst, self.memory).is_none());
            words.extend((is_cut && inputs.is_empty() && is_whole).then_some(value));
            let rules =
                inst.into_iter().flat_map(|it| rules::of(it, self.definitions, self.memory.word));
            let cuts = rules.into_iter().any(|(_, rule)| rule.change == Change::Cut);
            pending.extend(inputs.into_iter().map(|input| (input, is_cut || cuts)));
        }
        words
    }

    /// These values, and all whose bytes may be in them.
    pub fn sources(&self, mut pending: Vec<Value>) -> Vec<Value> {
        let (mut seen, mut all) = (HashSet::new(), Vec::new());
        while let Some(value) = pending.pop() {
            if seen.insert(value) {
                all.push(value);
                pending.extend(self.inputs(value));
            }
        }
        all
    }

    /// A store of part of a word, unless it is to a known spot in the frame.
    pub fn partial_store(&self, inst: &Inst) -> Option<Access> {
        partial_access(inst, self.memory)
            .filter(|it| it.stores && !self.frame.is_slot(inst.args[0]))
    }

    /// A bit for each place in an aligned word that such a store may write.
    pub fn bytes_of_word(&self, inst: &Inst) -> u8 {
        const MOST_DEPTH: u32 = 8;
        let word = self.memory.word.bytes() as u64;
        let store = self.partial_store(inst).expect("it is such a store");
        let bytes = match self.remainder(inst.args[0], MOST_DEPTH) {
            Some(start) => {
                let first = start + store.at.offset % word;
                first..first + store.bytes
            }
            None => 0..word,
        };
        bytes.fold(0, |all, byte| all | 1 << (byte % word))
    }

    /// The remainder of a value by the size of a word, if its expression shows that.
    fn remainder(&self, value: Value, depth: u32) -> Option<u64> {
        let (definitions, word) = (self.definitions, self.memory.word.bytes() as u64);
        let of = |operand| self.remainder(operand, depth.checked_sub(1)?);
        let known = match (&self.frame.spots(value, 0)[..], definitions.integer(value)) {
            ([spot], _) => spot.offset as u64,
            (_, Some(constant)) => constant as u64,
            _ => match definitions.wasm(value)? {
                (I32Add | I64Add, &[left, right]) => of(left)? + of(right)?,
                (I32Mul | I64Mul, &[_, factor]) => of(factor).filter(|&it| it == 0)?,
                (I32Shl | I64Shl, &[_, bits]) => {
                    let clears = |bits: &i64| (i64::from(word.ilog2())..32).contains(bits);
                    definitions.integer(bits).filter(clears).map(|_| 0)?
                }
                _ => return None,
            },
        };
        Some(known % word)
    }

    /// Whether it is such a store, of bytes from elsewhere.
    pub fn is_move(&self, inst: &Inst) -> bool {
        self.partial_store(inst).is_some() && self.moved.contains(inst.args[1])
    }
}
