//! Writes a function that can be unwound.
//!
//! ```text
//! block $exit
//!   block $leave
//!     block $stub ...            one for each save stub
//!       block $site ...          the hoisted blocks, and one for each site
//!         head: test fuel; if cold, save at the head or dispatch a resume
//!         the body; at each site, if unwinding: push the site's number, br $stub
//!     stubs: store live locals
//!   finish the frame; if a slow path lets it go on, resume it at once; else return "unwinding"
//! put back the linear stack and the depth; return
//! ```
//!
//! A poll saves its frame before the slow path is called, so no value is live across a call that
//! the original code did not have. Going on means calling itself, which deepens the engine's stack
//! until the depth limit unwinds it; that is cheaper than a loop around the whole body.

mod resume;
mod sites;

use anyhow::{Result, ensure};
use cowrt_abi::frame::Scan;
use wasm_encoder::{BlockType, Instruction, Instruction::*, ValType};

use super::code::{Body, Code};
use super::regions::Regions;
use crate::analysis::Analysed;
use crate::analysis::frame::Layout;
use crate::analysis::liveness::Liveness;
use crate::context::Context;
use crate::fuel;
use crate::input::Func;
use crate::ir::{Alloca, Function, Hint, Label, Local, Op};
use crate::planning::FunctionPlan;
use crate::symbols::{Global, Support, Symbols};
use crate::word::zero;

/// What the JavaScript API lets a function have, and so what every engine does.
const MAX_LOCALS: usize = 50_000;
const MAX_BODY_BYTES: usize = 7_654_321;

struct Emitter<'e, 'a> {
    cx: &'e Context<'a>,
    symbols: &'e Symbols,
    func: Func,
    plan: &'e FunctionPlan,
    function: &'e Function<'a>,
    liveness: &'e Liveness,
    layout: &'e Layout,
    scan: Scan,
    regions: Regions,
    code: Code,
    /// The fuel local, which follows the parameters.
    fuel: u32,
    exit: Label,
    leave: Label,
    stubs: Vec<Label>,
    /// Locals for results that no label can carry, by type and number, after all others.
    result_temps: Vec<(ValType, u32)>,
}

pub fn emit<'a>(cx: &Context<'a>, symbols: &Symbols, analysed: &Analysed<'a>) -> Result<Body> {
    let Analysed { func, function, liveness, layout, scan } = analysed;
    let mut code = Code::new(function.labels, cx.has_debug_info());
    let plan = cx.plan(*func);
    let mut emitter = Emitter {
        cx,
        symbols,
        func: *func,
        plan,
        function,
        liveness,
        layout,
        scan: *scan,
        regions: Regions::of(function, cx.attends_throws(*func), &mut code),
        fuel: function.params,
        exit: code.new_label(),
        leave: code.new_label(),
        stubs: layout.stubs.iter().map(|_| code.new_label()).collect(),
        result_temps: Vec::new(),
        code,
    };
    emitter.emit_function();

    let fuel = plan.fuel_in_global.then_some(ValType::I32);
    let own = function.locals[function.params as usize..].iter().copied();
    let locals: Vec<_> =
        fuel.into_iter().chain(own).chain(emitter.result_temps.iter().map(|t| t.0)).collect();
    let count = function.locals.len() + 1 + emitter.result_temps.len();
    ensure!(count <= MAX_LOCALS, "it would need {count} locals, and engines allow {MAX_LOCALS}");
    let mut body = emitter.code.finish(&locals);
    body.sites = vec![0; emitter.regions.regions[0].count as usize];
    for (op, offset) in &function.ops {
        if let &Op::Site(site) = op
            && function.site(site).saves()
        {
            body.sites[emitter.regions.numbers[site as usize] as usize] = *offset;
        }
    }
    let bytes = body.bytes.len();
    ensure!(
        bytes <= MAX_BODY_BYTES,
        "it would grow to {bytes} bytes, and engines allow {MAX_BODY_BYTES}"
    );
    Ok(body)
}

