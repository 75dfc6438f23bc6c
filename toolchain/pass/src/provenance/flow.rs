//! Which operands carry a pointer: one that they may have, to a place where it may be used as one.

use cranelift_entity::SecondaryMap;
use wasm_encoder::Instruction::*;

use super::rules::{self, Bits, Rule, bytes, size_of, words};
use super::words::Words;
use crate::ir::{Call, Definitions, Inst, Op, Transfer, Value};
use crate::word::{Word, access};

/// What a function's callers may assume.
#[derive(Clone)]
pub struct Summary {
    /// What matters of each argument.
    params: Vec<Bits>,
    /// Whether each result may be a pointer, or a byte of one. If so it is an origin: a call's
    /// arguments and results are values of the source, which holds its pointers inside their objects.
    results: Vec<bool>,
}

#[derive(Clone, Copy)]
pub struct Link {
    pub operand: Value,
    pub result: Value,
    pub rule: Rule,
}

pub struct Flow<'f, 'a> {
    definitions: &'f Definitions<'f, 'a>,
    word: Word,
    may_be_unaligned: bool,
    summaries: &'f [Option<Summary>],
    /// In the order of their results.
    links: Vec<Link>,
    /// What each value may have of a pointer.
    has: SecondaryMap<Value, Bits>,
    /// What of each value may come to be used as a pointer.
    matters: SecondaryMap<Value, Bits>,
}

impl<'f, 'a> Flow<'f, 'a> {
    /// A callee that has no summary yet is taken to use and to give anything.
    pub fn of(
        definitions: &'f Definitions<'f, 'a>,
        words: Words,
        summaries: &'f [Option<Summary>],
    ) -> Self {
        let (function, map) = (definitions.function, SecondaryMap::new);
        let (word, may_be_unaligned) = (words.word(), words.may_be_unaligned);
        let mut flow = Flow {
            definitions,
            word,
            may_be_unaligned,
            summaries,
            links: Vec::new(),
            has: map(),
            matters: map(),
        };
        function.params().iter().for_each(|&param| flow.add_origin(param));
        for block in &function.blocks {
            block.insts.iter().for_each(|inst| flow.add_inst(inst));
            match &block.exit.transfer {
                Transfer::TailCall { call, .. } => flow.add_arguments(call, &block.exit.args),
                Transfer::Return => block.exit.args.iter().for_each(|&it| flow.add_whole_use(it)),
                _ => {}
            }
            for edge in &block.exit.edges {
                let link = |(&operand, &result)| Link { operand, result, rule: Rule::CHOICE };
                flow.links
                    .extend(edge.args.iter().zip(&function.blocks[edge.target].params).map(link));
            }
        }
        flow.links.sort_by_key(|link| link.operand);
        spread(&mut flow.has, &flow.links, |link| (link.operand, link.result), Rule::forward);
        flow.links.sort_by_key(|link| link.result);
        spread(&mut flow.matters, &flow.links, |link| (link.result, link.operand), Rule::backward);
        flow
    }

    fn size(&self, value: Value) -> u64 {
        size_of(self.definitions.function.types[value])
    }

    fn add_origin(&mut self, value: Value) {
        let size = self.size(value);
        if size >= self.word.bytes() as u64 {
            self.has[value].whole = bytes(size);
        }
    }

    fn add_use(&mut self, value: Value, bits: Bits) {
        self.matters[value] = self.matters[value] | bits;
    }

    fn whole_use(&self, value: Value) -> Bits {
        Bits::used(words(self.size(value), self.word))
    }

    fn add_whole_use(&mut self, value: Value) {
        self.add_use(value, self.whole_use(value));
    }

