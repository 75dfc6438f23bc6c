//! Calls and polls: the hot path's share of each site, which is one test, and the saving of its frame.

use cowrt_abi::frame::{self, Scan};
use wasm_encoder::{Instruction::*, ValType};

use super::Emitter;
use super::regions::Site;
use crate::emit::code::Label;
use crate::emit::frame::Place;
use crate::emit::support::forget;
use crate::fuel;
use crate::ir::{BlockId, Call, Callee, Hint, LoopId, Op, Poll, Transfer};
use crate::symbols::{Global, Support, Symbol};

impl Emitter<'_, '_> {
    fn take_site(&mut self) -> usize {
        self.next_site += 1;
        self.next_site - 1
    }

    /// Whether its saved frames must be resumed even to let an exception through: it may catch the
    /// exception, or have references in the side tables to release.
    pub(super) fn attends_throws(&self) -> bool {
        let survey = self.cx.survey(self.func);
        self.cx.planning.has_exceptions && (survey.has_exceptions || survey.holds_references)
    }

    /// Pushes the site's number, with its flag if it is torn, and gives the label to take it to.
    pub(super) fn begin_save(&mut self, site: usize) -> Label {
        let Site { number, torn, .. } = self.regions.sites[site];
        self.code.op(&I32Const((number | if torn { frame::TORN } else { 0 }) as i32));
        self.layout.first_stub[site].map_or(self.leave, |stub| self.stubs[stub])
    }

    fn save(&mut self, site: usize) {
        let stub = self.begin_save(site);
        self.code.br(stub);
    }

    pub(super) fn emit_poll(&mut self, block: BlockId, poll: Poll) {
        let site = self.take_site();
        match poll {
            Poll::Entry => self.emit_head(0, Some(site)),
            Poll::Loop => {
                if let Some(region) =
                    self.cfg.loop_of[block].and_then(|each| self.regions.region_of[each])
                {
                    self.emit_head(region, Some(site));
                }
            }
            Poll::Called => {
                self.spend(-fuel::ONE_POLL);
                self.code.ops([I32Const(0), I32GeS]).br_if(self.site_labels[site], Hint::Likely);
                self.save(site);
                self.code.place(self.site_labels[site]);
            }
        }
    }

    pub(super) fn emit_back_edge_poll(&mut self, each: LoopId, site: usize) {
        self.code.comes_from(self.regions.sites[site].offset);
        self.spend(-fuel::ONE_POLL);
        self.code.ops([I32Const(0), I32GeS]).br_if(self.loops[each][0], Hint::None);
        self.save(site);
    }

    fn call(&mut self, callee: &Callee, is_tail: bool) {
        let call = if is_tail { ReturnCall(0) } else { wasm_encoder::Instruction::Call(0) };
        match callee {
            &Callee::Function(func) => self.code.with(call, Symbol::Function(func)),
            Callee::Support(support) => self.code.with(call, Symbol::Support(support.clone())),
            &Callee::Indirect { ty, table } => {
                self.code.call_indirect(&self.cx.module.types[ty as usize], table, is_tail)
            }
        };
    }

    /// Leaves the results and the new fuel on the stack.
    fn call_with_fuel(&mut self, callee: &Callee) {
        self.code.op(&LocalGet(self.fuel));
        match *callee {
            // The intrinsic that starts an unwinding.
            Callee::Function(func) if self.cx.module.intrinsic(func).is_some() => {
                self.code.set(Global::SavedFuel).ops([self.cx.word().constant(0), I32Const(0)]);
            }
            Callee::Function(func) if !self.cx.plan(func).fuel_in_global => {
                self.code.ops(self.cx.plan(func).widens_fuel.then_some(I64ExtendI32U));
                self.call(callee, false)
            }
            Callee::Support(_) => self.call(callee, false),
            _ => {
                self.code.set(Global::Fuel);
                self.call(callee, false);
                self.code.get(Global::Fuel);
            }
        }
    }

    pub(super) fn emit_tail_call(&mut self, call: &Call, native: bool) {
        if native {
            if self.plan.effects.unwinds() {
                self.push_fuel_less_charge();
                self.code.set(Global::Fuel);
            }
            self.call(&call.callee, true);
        } else {
            self.call_with_fuel(&call.callee);
            self.hand_over_fuel();
            self.code.op(&Return);
        }
    }

