//! Builds a [`Flow`] by running through a function with a stack of symbolic operands.

use wasm_encoder::Instruction::{self, *};
use wasm_encoder::ValType;

use super::{Definition, Facts, Flow, Sign, Source, Term};
use crate::analysis::companions::Hiding;
use crate::analysis::companions::pieces::{self, Effect};
use crate::analysis::liveness::{Liveness, Web};
use crate::ir::{Function, Local, Op};
use crate::word::{Memory, Word};

/// A mask below this leaves no address in the heap.
const SMALL_MASK: i64 = 1 << 16;

/// An operand.
#[derive(Default)]
struct Value {
    terms: Vec<Term>,
    /// It may differ from all its terms.
    computed: bool,
    constant: Option<i64>,
}

impl Value {
    fn of(source: Source, op: usize, local: Option<Local>) -> Self {
        let term = Term { source, sign: Sign::Plus, op, local, overwritten: false, ty: None };
        Value { terms: vec![term], ..Value::default() }
    }

    fn plus(mut self, other: Value) -> Self {
        self.terms.extend(other.terms);
        Value { terms: self.terms, computed: true, constant: None }
    }

    fn typed(mut self, ty: ValType) -> Self {
        self.terms.iter_mut().for_each(|term| _ = term.ty.get_or_insert(ty));
        self
    }

    fn negated(mut self) -> Self {
        self.terms.iter_mut().for_each(|term| term.sign = term.sign.times(Sign::Minus));
        self
    }
}

struct Walk<'w> {
    flow: Flow,
    liveness: &'w Liveness,
    memory: Memory,
    hiding: Hiding,
    operands: Vec<Value>,
    last_assigned: Vec<usize>,
    statement: usize,
    used: Vec<(Web, Sign)>,
    computed: Vec<Web>,
    fresh: Vec<Web>,
}

impl Flow {
    pub fn of(
        function: &Function,
        liveness: &Liveness,
        memory: Memory,
        hiding: Hiding,
        is_stack: impl Fn(&Instruction) -> bool,
    ) -> Self {
        let mut walk = Walk {
            flow: Flow {
                definitions: Vec::new(),
                webs: vec![Facts::default(); liveness.web_limit()],
            },
            liveness,
            memory,
            hiding,
            operands: Vec::new(),
            last_assigned: vec![0; function.locals.len()],
            statement: 0,
            used: Vec::new(),
            computed: Vec::new(),
            fresh: Vec::new(),
        };
        let ty = |local: Local| function.locals[local as usize];
        let is_word = |local: Local| match hiding {
            Hiding::Sums => ty(local) == memory.word.ty(),
            Hiding::Pieces => matches!(ty(local), ValType::I32 | ValType::I64),
        };
        for param in (0..function.params).filter(|&param| is_word(param)) {
            let web = liveness.web_at_entry(param);
            walk.flow.webs[web as usize].parameter = true;
            walk.fresh.push(web);
        }
        for (index, (op, _)) in function.ops.iter().enumerate() {
            walk.statement += usize::from(walk.operands.is_empty());
            match op {
                &Op::Get(local) | &Op::Set(local) | &Op::Tee(local) => {
                    if !matches!(op, Op::Get(_)) {
                        let value = walk.pop().typed(ty(local));
                        if is_word(local) {
                            walk.define(index, Some(local), [value, Value::default()]);
                        }
                    }
                    if !matches!(op, Op::Set(_)) {
                        let read =
                            Value::of(Source::Read(liveness.web_of(index)), index, Some(local));
                        walk.operands.push(if is_word(local) { read } else { Value::default() });
                    }
                }
                Op::Plain(instruction, pops, pushes) => {
                    let fresh = *pushes == 1 && !is_stack(instruction);
                    walk.plain(index, instruction, (*pops, *pushes), fresh);
                }
                Op::Alloca(_) => {
                    walk.operands.truncate(walk.operands.len().saturating_sub(2));
                    walk.operands.push(Value::default());
                }
                Op::StackRoom(_) => walk.operands.push(Value::default()),
                &Op::Site(site) => {
                    if let Some(call) = function.site(site).call() {
                        walk.use_as_pointers(call.params as usize);
                        let result = |_| Value::of(Source::Fresh, index, None);
                        walk.operands.extend(call.results.iter().map(result));
                    }
                }
                Op::BrIf(..) => drop(walk.pop()),
                Op::Return => walk.use_as_pointers(walk.operands.len()),
                Op::Br(_) | Op::BrTable(_) | Op::Unreachable | Op::Escape => walk.operands.clear(),
                _ => {}
            }
        }
        walk.finish()
    }
}

