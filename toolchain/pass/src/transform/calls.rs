//! Gives each call its true callee and its effects, and expands the intrinsics.

use std::collections::HashMap;

use wasm_encoder::Instruction::{GlobalSet, I32Const};

use super::allocation;
use crate::context::Context;
use crate::input::intrinsic::Intrinsic;
use crate::ir::{Builder, Call, Callee, Definitions, Edge, Effects, Exit, Function};
use crate::ir::{Inst, Op, Place, Poll, Transfer};
use crate::plan::Role;
use crate::symbols::{Func, Global, Support};

struct Lowerer<'l, 'a> {
    cx: &'l Context<'a>,
    func: Func,
    /// For each call in a `try`, the edge to its handler.
    handlers: HashMap<Place, Edge>,
    /// For each call of an allocator, its argument if that is a constant.
    sizes: HashMap<Place, i64>,
}

pub fn lower<'a>(cx: &Context<'a>, func: Func, function: &mut Function<'a>) {
    let mut lowerer = Lowerer { cx, func, handlers: HashMap::new(), sizes: HashMap::new() };
    let allocates = |callee| cx.plan(cx.planning.target(callee)).allocates.is_some();
    if cx.survey(func).calls.iter().any(|call| allocates(call.callee)) {
        let definitions = Definitions::of(function);
        for (id, block) in function.blocks.iter().enumerate() {
            for (number, inst) in block.insts.iter().enumerate() {
                let size =
                    inst.call().and(inst.args.first()).and_then(|&it| definitions.integer(it));
                lowerer.sizes.extend(size.map(|size| ((id, number), size)));
            }
        }
    }
    for (id, block) in function.blocks.iter_mut().enumerate() {
        if let Transfer::Catch = block.exit.transfer {
            block.exit.transfer = Transfer::Jump;
            let place = (id, block.insts.len() - 1);
            lowerer.handlers.extend(block.exit.edges.pop().map(|edge| (place, edge)));
        }
    }
    Builder::new(function).rewrite(&mut lowerer, Lowerer::inst, Lowerer::exit);
}

