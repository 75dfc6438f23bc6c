//! The functions that move bytes for their callers, as their code shows.

use rayon::prelude::*;
use wasm_encoder::Instruction::MemoryCopy;

use super::moves::{Moves, partial_access};
use super::terms::Term;
use crate::bulk::Bulk;
use crate::context::{Context, Functions};
use crate::ir::{Call, Definitions, Function, Inst, Op, Value};
use crate::plan::Role;
use crate::symbols::Func;
use crate::word::access;

/// A function that is no more than a step of its caller's loop has at most this many operators, even
/// when it is not optimised.
const MOST_HELPER_OPERATORS: u32 = 300;

#[derive(Clone, Copy, Default)]
struct Copier {
    /// It may copy any bytes to where its arguments say, as `memcpy` does.
    copies: bool,
    /// Outside any loop, it moves a few bytes to where its arguments say. So a caller's loop may move a
    /// pointer with it.
    steps: bool,
}

pub struct Copiers(Vec<Copier>);

/// Whether the application has this function, and it may be a part of its caller's loop.
pub fn may_help(cx: &Context, func: Func) -> bool {
    cx.module.role(func) != Role::Library && cx.survey(func).operators <= MOST_HELPER_OPERATORS
}

/// Whether a store or a call writes where a parameter says, or a store has its bytes straight from memory.
/// Neither counts if it is to a field.
fn is_directed(moves: &Moves, inst: &Inst) -> bool {
    let (params, terms) = (moves.definitions.function.params(), moves.terms_of(inst));
    let offset = inst.wasm().and_then(access).map_or(0, |store| store.at.offset);
    let is_given = |term: &Term| match term {
        Term::Value(value) => params.contains(value),
        Term::Slot(_) => true,
        Term::Static => false,
    };
    let is_near = offset < moves.memory.word.bytes() as u64 || terms.contains(&Term::Static);
    let is_loaded = |source: Value| {
        moves.definitions.inst(source).is_some_and(|it| partial_access(it, moves.memory).is_some())
    };
    let is_copied =
        || inst.call().is_none() && moves.sources(vec![inst.args[1]]).into_iter().any(is_loaded);
    is_near && (terms.iter().any(is_given) || is_copied())
}

impl Copiers {
    pub fn of(cx: &Context, functions: &Functions) -> Self {
        let own = |(func, function): (usize, &Option<Function>)| {
            let (mut copier, mut directed) = (Copier::default(), Vec::new());
            let fills = Bulk::of(cx, func as Func) == Some(Bulk::Fill);
            let Some(function) = function.as_ref().filter(|_| !fills) else {
                return (copier, directed);
            };
            let definitions = Definitions::of(function);
            let (moves, may_help) = (Moves::of(cx, &definitions), may_help(cx, func as Func));
            for (id, block) in function.blocks.iter().enumerate() {
                for inst in &block.insts {
                    let is_bulk = matches!(inst.op, Op::Wasm(MemoryCopy { .. }));
                    copier.copies |=
                        moves.is_move(inst) || is_bulk && !moves.frame.has(inst.args[0]);
                    let may_step = moves.is_move(inst) || inst.call().is_some();
                    if may_step
                        && may_help
                        && moves.cfg.loop_of[id].is_none()
                        && is_directed(&moves, inst)
                    {
                        copier.steps |= inst.call().is_none();
                        directed.extend(inst.call().and_then(Call::function));
                    }
                }
                directed.extend(block.exit.call().and_then(Call::function).filter(|_| may_help));
            }
            (copier, directed)
        };
        let (own, directed): (_, Vec<_>) = functions.par_iter().enumerate().map(own).unzip();
        let mut copiers = Copiers(own);
        for &func in &cx.planning.bottom_up {
            let Some(function) = &functions[func as usize] else { continue };
            let passes_on =
                |args: &[Value]| args.first().is_some_and(|it| function.params().contains(it));
            let copies =
                function.calls().any(|(call, args)| copiers.copies(call) && passes_on(args));
            let steps =
                directed[func as usize].iter().any(|&callee| copiers.0[callee as usize].steps);
            copiers.0[func as usize].copies |= copies;
            copiers.0[func as usize].steps |= steps;
        }
        copiers
    }

    pub fn copies(&self, call: &Call) -> bool {
        call.function().is_some_and(|callee| self.0[callee as usize].copies)
    }

    pub fn steps(&self, call: &Call) -> bool {
        call.function().is_some_and(|callee| self.is_step(callee))
    }

    pub fn is_step(&self, func: Func) -> bool {
        self.0[func as usize].steps
    }

    /// Whether it copies, and can have guards. The library's copies are complete when they return.
    pub fn is_own(&self, cx: &Context, call: &Call) -> bool {
        self.copies(call) && call.function().is_some_and(|callee| may_help(cx, callee))
    }

    /// Whether it is one of LLVM's own copies: `memory.copy`, or a call with the same three operands.
    pub fn is_bulk_copy(&self, inst: &Inst, moves: &Moves) -> bool {
        let (types, memory) = (&moves.definitions.function.types, moves.memory);
        match &inst.op {
            &Op::Wasm(MemoryCopy { src_mem, dst_mem }) => [src_mem, dst_mem] == [memory.index; 2],
            Op::Call(call) => {
                let are_words =
                    |args: &[Value]| args.iter().all(|&it| types[it] == memory.word.ty());
                self.copies(call) && inst.args.get(..3).is_some_and(are_words)
            }
            _ => false,
        }
    }
}
