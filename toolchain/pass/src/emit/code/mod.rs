//! An assembler: instructions, labels that may be placed anywhere, and symbols.
//!
//! Wasm can jump forwards only out of a block. So when a label is placed, a block is opened at the last
//! *boundary* before the first branch to it, which is a place where the operand stack is empty, or
//! earlier if blocks would not nest otherwise. Where a branch only skips code, it becomes an `if`.

mod writer;

use std::mem::take;

use smallvec::SmallVec;
use wasm_encoder::{BlockType, Encode, FuncType, Instruction, Instruction::*, ValType};

use crate::ir::Hint;
use crate::symbols::{Func, Global, Support, Symbol};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(usize);

/// What the link must add or note at an offset in a body.
#[derive(Clone, Debug)]
pub enum Patch {
    Index(Symbol),
    /// The same, as a signed number.
    Signed(Symbol),
    /// Whether the branch that follows is likely.
    Hint(bool),
    /// The offset in the input that the code from here on comes of, or 0.
    Origin(u32),
}

/// A function's locals and code.
#[derive(Default)]
pub struct Body {
    pub bytes: Vec<u8>,
    pub patches: Vec<(u32, Patch)>,
}

/// Each comparison, and its opposite.
#[rustfmt::skip]
static OPPOSITES: [[Instruction; 2]; 10] = [
    [I32Eq, I32Ne], [I32LtS, I32GeS], [I32LtU, I32GeU], [I32GtS, I32LeS], [I32GtU, I32LeU],
    [I64Eq, I64Ne], [I64LtS, I64GeS], [I64LtU, I64GeU], [I64GtS, I64LeS], [I64GtU, I64LeU],
];

/// What turns the top of the stack into a condition, and into its opposite.
type Test = [Option<&'static Instruction<'static>>; 2];

enum Mark {
    Patch(Patch),
    /// With the blocks that open there, innermost first.
    Boundary(SmallVec<[(Label, Box<[ValType]>); 1]>),
    /// Follows the opcode of a `loop` or an `if`.
    Open(Option<Label>),
    /// Becomes an `if` once it `skips`.
    Branch {
        label: Label,
        test: Test,
        hint: Hint,
        skips: bool,
    },
    Jump(Label),
    Depth(Label),
    Else,
    End,
    Nothing,
}

#[derive(Clone, Copy)]
struct LabelState {
    /// The mark of the first branch to it, and of the boundary before that.
    first: Option<(usize, usize)>,
    branches: u32,
    /// The label whose block it shares, or that it stands for.
    owner: Label,
}

/// A construct that has ended, by its marks.
#[derive(Clone, Copy)]
struct Scope {
    start: usize,
    end: usize,
    /// For an `if` that could have an `else`: its label, and the branch that it was.
    lone_if: Option<(Label, usize)>,
}

#[derive(Default)]
pub struct Code {
    bytes: Vec<u8>,
    marks: Vec<(u32, Mark)>,
    labels: Vec<LabelState>,
    boundary: usize,
    /// The boundary before each open `loop` and `if`.
    open: Vec<usize>,
    /// The outermost constructs that have ended, in order.
    closed: Vec<Scope>,
    /// A jump and then labels that are not written yet, since they may cancel or share a block.
    pending_jump: Option<Label>,
    pending_labels: Vec<Label>,
    /// The last instruction, if it is a comparison, and where it starts.
    last_test: Option<(usize, Test)>,
    /// A validator knows that control does not get here.
    has_diverged: bool,
    keeps_origins: bool,
}

impl Code {
    pub fn new(keeps_origins: bool) -> Self {
        let mut code = Code { keeps_origins, ..Code::default() };
        code.boundary();
        code
    }

    fn mark(&mut self, mark: Mark) -> &mut Self {
        self.marks.push((self.bytes.len() as u32, mark));
        self
    }

    /// Comes before whatever writes code.
    fn begin(&mut self) -> &mut Self {
        if self.pending_jump.is_some() || !self.pending_labels.is_empty() {
            self.flush();
        }
        (self.last_test, self.has_diverged) = (None, false);
        self
    }

    /// Says that the operand stack is empty.
    pub fn boundary(&mut self) {
        if self.pending_jump.is_none() && self.pending_labels.is_empty() {
            self.boundary = self.marks.len();
            self.mark(Mark::Boundary(SmallVec::new()));
        }
    }

    /// Says that the code from here on comes of this offset in the input, or of none if it is 0.
    pub fn comes_from(&mut self, offset: u32) {
        if self.keeps_origins && self.last_test.is_none() {
            self.mark(Mark::Patch(Patch::Origin(offset)));
        }
    }

    pub fn op(&mut self, instruction: &Instruction) -> &mut Self {
        let start = self.begin().bytes.len();
        instruction.encode(&mut self.bytes);
        let is_it = |other: &Instruction| {
            std::mem::discriminant(other) == std::mem::discriminant(instruction)
        };
        let test = match OPPOSITES.iter().find(|pair| pair.iter().any(is_it)) {
            Some([one, other]) => {
                Some(if is_it(one) { [one, other] } else { [other, one] }.map(Some))
            }
            None => matches!(instruction, I32Eqz).then_some([Some(&I32Eqz), None]),
        };
        self.last_test = test.map(|test| (start, test));
        self.has_diverged = matches!(instruction, Return | Unreachable);
        self
    }

