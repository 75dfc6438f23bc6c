//! Lets the host's imports park their callers.
//!
//! Each gets a function that stands in for it everywhere, and is rewritten like any other. That
//! keeps the arguments in a saved frame while the goroutine waits:
//!
//! ```text
//! loop { port.caller = CALLING; results = import(arguments)
//!        if port.caller == PARKED { await_import(); continue }
//!        port.caller = NONE; return results }
//! ```
//!
//! A [gateway](crate::input::SharedTable) calls the functions that the host has put in the table in the same way.
//!
//! In a Rust guest it also tells the runtime of each argument that the host has been [shown](cowrt_abi::image::Image::shown).

use std::mem::offset_of;

use cowrt_abi::host::{Port, caller};
use wasm_encoder::Instruction::{I32Ne, I64ExtendI32U};
use wasm_encoder::ValType::{I32, I64};

use super::{Lifted, component};
use crate::input::component::Hooks;
use crate::input::image::Protocol;
use crate::input::{Added, Module};
use crate::ir::{Builder, Callee, Edge, Function, Hint, Transfer, Value};
use crate::symbols::Func;
use crate::word::Memory;

/// What a call of the host needs of the runtime.
#[derive(Clone, Copy)]
pub struct Host {
    pub protocol: Protocol,
    pub shown: Option<Func>,
    pub component: Option<Hooks>,
    pub memory: Memory,
}

/// The body of a function that the pass adds.
pub fn lift_added<'a>(module: &Module, func: Func, added: Added, host: Host) -> Lifted<'a> {
    let signature = module.signature(func);
    let mut function = Function::new(signature.params(), signature.results());
    let mut arguments = function.params().to_vec();
    let mut b = Builder::new(&mut function);
    let hooks = || host.component.expect("only a module with those hooks has async calls");
    match added {
        Added::Builtin(import, kind) => {
            component::call_builtin(&mut b, hooks(), import, kind, &arguments);
        }
        Added::Task { lift, callback } => {
            component::run_task(&mut b, hooks(), lift, callback, &arguments);
        }
        Added::StandIn(import) => host.call(&mut b, Callee::Function(import), &arguments),
        Added::Gateway(ty) => {
            let table = module.shared_table.as_ref().expect("only such a table has gateways");
            let (slot, private) = (arguments[0], Callee::Indirect { ty, table: table.private });
            arguments.rotate_left(1);
            if table.can_grow() {
                let (word, own) = (module.tables[table.private as usize].0, b.new_block(&[]));
                let slots = b.integer(word.ty(), table.ty.minimum as i64);
                let is_own = b.wasm(word.lt_u(), &[slot, slots], I32);
                b.branch_if(is_own, Edge::to(own, &[]), Hint::Likely);
                host.call(&mut b, Callee::Indirect { ty, table: table.shared }, &arguments);
                b.start(own);
            }
            let results = b.call(private, &arguments, signature.results());
            b.end(Transfer::Return, &results, Vec::new());
        }
    }
    b.finish();
    Lifted { operators: function.insts().count() as u32, function, ..Lifted::default() }
}

impl Host {
    /// Calls a function of the host's until that has its results, and returns them.
    fn call(self, b: &mut Builder, callee: Callee, arguments: &[Value]) {
        let Self { protocol, shown, memory, .. } = self;
        let (offset, types) = (offset_of!(Port, caller) as u64, b.function.results.clone());
        let port = b.integer(memory.word.ty(), protocol.port as i64);
        let set_caller = |b: &mut Builder, state: u32| {
            let state = b.integer(I32, state.into());
            b.effect(memory.store(I32, offset), &[port, state]);
        };
        let (again, done) = (b.new_block(&[]), b.new_block(&[]));
        b.jump(again, &[]);
        b.start(again);
        set_caller(b, caller::CALLING);
        let results = b.call(callee, arguments, &types);
        let state = b.wasm(memory.load(I32, offset), &[port], I32);
        let has_returned = b.with_constant(I32Ne, state, caller::PARKED.into());
        b.branch_if(has_returned, Edge::to(done, &[]), Hint::None);
        b.call(Callee::Function(protocol.await_import), &[], &[]);
        b.jump(again, &[]);
        b.start(done);
        set_caller(b, caller::NONE);
        for &argument in arguments {
            if let (Some(hook), ty @ (I32 | I64)) = (shown, b.ty(argument)) {
                let value =
                    if ty == I32 { b.wasm(I64ExtendI32U, &[argument], I64) } else { argument };
                b.call(Callee::Function(hook), &[value], &[]);
            }
        }
        b.end(Transfer::Return, &results, Vec::new());
    }
}
