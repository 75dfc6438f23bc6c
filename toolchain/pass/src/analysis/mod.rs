//! What planning needs to know of each function, read from its IR as it was lifted.

mod allocas;
pub mod stack;

use crate::input::Module;
use crate::ir::{Callee, Function, Op, Transfer};
use crate::lift::Lifted;
use crate::symbols::Func;

#[derive(Clone, Copy)]
pub struct Call {
    pub callee: Func,
    /// `unreachable` follows it.
    pub no_return: bool,
    pub tail: bool,
}

#[derive(Default)]
pub struct Survey {
    pub calls: Vec<Call>,
    /// The canonical types of its indirect calls.
    pub indirect_calls: Vec<u32>,
    /// Functions named by `ref.func`.
    pub references: Vec<Func>,
    /// The whole body passes the arguments on to this function.
    pub forwards_to: Option<Func>,
    pub operators: u32,
    pub has_loop: bool,
    pub has_tail_call: bool,
    /// It throws or catches.
    pub has_exceptions: bool,
    pub holds_exnref: bool,
    pub holds_references: bool,
    /// What it does with the stack pointer, if anything.
    pub stack: Option<stack::Shape>,
}

impl Survey {
    pub fn of(module: &Module, lifted: &Lifted, stack_pointer: Option<u32>) -> Self {
        let &Lifted { ref function, operators, has_exceptions, holds_exnref, .. } = lifted;
        let lifted_call = |&callee: &Func| Call { callee, no_return: false, tail: false };
        let mut survey = Survey {
            calls: lifted.intrinsics.iter().map(lifted_call).collect(),
            operators,
            has_exceptions,
            holds_exnref,
            holds_references: function.types.values().any(|ty| ty.is_reference()),
            forwards_to: forwards_to(module, function).filter(|_| !has_exceptions),
            stack: stack_pointer.and_then(|it| stack::Shape::of(function, it, has_exceptions)),
            ..Survey::default()
        };
        for (id, block) in function.blocks.iter().enumerate() {
            survey.has_loop |= block.exit.edges.iter().any(|edge| edge.target <= id);
            survey.has_tail_call |= block.exit.call().is_some();
            let inner = block.insts.iter().filter_map(|inst| Some((inst.call()?, false)));
            for (call, tail) in inner.chain(block.exit.call().map(|call| (call, true))) {
                match call.callee {
                    Callee::Function(callee) => {
                        survey.calls.push(Call { callee, no_return: call.no_return, tail })
                    }
                    Callee::Indirect { ty, .. } => {
                        survey.indirect_calls.push(module.canonical_types[ty as usize])
                    }
                    Callee::Support(_) => {}
                }
            }
            for inst in &block.insts {
                if let Op::RefFunc(func) = inst.op {
                    survey.references.push(func);
                }
            }
        }
        survey
    }
}

fn forwards_to(module: &Module, function: &Function) -> Option<Func> {
    let [block] = &function.blocks[..] else { return None };
    let (call, args) = match (&block.insts[..], &block.exit.transfer) {
        ([inst], Transfer::Return) if inst.results == block.exit.args => (inst.call()?, &inst.args),
        ([], Transfer::TailCall { call, .. }) => (call, &block.exit.args),
        _ => return None,
    };
    let callee = call.function()?;
    (args[..] == block.params && module.signature(callee).results() == function.results)
        .then_some(callee)
}
