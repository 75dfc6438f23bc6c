//! The call of the function that a saved frame belongs to.

use std::mem::offset_of;

use cowrt_abi::frame::{self, Header};
use wasm_encoder::Instruction::*;
use wasm_encoder::ValType::{self, I32};

use super::{Writer, forget};
use crate::emit::code::{Code, Label};
use crate::emit::frame::Place;
use crate::emit::function::Resumable;
use crate::fuel;
use crate::ir::Hint;
use crate::symbols::Global::*;
use crate::symbols::{Func, Support, numbered};
use crate::word::{Memory, zero};

/// The dispatch is split into functions of this many cases, to bound their compile time.
const CHUNK: usize = 1024;

/// All the frames that the module can save.
pub struct Frames {
    /// By the number that their frames carry. Those that have references come first.
    pub functions: Vec<(Func, Resumable)>,
    /// The offset in the unwind buffer of room for one frame, past all that unwinding writes.
    pub scratch: u64,
    pub unwind_bytes: u64,
    /// The module retains the objects of torn pointers.
    pub tears: bool,
}

impl Frames {
    /// The depth limit bounds the frames of functions that are charged; the others do not recurse, so
    /// each is on the stack at most once.
    pub fn new(mut functions: Vec<(Func, Resumable)>, tears: bool) -> Self {
        functions.sort_by_key(|(_, each)| each.handles.is_empty());
        let (mut uncharged, mut bytes_per_charge, mut largest_charge, mut largest) = (0, 0, 0, 0);
        for (_, each) in &functions {
            let bytes = u64::from(each.frame_bytes);
            largest = bytes.max(largest);
            match u64::from(each.charge) {
                0 => uncharged += bytes,
                charge => {
                    bytes_per_charge = bytes.div_ceil(charge).max(bytes_per_charge);
                    largest_charge = charge.max(largest_charge);
                }
            }
        }
        let charged = bytes_per_charge * (fuel::DEEP as u64 + 2 * largest_charge);
        let scratch = (uncharged + charged).next_multiple_of(16);
        Frames { functions, scratch, unwind_bytes: (scratch + largest).next_multiple_of(16), tears }
    }
}

/// Pushes a value from the frame being resumed.
pub fn restore(code: &mut Code, memory: Memory, ty: ValType, place: Place) {
    match place {
        Place::Staged(cell) => code.get(Restoring(cell)),
        Place::Memory(offset) => code.get(Frame).op(&memory.load(ty, offset.into())),
    };
    if let ValType::Ref(ty) = ty {
        code.support(Support::Unstash(ty));
    }
}

impl Writer<'_, '_> {
    /// `(frame) -> fuel`. The first chunk readies the frame, and passes it on if it is another's.
    pub(super) fn dispatch(&mut self, chunk: usize, frames: &Frames) {
        let (cx, memory) = (self.cx, self.memory());
        let field = |offset: usize| [LocalGet(0), memory.load(I32, offset as u64)];
        let [header, load] = field(offset_of!(Header, function_and_numbers));
        let function = [header, load, I32Const(frame::FUNCTION_BITS as i32), I32And];
        let flags = field(offset_of!(Header, size_and_flags));
        if chunk == 0 {
            self.code.op(&LocalGet(0)).set(Frame).ops(field(offset_of!(Header, site))).set(Site);
            self.code.op(&I32Const(fuel::RESUMING)).set(Fuel);
            if cx.planning.stages {
                self.code.ops(flags.clone()).ops([I32Const(frame::STAGED as i32), I32And]);
                self.code.if_(Hint::None).ops(flags).support(Support::Stage).end();
            }
            if let others @ 1.. = frames.functions.len().saturating_sub(1) / CHUNK {
                self.code
                    .ops(function.clone())
                    .ops([I32Const(CHUNK as i32), I32GeU])
                    .if_(Hint::None);
                self.code.ops(function.clone()).ops([
                    I32Const(CHUNK as i32),
                    I32DivU,
                    I32Const(1),
                    I32Sub,
                ]);
                self.code.switch(others, |code, other| {
                    code.op(&LocalGet(0)).support(Support::Dispatch(other + 1)).op(&Return);
                });
                self.code.end();
            }
        }
        self.code.boundary();
        self.code.ops(function);
        if chunk != 0 {
            self.code.ops([I32Const((chunk * CHUNK) as i32), I32Sub]);
        }
        let own = frames.functions.chunks(CHUNK).nth(chunk).unwrap_or_default();
        self.switch_of_calls(&Vec::from_iter(own.iter().map(|each| each.0)), |code, case| {
            let (func, resumable) = &own[case];
            for (&ty, place) in cx.module.signature(*func).params().iter().zip(&resumable.params) {
                match *place {
                    Some(place) => restore(code, memory, ty, place),
                    None => _ = code.op(&zero(ty)),
                }
            }
        });
    }

    /// Calls the one of `functions` whose number is on the stack, with the fuel in its global. Leaves
    /// the results in their globals, and pushes the new fuel. Cases that end alike share their ending.
    pub(super) fn switch_of_calls(
        &mut self,
        functions: &[Func],
        push_arguments: impl Fn(&mut Code, usize),
    ) {
        let (cx, done) = (self.cx, self.code.label());
        let mut endings: Vec<(&[ValType], bool, Label)> = Vec::new();
        self.code.switch(functions.len(), |code, case| {
            let func = functions[case];
            let (results, returns_fuel) =
                (cx.module.signature(func).results(), cx.plan(func).has_fuel_parameter());
            push_arguments(code, case);
            if returns_fuel {
                code.get(Fuel).ops(cx.plan(func).widens_fuel.then_some(I64ExtendI32U));
            }
            let known =
                endings.iter().find(|it| (it.0, it.1) == (results, returns_fuel)).map(|it| it.2);
            let ending =
                known.unwrap_or_else(|| endings.push_mut((results, returns_fuel, code.label())).2);
            code.call(func).br(ending);
        });
        for (results, returns_fuel, label) in endings {
            let fuel = returns_fuel.then_some(I32);
            self.code.place_with(
                label,
                &Vec::from_iter(results.iter().copied().chain(fuel)),
                false,
            );
            if returns_fuel {
                self.code.set(Fuel);
            }
            numbered(results)
                .into_iter()
                .rev()
                .for_each(|(ty, n)| _ = self.code.set(Result(ty, n)));
            self.code.br(done);
        }
        self.code.place(done).get(Fuel);
    }

    /// Pushes results from their globals.
    pub(super) fn push_results(&mut self, types: &[ValType]) {
        numbered(types).into_iter().for_each(|(ty, n)| _ = self.code.get(Result(ty, n)));
        forget(&mut self.code, types, Result);
    }
}
