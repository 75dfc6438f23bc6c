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

use std::mem::offset_of;
use std::sync::OnceLock;

use anyhow::{Result, bail};
use cowrt_abi::host::{Port, caller};
use wasm_encoder::{BlockType, Function, Instruction::*, ValType::I32};
use wasmparser::{BinaryReader, FuncToValidate, FunctionBody};

use super::image::Protocol;
use super::{Body, Func, Module};
use crate::plan::Role;
use crate::word::Memory;

/// Owns the code that is added to a module, which borrows it.
pub type AddedCode = OnceLock<Vec<Vec<u8>>>;

impl<'a> Module<'a> {
    /// The function that runs when `caller` names `callee`.
    pub fn callee(&self, caller: Func, callee: Func) -> Func {
        self.stand_ins.get(&callee).copied().filter(|&each| each != caller).unwrap_or(callee)
    }

    pub fn add_stand_ins(
        &mut self,
        protocol: Protocol,
        memory: Memory,
        code: &'a AddedCode,
    ) -> Result<()> {
        // The table has the bodies of goroutines, and the stand-ins.
        if let Some(name) = self.shares_functions {
            bail!(
                "the host can reach the module's functions through `{name}`, and a call from the \
                 host by reference cannot run as a goroutine: share no table or `funcref`, and \
                 export a function that takes a function pointer and calls it"
            );
        }
        self.referenced.retain(|&func| func != protocol.await_import);
        let imports = self.host_imports.clone();
        let body = |&(import, _): &(Func, _)| self.stand_in(import, protocol, memory);
        let bodies = code.get_or_init(|| imports.iter().map(body).collect());
        for ((import, name), bytes) in imports.into_iter().zip(bodies) {
            let (index, ty) = (self.defined().end, self.function_types[import as usize]);
            let model = &self.body(protocol.await_import).unchecked;
            let unchecked =
                FuncToValidate { resources: model.resources.clone(), index, ty, ..*model };
            let code = FunctionBody::new(BinaryReader::new(bytes, 0));
            self.bodies.push(Body { code, unchecked });
            self.function_types.push(ty);
            self.stand_ins.insert(import, index);
            self.names.functions.insert(index, name);
            self.names.runtime.insert(index);
            self.plan.iter_mut().for_each(|plan| plan.roles.push(Role::Library));
        }
        for func in &mut self.referenced {
            *func = self.stand_ins.get(func).copied().unwrap_or(*func);
        }
        Ok(())
    }

    fn stand_in(&self, import: Func, protocol: Protocol, memory: Memory) -> Vec<u8> {
        let (port, offset) = (memory.word.constant(protocol.port), offset_of!(Port, caller) as u64);
        let set = |value: u32| [port.clone(), I32Const(value as i32), memory.store(I32, offset)];
        let mut code = vec![Loop(BlockType::Empty)];
        code.extend(set(caller::CALLING));
        code.extend((0..self.signature(import).params().len() as u32).map(LocalGet));
        code.extend([Call(import), port.clone(), memory.load(I32, offset)]);
        code.extend([I32Const(caller::PARKED as i32), I32Eq, If(BlockType::Empty)]);
        code.extend([Call(protocol.await_import), Br(1), End]);
        code.extend(set(caller::NONE));
        code.extend([Return, End, Unreachable, End]);
        let mut function = Function::new([]);
        code.iter().for_each(|instruction| _ = function.instruction(instruction));
        function.into_raw_body()
    }
}