impl Walk<'_> {
    fn pop(&mut self) -> Value {
        self.operands.pop().unwrap_or_default()
    }

    fn use_as_pointers(&mut self, count: usize) {
        for _ in 0..count {
            for term in self.pop().terms {
                if let Source::Read(web) = term.source {
                    self.used.push((web, term.sign));
                }
            }
        }
    }

    fn define(&mut self, op: usize, local: Option<Local>, arms: [Value; 2]) {
        let web = self.liveness.web_of(op);
        if arms.iter().any(|arm| arm.computed && !arm.terms.is_empty()) {
            self.computed.push(web);
        }
        let mut arms = arms.map(|arm| arm.terms);
        for term in arms.iter_mut().flatten() {
            term.overwritten =
                term.local.is_some_and(|local| self.last_assigned[local as usize] > term.op);
            match term.source {
                Source::Fresh | Source::LastWord => self.fresh.push(web),
                Source::Read(source) => {
                    self.flow.webs[source as usize].readers.push((web, term.sign))
                }
            }
        }
        if let Some(local) = local {
            self.last_assigned[local as usize] = op;
        }
        self.flow.webs[web as usize].definitions.push(self.flow.definitions.len());
        self.flow.definitions.push(Definition { op, web, local, arms, statement: self.statement });
    }

    fn plain(
        &mut self,
        op: usize,
        instruction: &Instruction,
        (pops, pushes): (u32, u32),
        fresh: bool,
    ) {
        let (word, cuts) = (self.memory.word, self.hiding == Hiding::Pieces);
        let constant = self.operands.last().and_then(|last| last.constant);
        let result = match (word, instruction) {
            _ if cuts && let Some(effect) = pieces::effect(instruction, constant, self.memory) => {
                self.piece(op, effect)
            }
            (_, &I32Const(n)) => Value { constant: Some(n.into()), ..Value::default() },
            (_, &I64Const(n)) => Value { constant: Some(n), ..Value::default() },
            (Word::W32, I32Add | I32Sub | I32And | I32Or | I32Xor)
            | (Word::W64, I64Add | I64Sub | I64And | I64Or | I64Xor)
                if !cuts =>
            {
                let (right, left) = (self.pop().typed(word.ty()), self.pop().typed(word.ty()));
                match (instruction, right.constant) {
                    (I32Sub | I64Sub, _) => left.plus(right.negated()),
                    (I32Xor | I64Xor, Some(-1)) => left.negated().plus(right),
                    (I32And | I64And, Some(0..SMALL_MASK)) | (I32Xor | I64Xor, None) => {
                        Value::default()
                    }
                    _ => left.plus(right),
                }
            }
            (_, Select | TypedSelect(_)) => {
                let (_condition, second, first) = (self.pop(), self.pop(), self.pop());
                if first.terms.is_empty() && second.terms.is_empty() {
                    Value::default()
                } else {
                    self.define(op, None, [first, second]);
                    Value::of(Source::Read(self.liveness.web_of(op)), op, None)
                }
            }
            _ => {
                if ends_pointers(instruction) {
                    self.operands.truncate(self.operands.len().saturating_sub(pops as usize));
                } else {
                    self.use_as_pointers(pops as usize);
                }
                let whole =
                    may_give_pointer(instruction) || cuts && pieces::may_give_pointer(instruction);
                let origin = pushes > 1 || fresh && whole;
                let result =
                    |_| if origin { Value::of(Source::Fresh, op, None) } else { Value::default() };
                self.operands.extend((0..pushes).map(result));
                return;
            }
        };
        self.operands.push(result);
    }

    fn piece(&mut self, op: usize, effect: Effect) -> Value {
        match effect {
            Effect::Load { wide } => {
                self.use_as_pointers(1);
                let whole =
                    if wide { Value::of(Source::Fresh, op, None) } else { Value::default() };
                Value::of(Source::LastWord, op, None).typed(self.memory.word.ty()).plus(whole)
            }
            Effect::Cut { of, operands } => {
                (1..operands).for_each(|_| drop(self.pop()));
                self.pop().typed(of).plus(Value::default())
            }
            Effect::Join { of, operands } => (0..operands).fold(Value::default(), |all, _| {
                let next = self.pop().typed(of);
                Value { computed: all.computed || next.computed, ..all.plus(next) }
            }),
        }
    }

    /// The arms of a `select` have the type that its result is used as.
    fn type_arms(&mut self) {
        let mut types = vec![None; self.flow.webs.len()];
        for definition in self.flow.definitions.iter_mut().rev() {
            for term in definition.arms.iter_mut().flatten() {
                term.ty = term.ty.or(types[definition.web as usize]);
                if let (Source::Read(select), None) = (term.source, term.local) {
                    types[select as usize] = term.ty;
                }
            }
        }
    }

    fn finish(mut self) -> Flow {
        self.type_arms();
        self.flow.spread(self.fresh, |facts| &mut facts.has_origin);
        self.flow.spread(self.computed, |facts| &mut facts.derived);
        while let Some((web, sign)) = self.used.pop() {
            if !std::mem::replace(&mut self.flow.webs[web as usize].matters[sign as usize], true) {
                for term in self.flow.definitions_of(web).flat_map(Definition::terms) {
                    if let Source::Read(source) = term.source {
                        self.used.push((source, sign.times(term.sign)));
                    }
                }
            }
        }
        self.flow
    }
}

