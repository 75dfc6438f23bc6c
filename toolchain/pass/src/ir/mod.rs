//! The form that every function takes: typed values in static single assignment, in a graph of
//! basic blocks.
//!
//! Blocks keep the order of the input, in which every edge goes forwards but those to a loop's
//! header, and each loop is a range of blocks that is entered at its first. That is all that
//! emission needs to nest wasm's blocks again, and to let a resume jump to any site.
//!
//! Fuel is not a value. It, and the code that saves and resumes a frame, appear only in emission.

mod builder;
mod cfg;
mod definitions;
mod liveness;
mod print;
mod simplify;
mod variables;
mod verify;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use smallvec::SmallVec;
use wasm_encoder::{Instruction, ValType};

pub use builder::Builder;
pub use cfg::{Cfg, Dominators, Loop, LoopId};
pub use definitions::{Definition, Definitions};
pub use liveness::Liveness;
pub use variables::Variable;

use crate::symbols::{Func, Global, Support};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);
entity_impl!(Value, "v");

pub type Values = SmallVec<[Value; 4]>;

/// A block's index, which is also its place in the order.
pub type BlockId = usize;

/// A block, and the number of an instruction there.
pub type Place = (BlockId, usize);

/// What a conditional branch is expected to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hint {
    None,
    Likely,
    Unlikely,
}

impl Hint {
    pub fn inverse(self) -> Self {
        match self {
            Hint::None => Hint::None,
            Hint::Likely => Hint::Unlikely,
            Hint::Unlikely => Hint::Likely,
        }
    }
}

/// What a call may do besides return.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effects {
    pub suspends: bool,
    pub throws: bool,
}

impl Effects {
    /// Such a function takes part in passing fuel.
    pub fn unwinds(self) -> bool {
        self.suspends || self.throws
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Callee {
    Function(Func),
    /// The last argument is the index into the table.
    Indirect {
        ty: u32,
        table: u32,
    },
    Support(Support),
}

#[derive(Clone, Debug)]
pub struct Call {
    pub callee: Callee,
    /// None until the call is lowered.
    pub effects: Effects,
    /// `unreachable` follows it in the input.
    pub no_return: bool,
}

impl Call {
    pub fn new(callee: Callee) -> Self {
        Call { callee, effects: Effects::default(), no_return: false }
    }

    pub fn function(&self) -> Option<Func> {
        if let Callee::Function(func) = self.callee { Some(func) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Poll {
    /// The program's own.
    Called,
    /// The first instruction of a function.
    Entry,
    /// The first instruction of a loop's header.
    Loop,
}

/// How an operand of [`Op::Also`] shows in its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trace {
    /// Its bits are this many bytes higher. With `only_pieces`, whole pointers do not count.
    Moved { bytes: i8, only_pieces: bool },
    /// Any part of it may be at the bytes of this mask.
    Cut { bytes: u16 },
    /// Any piece of a pointer that it has may be anywhere.
    Pieces,
}

#[derive(Clone, Debug)]
pub enum Op<'a> {
    /// An instruction that neither branches, calls, nor touches a local.
    Wasm(Instruction<'a>),
    Copy,
    GetGlobal(Global),
    SetGlobal(Global),
    RefFunc(Func),
    Call(Call),
    Poll(Poll),
    /// Starts an exception's handler. Lowering replaces it.
    Handler,
    /// A copy of its first operand, whose bits may also have come from the others by way of memory.
    /// It exists only for provenance.
    Also(Box<[Trace]>),
}

/// The memory that a write barrier after an instruction must cover.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Written {
    Nothing,
    /// These bytes, at an offset from the instruction's first operand.
    Bytes {
        offset: i64,
        bytes: u8,
    },
    /// One word at such an offset. Its value is a sum, and so is more often a small number than a pointer.
    Sum {
        offset: i64,
    },
    /// The target of a bulk copy.
    Copy,
    /// None, but the value is a number that may look like a pointer.
    Number,
}

#[derive(Clone, Debug)]
pub struct Inst<'a> {
    pub op: Op<'a>,
    pub args: Values,
    pub results: Values,
    /// At a site: the companions, which are saved there though nothing may read them.
    pub keeps: Vec<Value>,
    /// At a site: a pointer in memory may be torn there.
    pub torn: bool,
    /// The offset in the input of the operator that it comes from, or 0.
    pub offset: u32,
    /// It is a load of the pass's own, which may go if nothing uses it.
    pub optional: bool,
    pub written: Written,
}

impl<'a> Inst<'a> {
    pub fn new(op: Op<'a>, args: &[Value], results: &[Value], offset: u32) -> Self {
        let (args, results) = (args.into(), results.into());
        Inst {
            op,
            args,
            results,
            keeps: Vec::new(),
            torn: false,
            offset,
            optional: false,
            written: Written::Nothing,
        }
    }

    pub fn wasm(&self) -> Option<&Instruction<'a>> {
        if let Op::Wasm(instruction) = &self.op { Some(instruction) } else { None }
    }

    pub fn call(&self) -> Option<&Call> {
        if let Op::Call(call) = &self.op { Some(call) } else { None }
    }

    /// Whether the function may be saved here, and later resumed.
    pub fn is_site(&self) -> bool {
        matches!(self.op, Op::Poll(_)) || self.call().is_some_and(|call| call.effects.suspends)
    }

    /// Whether its result can be had anywhere, so that it needs no local.
    pub fn is_constant(&self) -> bool {
        use Instruction::*;
        matches!(
            self.wasm(),
            Some(I32Const(_) | I64Const(_) | F32Const(_) | F64Const(_) | V128Const(_) | RefNull(_))
        )
    }

    pub fn uses(&self) -> impl Iterator<Item = Value> {
        self.args.iter().chain(&self.keeps).copied()
    }
}

#[derive(Clone, Debug)]
pub struct Edge {
    pub target: BlockId,
    /// One for each of the target's parameters.
    pub args: Vec<Value>,
}

impl Edge {
    pub fn to(target: BlockId, args: &[Value]) -> Self {
        Edge { target, args: args.into() }
    }
}

#[derive(Clone, Debug, Default)]
pub enum Transfer {
    Jump,
    /// Takes the first edge if its argument is not 0, and else the second.
    Branch(Hint),
    /// Takes the edge that the table gives for its argument. The table's last entry is the default.
    Switch(Box<[u32]>),
    /// Takes the second edge if the block's last instruction, a call, has thrown. The first edge is
    /// the only one to its target.
    Catch,
    Return,
    /// Returns what the call does, and so saves no frame. Unless it is `native`, the function's
    /// frame stays on the engine's stack meanwhile.
    TailCall {
        call: Call,
        native: bool,
    },
    /// Passes the exception in flight to the caller.
    Escape,
    #[default]
    Unreachable,
}

/// How a block ends.
#[derive(Clone, Debug, Default)]
pub struct Exit {
    pub transfer: Transfer,
    pub args: Values,
    pub edges: Vec<Edge>,
    pub offset: u32,
}

impl Exit {
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        self.args.iter().chain(self.edges.iter().flat_map(|edge| &edge.args)).copied()
    }