impl<'a> Lowerer<'_, 'a> {
    fn inst(&mut self, b: &mut Builder<'_, 'a>, place: Place, inst: Inst<'a>) {
        match inst.op {
            Op::Call(_) => {
                let handler = self.handlers.remove(&place);
                self.call(b, inst, self.sizes.get(&place).copied(), handler);
            }
            // The handler's own code restores the goroutine's stack, not the one that its callees share.
            Op::Handler => {
                let suspends = self.cx.plan(self.func).effects.suspends;
                if let Some(shared) = self.cx.runtime().stack_pointer.filter(|_| suspends) {
                    let top = b.op(Op::GetGlobal(Global::SharedStack), &[], self.cx.word().ty());
                    b.effect(GlobalSet(shared), &[top]);
                }
            }
            _ => b.push(inst),
        }
    }

    fn exit(&mut self, b: &mut Builder<'_, 'a>, mut exit: Exit) {
        if let Transfer::TailCall { call, .. } = &mut exit.transfer {
            let lowered = self.resolve(call);
            if lowered.function().is_some_and(|it| self.cx.module.intrinsic(it).is_some()) {
                let results = b.new_values(&b.function.results.clone());
                let inst = Inst::new(Op::Call(call.clone()), &exit.args, &results, exit.offset);
                self.call(b, inst, None, None);
                return b.end(Transfer::Return, &results, Vec::new());
            }
            *call = lowered;
        }
        b.end_with(exit);
    }

    fn resolve(&self, call: &Call) -> Call {
        let (cx, planning) = (self.cx, &self.cx.planning);
        let (callee, effects) = match call.callee {
            Callee::Function(callee) => match cx.plan(planning.target(callee)).effects {
                effects
                    if effects.unwinds()
                        && planning.is_sealed(self.func, callee, call.no_return) =>
                {
                    (Callee::Support(Support::Seal(callee)), Effects::default())
                }
                effects => (Callee::Function(planning.target(callee)), effects),
            },
            // A function of the host's takes no fuel, as an import takes none.
            Callee::Indirect { table, .. }
                if cx.module.shared_table.as_ref().is_some_and(|it| it.shared == table) =>
            {
                (call.callee.clone(), Effects::default())
            }
            Callee::Indirect { ty, .. } => {
                let ty = cx.module.canonical_types[ty as usize];
                (call.callee.clone(), planning.indirect[ty as usize])
            }
            Callee::Support(_) => (call.callee.clone(), call.effects),
        };
        Call { callee, effects, ..*call }
    }

    fn call(
        &self,
        b: &mut Builder<'_, 'a>,
        mut inst: Inst<'a>,
        size: Option<i64>,
        handler: Option<Edge>,
    ) {
        let call = self.resolve(inst.call().expect("it is a call"));
        let (callee, handler) = (call.function(), handler.filter(|_| call.effects.throws));
        inst.op = match callee.and_then(|callee| self.cx.module.intrinsic(callee)) {
            Some(intrinsic) => match self.expand(intrinsic, call) {
                Some(op) => op,
                None => return,
            },
            None => Op::Call(call),
        };
        let push = |b: &mut Builder<'_, 'a>, inst: Inst<'a>| {
            b.push(inst);
            if let Some(handler) = handler {
                let next = b.new_block(&[]);
                b.end(Transfer::Catch, &[], vec![Edge::to(next, &[]), handler]);
                b.start(next);
            }
        };
        match callee.and_then(|callee| allocation::fast_path(self.cx, callee, size)) {
            Some(path) => path.inline(self.cx, b, inst, push),
            None => push(b, inst),
        }
    }

    /// What stands for a call of an intrinsic. A marker leaves nothing.
    fn expand(&self, intrinsic: Intrinsic, call: Call) -> Option<Op<'a>> {
        let support = |support| Op::Call(Call { callee: Callee::Support(support), ..call });
        Some(match intrinsic {
            Intrinsic::Poll => Op::Poll(Poll::Called),
            Intrinsic::Suspend => Op::Call(call),
            Intrinsic::CallExport => support(Support::CallExport),
            Intrinsic::Start => support(Support::Start),
            Intrinsic::Enter => support(Support::Enter),
            Intrinsic::EnterExport => support(Support::EnterExport),
            Intrinsic::EnterCallback => support(Support::EnterCallback),
            Intrinsic::Resume => support(Support::Resume),
            Intrinsic::Discard => support(Support::Discard),
            Intrinsic::Describe => support(Support::Describe),
            Intrinsic::GlobalWord => support(Support::GlobalWord),
            Intrinsic::GlobalWords => {
                let words = self.cx.runtime().global_words.len();
                Op::Wasm(I32Const(words as i32))
            }
            Intrinsic::StaticWord => support(Support::StaticWord),
            Intrinsic::StaticWords => Op::Wasm(I32Const(self.cx.numbers.static_words.len() as i32)),
            Intrinsic::HasRetained => Op::GetGlobal(Global::HasRetained),
            Intrinsic::Thrown => Op::GetGlobal(Global::Thrown),
            Intrinsic::SetResult => Op::SetGlobal(Global::Result(self.cx.word().ty(), 0)),
            Intrinsic::StackPointer => Op::GetGlobal(Global::StackPointer),
            Intrinsic::SetStackPointer => Op::SetGlobal(Global::StackPointer),
            Intrinsic::StackLimit => Op::GetGlobal(Global::StackLimit),
            Intrinsic::SetStackLimit => Op::SetGlobal(Global::StackLimit),
            Intrinsic::Catch | Intrinsic::Throw => unreachable!("these were lifted as exceptions"),
            Intrinsic::Test(part) => Op::Wasm(I32Const(self.cx.parts.contains(&part).into())),
            Intrinsic::IsAlloc
            | Intrinsic::IsAllocNoScan
            | Intrinsic::IsAllocStruct
            | Intrinsic::Pads
            | Intrinsic::FindsUnaligned
            | Intrinsic::NeverInlined
            | Intrinsic::NeverSuspends
            | Intrinsic::Link(_) => return None,
        })
    }
}

/// Finds the calls after which a library function has nothing left to do. Their frames are not
/// saved, which is most of the cost of blocking in the runtime. Application code keeps every frame,
/// for stack traces.
pub fn find_tail_calls(cx: &Context, func: Func, function: &mut Function) {
    if cx.module.role(func) != Role::Library || cx.plan(func).recursive {
        return;
    }
    for id in 0..function.blocks.len() {
        let block = &function.blocks[id];
        let Some(inst) = block.insts.last() else { continue };
        let Some(call) = inst.call().filter(|call| call.effects.unwinds()) else { continue };
        let (mut exit, mut results) = (&block.exit, inst.results.to_vec());
        while let (Transfer::Jump, [edge]) = (&exit.transfer, &exit.edges[..])
            && let next = &function.blocks[edge.target]
            && edge.target > id
            && next.insts.is_empty()
            && next.exit.edges.iter().all(|onward| onward.target > edge.target)
        {
            for result in &mut results {
                let position = edge.args.iter().position(|arg| arg == result);
                *result = position.map_or(*result, |position| next.params[position]);
            }
            exit = &next.exit;
        }
        if matches!(exit.transfer, Transfer::Return)
            && (exit.args.is_empty() || exit.args[..] == results)
        {
            let transfer = Transfer::TailCall { call: call.clone(), native: false };
            let exit =
                Exit { transfer, args: inst.args.clone(), edges: Vec::new(), offset: inst.offset };
            function.blocks[id].insts.pop();
            function.blocks[id].exit = exit;
        }
    }
    function.simplify();
}
