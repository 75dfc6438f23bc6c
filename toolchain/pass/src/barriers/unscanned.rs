//! Finds the values that point into an object which the program has declared to hold no pointers.

use cowrt_abi::alloc::InlineKind;
use cranelift_entity::SecondaryMap;
use wasm_encoder::Instruction::{I32Add, I32Sub, I64Add, I64Sub};

use crate::context::Context;
use crate::ir::{Function, Inst, Op, Value};
use crate::numbers;
use crate::planning::Allocator;

/// For each value, whether it may point anywhere else. An unscanned object comes from its allocator, and
/// stays one when it is resized. A pointer stays in its object when a number is added to it.
pub fn others(
    cx: &Context,
    function: &Function,
    values: &numbers::Values,
) -> SecondaryMap<Value, bool> {
    let (mut pending, mut links) = (function.params().to_vec(), Vec::new());
    for block in &function.blocks {
        for inst in &block.insts {
            match origin(cx, inst, values) {
                Origin::Allocated => {}
                Origin::Operand(operand) => {
                    links.extend(inst.results.iter().map(|&it| (operand, it)))
                }
                Origin::Unknown => pending.extend(&inst.results),
            }
        }
        for edge in &block.exit.edges {
            let params = &function.blocks[edge.target].params;
            links.extend(edge.args.iter().copied().zip(params.iter().copied()));
        }
    }
    numbers::spread(pending, links)
}

enum Origin {
    Allocated,
    Operand(Value),
    Unknown,
}

fn origin(cx: &Context, inst: &Inst, values: &numbers::Values) -> Origin {
    if let Some(callee) = inst.call().and_then(|call| call.function()) {
        let callee = cx.planning.target(callee);
        let resizes = || cx.module.is_runtime(callee) && cx.module.name(callee) == "cowrt_realloc";
        return match (cx.plan(callee).allocates, inst.args.first()) {
            (Some(Allocator::Sized(InlineKind::NoScan, _)), _) => Origin::Allocated,
            (_, Some(&object)) if resizes() => Origin::Operand(object),
            _ => Origin::Unknown,
        };
    }
    match (&inst.op, &inst.args[..]) {
        (Op::Copy, &[source]) => Origin::Operand(source),
        (Op::Wasm(I32Add | I64Add | I32Sub | I64Sub), &[start, offset])
            if values.is_number(offset) =>
        {
            Origin::Operand(start)
        }
        (Op::Wasm(I32Add | I64Add), &[offset, start]) if values.is_number(offset) => {
            Origin::Operand(start)
        }
        _ => Origin::Unknown,
    }
}
