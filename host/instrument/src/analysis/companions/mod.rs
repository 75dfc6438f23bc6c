//! Companion locals: keep an object alive when an optimiser has left only a pointer outside it.
//!
//! For `a[i - k]` LLVM may compute `a - 4k` once and drop `a`. So values are followed from their
//! *origins* (parameters, loads, call results) through sums, masks, selects and copies. A web that
//! comes of such arithmetic is *derived*. If it is live at a site, it gets a companion for each of
//! its origins, which is copied or zeroed wherever the web is assigned and saved wherever it is.
//!
//! Signs keep the number down. A value matters only if it can reach an address, a store, a call or
//! a result; and there an origin can be the pointer only if it has been negated an even number of
//! times. So `end - begin` keeps nothing of `begin`, unless it is subtracted in its turn.
//!
//! A second round is for pointers that are cut into [`pieces`].

mod flow;
mod pieces;

use std::collections::{HashMap, HashSet};

use wasm_encoder::{Instruction, ValType};

use super::liveness::{Liveness, Web};
use crate::ir::{Function, Local, Op};
use crate::word::{self, Memory};
use flow::{Definition, Flow, Sign, Source, Term};
pub use pieces::may_misalign;

/// A way in which a pointer gets lost.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hiding {
    Sums,
    Pieces,
}

/// Where a value that may be a pointer came from, its type, and its sign in a derived value.
type Origin = ((Root, ValType), Sign);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Root {
    /// The result of the op at this index.
    Op(usize),
    /// The word that the load at this index ends in.
    LastWord(usize),
    /// A web that is not derived, or the entry value of a parameter whose web is.
    Web(Web),
}

/// Adds companions. Returns whether there were any, and so whether `liveness` is out of date.
/// `is_stack` tells the instructions whose results are addresses on the linear stack.
pub fn add(
    function: &mut Function,
    liveness: &Liveness,
    memory: Memory,
    hiding: Hiding,
    is_stack: impl Fn(&Instruction) -> bool,
) -> bool {
    let flow = Flow::of(function, liveness, memory, hiding, is_stack);
    let origins = find_origins(function, liveness, &flow);
    if origins.is_empty() {
        return false;
    }
    let mut writer = Writer {
        function,
        memory,
        flow: &flow,
        origins: &origins,
        companions: HashMap::new(),
        temps: HashMap::new(),
        statement: (0, 0),
        select_temps: HashMap::new(),
        insertions: Vec::new(),
    };
    writer.write(liveness);
    let insertions = writer.insertions;
    function.insert(insertions);
    true
}

/// The origins of each derived web that is live at a site, and of those that it is computed from.
fn find_origins(
    function: &Function,
    liveness: &Liveness,
    flow: &Flow,
) -> HashMap<Web, Vec<Origin>> {
    let sites = function.sites.iter().zip(&liveness.at_site).filter(|(site, _)| site.saves());
    let mut pending: Vec<Web> = sites.flat_map(|(_, live)| live).map(|&(_, web)| web).collect();
    // The companions of an earlier round belong to no web.
    pending.retain(|&web| (web as usize) < liveness.web_limit());
    let parameters: HashMap<Web, ValType> = (0..function.params)
        .map(|param| (liveness.web_at_entry(param), function.locals[param as usize]))
        .collect();
    let mut wanted = HashSet::new();
    let mut found: Vec<(Web, Origin)> = Vec::new();
    while let Some(web) = pending.pop() {
        if !(flow.is_derived(web) && flow.matters(web) && wanted.insert(web)) {
            continue;
        }
        if flow.is_parameter(web) {
            found.push((web, ((Root::Web(web), parameters[&web]), Sign::Plus)));
        }
        for term in flow.definitions_of(web).flat_map(Definition::terms) {
            match term.source {
                Source::Read(source) if flow.is_derived(source) => pending.push(source),
                _ => found.extend(own_origin(flow, term).map(|origin| (web, origin))),
            }
        }
    }
    let mut origins: HashMap<Web, Vec<Origin>> = HashMap::new();
    let mut known = HashSet::new();
    while let Some((web, (root, sign))) = found.pop() {
        if wanted.contains(&web) && flow.matters_as(web, sign) && known.insert((web, root, sign)) {
            origins.entry(web).or_default().push((root, sign));
            found.extend(flow.readers_of(web).map(|(reader, by)| (reader, (root, sign.times(by)))));
        }
    }
    origins
}

/// The origin that a term is by itself, unless it reads a derived web or one that holds no pointer.
fn own_origin(flow: &Flow, term: &Term) -> Option<Origin> {
    let root = match term.source {
        Source::Fresh => Root::Op(term.op),
        Source::LastWord => Root::LastWord(term.op),
        Source::Read(web) if !flow.is_derived(web) && flow.has_origin(web) => Root::Web(web),
        Source::Read(_) => return None,
    };
    Some(((root, term.ty()), term.sign))
}

