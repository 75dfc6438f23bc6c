//! Lifts code that was compiled for threads to code for goroutines, which share one thread.
//!
//! An atomic operator becomes plain loads and stores. Polls go only at a function's entry and at the
//! heads of loops, so no other goroutine can run between them. The address of a thread-local variable
//! becomes an offset from the running goroutine's copy.

use anyhow::{Result, bail};
use wasm_encoder::Instruction::{self, *};
use wasm_encoder::ValType::{I32, I64};
use wasm_encoder::{MemArg, ValType};
use wasmparser::BinaryReader;

use super::Lifter;
use crate::input::image::Threads;
use crate::ir::{Callee, Value};

/// The first byte of every atomic operator.
pub const ATOMIC_PREFIX: u8 = 0xfe;

const NOTIFY: u32 = 0x00;
const WAIT32: u32 = 0x01;
const WAIT64: u32 = 0x02;
const FENCE: u32 = 0x03;

/// From this code on, the operators come in groups of [`WIDTHS`]: the loads, the stores, each of
/// [`ARITHMETIC`], the exchanges and the conditional exchanges.
const FIRST_GROUPED: u32 = 0x10;

/// What a wait gives if the memory does not have the expected value.
const NOT_EQUAL: i64 = 1;

/// In the alignment of a memory argument, the bit that says that a memory's index follows.
const HAS_MEMORY_INDEX: u32 = 1 << 6;

type Access = fn(MemArg) -> Instruction<'static>;

/// The type of a value, its bits in memory, and its plain load and store.
const WIDTHS: [(ValType, u32, Access, Access); 7] = [
    (I32, 32, I32Load, I32Store),
    (I64, 64, I64Load, I64Store),
    (I32, 8, I32Load8U, I32Store8),
    (I32, 16, I32Load16U, I32Store16),
    (I64, 8, I64Load8U, I64Store8),
    (I64, 16, I64Load16U, I64Store16),
    (I64, 32, I64Load32U, I64Store32),
];

const ARITHMETIC: [[Instruction; 2]; 5] =
    [[I32Add, I64Add], [I32Sub, I64Sub], [I32And, I64And], [I32Or, I64Or], [I32Xor, I64Xor]];

impl Lifter<'_, '_> {
    /// Lifts the atomic operator at `offset`, which has been validated.
    pub(super) fn atomic(&mut self, offset: usize) -> Result<()> {
        let mut reader = BinaryReader::new(&self.module.bytes[offset + 1..], 0);
        let code = reader.read_var_u32()?;
        if code == FENCE {
            return Ok(());
        }
        let flags = reader.read_var_u32()?;
        let memory_index = if flags & HAS_MEMORY_INDEX != 0 { reader.read_var_u32()? } else { 0 };
        let align = flags & !HAS_MEMORY_INDEX;
        let at = MemArg { offset: reader.read_var_u64()?, align, memory_index };
        let result = match code {
            NOTIFY => Some(self.notify(at)),
            WAIT32 | WAIT64 => Some(self.wait(at, code == WAIT64)),
            FIRST_GROUPED.. => self.grouped(at, (code - FIRST_GROUPED) as usize),
            _ => bail!("an atomic operator has the unknown code {code}"),
        };
        self.operands.extend(result);
        Ok(())
    }

    fn grouped(&mut self, at: MemArg, number: usize) -> Option<Value> {
        const LOAD: usize = 0;
        const STORE: usize = 1;
        const EXCHANGE: usize = 2 + ARITHMETIC.len();
        let (group, (ty, bits, load, store)) =
            (number / WIDTHS.len(), WIDTHS[number % WIDTHS.len()]);
        let args = self.pop_many(1 + usize::from(group != LOAD) + usize::from(group > EXCHANGE));
        let (b, is_wide) = (&mut self.b, ty == I64);
        if group == STORE {
            b.effect(store(at), &args);
            return None;
        }
        let old = b.wasm(load(at), &args[..1], ty);
        let new = match group {
            LOAD => return Some(old),
            STORE..EXCHANGE => {
                b.wasm(ARITHMETIC[group - 2][usize::from(is_wide)].clone(), &[old, args[1]], ty)
            }
            EXCHANGE => args[1],
            _ => {
                let (and, equals) = if is_wide { (I64And, I64Eq) } else { (I32And, I32Eq) };
                let expected = b.with_constant(and, args[1], (u64::MAX >> (64 - bits)) as i64);
                let is_expected = b.wasm(equals, &[old, expected], I32);
                b.wasm(Select, &[args[2], old, is_expected], ty)
            }
        };
        b.effect(store(at), &[args[0], new]);
        Some(old)
    }

