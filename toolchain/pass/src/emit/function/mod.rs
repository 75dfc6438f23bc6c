//! Writes a function. One that can be unwound has this shape:
//!
//! ```text
//! head:   test fuel; if cold, save at the head or dispatch a resume
//! body:   at each site, if unwinding: push the site's number, and branch to its stub
//! stubs:  store the live locals
//! leave:  finish the frame; if a slow path lets it go on, return what its resumption does
//! exit:   take back the charge; return
//! ```
//!
//! A poll saves its frame before the slow path is called, so no value is live across a call that
//! the original code did not have. Going on deepens the engine's stack until the depth limit unwinds
//! it; that is cheaper than a loop around the whole body.

mod control;
mod regions;
mod resume;
mod sites;
mod unroll;

use anyhow::{Result, ensure};
use cowrt_abi::frame::{SIZE_BITS, Scan};
use wasm_encoder::{FuncType, Instruction::*, RefType, ValType};

use super::code::{Body, Code, Label};
use super::frame::{Layout, Place};
use super::locals::{Local, Locals};
use super::schedule::{Step, schedule};
use crate::context::Context;
use crate::fuel;
use crate::ir::{BlockId, Cfg, Definitions, Function, Inst, Op, Transfer, Value};
use crate::plan::Role;
use crate::planning::FunctionPlan;
use crate::symbols::{Func, Global, Symbol};
use regions::Regions;

/// What the JavaScript API lets a function have, and so what every engine does.
const MAX_LOCALS: usize = 50_000;

/// What others need to know of a function that saves frames.
#[derive(Default)]
pub struct Resumable {
    pub frame_bytes: u32,
    /// The depth that it adds to fuel, or 0.
    pub charge: u32,
    /// Where the frame has each parameter. They are resumed as arguments, so an engine sees that
    /// they are the same in both ways to a site.
    pub params: Vec<Option<Place>>,
    /// The type and the offset of each reference in the frame.
    pub handles: Vec<(RefType, u32)>,
    /// The offset in the input of each site, by the number that its frames carry.
    pub sites: Vec<u32>,
}

struct Emitter<'e, 'a> {
    cx: &'e Context<'a>,
    func: Func,
    plan: &'e FunctionPlan,
    function: &'e Function<'a>,
    definitions: &'e Definitions<'e, 'a>,
    cfg: &'e Cfg,
    locals: &'e Locals,
    layout: &'e Layout,
    regions: &'e Regions,
    code: Code,
    /// The fuel local, which follows the parameters.
    fuel: u32,
    /// The depth that its frame may take on an engine's stack, and how much of that it adds to fuel.
    depth: u32,
    charge: u32,
    /// Where a forward branch to each block goes.
    labels: Vec<Label>,
    /// For each loop: its start, and where a branch back goes.
    loops: Vec<[Label; 2]>,
    /// Where each site resumes, and the number of the next to be written.
    site_labels: Vec<Label>,
    next_site: usize,
    stubs: Vec<Label>,
    leave: Label,
    /// The code that all returns share, if that is shorter.
    exit: Option<Label>,
}

/// A function's type in the output.
pub fn signature_of(cx: &Context, func: Func) -> FuncType {
    let signature = cx.module.signature(func);
    let fuel = cx.plan(func).has_fuel_parameter().then_some(ValType::I32);
    let param = fuel.map(|ty| if cx.plan(func).widens_fuel { ValType::I64 } else { ty });
    let with = |types: &[ValType], fuel| types.iter().copied().chain(fuel).collect::<Vec<_>>();
    FuncType::new(with(signature.params(), param), with(signature.results(), fuel))
}

/// How many locals a function must save to have its frame staged. The copy would show in one that is saved whenever a
/// goroutine blocks, so that must be large. In Rust, companions make a frame about twice as large.
fn least_staged(cx: &Context, func: Func, function: &Function) -> usize {
    const MANY: usize = 10;
    let is_library = |func| cx.module.role(func) == Role::Library || cx.plan(func).is_runtime;
    let mut callees = function.calls().filter_map(|(call, _)| call.function());
    if !cx.planning.stages {
        usize::MAX
    } else if is_library(func) || callees.any(|it| is_library(it) && cx.plan(it).blocks) {
        if cx.module.is_rust { 2 * MANY } else { MANY }
    } else {
        1
    }
}