/// Whether a word that the instruction pushes may be a pointer from elsewhere.
fn may_give_pointer(instruction: &Instruction) -> bool {
    matches!(
        instruction,
        I32Load(_)
            | I64Load(_)
            | GlobalGet(_)
            | Call(_)
            | CallIndirect { .. }
            | I32WrapI64
            | I32ReinterpretF32
            | I64ReinterpretF64
            | I32x4ExtractLane(_)
            | I64x2ExtractLane(_)
    )
}

/// Whether no pointer survives being the instruction's operand.
fn ends_pointers(instruction: &Instruction) -> bool {
    matches!(
        instruction,
        Drop | I32Eqz
            | I32Eq
            | I32Ne
            | I32LtS
            | I32LtU
            | I32GtS
            | I32GtU
            | I32LeS
            | I32LeU
            | I32GeS
            | I32GeU
            | I64Eqz
            | I64Eq
            | I64Ne
            | I64LtS
            | I64LtU
            | I64GtS
            | I64GtU
            | I64LeS
            | I64LeU
            | I64GeS
            | I64GeU
            | I32Mul
            | I32DivS
            | I32DivU
            | I32RemS
            | I32RemU
            | I32Shl
            | I32ShrS
            | I32ShrU
            | I32Rotl
            | I32Rotr
            | I64Mul
            | I64DivS
            | I64DivU
            | I64RemS
            | I64RemU
            | I64Shl
            | I64ShrS
            | I64ShrU
            | I64Rotl
            | I64Rotr
            | I32Clz
            | I32Ctz
            | I32Popcnt
            | I32Extend8S
            | I32Extend16S
            | I64ExtendI32S
            | F32ConvertI32S
            | F32ConvertI32U
            | F64ConvertI32S
            | F64ConvertI32U
    )
}