    pub fn ops<'a>(
        &mut self,
        instructions: impl IntoIterator<Item = Instruction<'a>>,
    ) -> &mut Self {
        instructions.into_iter().for_each(|instruction| _ = self.op(&instruction));
        self
    }

    /// An instruction whose last byte is an index of 0, with a symbol in that one's place.
    pub fn with(&mut self, instruction: Instruction, symbol: Symbol) -> &mut Self {
        let is_signed = matches!(instruction, I32Const(_));
        self.op(&instruction).bytes.pop();
        self.mark(Mark::Patch(if is_signed { Patch::Signed(symbol) } else { Patch::Index(symbol) }))
    }

    pub fn get(&mut self, global: Global) -> &mut Self {
        self.with(GlobalGet(0), Symbol::Global(global))
    }

    pub fn set(&mut self, global: Global) -> &mut Self {
        self.with(GlobalSet(0), Symbol::Global(global))
    }

    pub fn call(&mut self, func: Func) -> &mut Self {
        self.with(Call(0), Symbol::Function(func))
    }

    pub fn support(&mut self, support: Support) -> &mut Self {
        self.with(Call(0), Symbol::Support(support))
    }

    pub fn call_indirect(&mut self, ty: &FuncType, table: u32, is_tail: bool) -> &mut Self {
        let (type_index, table_index) = (0, 0);
        let call = match is_tail {
            true => ReturnCallIndirect { type_index, table_index },
            false => CallIndirect { type_index, table_index },
        };
        let start = self.begin().bytes.len();
        self.op(&call).bytes.truncate(start + 1);
        self.mark(Mark::Patch(Patch::Index(Symbol::Type(ty.clone()))));
        table.encode(&mut self.bytes);
        self
    }

    pub fn label(&mut self) -> Label {
        let label = Label(self.labels.len());
        self.labels.push(LabelState { first: None, branches: 0, owner: label });
        label
    }

    /// Adds a mark that branches to a label.
    fn refer(&mut self, label: Label, mark: Mark) -> &mut Self {
        let state = &mut self.labels[label.0];
        state.first.get_or_insert((self.marks.len(), self.boundary));
        state.branches += 1;
        self.mark(mark)
    }

    /// Labels that have just been placed come to stand for this one, and so need no blocks.
    pub fn br(&mut self, label: Label) -> &mut Self {
        let passed = take(&mut self.pending_labels);
        for &other in &passed {
            let LabelState { first, branches, .. } = self.labels[other.0];
            let state = &mut self.labels[label.0];
            state.first = state.first.into_iter().chain(first).min();
            state.branches += branches;
            self.labels[other.0].owner = label;
        }
        let falls = self.pending_jump.map_or(!self.has_diverged, |jump| passed.contains(&jump));
        if falls {
            self.pending_jump = None;
            self.begin().pending_jump = Some(label);
        }
        self
    }

    /// Branches if the only operand on the stack is, or is not, other than 0.
    pub fn branch(&mut self, label: Label, when: bool, hint: Hint) -> &mut Self {
        let (start, mut test) = self.last_test.unwrap_or((self.bytes.len(), [None, Some(&I32Eqz)]));
        self.bytes.truncate(start);
        if !when {
            test.reverse();
        }
        self.begin().refer(label, Mark::Branch { label, test, hint, skips: false }).boundary();
        self
    }

    /// Branches on the top operand, with others below it.
    pub fn br_if(&mut self, label: Label, hint: Hint) -> &mut Self {
        self.hint(hint).op(&BrIf(0)).bytes.pop();
        self.refer(label, Mark::Depth(label))
    }

    /// The last label is the default.
    pub fn br_table(&mut self, labels: &[Label]) -> &mut Self {
        let start = self.begin().bytes.len();
        self.op(&BrTable([][..].into(), 0)).bytes.truncate(start + 1);
        (labels.len() - 1).encode(&mut self.bytes);
        labels.iter().for_each(|&label| _ = self.refer(label, Mark::Depth(label)));
        self.has_diverged = true;
        self
    }

    /// Runs `case` for the index on the stack, or for the last if that is too large. Each case must
    /// branch away.
    pub fn switch(&mut self, cases: usize, mut case: impl FnMut(&mut Self, usize)) {
        let labels: Vec<Label> = (0..cases).map(|_| self.label()).collect();
        match cases {
            0 => self.op(&Unreachable),
            1 => self.op(&Drop),
            _ => self.br_table(&labels),
        };
        for (index, label) in labels.into_iter().enumerate() {
            case(self.place(label), index);
        }
    }

    fn hint(&mut self, hint: Hint) -> &mut Self {
        match hint {
            Hint::None => self,
            _ => self.begin().mark(Mark::Patch(Patch::Hint(hint == Hint::Likely))),
        }
    }

    fn open(&mut self, opener: &Instruction, label: Option<Label>) -> &mut Self {
        self.op(opener).mark(Mark::Open(label));
        self.open.push(self.boundary);
        self.boundary();
        self
    }

    pub fn loop_(&mut self, label: Label) -> &mut Self {
        self.begin().boundary();
        self.open(&Loop(BlockType::Empty), Some(label))
    }

    pub fn if_(&mut self, hint: Hint) -> &mut Self {
        self.hint(hint).open(&If(BlockType::Empty), None)
    }

    /// Ends a `loop` or an `if`.
    pub fn end(&mut self) -> &mut Self {
        let start = self.begin().open.pop().expect("a construct is open");
        self.boundary = start;
        self.close(start, None)
    }

    /// Ends a construct that starts at this boundary or, to take in those that end after it, earlier.
    fn close(&mut self, mut start: usize, lone_if: Option<(Label, usize)>) -> &mut Self {
        while let Some(inner) = self.closed.pop_if(|scope| scope.end > start) {
            start = start.min(inner.start);
        }
        self.closed.push(Scope { start, end: self.marks.len(), lone_if });
        self.has_diverged = false;
        self.mark(Mark::End)
    }

    /// Places a label that takes no values.
    pub fn place(&mut self, label: Label) -> &mut Self {
        self.last_test = None;
        self.pending_labels.push(label);
        self
    }

    /// Places a label that takes values of these types. Unless control `falls` to it with such
    /// values, it does not fall there at all.
    pub fn place_with(&mut self, label: Label, types: &[ValType], falls: bool) -> &mut Self {
        if self.pending_labels.is_empty() && self.pending_jump == Some(label) && falls {
            self.pending_jump = None;
        }
        if types.is_empty() {
            return self.place(label);
        }
        self.flush();
        if self.labels[label.0].first.is_some() {
            if !(falls || self.has_diverged) {
                self.op(&Unreachable);
            }
            self.enclose(label, types);
        }
        self.last_test = None;
        self
    }

    /// Ends a block for a label, and opens it.
    fn enclose(&mut self, label: Label, types: &[ValType]) {
        let (_, boundary) = self.labels[label.0].first.expect("something branches to it");
        let start = self.close(boundary, None).closed.last().map_or(0, |scope| scope.start);
        if let (_, Mark::Boundary(blocks)) = &mut self.marks[start] {
            blocks.push((label, types.into()));
        }
    }

    fn flush(&mut self) {
        let mut labels = take(&mut self.pending_labels);
        if let Some(target) = self.pending_jump.take() {
            self.has_diverged = !labels.contains(&target);
            if self.has_diverged {
                self.refer(target, Mark::Jump(target));
            }
        }
        let has_labels = !labels.is_empty();
        labels.retain(|label| self.labels[label.0].first.is_some());
        if let Some(&first) = labels.iter().min_by_key(|label| self.labels[label.0].first) {
            let owner = self.end_block(first, &labels);
            labels.iter().for_each(|label| self.labels[label.0].owner = owner);
        }
        if has_labels {
            self.boundary();
        }
    }

    /// Ends the construct for labels at one place, of which `first` has the earliest branch. Returns
    /// the label that the construct goes by.
    fn end_block(&mut self, first: Label, labels: &[Label]) -> Label {
        let (branch, boundary) = self.labels[first.0].first.expect("something branches to it");
        let after = &self.closed[self.closed.partition_point(|scope| scope.end < branch)..];
        let around = after.first().filter(|scope| scope.start < branch).copied();
        let jump_before = |end: usize| {
            let last = self.marks[..end]
                .iter()
                .rposition(|(_, mark)| !matches!(mark, Mark::Patch(Patch::Origin(_))))?;
            let (at, Mark::Jump(label)) = &self.marks[last] else { return None };
            (labels.contains(label) && *at == self.marks[end].0).then_some(last)
        };
        if let Some(Scope { start, end, lone_if: Some((label, test)) }) = around
            && let Some(jump) = jump_before(end).filter(|_| test < branch)
        {
            (self.marks[jump].1, self.marks[end].1) = (Mark::Nothing, Mark::Else);
            self.close(start, None);
            return label;
        }
        if let (None, (_, Mark::Branch { skips, .. })) = (around, &mut self.marks[branch]) {
            *skips = true;
            let branches: u32 = labels.iter().map(|label| self.labels[label.0].branches).sum();
            self.close(boundary, (branches == 1).then_some((first, branch)));
        } else {
            self.enclose(first, &[]);
        }
        first
    }

    /// Ends the function. `locals` excludes its parameters. Unless control `falls` off the end with
    /// the results, it does not get there.
    pub fn finish(mut self, locals: &[ValType], falls: bool) -> Body {
        self.flush();
        if !(falls || self.has_diverged) {
            self.op(&Unreachable);
        }
        writer::write(self, locals)
    }
}
