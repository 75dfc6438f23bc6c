//! Where each value comes from.

use cranelift_entity::SecondaryMap;
use wasm_encoder::Instruction::{self, *};

use super::{BlockId, Function, Inst, Op, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Definition {
    /// The value has been removed.
    #[default]
    None,
    /// A block, and the number of its parameter.
    Param(BlockId, usize),
    /// A block, and the number of its instruction.
    Inst(BlockId, usize),
}

pub struct Definitions<'f, 'a> {
    pub function: &'f Function<'a>,
    places: SecondaryMap<Value, Definition>,
    /// For a copy, the value that its chain of copies starts with.
    sources: SecondaryMap<Value, Option<Value>>,
}

impl<'f, 'a> Definitions<'f, 'a> {
    pub fn of(function: &'f Function<'a>) -> Self {
        let mut places = SecondaryMap::with_capacity(function.types.len());
        let mut sources = SecondaryMap::<_, Option<Value>>::new();
        for (id, block) in function.blocks.iter().enumerate() {
            for (number, &param) in block.params.iter().enumerate() {
                places[param] = Definition::Param(id, number);
            }
            for (number, inst) in block.insts.iter().enumerate() {
                inst.results.iter().for_each(|&it| places[it] = Definition::Inst(id, number));
                if let Op::Copy = inst.op {
                    sources[inst.results[0]] = sources[inst.args[0]].or(Some(inst.args[0]));
                }
            }
        }
        Definitions { function, places, sources }
    }

    pub fn place(&self, value: Value) -> Definition {
        self.places[value]
    }

    pub fn block(&self, value: Value) -> BlockId {
        match self.places[value] {
            Definition::Param(block, _) | Definition::Inst(block, _) => block,
            Definition::None => unreachable!("{value} is used but not defined"),
        }
    }

    pub fn inst(&self, value: Value) -> Option<&'f Inst<'a>> {
        let Definition::Inst(block, number) = self.places[value] else { return None };
        Some(&self.function.blocks[block].insts[number])
    }

    /// The value that this one is a copy of, or itself.
    pub fn source(&self, value: Value) -> Value {
        self.sources[value].unwrap_or(value)
    }

    /// The wasm instruction that computes a value, behind any copies, and its operands.
    pub fn wasm(&self, value: Value) -> Option<(&'f Instruction<'a>, &'f [Value])> {
        let inst = self.inst(self.source(value))?;
        Some((inst.wasm()?, &inst.args))
    }

    pub fn is_constant(&self, value: Value) -> bool {
        self.inst(value).is_some_and(Inst::is_constant)
    }

    /// An integer constant, extended by its sign.
    pub fn integer(&self, value: Value) -> Option<i64> {
        match *self.wasm(value)?.0 {
            I32Const(number) => Some(number.into()),
            I64Const(number) => Some(number),
            _ => None,
        }
    }

    /// The other operand and the constant, if the value is their sum.
    pub fn sum(&self, value: Value) -> Option<(Value, i64)> {
        match self.wasm(value)? {
            (I32Add | I64Add, &[left, right]) => (self.integer(right).map(|number| (left, number)))
                .or_else(|| Some((right, self.integer(left)?))),
            (I32Sub | I64Sub, &[left, right]) => Some((left, self.integer(right)?.wrapping_neg())),
            _ => None,
        }
    }
}