    /// The runtime's hooks, if they serve this memory.
    fn threads(&self, at: MemArg) -> Option<Threads> {
        self.runtime.filter(|runtime| runtime.memory.index == at.memory_index)?.hooks.threads
    }

    fn effective_address(&mut self, address: Value, at: MemArg) -> Value {
        let word = self.module.memories[at.memory_index as usize];
        self.b.with_constant(word.add(), address, at.offset as i64)
    }

    /// Without the runtime, nothing can be waiting.
    fn notify(&mut self, at: MemArg) -> Value {
        let (count, address) = (self.pop(), self.pop());
        let Some(threads) = self.threads(at) else { return self.b.zero(I32) };
        let address = self.effective_address(address, at);
        self.b.call(Callee::Function(threads.notify), &[address, count], &[I32])[0]
    }

    /// Without the runtime it traps, as a wait on a memory that is not shared does.
    fn wait(&mut self, at: MemArg, is_wide: bool) -> Value {
        let (timeout, expected, address) = (self.pop(), self.pop(), self.pop());
        let Some(threads) = self.threads(at) else {
            let (one, zero) = (self.b.integer(I32, 1), self.b.zero(I32));
            return self.b.wasm(I32DivU, &[one, zero], I32);
        };
        let (ty, load, equals) =
            if is_wide { (I64, I64Load(at), I64Eq) } else { (I32, I32Load(at), I32Eq) };
        let found = self.b.wasm(load, &[address], ty);
        let address = self.effective_address(address, at);
        let b = &mut self.b;
        let (result, not_equal) = (b.declare(I32), b.integer(I32, NOT_EQUAL));
        b.set(result, not_equal);
        let is_expected = b.wasm(equals, &[found, expected], I32);
        b.seldom(is_expected, |b| {
            let outcome = b.call(Callee::Function(threads.wait), &[address, timeout], &[I32]);
            b.set(result, outcome[0]);
        });
        b.get(result)
    }

    /// Whether the constant at `offset` is the address of a thread-local variable.
    pub(super) fn is_thread_local(&self, offset: usize) -> bool {
        let site = (offset - self.module.code_offset) as u32;
        self.module.plan.as_ref().is_some_and(|plan| plan.thread_locals.sites.contains(&site))
            && self.runtime.is_some_and(|runtime| runtime.hooks.threads.is_some())
    }

    /// Pushes the address of the running goroutine's copy of what the linker put at `address`.
    pub(super) fn thread_local(&mut self, address: i64) {
        let (runtime, plan) = self.runtime.zip(self.module.plan.as_ref()).expect("it is a site");
        let threads = runtime.hooks.threads.expect("it is a site");
        let (b, word) = (&mut self.b, runtime.memory.word);
        let (start, place) = (b.declare(word.ty()), b.integer(word.ty(), threads.locals as i64));
        let known = b.wasm(runtime.memory.load(word.ty(), 0), &[place], word.ty());
        b.set(start, known);
        let is_unknown = b.wasm(word.eqz(), &[known], I32);
        b.seldom(is_unknown, |b| {
            let found = b.call(Callee::Function(threads.find_locals), &[], &[word.ty()]);
            b.set(start, found[0]);
        });
        let (start, offset) = (b.get(start), address.wrapping_sub(plan.thread_locals.start.into()));
        self.operands.push(b.with_constant(word.add(), start, offset));
    }
}
