//! How word-sized values flow between webs: each assignment as a signed sum of terms.

mod walk;

use wasm_encoder::ValType;

use crate::analysis::liveness::Web;
use crate::ir::Local;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sign {
    Plus = 0,
    Minus = 1,
}

impl Sign {
    pub fn times(self, other: Sign) -> Sign {
        if self == other { Sign::Plus } else { Sign::Minus }
    }
}

#[derive(Clone, Copy)]
pub enum Source {
    /// A load, a call's result or the like.
    Fresh,
    /// The word that a load of part of one ends in.
    LastWord,
    /// A local's value, or a `select`'s result, which is a web without a local.
    Read(Web),
}

#[derive(Clone, Copy)]
pub struct Term {
    pub source: Source,
    pub sign: Sign,
    /// The op that pushed it.
    pub op: usize,
    pub local: Option<Local>,
    /// That local is assigned between the push and the sum's own assignment.
    pub overwritten: bool,
    /// Known once the value is used.
    ty: Option<ValType>,
}

impl Term {
    pub fn ty(&self) -> ValType {
        self.ty.expect("a term that reaches a local has a type")
    }
}

/// An assignment or a `select`.
pub struct Definition {
    pub op: usize,
    pub web: Web,
    /// None for a `select`.
    pub local: Option<Local>,
    /// The second is empty but for a `select`.
    pub arms: [Vec<Term>; 2],
    /// Counts the times that the operand stack has been empty.
    pub statement: usize,
}

impl Definition {
    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        self.arms.iter().flatten()
    }
}

#[derive(Clone, Default)]
struct Facts {
    definitions: Vec<usize>,
    readers: Vec<(Web, Sign)>,
    parameter: bool,
    has_origin: bool,
    derived: bool,
    /// By sign: whether it can reach a use as a pointer with that sign.
    matters: [bool; 2],
}

pub struct Flow {
    /// In program order.
    pub definitions: Vec<Definition>,
    webs: Vec<Facts>,
}

impl Flow {
    fn facts(&self, web: Web) -> &Facts {
        &self.webs[web as usize]
    }

    pub fn definitions_of(&self, web: Web) -> impl Iterator<Item = &Definition> {
        self.facts(web).definitions.iter().map(|&index| &self.definitions[index])
    }

    /// The webs whose definitions have this one as a term, with its sign there.
    pub fn readers_of(&self, web: Web) -> impl Iterator<Item = (Web, Sign)> {
        self.facts(web).readers.iter().copied()
    }

    pub fn is_parameter(&self, web: Web) -> bool {
        self.facts(web).parameter
    }

    pub fn has_origin(&self, web: Web) -> bool {
        self.facts(web).has_origin
    }

    pub fn is_derived(&self, web: Web) -> bool {
        self.facts(web).derived
    }

    pub fn matters_as(&self, web: Web, sign: Sign) -> bool {
        self.facts(web).matters[sign as usize]
    }

    pub fn matters(&self, web: Web) -> bool {
        self.facts(web).matters.contains(&true)
    }

    /// Sets a fact of the seeds and of all that is computed from them.
    fn spread(&mut self, mut pending: Vec<Web>, fact: fn(&mut Facts) -> &mut bool) {
        while let Some(web) = pending.pop() {
            if !std::mem::replace(fact(&mut self.webs[web as usize]), true) {
                pending.extend(self.readers_of(web).map(|(reader, _)| reader));
            }
        }
    }
}