    /// Returns how many of the next steps it has done too: it drops a result that no label takes.
    pub(super) fn emit_call(&mut self, id: BlockId, number: usize, call: &Call) -> usize {
        let (block, fuel) = (&self.function.blocks[id], self.fuel);
        if !call.effects.unwinds() {
            self.call(&call.callee, false);
            return 0;
        }
        self.call_with_fuel(&call.callee);
        let is_last = number + 1 == block.insts.len();
        let catches = is_last && matches!(block.exit.transfer, Transfer::Catch);
        if !call.effects.suspends {
            self.code.op(&LocalTee(fuel));
            self.if_unwinding(None, catches.then_some(id));
            return 0;
        }
        let site = self.take_site();
        let (label, types) = (self.site_labels[site], &self.regions.sites[site].types);
        let drops = usize::from(types.len() < block.insts[number].results.len());
        // A resume that may bring an exception lands before the test, which it then fails.
        if self.attends_throws() {
            self.code.op(&LocalSet(fuel)).ops((0..drops).map(|_| Drop));
            forget(self.code.place_with(label, types, true), types, Global::Result);
            self.code.op(&LocalGet(fuel));
            self.if_unwinding(Some(site), catches.then_some(id));
        } else {
            self.code.op(&LocalTee(fuel)).br_if(label, Hint::Likely);
            self.save(site);
            forget(self.code.place_with(label, types, false), types, Global::Result);
        }
        drops
    }

    /// Tests the fuel on the stack. An exception goes to the handler of the block that `catches`.
    fn if_unwinding(&mut self, site: Option<usize>, catches: Option<BlockId>) {
        self.code.op(&I32Eqz).if_(Hint::Unlikely);
        match (site, catches) {
            (Some(site), None) => self.save(site),
            (Some(site), Some(_)) => {
                self.code.get(Global::Thrown).op(&I32Eqz).if_(Hint::None);
                self.save(site);
                self.code.end();
            }
            (None, None) => {
                self.push_unwinding();
                self.code.op(&Return);
            }
            (None, Some(_)) => {}
        }
        if let Some(id) = catches {
            self.code.get(Global::SavedFuel).op(&LocalSet(self.fuel));
            self.take_edge(id, &self.function.blocks[id].exit.edges[1], false);
        }
        self.code.end();
    }

    /// The site's number stays on the stack from stub to stub.
    pub(super) fn emit_stubs(&mut self) {
        let (memory, mut falls) = (self.cx.runtime().memory, false);
        for (index, stub) in self.layout.stubs.iter().enumerate() {
            self.code.place_with(self.stubs[index], &[ValType::I32], falls);
            for &local in &stub.locals {
                let (ty, get) = (self.locals.types[local as usize], LocalGet(self.index(local)));
                match self.layout.place(local, ty).expect("a saved local has a place") {
                    Place::Staged(cell) => self.code.op(&get).set(Global::Saving(cell)),
                    Place::Memory(offset) => {
                        self.code.get(Global::Cursor).op(&get);
                        if let ValType::Ref(ty) = ty {
                            self.code.support(Support::Stash(ty));
                        }
                        self.code.op(&memory.store(ty, offset.into()))
                    }
                };
            }
            falls = stub.parent.unwrap_or(self.stubs.len()) == index + 1;
            if !falls {
                self.code.br(stub.parent.map_or(self.leave, |parent| self.stubs[parent]));
            }
        }
        self.code.place_with(self.leave, &[ValType::I32], falls);
    }

    /// Leaves the function's results on the stack.
    pub(super) fn emit_leave(&mut self, scan: Scan) {
        let switches = self.cx.module.is_rust && self.plan.polls && !self.plan.is_quiet;
        let flags = [
            (self.layout.staged, frame::STAGED),
            (self.attends_throws(), frame::ATTENDS_THROWS),
            (switches, frame::SWITCHES),
        ];
        let flags =
            flags.into_iter().filter(|flag| flag.0).fold(scan as u32, |all, flag| all | flag.1);
        self.code.op(&LocalGet(self.fuel)).with(I32Const(0), Symbol::FrameNumber(self.func));
        if let words @ 1.. = self.layout.number_bytes / self.cx.word().bytes() as u32 {
            let words = words.min(u32::MAX >> frame::NUMBERS_SHIFT);
            self.code.ops([I32Const((words << frame::NUMBERS_SHIFT) as i32), I32Or]);
        }
        self.code
            .op(&I32Const((self.layout.bytes | flags | self.depth << frame::DEPTH_SHIFT) as i32));
        if self.function.insts().any(|inst| matches!(inst.op, Op::Poll(_))) {
            let (results, fuel_in_global) =
                (self.function.results[..].into(), self.plan.fuel_in_global);
            self.code.support(Support::Pause { results, fuel_in_global });
        } else {
            self.code.support(Support::Leave).op(&Drop);
            self.push_unwinding();
        }
    }
}
