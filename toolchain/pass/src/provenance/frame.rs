//! Which values are addresses in the function's own linear frame.

use std::collections::HashMap;

use cranelift_entity::{EntitySet, SecondaryMap};
use smallvec::{SmallVec, smallvec};
use wasm_encoder::Instruction::*;

use crate::ir::{Cfg, Definitions, Op, Value};
use crate::symbols::Global;

/// A choice among more addresses than this is taken to be any in the frame.
const MOST_CHOICES: usize = 8;

/// A constant distance from a value that is aligned as the stack is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Spot {
    pub base: Value,
    pub offset: i64,
}

impl Spot {
    pub fn plus(self, bytes: i64) -> Self {
        Spot { offset: self.offset.wrapping_add(bytes), ..self }
    }
}

pub type Spots = SmallVec<[Spot; 1]>;

#[derive(Default)]
pub struct Frame {
    spots: SecondaryMap<Value, Spots>,
    /// The addresses in the frame, whether or not their spots are known.
    addresses: EntitySet<Value>,
}

impl Frame {
    pub fn of(definitions: &Definitions, cfg: &Cfg, stack_pointer: Option<u32>) -> Self {
        let (function, mut frame) = (definitions.function, Frame::default());
        for (id, block) in function.blocks.iter().enumerate() {
            for (number, &param) in block.params.iter().enumerate() {
                frame.choose(param, cfg.inputs(function, id, number).map(|input| input.1));
            }
            for inst in &block.insts {
                let &[result] = &inst.results[..] else { continue };
                let is_base = match inst.op {
                    Op::GetGlobal(global) => global == Global::StackPointer,
                    Op::Wasm(GlobalGet(global)) => Some(global) == stack_pointer,
                    // A leaf's frame is on one stack or the other.
                    Op::Wasm(Select) => inst.args[..2].iter().all(|&arg| {
                        let read = definitions.inst(arg).map(|inst| &inst.op);
                        frame.has(arg)
                            && matches!(read, Some(Op::GetGlobal(_) | Op::Wasm(GlobalGet(_))))
                    }),
                    Op::Wasm(I32And | I64And) => {
                        let aligns = |mask: i64| mask < 0 && mask % 16 == 0;
                        frame.is_slot(inst.args[0])
                            && definitions.integer(inst.args[1]).is_some_and(aligns)
                    }
                    _ => false,
                };
                match inst.op {
                    _ if is_base => {
                        frame.spots[result] = smallvec![Spot { base: result, offset: 0 }];
                        frame.addresses.insert(result);
                    }
                    Op::Copy | Op::Also(_) => frame.choose(result, [inst.args[0]].into_iter()),
                    Op::Wasm(Select) => frame.choose(result, inst.args[..2].iter().copied()),
                    Op::Wasm(
                        I32Add | I64Add | I32Sub | I64Sub | I32Or | I64Or | I32And | I64And,
                    ) if inst.args.iter().any(|&arg| frame.has(arg)) => {
                        frame.addresses.insert(result);
                        frame.spots[result] = frame.moved(definitions, result).unwrap_or_default();
                    }
                    _ => {}
                }
            }
        }
        frame
    }

    fn choose(&mut self, result: Value, inputs: impl Iterator<Item = Value>) {
        let (mut spots, mut are_known) = (Spots::new(), true);
        for input in inputs {
            if self.has(input) {
                self.addresses.insert(result);
            }
            are_known &= self.is_slot(input) && spots.len() <= MOST_CHOICES;
            if are_known {
                let new = self.spots[input].iter().filter(|spot| !spots.contains(spot));
                spots.extend(new.copied().collect::<Spots>());
            }
        }
        if are_known && !spots.is_empty() {
            self.spots[result] = spots;
        }
    }

    /// LLVM writes a sum as `or` where it knows that no bit carries.
    fn moved(&self, definitions: &Definitions, result: Value) -> Option<Spots> {
        let (from, bytes) = match definitions.wasm(result)? {
            (I32Or | I64Or, &[from, bits]) => {
                let bits = definitions.integer(bits).filter(|bits| (0..16).contains(bits))?;
                self.spots[from]
                    .iter()
                    .all(|spot| spot.offset & bits == 0)
                    .then_some((from, bits))?
            }
            _ => definitions.sum(result)?,
        };
        Some(self.spots[from].iter().map(|spot| spot.plus(bytes)).collect())
    }

    pub fn has(&self, address: Value) -> bool {
        self.addresses.contains(address)
    }

    /// Whether it is an address in the frame whose spots are known.
    pub fn is_slot(&self, address: Value) -> bool {
        !self.spots[address].is_empty()
    }

    /// The spots of which an address is one, with `offset` added. None if they are not known.
    pub fn spots(&self, address: Value, offset: u64) -> Spots {
        self.spots[address].iter().map(|spot| spot.plus(offset as i64)).collect()
    }

    /// For each base, the lowest offset whose address is put to a use that `is_contained` does not
    /// vouch for. All from there up may be memory that the source can name.
    pub fn escapes(
        &self,
        definitions: &Definitions,
        is_contained: impl Fn(&crate::ir::Inst, usize) -> bool,
    ) -> HashMap<Value, i64> {
        let (function, mut lowest) = (definitions.function, HashMap::new());
        let mut escape = |address: Value| {
            for spot in &self.spots[address] {
                let offset = lowest.entry(spot.base).or_insert(i64::MAX);
                *offset = spot.offset.min(*offset);
            }
        };
        let is_followed = |value: &Value| self.is_slot(*value);
        for block in &function.blocks {
            for inst in block.insts.iter().filter(|inst| !inst.results.iter().any(is_followed)) {
                let loose = (0..inst.args.len()).filter(|&operand| !is_contained(inst, operand));
                loose.for_each(|operand| escape(inst.args[operand]));
            }
            block.exit.args.iter().copied().for_each(&mut escape);
            for edge in &block.exit.edges {
                let passed = edge.args.iter().zip(&function.blocks[edge.target].params);
                passed.filter(|(_, param)| !is_followed(param)).for_each(|(&arg, _)| escape(arg));
            }
        }
        lowest
    }
}
