//! What stands between a component's async calls and the runtime.

use cowrt_abi::component::{
    BLOCKED, Hook, KIND_SHIFT, LAST_HANDLE, MOST_ARGUMENTS, NO_MORE_EVENTS, WAITABLE_SHIFT,
};
use wasm_encoder::Instruction::{I32And, I32Ne, I32WrapI64, I64Eq, I64ShrU};
use wasm_encoder::ValType::{self, I32, I64};

use crate::input::component::{Builtin, Hooks};
use crate::ir::{Builder, Callee, Edge, Hint, Transfer, Value, Values};
use crate::symbols::Func;

fn call(b: &mut Builder, func: Func, arguments: &[Value], results: &[ValType]) -> Values {
    b.call(Callee::Function(func), arguments, results)
}

/// The goroutine of an async export, which does for the program what a host would:
///
/// ```text
/// code = lift(arguments)
/// while (event = next_event(code)) != NO_MORE_EVENTS { code = callback(event) }
/// ```
pub fn run_task(b: &mut Builder, hooks: Hooks, lift: Func, callback: Func, arguments: &[Value]) {
    call(b, hooks[Hook::Enter], &[], &[]);
    let (first, code) = (call(b, lift, arguments, &[I32]), b.new_values(&[I32]));
    let (again, done) = (b.new_block(&code), b.new_block(&[]));
    b.jump(again, &first);
    b.start(again);
    let event = call(b, hooks[Hook::NextEvent], &code, &[I64])[0];
    let none = b.integer(I64, NO_MORE_EVENTS as i64);
    let is_done = b.wasm(I64Eq, &[event, none], I32);
    b.branch_if(is_done, Edge::to(done, &[]), Hint::None);
    let [kind, waitable, payload] = [KIND_SHIFT, WAITABLE_SHIFT, 0].map(|shift| {
        let field = b.with_constant(I64ShrU, event, shift.into());
        b.wasm(I32WrapI64, &[field], I32)
    });
    let waitable = b.with_constant(I32And, waitable, LAST_HANDLE.into());
    let next = call(b, callback, &[kind, waitable, payload], &[I32]);
    b.jump(again, &next);
    b.start(done);
    let unused = b.zero(I32);
    b.end(Transfer::Return, &[unused], Vec::new());
}

/// Calls an import, with the runtime's hook before or after it.
pub fn call_builtin(
    b: &mut Builder,
    hooks: Hooks,
    import: Func,
    kind: Builtin,
    arguments: &[Value],
) {
    match kind {
        Builtin::Resolve => _ = call(b, hooks[Hook::Resolve], &[], &[]),
        Builtin::Drop => _ = call(b, hooks[Hook::Forget], arguments, &[]),
        Builtin::Cancel => {
            let result = call(b, hooks[Hook::Withdraw], arguments, &[I32]);
            let is_over = b.with_constant(I32Ne, result[0], BLOCKED.into());
            let (over, under_way) = (b.new_block(&[]), b.new_block(&[]));
            let edges = vec![Edge::to(over, &[]), Edge::to(under_way, &[])];
            b.end(Transfer::Branch(Hint::None), &[is_over], edges);
            b.start(over);
            b.end(Transfer::Return, &result, Vec::new());
            b.start(under_way);
        }
        Builtin::Call | Builtin::Copy { .. } => {}
    }
    let types = b.function.results.clone();
    let results = call(b, import, arguments, &types);
    match kind {
        Builtin::Call => {
            // A variant may have joined a pointer with a wider number.
            let words =
                (0..MOST_ARGUMENTS).map(|n| match arguments.get(n).map(|&it| (it, b.ty(it))) {
                    Some((word, I32)) => word,
                    Some((wide, I64)) => b.wasm(I32WrapI64, &[wide], I32),
                    _ => b.zero(I32),
                });
            let all = Vec::from_iter([results[0]].into_iter().chain(words));
            call(b, hooks[Hook::BeganCall], &all, &[]);
        }
        Builtin::Copy { is_read } => {
            let is_read = b.integer(I32, is_read.into());
            call(
                b,
                hooks[Hook::BeganCopy],
                &[results[0], arguments[0], arguments[1], is_read],
                &[],
            );
        }
        _ => {}
    }
    b.end(Transfer::Return, &results, Vec::new());
}