pub fn emit<'a>(
    cx: &Context<'a>,
    func: Func,
    function: &Function<'a>,
    scan: Scan,
) -> Result<(Body, Option<Resumable>)> {
    let (cfg, definitions, plan) = (Cfg::of(function), Definitions::of(function), cx.plan(func));
    let steps = schedule(&definitions);
    let is_scanned = scan != Scan::Published && cx.numbers.is_known();
    let values = is_scanned.then(|| cx.numbers.values(func, &definitions));
    let is_number = |value| values.as_ref().is_some_and(|values| values.is_number(value));
    let locals = Locals::allocate(&definitions, &cfg, &steps, is_number);
    let count = locals.types.len() + 1;
    ensure!(count <= MAX_LOCALS, "it would need {count} locals, and engines allow {MAX_LOCALS}");
    let layout = Layout::of(&locals, cx.word(), least_staged(cx, func, function));
    ensure!(
        layout.bytes <= SIZE_BITS,
        "it would save {} bytes, and a frame holds {SIZE_BITS}",
        layout.bytes
    );
    let regions = Regions::of(function, &cfg, &steps);
    let cells = locals.types.iter().map(|&ty| crate::word::cells(ty)).sum();
    let depth = fuel::charge(cells, steps.iter().map(Vec::len).sum::<usize>() as u32);
    let is_charged =
        plan.effects.suspends && plan.recursive || plan.polls && depth >= fuel::LEAST_CHARGE;
    let returns = function.blocks.iter().filter(|it| matches!(it.exit.transfer, Transfer::Return));
    let mut code = Code::new(cx.has_debug_info());
    let mut emitter = Emitter {
        cx,
        func,
        plan,
        function,
        definitions: &definitions,
        cfg: &cfg,
        locals: &locals,
        layout: &layout,
        regions: &regions,
        fuel: function.params().len() as u32 + u32::from(plan.widens_fuel),
        depth,
        charge: if is_charged { depth } else { 0 },
        labels: function.blocks.iter().map(|_| code.label()).collect(),
        loops: cfg.loops.iter().map(|_| [code.label(), code.label()]).collect(),
        site_labels: regions.sites.iter().map(|_| code.label()).collect(),
        next_site: 0,
        stubs: layout.stubs.iter().map(|_| code.label()).collect(),
        leave: code.label(),
        exit: (is_charged && returns.count() > 2).then(|| code.label()),
        code,
    };
    let falls = emitter.emit_function(&steps, scan);
    let resumable = (!regions.sites.is_empty()).then(|| emitter.resumable());
    let fuel =
        (plan.effects.unwinds() && plan.fuel_in_global || plan.widens_fuel).then_some(ValType::I32);
    let own = locals.types[function.params().len()..].iter().copied();
    Ok((emitter.code.finish(&Vec::from_iter(fuel.into_iter().chain(own)), falls), resumable))
}

impl Emitter<'_, '_> {
    fn index(&self, local: Local) -> u32 {
        let params = self.function.params().len() as u32;
        local
            + if self.plan.effects.unwinds() && local >= params {
                self.fuel + 1 - params
            } else {
                0
            }
    }

    fn local(&self, value: Value) -> u32 {
        self.index(self.locals.of(value))
    }

    fn push(&mut self, value: Value) {
        match self.definitions.inst(value).filter(|inst| inst.is_constant()).and_then(Inst::wasm) {
            Some(constant) => self.code.op(constant),
            None => self.code.op(&LocalGet(self.local(value))),
        };
    }

