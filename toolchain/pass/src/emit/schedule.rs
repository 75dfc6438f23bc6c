//! Decides which values stay on the operand stack.
//!
//! Instructions keep their order. One whose result is the next thing that a later one needs leaves it
//! on the stack; all other operands are read from locals, or are constants. A resume jumps to a site
//! with only that call's results, so nothing may wait on the stack below one.

use cranelift_entity::SecondaryMap;

use crate::ir::{Block, Definitions, Inst, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// The operand stack is empty, and the next steps lead up to this instruction, or to the exit.
    Statement(usize),
    Constant(Value),
    Get(Value),
    /// The instruction with this number, whose operands are on the stack.
    Inst(usize),
    Set(Value),
    Tee(Value),
    Drop,
}

/// For each block, its steps. They leave its exit's arguments on the stack.
pub fn schedule(definitions: &Definitions) -> Vec<Vec<Step>> {
    let (function, uses) = (definitions.function, definitions.function.use_counts());
    let mut scheduler =
        Scheduler { definitions, uses, waiting: SecondaryMap::new(), operands: Vec::new() };
    function.blocks.iter().map(|block| scheduler.block(block)).collect()
}

struct Scheduler<'s, 'a> {
    definitions: &'s Definitions<'s, 'a>,
    uses: SecondaryMap<Value, u32>,
    /// The operands of the current statement that have no steps yet, last on top, each with whether
    /// the stack is empty below it.
    operands: Vec<(Value, bool)>,
    /// How often each value is among those.
    waiting: SecondaryMap<Value, u32>,
}

impl Scheduler<'_, '_> {
    fn need(&mut self, operands: &[Value], is_bottom: bool) {
        for (number, &operand) in operands.iter().enumerate() {
            self.operands.push((operand, is_bottom && number == 0));
            self.waiting[operand] += 1;
        }
    }

    /// Works backwards from the exit.
    fn block(&mut self, block: &Block) -> Vec<Step> {
        let mut steps = Vec::new();
        let mut rest =
            block.insts.iter().enumerate().rev().filter(|it| !it.1.is_constant()).peekable();
        let mut root = block.insts.len();
        self.need(&block.exit.args, true);
        loop {
            while let Some((value, is_bottom)) = self.operands.pop() {
                self.waiting[value] -= 1;
                let gives_it = |(_, inst): &(usize, &Inst)| {
                    inst.results[..] == [value]
                        && self.waiting[value] == 0
                        && (is_bottom || !inst.is_site())
                };
                if self.definitions.is_constant(value) {
                    steps.push(Step::Constant(value));
                } else if let Some((number, inst)) = rest.next_if(gives_it) {
                    steps.extend((self.uses[value] > 1).then_some(Step::Tee(value)));
                    steps.push(Step::Inst(number));
                    self.need(&inst.args, is_bottom);
                } else {
                    steps.push(Step::Get(value));
                }
            }
            steps.push(Step::Statement(root));
            let Some((number, inst)) = rest.next() else { break };
            let take = |&result: &Value| {
                if self.uses[result] == 0 { Step::Drop } else { Step::Set(result) }
            };
            steps.extend(inst.results.iter().map(take).chain([Step::Inst(number)]));
            self.need(&inst.args, true);
            root = number;
        }
        steps.reverse();
        steps
    }
}