impl<'e> Emitter<'e, '_> {
    fn local(&self, local: Local) -> u32 {
        local + u32::from(local >= self.function.params)
    }

    fn results(&self) -> &'e [ValType] {
        self.cx.module.signature(self.func).results()
    }

    fn has_exit_code(&self) -> bool {
        self.plan.charge != 0 || self.function.entry_stack.is_some()
    }

    fn emit_function(&mut self) {
        if self.plan.fuel_in_global {
            self.code.ops([self.symbols.get(Global::Fuel), LocalSet(self.fuel)]);
        }
        if self.has_exit_code() {
            self.code.block(self.exit, self.symbols.block_type(self.results()));
        }
        let saves = self.regions.regions[0].count != 0;
        if saves {
            for &label in self.stubs.iter().chain([&self.leave]).rev() {
                self.code.block(label, BlockType::Result(ValType::I32));
            }
        }
        for (op, offset) in &self.function.ops {
            self.code.comes_from(*offset);
            self.emit_op(op);
        }
        self.code.comes_from(0);
        if saves {
            self.emit_stubs();
            self.emit_leave();
        }
        if self.has_exit_code() {
            self.code.end();
            if let Some(entry) = self.function.entry_stack {
                self.code.ops([
                    LocalGet(self.local(entry.pointer)),
                    self.symbols.set(Global::StackPointer),
                ]);
                self.code
                    .ops([LocalGet(self.local(entry.limit)), self.symbols.set(Global::StackLimit)]);
            }
            self.push_fuel_less_charge();
            self.hand_over_fuel();
        }
    }

    fn emit_op(&mut self, op: &Op) {
        let (fuel, symbols) = (self.fuel, self.symbols);
        match *op {
            Op::Nop | Op::CatchAll => {}
            Op::Plain(ref instruction, ..) => _ = self.code.op(instruction),
            Op::Get(local) => _ = self.code.op(&LocalGet(self.local(local))),
            Op::Set(local) => _ = self.code.op(&LocalSet(self.local(local))),
            Op::Tee(local) => _ = self.code.op(&LocalTee(self.local(local))),
            Op::Block(label) if self.regions.is_hoisted[label as usize] => {}
            Op::Block(label) => _ = self.code.block(label, BlockType::Empty),
            Op::Loop(label) => _ = self.code.loop_(label),
            Op::End(label) | Op::Approach(label) => self.code.close(label),
            Op::EndLoop(_) => _ = self.code.end(),
            Op::Br(label) => _ = self.code.br(label),
            Op::BrIf(label, hint) => _ = self.code.br_if(label, hint),
            Op::BrTable(ref labels) => _ = self.code.br_table(labels),
            Op::Return if self.has_exit_code() => _ = self.code.br(self.exit),
            Op::Return => self.return_with(LocalGet(fuel)),
            Op::Unreachable => _ = self.code.op(&Unreachable),
            Op::Site(site) => self.emit_site(site),
            Op::BackEdge(site, label) => {
                self.spend(-fuel::ONE_POLL);
                self.code.ops([I32Const(0), I32GeS]).br_if(label, Hint::None);
                self.save(site);
            }
            Op::Alloca(Alloca { slack, may_move, .. }) => {
                let word = self.cx.runtime().memory.word;
                if slack != 0 {
                    self.code.ops([word.constant(slack), word.add()]);
                }
                self.code.op(&symbols.call(if may_move {
                    Support::GrowStack
                } else {
                    Support::CheckStack
                }));
            }
            Op::StackRoom(0) => _ = self.code.op(&symbols.get(Global::StackPointer)),
            Op::StackRoom(bytes) => {
                let (word, pointer) =
                    (self.cx.runtime().memory.word, symbols.get(Global::StackPointer));
                self.code.ops([pointer.clone(), symbols.get(Global::StackLimit), word.sub()]);
                self.code.ops([word.constant(bytes), word.lt_u()]).if_(Hint::Unlikely);
                self.code.ops([
                    pointer.clone(),
                    word.constant(bytes),
                    symbols.call(Support::GrowStack),
                    Drop,
                ]);
                self.code.end().op(&pointer);
            }
            Op::BeginThrow => _ = self.code.ops([LocalGet(fuel), symbols.set(Global::SavedFuel)]),
            Op::BeginHandler => _ = self.code.ops([symbols.get(Global::SavedFuel), LocalSet(fuel)]),
            Op::Escape => self.return_unwinding(),
        }
    }

    /// Adds to fuel, and pushes the result.
    fn spend(&mut self, amount: i32) {
        self.code.op(&LocalGet(self.fuel));
        if amount != 0 {
            self.code.ops([I32Const(amount), I32Add, LocalTee(self.fuel)]);
        }
    }

    fn push_fuel_less_charge(&mut self) {
        self.code.op(&LocalGet(self.fuel));
        if self.plan.charge != 0 {
            self.code.ops([I32Const(self.plan.charge as i32), I32Sub]);
        }
    }

    /// Puts the fuel on top of the stack where this function's callers, and its own calls of
    /// itself, expect it.
    fn hand_over_fuel(&mut self) {
        if self.plan.fuel_in_global {
            self.code.op(&self.symbols.set(Global::Fuel));
        }
    }

    /// Returns the results on the stack, and this fuel.
    fn return_with(&mut self, fuel: Instruction) {
        self.code.op(&fuel);
        self.hand_over_fuel();
        self.code.op(&Return);
    }

    fn return_unwinding(&mut self) {
        self.code.ops(self.results().iter().map(|&ty| zero(ty)));
        self.return_with(I32Const(0));
    }

    /// The site's number stays on the stack from stub to stub.
    fn emit_stubs(&mut self) {
        let (memory, symbols) = (self.cx.runtime().memory, self.symbols);
        for (index, stub) in self.layout.stubs.iter().enumerate() {
            self.code.end();
            for &local in &stub.locals {
                let ty = self.function.locals[local as usize];
                let offset =
                    self.layout.offsets[local as usize].expect("a saved local has a place");
                if let Some(cell) = self.layout.staged_cell(ty, offset) {
                    self.code.ops([LocalGet(self.local(local)), symbols.set(Global::Saving(cell))]);
                    continue;
                }
                self.code.ops([symbols.get(Global::Cursor), LocalGet(self.local(local))]);
                if let ValType::Ref(ty) = ty {
                    self.code.op(&symbols.call(Support::Stash(ty)));
                }
                self.code.op(&memory.store(ty, offset.into()));
            }
            if stub.parent.unwrap_or(self.stubs.len()) != index + 1 {
                self.code.br(stub.parent.map_or(self.leave, |parent| self.stubs[parent]));
            }
        }
        self.code.end();
    }

    fn emit_leave(&mut self) {
        let number = self.symbols.resumable.index(&self.func);
        self.code.ops([
            LocalGet(self.fuel),
            I32Const(number as i32),
            I32Const((self.layout.bytes | self.scan as u32) as i32),
        ]);
        self.code.op(&self.symbols.call(if self.layout.staged {
            Support::LeaveStaged
        } else {
            Support::Leave
        }));
        if self.plan.charge == 0 {
            self.code.op(&Drop);
        } else {
            self.code.if_(Hint::None);
            self.code.ops(self.cx.module.signature(self.func).params().iter().map(|&ty| zero(ty)));
            self.code.op(&I32Const(fuel::RESUMING));
            self.hand_over_fuel();
            self.code.ops([Call(self.symbols.function(self.func)), Return]).end();
        }
        self.return_unwinding();
    }
}