struct Writer<'w, 'a> {
    function: &'w mut Function<'a>,
    memory: Memory,
    flow: &'w Flow,
    origins: &'w HashMap<Web, Vec<Origin>>,
    /// The nth companion of whichever web a local holds.
    companions: HashMap<(Local, usize, ValType), Local>,
    /// Locals that live within one statement.
    temps: HashMap<(usize, ValType), Local>,
    /// The current statement, and how many of `temps` it has used.
    statement: (usize, usize),
    /// The nth companion of a `select`'s result.
    select_temps: HashMap<(usize, usize), Local>,
    insertions: Vec<(usize, Op<'a>)>,
}

impl<'a> Writer<'_, 'a> {
    fn write(&mut self, liveness: &Liveness) {
        for param in 0..self.function.params {
            let web = liveness.web_at_entry(param);
            let mut origins = self.origins.get(&web).into_iter().flatten();
            let ty = self.function.locals[param as usize];
            if let Some(n) = origins.position(|&it| it == ((Root::Web(web), ty), Sign::Plus)) {
                let companion = self.companion(param, n, ty);
                self.insertions.extend([(1, Op::Get(param)), (1, Op::Set(companion))]);
            }
        }
        // What follows an op goes before what precedes the next.
        let mut copies = Vec::new();
        for definition in &self.flow.definitions {
            if let Some(origins) = self.origins.get(&definition.web) {
                let ops = self.copy_companions(definition, origins);
                copies.extend(ops.into_iter().map(|op| (definition.op, op)));
            }
        }
        self.insertions.extend(copies);
        // The function's head saves the parameters themselves.
        for (site, live) in liveness.at_site.iter().enumerate().skip(1) {
            if self.function.sites[site].saves() {
                for &(local, web) in live {
                    for (n, &((_, ty), _)) in
                        self.origins.get(&web).into_iter().flatten().enumerate()
                    {
                        let companion = self.companion(local, n, ty);
                        self.function.sites[site].keeps.push(companion);
                    }
                }
            }
        }
    }

    fn companion(&mut self, local: Local, n: usize, ty: ValType) -> Local {
        *self.companions.entry((local, n, ty)).or_insert_with(|| self.function.new_local(ty))
    }

    fn temp(&mut self, ty: ValType) -> Local {
        self.statement.1 += 1;
        *self.temps.entry((self.statement.1, ty)).or_insert_with(|| self.function.new_local(ty))
    }

    /// The ops that go before an assignment or a `select`. All sources are read before any
    /// companion is written, since a local's companions may be among its own sources.
    fn copy_companions(&mut self, definition: &Definition, origins: &[Origin]) -> Vec<Op<'a>> {
        if self.statement.0 != definition.statement {
            self.statement = (definition.statement, 0);
        }
        let providers = |writer: &Self, arm| writer.providers(definition, arm);
        let (first, second) =
            (providers(self, &definition.arms[0]), providers(self, &definition.arms[1]));
        let (mut ops, mut writes) = (Vec::new(), Vec::new());
        let condition =
            definition.local.is_none().then(|| self.companion(Local::MAX, 0, ValType::I32));
        ops.extend(condition.map(Op::Tee));
        for (n, origin) in origins.iter().enumerate() {
            let ((_, ty), _) = *origin;
            let read =
                |local: Option<Local>| local.map_or(Op::Plain(word::zero(ty), 0, 1), Op::Get);
            let source = first.get(origin).map(|&provider| self.source(provider, ty));
            if let Some(condition) = condition {
                let other = second.get(origin).map(|&provider| self.source(provider, ty));
                let result = self.temp(ty);
                self.select_temps.insert((definition.op, n), result);
                let select = Op::Plain(Instruction::Select, 3, 1);
                ops.extend([
                    read(source),
                    read(other),
                    Op::Get(condition),
                    select,
                    Op::Set(result),
                ]);
            } else if let Some(local) = definition.local {
                let companion = self.companion(local, n, ty);
                if source != Some(companion) {
                    ops.push(read(source));
                    writes.push(Op::Set(companion));
                }
            }
        }
        ops.extend(writes.into_iter().rev());
        ops
    }

    /// For each origin in a sum: the term that brings it and, if that term is derived, which of its
    /// companions holds it. Where two do, as in `p += *step`, the newer value wins.
    fn providers(
        &self,
        definition: &Definition,
        terms: &[Term],
    ) -> HashMap<Origin, (Term, Option<usize>)> {
        let mut terms = terms.to_vec();
        terms.sort_by_key(|term| match term.source {
            Source::Read(web) if web == definition.web => 0,
            Source::Read(web) if self.flow.is_derived(web) => 1,
            _ => 2,
        });
        let mut providers = HashMap::new();
        for term in terms {
            providers.extend(own_origin(self.flow, &term).map(|origin| (origin, (term, None))));
            if let Source::Read(web) = term.source {
                for (n, &(root, sign)) in self.origins.get(&web).into_iter().flatten().enumerate() {
                    providers.insert((root, sign.times(term.sign)), (term, Some(n)));
                }
            }
        }
        providers
    }

    /// A local that holds a term's value, or its nth companion, when the term's sum is assigned.
    fn source(&mut self, (term, companion): (Term, Option<usize>), ty: ValType) -> Local {
        if let Source::LastWord = term.source {
            let temp = self.temp(ty);
            let ops = pieces::read_last_word(&self.function.ops[term.op].0, self.memory, temp);
            self.insertions.extend(ops.expect("it is a load").into_iter().map(|op| (term.op, op)));
            return temp;
        }
        let holder = match (term.local, companion) {
            (None, Some(n)) => return self.select_temps[&(term.op, n)],
            (None, None) => None,
            (Some(local), None) => Some(local),
            (Some(local), Some(n)) => Some(self.companion(local, n, ty)),
        };
        if let Some(holder) = holder.filter(|_| !term.overwritten) {
            return holder;
        }
        let (temp, after) = (self.temp(ty), term.op + 1);
        match holder {
            Some(holder) => {
                self.insertions.extend([(after, Op::Get(holder)), (after, Op::Set(temp))])
            }
            None => self.insertions.push((after, Op::Tee(temp))),
        }
        temp
    }
}
