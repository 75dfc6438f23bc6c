//! The functions that the pass adds.

mod dispatch;
mod driving;
mod exports;
mod leave;
mod references;
mod roots;
mod stacks;

use wasm_encoder::ValType::I32;
use wasm_encoder::{FuncType, Instruction::*, ValType};

pub use dispatch::{Frames, restore};
pub use exports::runs_as_goroutine;
pub use references::forget;

use super::code::{Body, Code};
use crate::context::Context;
use crate::input::intrinsic::Intrinsic;
use crate::input::names::demangle;
use crate::symbols::{Global, Support};
use crate::word::{Memory, Word, type_name};

struct Writer<'w, 'a> {
    cx: &'w Context<'a>,
    word: Word,
    code: Code,
    params: u32,
    locals: Vec<ValType>,
}

/// None if the function depends on the `frames`, and those are not known yet.
pub fn emit(cx: &Context, support: &Support, frames: Option<&Frames>) -> Option<(FuncType, Body)> {
    let signature = signature(cx, support);
    let (params, word) = (signature.params().len() as u32, cx.word());
    let mut writer = Writer { cx, word, code: Code::new(false), params, locals: Vec::new() };
    match *support {
        Support::Leave => writer.leave(frames?),
        Support::Pause { ref results, fuel_in_global } => writer.pause(results, fuel_in_global),
        Support::Flush => writer.flush(),
        Support::Stage => writer.stage(),
        Support::Dispatch(chunk) => writer.dispatch(chunk, frames?),
        Support::GrowStack => writer.grow_stack(),
        Support::GrowForFrame => writer.grow_for_frame(),
        Support::CheckStack => writer.check_stack(),
        Support::Uncaught => _ = writer.code.op(&I32Const(0)).set(Global::Thrown).op(&Unreachable),
        Support::Unused => _ = writer.code.op(&Unreachable),
        Support::Start => writer.start(),
        Support::Enter => writer.enter(),
        Support::EnterExport => writer.enter_export(),
        Support::EnterCallback => writer.enter_callback(),
        Support::Resume => writer.resume(),
        Support::CallExport => writer.call_export(),
        Support::GlobalWord => writer.global_word(),
        Support::StaticWord => writer.static_word(),
        Support::GuardCopy => writer.guard_copy(),
        Support::Stash(ty) => writer.stash(ty),
        Support::Unstash(ty) => writer.unstash(ty),
        Support::Discard => writer.discard(frames?),
        Support::Export(func) if runs_as_goroutine(cx, func) => writer.run_export(func),
        Support::Export(func) if cx.runtime.is_some() && cx.module.canonical.contains(&func) => {
            writer.call_canonical(func)
        }
        Support::Export(func) | Support::Seal(func) => writer.call_to_the_end(func),
        Support::Thunk(slot, func) => writer.thunk(slot, func),
        Support::Describe => super::trace_table::emit_describe(cx, &mut writer.code),
    }
    Some((signature, writer.code.finish(&writer.locals, true)))
}

fn signature(cx: &Context, support: &Support) -> FuncType {
    let (word, of) = (cx.word().ty(), |intrinsic: Intrinsic| intrinsic.signature(cx.word()));
    match *support {
        Support::Leave => FuncType::new([I32; 4], [I32]),
        Support::Pause { ref results, fuel_in_global } => {
            let results = results.iter().copied().chain((!fuel_in_global).then_some(I32));
            FuncType::new([I32; 4], Vec::from_iter(results))
        }
        Support::Flush | Support::Stage => FuncType::new([I32], []),
        Support::Dispatch(_) => FuncType::new([word], [I32]),
        Support::GrowStack | Support::CheckStack => FuncType::new([word; 2], [word]),
        Support::GrowForFrame => FuncType::new([word], [word; 2]),
        Support::Uncaught | Support::Unused => FuncType::new([], []),
        Support::Start => of(Intrinsic::Start),
        Support::Enter => of(Intrinsic::Enter),
        Support::EnterExport => of(Intrinsic::EnterExport),
        Support::EnterCallback => of(Intrinsic::EnterCallback),
        Support::Resume => of(Intrinsic::Resume),
        Support::Describe => of(Intrinsic::Describe),
        Support::Discard => of(Intrinsic::Discard),
        Support::GlobalWord => of(Intrinsic::GlobalWord),
        Support::StaticWord => of(Intrinsic::StaticWord),
        Support::GuardCopy => FuncType::new([word; 3], []),
        Support::CallExport => FuncType::new([I32; 2], [I32]),
        Support::Stash(ty) => FuncType::new([ValType::Ref(ty)], [I32]),
        Support::Unstash(ty) => FuncType::new([I32], [ValType::Ref(ty)]),
        Support::Export(func) | Support::Seal(func) | Support::Thunk(_, func) => {
            cx.module.signature(func).clone()
        }
    }
}

/// Its name in backtraces.
pub fn name(cx: &Context, support: &Support) -> String {
    let name = match *support {
        Support::Leave => "leave",
        Support::Pause { ref results, fuel_in_global } => {
            let results = results.iter().map(|&ty| format!(".{}", type_name(ty)));
            &format!(
                "pause{}{}",
                String::from_iter(results),
                if fuel_in_global { ".global" } else { "" }
            )
        }
        Support::Flush => "flush",
        Support::Stage => "stage",
        Support::Dispatch(chunk) => &format!("dispatch.{chunk}"),
        Support::GrowStack => "grow_stack",
        Support::GrowForFrame => "grow_for_frame",
        Support::CheckStack => "check_stack",
        Support::Start => "start",
        Support::Enter => "enter",
        Support::EnterExport => "enter.export",
        Support::EnterCallback => "enter_callback",
        Support::Resume => "resume",
        Support::CallExport => "call_export",
        Support::Describe => "describe",
        Support::GlobalWord => "global_word",
        Support::StaticWord => "static_word",
        Support::GuardCopy => "guard_copy",
        Support::Discard => "discard",
        Support::Stash(_) => "stash",
        Support::Unstash(_) => "unstash",
        Support::Export(func) => &format!("export.{}", cx.module.name(func)),
        Support::Thunk(..) => "export.thunk",
        Support::Uncaught => "uncaught_exception",
        Support::Seal(func) => &format!("seal.{}", demangle(&cx.module.name(func))),
        Support::Unused => "unused",
    };
    format!("cowrt.{name}")
}

impl Writer<'_, '_> {
    fn local(&mut self, ty: ValType) -> u32 {
        self.locals.push(ty);
        self.params + self.locals.len() as u32 - 1
    }

    fn memory(&self) -> Memory {
        self.cx.runtime().memory
    }
}