    pub fn call(&self) -> Option<&Call> {
        if let Transfer::TailCall { call, .. } = &self.transfer { Some(call) } else { None }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Block<'a> {
    pub params: Vec<Value>,
    pub insts: Vec<Inst<'a>>,
    pub exit: Exit,
}

/// The first block's parameters are the function's, and no edge leads to it.
#[derive(Clone, Debug, Default)]
pub struct Function<'a> {
    pub types: PrimaryMap<Value, ValType>,
    pub blocks: Vec<Block<'a>>,
    pub results: Vec<ValType>,
}

impl<'a> Function<'a> {
    pub fn params(&self) -> &[Value] {
        &self.blocks[0].params
    }

    pub fn insts(&self) -> impl Iterator<Item = &Inst<'a>> {
        self.blocks.iter().flat_map(|block| &block.insts)
    }

    /// Every call, tail calls too, with its arguments.
    pub fn calls(&self) -> impl Iterator<Item = (&Call, &[Value])> {
        self.blocks.iter().flat_map(Block::calls)
    }

    pub fn use_counts(&self) -> SecondaryMap<Value, u32> {
        let mut uses = SecondaryMap::with_capacity(self.types.len());
        for block in &self.blocks {
            let all = block.insts.iter().flat_map(Inst::uses).chain(block.exit.uses());
            all.for_each(|value| uses[value] += 1);
        }
        uses
    }

    /// Puts what `replace` gives in the place of each use of a value.
    pub fn replace_uses(&mut self, mut replace: impl FnMut(Value) -> Value) {
        for Block { insts, exit, .. } in &mut self.blocks {
            let in_insts = insts.iter_mut().flat_map(|it| it.args.iter_mut().chain(&mut it.keeps));
            let on_edges = exit.edges.iter_mut().flat_map(|edge| &mut edge.args);
            in_insts.chain(&mut exit.args).chain(on_edges).for_each(|used| *used = replace(*used));
        }
    }
}

impl Block<'_> {
    pub fn calls(&self) -> impl Iterator<Item = (&Call, &[Value])> {
        let inner = self.insts.iter().filter_map(|inst| Some((inst.call()?, &inst.args[..])));
        inner.chain(self.exit.call().map(|call| (call, &self.exit.args[..])))
    }
}
