//! The hot path's share of each site: one test.

use wasm_encoder::{Instruction::*, ValType};

use super::Emitter;
use crate::emit::support::forget;
use crate::fuel;
use crate::ir::{Call, Callee, Hint, Kind, Label, SiteId};
use crate::symbols::{Global, numbered};

impl Emitter<'_, '_> {
    pub(super) fn emit_site(&mut self, site: SiteId) {
        match &self.function.site(site).kind {
            &Kind::Head { checks } => self.emit_head(site, checks),
            Kind::LoopEntry => self.code.close(self.regions.labels[site as usize]),
            Kind::Poll => {
                self.spend(-fuel::ONE_POLL);
                self.code.ops([I32Const(0), I32LtS]);
                self.save_if(site);
            }
            Kind::Call(call) if call.tail => self.emit_tail_call(call),
            Kind::Call(call) => self.emit_call(site, call),
        }
    }

    /// Pushes the site's number, and gives the label to take it to.
    pub(super) fn begin_save(&mut self, site: SiteId) -> Label {
        self.code.op(&I32Const(self.regions.numbers[site as usize] as i32));
        self.layout.first_stub[site as usize].map_or(self.leave, |stub| self.stubs[stub])
    }

    pub(super) fn save(&mut self, site: SiteId) {
        let stub = self.begin_save(site);
        self.code.br(stub);
    }

    /// A hint takes five bytes, and shows in the time only of a small function.
    fn unwinding_hint(&self) -> Hint {
        if self.layout.staged { Hint::None } else { Hint::Unlikely }
    }

    /// Saves at the site if the condition on the stack holds, then places its label.
    ///
    /// Cranelift lays out the second arm of a branch first, so this is an `if`, though a `br_if` to
    /// the label would be shorter: with that, the hot path would jump over the save stubs.
    fn save_if(&mut self, site: SiteId) {
        self.code.if_(self.unwinding_hint());
        self.save(site);
        self.code.end().close(self.regions.labels[site as usize]);
    }

    /// Leaves the results and the new fuel on the stack.
    fn call_with_fuel(&mut self, call: &Call) {
        let (fuel, symbols) = (self.fuel, self.symbols);
        match &call.callee {
            &Callee::FuelInLocal(function) => self.code.ops([LocalGet(fuel), Call(function)]),
            Callee::FuelInGlobal(instruction) => {
                self.code.ops([LocalGet(fuel), symbols.set(Global::Fuel)]);
                self.code.op(instruction).op(&symbols.get(Global::Fuel))
            }
            Callee::Suspend => {
                self.code.ops([LocalGet(fuel), symbols.set(Global::SavedFuel)]);
                self.code.ops([self.cx.runtime().memory.word.constant(0), I32Const(0)])
            }
        };
    }

    fn emit_tail_call(&mut self, call: &Call) {
        if let Callee::FuelInGlobal(instruction @ (ReturnCall(_) | ReturnCallIndirect { .. })) =
            &call.callee
        {
            self.push_fuel_less_charge();
            self.code.op(&self.symbols.set(Global::Fuel)).op(instruction);
        } else {
            self.call_with_fuel(call);
            self.hand_over_fuel();
            self.code.op(&Return);
        }
    }

    fn emit_call(&mut self, site: SiteId, call: &Call) {
        let (fuel, saves) = (self.fuel, call.effects.suspends);
        let temps = if saves { self.result_temps_of(call) } else { Vec::new() };
        self.call_with_fuel(call);
        if temps.is_empty() && saves && !self.cx.attends_throws(self.func) {
            self.code.ops([LocalTee(fuel), I32Eqz]);
            return self.save_if(site);
        }
        // Here a resume lands before the test, which it fails if the callee threw.
        self.code.op(&LocalSet(fuel)).ops(temps.iter().rev().map(|&temp| LocalSet(temp)));
        if saves {
            self.code.end().ops(forget(self.symbols, &call.results, Global::Result));
        }
        self.code.ops([LocalGet(fuel), I32Eqz]);
        self.code.if_(self.unwinding_hint());
        match (call.handler, saves) {
            (Some(handler), true) => {
                self.code.op(&self.symbols.get(Global::Thrown)).br_if(handler, Hint::None);
                self.save(site);
            }
            (Some(handler), false) => _ = self.code.br(handler),
            (None, true) => self.save(site),
            (None, false) => self.return_unwinding(),
        }
        self.code.end().ops(temps.into_iter().map(LocalGet));
    }

    /// The locals that take a call's results past its label, which can carry only an `i32`.
    pub(super) fn result_temps_of(&mut self, call: &Call) -> Vec<u32> {
        if call.results == [ValType::I32] {
            return Vec::new();
        }
        let first = self.function.locals.len() + 1;
        let temp = |result| {
            let known = self.result_temps.iter().position(|&temp| temp == result);
            let index = known.unwrap_or_else(|| {
                self.result_temps.push(result);
                self.result_temps.len() - 1
            });
            (first + index) as u32
        };
        numbered(&call.results).into_iter().map(temp).collect()
    }
}