    /// Returns whether control falls off the end, with the results.
    fn emit_function(&mut self, steps: &[Vec<Step>], scan: Scan) -> bool {
        if self.plan.effects.unwinds() && self.plan.fuel_in_global {
            self.code.get(Global::Fuel).op(&LocalSet(self.fuel));
        } else if self.plan.widens_fuel {
            self.code.ops([LocalGet(self.fuel - 1), I32WrapI64, LocalSet(self.fuel)]);
        }
        let mut falls = false;
        for id in 0..steps.len() {
            self.begin_block(id);
            if let Some(each) = self.cfg.loop_at(id) {
                self.unroll(each, steps);
            }
            self.emit_steps(id, &steps[id]);
            falls = self.emit_exit(id);
            self.end_loops(id);
        }
        self.code.comes_from(0);
        if !self.regions.sites.is_empty() {
            self.emit_stubs();
            self.emit_leave(scan);
            falls = true;
        }
        if let Some(exit) = self.exit {
            self.code.op(&Return).place_with(exit, &self.function.results, false);
            self.push_fuel_less_charge();
            self.hand_over_fuel();
            falls = true;
        }
        falls
    }

    fn emit_steps(&mut self, id: BlockId, mut steps: &[Step]) {
        let block = &self.function.blocks[id];
        let is_copy = |number: usize| matches!(block.insts[number].op, Op::Copy);
        while let Some((&step, rest)) = steps.split_first() {
            steps = rest;
            match (step, rest) {
                (Step::Get(from), &[Step::Inst(number), Step::Set(to), ..])
                    if is_copy(number) && self.locals.of(from) == self.locals.of(to) =>
                {
                    steps = &rest[2..]
                }
                (Step::Statement(number), _) => {
                    self.code.boundary();
                    let offset = block.insts.get(number).map_or(block.exit.offset, |it| it.offset);
                    self.code.comes_from(offset);
                }
                (Step::Constant(value) | Step::Get(value), _) => self.push(value),
                (Step::Set(value), _) => _ = self.code.op(&LocalSet(self.local(value))),
                (Step::Tee(value), _) => _ = self.code.op(&LocalTee(self.local(value))),
                (Step::Drop, _) => _ = self.code.op(&Drop),
                (Step::Inst(number), _) => steps = &rest[self.emit_inst(id, number)..],
            }
        }
    }

    /// Returns how many of the next steps it has done too.
    fn emit_inst(&mut self, id: BlockId, number: usize) -> usize {
        let inst = &self.function.blocks[id].insts[number];
        self.code.comes_from(inst.offset);
        match &inst.op {
            Op::Wasm(instruction) => _ = self.code.op(instruction),
            Op::Copy => {}
            &Op::GetGlobal(global) => _ = self.code.get(global),
            &Op::SetGlobal(global) => _ = self.code.set(global),
            &Op::RefFunc(func) => _ = self.code.with(RefFunc(0), Symbol::Reference(func)),
            Op::Call(call) => return self.emit_call(id, number, call),
            &Op::Poll(poll) => self.emit_poll(id, poll),
            Op::Handler | Op::Also(_) => unreachable!("it has been replaced"),
        }
        0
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
        if self.charge != 0 {
            self.code.ops([I32Const(self.charge as i32), I32Sub]);
        }
    }

    /// Puts the fuel on top of the stack where this function's callers expect it.
    fn hand_over_fuel(&mut self) {
        if self.plan.fuel_in_global {
            self.code.set(Global::Fuel);
        }
    }

    /// Pushes results that say "unwinding".
    fn push_unwinding(&mut self) {
        self.code
            .ops(self.function.results.iter().map(|&ty| crate::word::zero(ty)))
            .op(&I32Const(0));
        self.hand_over_fuel();
    }

    fn resumable(&self) -> Resumable {
        let place = |local: Local| self.layout.place(local, self.locals.types[local as usize]);
        let (restored, locals) = (self.restored_in(0), (0..).zip(&self.locals.types));
        let passed = |(local, ty): (Local, &ValType)| {
            place(local).filter(|_| !ty.is_reference() && restored.contains(&local))
        };
        let handle = |(local, &ty)| match (ty, place(local)?) {
            (ValType::Ref(ty), Place::Memory(offset)) => Some((ty, offset)),
            _ => None,
        };
        let mut sites = vec![0; self.regions.sites.len()];
        self.regions.sites.iter().for_each(|site| sites[site.number as usize] = site.offset);
        Resumable {
            frame_bytes: self.layout.bytes,
            charge: self.charge,
            params: locals.clone().take(self.function.params().len()).map(passed).collect(),
            handles: locals.filter_map(handle).collect(),
            sites,
        }
    }
}
