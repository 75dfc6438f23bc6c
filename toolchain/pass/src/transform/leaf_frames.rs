//! Puts the frame of an application function that cannot suspend on the goroutine's stack, if it fits.
//!
//! Interpreters measure their depth by the distance between two locals, so all of a program's frames
//! must be on one stack. Such a function is gone before any switch, so a frame that does not fit goes on
//! the system stack, and no goroutine grows for its sake. No exception passes through it, or it would
//! count as able to suspend.

use anyhow::{Result, ensure};
use wasm_encoder::Instruction::{GlobalGet, GlobalSet, Select};
use wasm_encoder::ValType::I32;

use crate::analysis::stack::Action;
use crate::context::Context;
use crate::ir::{Builder, Function, Op, Transfer, Value};
use crate::plan::Role;
use crate::symbols::Func;
use crate::symbols::Global::{StackLimit, StackPointer};

pub fn lower(cx: &Context, func: Func, function: &mut Function) -> Result<()> {
    let (plan, survey) = (cx.plan(func), cx.survey(func));
    let Some(shape) = survey.stack.as_ref().filter(|_| !plan.effects.suspends) else {
        return Ok(());
    };
    let (runtime, word) = (cx.runtime(), cx.word());
    let is_movable = !(plan.system || plan.effects.throws || cx.module.role(func) == Role::Library)
        && shape.unrecognised.is_none()
        && !shape.may_be_large();
    let read = shape.only_read.filter(|read| read.0 == 0 && is_movable);
    let frame = read.and_then(|read| shape.actions.get(&read));
    let (Some(&Action::Frame { bytes, .. }), Some(system)) = (frame, runtime.stack_pointer) else {
        let hook = runtime.hooks.threads.map(|threads| threads.find_locals);
        ensure!(
            shape.red_zone().is_none() || survey.calls.iter().all(|it| Some(it.callee) != hook),
            "it uses thread-local variables, and stack that it does not declare: compile it with \
             `-Xclang -disable-red-zone`"
        );
        return Ok(());
    };
    // The two stack pointers as they were at entry.
    let mut entry: Option<[Value; 2]> = None;
    let set_both = |b: &mut Builder, [own, shared]: [Value; 2]| {
        b.set_global(StackPointer, own);
        b.effect(GlobalSet(system), &[shared]);
    };
    Builder::new(function).rewrite(
        &mut entry,
        |entry, b, place, inst| match inst.op {
            _ if Some(place) == read => {
                let ty = word.ty();
                let [own, limit] =
                    [StackPointer, StackLimit].map(|it| b.op(Op::GetGlobal(it), &[], ty));
                let shared = b.wasm(GlobalGet(system), &[], ty);
                let (free, needed) =
                    (b.wasm(word.sub(), &[own, limit], ty), b.integer(ty, bytes as i64));
                let fits = b.wasm(word.gt_u(), &[free, needed], I32);
                b.define(Op::Wasm(Select), &[own, shared, fits], &inst.results);
                let bottom = b.wasm(word.sub(), &[inst.results[0], needed], ty);
                let lowered = [[bottom, own], [shared, bottom]];
                let lowered = lowered.map(|[yes, no]| b.wasm(Select, &[yes, no, fits], ty));
                // A function that makes no call leaves no other to find the stack.
                if !(survey.calls.is_empty() && survey.indirect_calls.is_empty() && !cx.collects())
                {
                    set_both(b, lowered);
                    *entry = Some([own, shared]);
                }
            }
            Op::Wasm(GlobalSet(global)) if global == system => {}
            _ => b.push(inst),
        },
        |entry, b, exit| {
            let leaves = matches!(exit.transfer, Transfer::Return | Transfer::TailCall { .. });
            entry.filter(|_| leaves).inspect(|&entry| set_both(b, entry));
            b.end_with(exit);
        },
    );
    Ok(())
}