    fn add_inst(&mut self, inst: &Inst) {
        for (operand, rule) in rules::of(inst, self.definitions, self.word) {
            let link = |&result| Link { operand: inst.args[operand], result, rule };
            self.links.extend(inst.results.iter().map(link));
        }
        match &inst.op {
            Op::Call(call) => {
                self.add_arguments(call, &inst.args);
                let summary = call.function().and_then(|it| self.summaries[it as usize].as_ref());
                for (number, &result) in inst.results.iter().enumerate() {
                    if summary.is_none_or(|summary| summary.results[number]) {
                        self.add_origin(result);
                    }
                }
            }
            Op::Wasm(instruction) if let Some(access) = access(instruction) => {
                self.add_whole_use(inst.args[0]);
                let value = if access.stores { inst.args[1] } else { inst.results[0] };
                let touched = bytes(if access.in_order { access.bytes } else { 16 });
                match (access.stores, access.is_whole(self.word)) {
                    (true, true) if self.may_be_unaligned => {
                        self.add_use(value, self.whole_use(value) | Bits::pieces(touched))
                    }
                    (true, true) => self.add_whole_use(value),
                    (true, false) => self.add_use(value, Bits::used(touched)),
                    _ if access.bytes >= self.word.bytes() as u64 => self.add_origin(value),
                    _ => self.has[value].piece = touched,
                }
            }
            // The goroutine's stack is in no object.
            Op::GetGlobal(
                crate::symbols::Global::StackPointer | crate::symbols::Global::StackLimit,
            ) => {}
            Op::Wasm(GlobalGet(_)) | Op::GetGlobal(_) => self.add_origin(inst.results[0]),
            // Whatever gives no result has put its operands to some use.
            _ if inst.results.is_empty() => {
                inst.args.iter().for_each(|&arg| self.add_whole_use(arg))
            }
            _ => {}
        }
    }

    /// What matters of a call's nth argument. An optimiser may cut up the arguments only of a
    /// function whose every call it sees.
    fn argument(&self, call: &Call, number: usize, value: Value) -> Bits {
        match call.function().map(|callee| &self.summaries[callee as usize]) {
            Some(Some(summary)) => summary.params[number],
            Some(None) => Bits::used(bytes(self.size(value))),
            None => self.whole_use(value),
        }
    }

    fn add_arguments(&mut self, call: &Call, args: &[Value]) {
        for (number, &arg) in args.iter().enumerate() {
            self.add_use(arg, self.argument(call, number, arg));
        }
    }

    /// Whether an argument may be a piece of a pointer that the callee needs. The callee cannot
    /// know where that came from, so the caller keeps its origins.
    pub fn passes_a_piece(&self, call: &Call, number: usize, value: Value) -> bool {
        let needed = self.argument(call, number, value).piece & !self.whole_use(value).piece;
        self.has[value].piece & needed != 0
    }

    pub fn summary(&self) -> Summary {
        let function = self.definitions.function;
        let mut results = vec![false; function.results.len()];
        for exit in function.blocks.iter().map(|block| &block.exit) {
            for (number, result) in results.iter_mut().enumerate() {
                *result |= match exit.transfer {
                    Transfer::Return => !self.has[exit.args[number]].is_empty(),
                    _ => exit.call().is_some(),
                };
            }
        }
        Summary { params: function.params().iter().map(|&it| self.matters[it]).collect(), results }
    }

    pub fn may_be_whole(&self, value: Value) -> bool {
        self.has[value].whole != 0
    }

    pub fn carries(&self, link: &Link) -> bool {
        !(link.rule.backward(self.matters[link.result]) & self.has[link.operand]).is_empty()
    }

    /// The links that carry a pointer, in the order of their results.
    pub fn carrying(&self) -> Vec<Link> {
        self.links.iter().copied().filter(|link| self.carries(link)).collect()
    }
}

/// The links that have this key, among links that are in its order.
pub fn links_of(links: &[Link], key: impl Fn(&Link) -> Value, value: Value) -> &[Link] {
    let rest = &links[links.partition_point(|link| key(link) < value)..];
    &rest[..rest.iter().take_while(|link| key(link) == value).count()]
}

/// Passes facts along links until none changes. `ends` gives a link's source, by which the links are
/// sorted, and its target.
fn spread(
    facts: &mut SecondaryMap<Value, Bits>,
    links: &[Link],
    ends: impl Fn(&Link) -> (Value, Value),
    transfer: impl Fn(&Rule, Bits) -> Bits,
) {
    let mut pending: Vec<Value> = facts.keys().filter(|&it| !facts[it].is_empty()).collect();
    while let Some(value) = pending.pop() {
        for link in links_of(links, |link| ends(link).0, value) {
            let target = ends(link).1;
            let grown = facts[target] | transfer(&link.rule, facts[value]);
            if std::mem::replace(&mut facts[target], grown) != grown {
                pending.push(target);
            }
        }
    }
}
