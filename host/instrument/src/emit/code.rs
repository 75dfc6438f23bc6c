//! A function body under construction: instructions, labels by name, branch hints.

use std::collections::HashMap;

use wasm_encoder::{BlockType, Encode, Instruction, Instruction::*, ValType};

use crate::ir::{Hint, Label};

/// A finished body.
#[derive(Default)]
pub struct Body {
    /// Locals and code.
    pub bytes: Vec<u8>,
    /// The offset of each hinted branch, and whether it is likely.
    pub hints: Vec<(u32, bool)>,
    /// Pairs of an offset here and the offset in the input that the code from there on comes of.
    pub origins: Vec<(u32, u32)>,
    /// The offset in the input of each site, by the number that its frames carry.
    pub sites: Vec<u32>,
}

pub struct Code {
    bytes: Vec<u8>,
    hints: Vec<(u32, bool)>,
    origins: Option<Vec<(u32, u32)>>,
    /// For each label that is open, the number of constructs around its own.
    levels: Vec<u32>,
    level: u32,
    /// Labels that have no block of their own, each with the one whose block it shares.
    joined: HashMap<Label, Label>,
}

impl Code {
    /// Labels below `labels` are the caller's to give out.
    pub fn new(labels: u32, keep_origins: bool) -> Self {
        let (origins, levels) = (keep_origins.then(Vec::new), vec![0; labels as usize]);
        Code {
            bytes: Vec::new(),
            hints: Vec::new(),
            origins,
            levels,
            level: 0,
            joined: HashMap::new(),
        }
    }

    /// Says that the code from here on comes of this offset in the input, or of none if it is 0.
    pub fn comes_from(&mut self, offset: u32) {
        if let Some(origins) = &mut self.origins {
            origins.push((self.bytes.len() as u32, offset));
        }
    }

    pub fn new_label(&mut self) -> Label {
        self.levels.push(0);
        self.levels.len() as Label - 1
    }

    pub fn op(&mut self, instruction: &Instruction) -> &mut Self {
        instruction.encode(&mut self.bytes);
        self
    }

    pub fn ops<'a>(
        &mut self,
        instructions: impl IntoIterator<Item = Instruction<'a>>,
    ) -> &mut Self {
        instructions.into_iter().for_each(|instruction| instruction.encode(&mut self.bytes));
        self
    }

    fn open(&mut self, label: Label, opener: &Instruction) -> &mut Self {
        self.levels[label as usize] = self.level;
        self.level += 1;
        self.op(opener)
    }

    pub fn block(&mut self, label: Label, ty: BlockType) -> &mut Self {
        if self.joined.contains_key(&label) { self } else { self.open(label, &Block(ty)) }
    }

    /// Ends a label's block.
    pub fn close(&mut self, label: Label) {
        if !self.joined.contains_key(&label) {
            self.end();
        }
    }

    /// Makes `label` another name for `other`, whose block is around its own and ends with it.
    /// If `other` is to be joined in its turn, that comes first.
    pub fn join(&mut self, label: Label, other: Label) {
        self.joined.insert(label, self.owner(other));
    }

    fn owner(&self, label: Label) -> Label {
        self.joined.get(&label).copied().unwrap_or(label)
    }

    pub fn new_block(&mut self, ty: BlockType) -> Label {
        let label = self.new_label();
        self.block(label, ty);
        label
    }

    pub fn loop_(&mut self, label: Label) -> &mut Self {
        self.open(label, &Loop(BlockType::Empty))
    }

    pub fn new_loop(&mut self) -> Label {
        let label = self.new_label();
        self.loop_(label);
        label
    }

    pub fn if_(&mut self, hint: Hint) -> &mut Self {
        self.level += 1;
        self.hint(hint).op(&If(BlockType::Empty))
    }

    pub fn labelled_if(&mut self, label: Label, hint: Hint) -> &mut Self {
        self.hint(hint).open(label, &If(BlockType::Empty))
    }

    pub fn end(&mut self) -> &mut Self {
        self.level -= 1;
        self.op(&End)
    }

    fn depth(&self, label: Label) -> u32 {
        self.level - 1 - self.levels[self.owner(label) as usize]
    }

    fn hint(&mut self, hint: Hint) -> &mut Self {
        if hint != Hint::None {
            self.hints.push((self.bytes.len() as u32, hint == Hint::Likely));
        }
        self
    }

    pub fn br(&mut self, label: Label) -> &mut Self {
        self.op(&Br(self.depth(label)))
    }

    pub fn br_if(&mut self, label: Label, hint: Hint) -> &mut Self {
        let depth = self.depth(label);
        self.hint(hint).op(&BrIf(depth))
    }

    /// The last label is the default.
    pub fn br_table(&mut self, labels: &[Label]) -> &mut Self {
        let mut depths: Vec<u32> = labels.iter().map(|&label| self.depth(label)).collect();
        let default = depths.pop().expect("a table has a default");
        self.op(&BrTable(depths.into(), default))
    }

    /// Runs `case` for the index in `selector`, which is below `cases`. Each case must branch away.
    pub fn switch(&mut self, selector: u32, cases: usize, mut case: impl FnMut(&mut Self, usize)) {
        if cases == 0 {
            self.op(&Unreachable);
            return;
        } else if cases == 1 {
            return case(self, 0);
        }
        let mut labels: Vec<Label> = (0..cases).map(|_| self.new_block(BlockType::Empty)).collect();
        labels.reverse();
        self.op(&LocalGet(selector)).br_table(&labels);
        for index in 0..cases {
            case(self.end(), index);
        }
    }

    /// Ends the function. `locals` excludes its parameters.
    pub fn finish(mut self, locals: &[ValType]) -> Body {
        self.op(&End);
        let runs: Vec<_> = locals.chunk_by(|a, b| a == b).collect();
        let mut bytes = Vec::with_capacity(self.bytes.len() + 8);
        runs.len().encode(&mut bytes);
        for run in runs {
            run.len().encode(&mut bytes);
            run[0].encode(&mut bytes);
        }
        let start = bytes.len() as u32;
        bytes.extend(self.bytes);
        let hints = self.hints.into_iter().map(|(at, likely)| (start + at, likely)).collect();
        let origins =
            self.origins.into_iter().flatten().map(|(at, from)| (start + at, from)).collect();
        Body { bytes, hints, origins, sites: Vec::new() }
    }
}
