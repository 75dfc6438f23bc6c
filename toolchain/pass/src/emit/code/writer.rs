//! Turns an assembled function's marks into code, now that each label's block is known.

use wasm_encoder::{BlockType, Encode, FuncType, Instruction, Instruction::*, ValType};

use super::{Body, Code, Label, LabelState, Mark, Patch};
use crate::ir::Hint;
use crate::symbols::Symbol;

pub fn write(code: Code, locals: &[ValType]) -> Body {
    let mut writer = Writer { body: Body::default(), levels: vec![0; code.labels.len()], level: 0 };
    let runs: Vec<_> = locals.chunk_by(|one, other| one == other).collect();
    runs.len().encode(&mut writer.body.bytes);
    for run in runs {
        run.len().encode(&mut writer.body.bytes);
        run[0].encode(&mut writer.body.bytes);
    }
    let mut copied = 0;
    for (at, mark) in code.marks {
        writer.body.bytes.extend(&code.bytes[copied..at as usize]);
        copied = at as usize;
        writer.write(mark, &code.labels);
    }
    writer.body.bytes.extend(&code.bytes[copied..]);
    writer.op(&End);
    writer.body
}

struct Writer {
    body: Body,
    /// For each label that is open, the number of constructs around its own.
    levels: Vec<u32>,
    level: u32,
}

impl Writer {
    fn op(&mut self, instruction: &Instruction) {
        instruction.encode(&mut self.body.bytes);
    }

    fn patch(&mut self, patch: Patch) {
        self.body.patches.push((self.body.bytes.len() as u32, patch));
    }

    fn enter(&mut self, label: Option<Label>) {
        label.into_iter().for_each(|label| self.levels[label.0] = self.level);
        self.level += 1;
    }

    fn write(&mut self, mark: Mark, labels: &[LabelState]) {
        let owner = |mut label: Label| {
            while labels[label.0].owner != label {
                label = labels[label.0].owner;
            }
            label
        };
        let depth = |label: Label| self.level - 1 - self.levels[owner(label).0];
        match mark {
            Mark::Patch(patch) => self.patch(patch),
            Mark::Boundary(blocks) => {
                for (label, types) in blocks.into_iter().rev() {
                    self.op(&Block(if let [ty] = *types {
                        BlockType::Result(ty)
                    } else {
                        BlockType::Empty
                    }));
                    if types.len() > 1 {
                        self.body.bytes.pop();
                        self.patch(Patch::Signed(Symbol::Type(FuncType::new([], types))));
                    }
                    self.enter(Some(label));
                }
            }
            Mark::Open(label) => self.enter(label),
            Mark::Branch { label, test, hint, skips } => {
                let branch = if skips { If(BlockType::Empty) } else { BrIf(depth(label)) };
                test[usize::from(skips)].into_iter().for_each(|test| self.op(test));
                if hint != Hint::None {
                    self.patch(Patch::Hint((hint == Hint::Likely) != skips));
                }
                self.op(&branch);
                if skips {
                    self.enter(Some(owner(label)));
                }
            }
            Mark::Jump(label) => self.op(&Br(depth(label))),
            Mark::Depth(label) => depth(label).encode(&mut self.body.bytes),
            Mark::Else => self.op(&Else),
            Mark::End => {
                self.level -= 1;
                self.op(&End);
            }
            Mark::Nothing => {}
        }
    }
}
