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
//! In a Rust guest it also tells the runtime of each argument that the host has been [shown](cowrt_abi::image::Image::shown).

use std::mem::offset_of;

use cowrt_abi::host::{Port, caller};
use wasm_encoder::Instruction::I32Ne;
use wasm_encoder::ValType::I32;

use super::Lifted;
use crate::input::Module;
use crate::input::image::Protocol;
use crate::ir::{Builder, Callee, Edge, Function, Hint, Transfer};
use crate::symbols::Func;
use crate::word::Memory;

pub fn stand_in<'a>(
    module: &Module,
    import: Func,
    protocol: Protocol,
    shown: Option<Func>,
    memory: Memory,
) -> Lifted<'a> {
    let (signature, offset) = (module.signature(import), offset_of!(Port, caller) as u64);
    let mut function = Function::new(signature.params(), signature.results());
    let arguments = function.params().to_vec();
    let mut b = Builder::new(&mut function);
    let port = b.integer(memory.word.ty(), protocol.port as i64);
    let set_caller = |b: &mut Builder, state: u32| {
        let state = b.integer(I32, state.into());
        b.effect(memory.store(I32, offset), &[port, state]);
    };
    let (again, done) = (b.new_block(&[]), b.new_block(&[]));
    b.jump(again, &[]);
    b.start(again);
    set_caller(&mut b, caller::CALLING);
    let results = b.call(Callee::Function(import), &arguments, signature.results());
    let state = b.wasm(memory.load(I32, offset), &[port], I32);
    let has_returned = b.with_constant(I32Ne, state, caller::PARKED.into());
    b.branch_if(has_returned, Edge::to(done, &[]), Hint::None);
    b.call(Callee::Function(protocol.await_import), &[], &[]);
    b.jump(again, &[]);
    b.start(done);
    set_caller(&mut b, caller::NONE);
    for (&argument, _) in
        arguments.iter().zip(signature.params()).filter(|it| *it.1 == memory.word.ty())
    {
        shown.map(|hook| b.call(Callee::Function(hook), &[argument], &[]));
    }
    b.end(Transfer::Return, &results, Vec::new());
    b.finish();
    Lifted { operators: function.insts().count() as u32, function, ..Lifted::default() }
}
