//! What code refers to by name. Nothing gets its index until the output is linked.

use std::collections::HashMap;

use wasm_encoder::ValType::I32;
use wasm_encoder::{FuncType, RefType, ValType};

use crate::word::Word;

/// An index in the input's function space, which stand-ins and gateways extend.
pub type Func = u32;

/// A global that the pass adds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Global {
    /// Fuel, across a call that does not pass it as an argument.
    Fuel,
    /// The true fuel, while the fuel being passed says "unwinding" or "resuming".
    SavedFuel,
    /// The depth with which the driver enters a goroutine.
    BaseDepth,
    /// Where in the unwind buffer the next frame is saved.
    Cursor,
    /// The frame being resumed.
    Frame,
    /// The site at which that frame was saved.
    Site,
    /// A cell of the staged frame being saved. Between saves it is 0.
    Saving(u32),
    /// A cell of the staged frame being resumed.
    Restoring(u32),
    UnwindBuffer,
    StackPointer,
    StackLimit,
    /// The linker's stack pointer when the driver last called in.
    SharedStack,
    /// Whether the runtime has ever been asked to retain an object.
    HasRetained,
    /// The index of the tag in flight, plus 1; or 0.
    Thrown,
    /// A four-byte cell of the exception in flight.
    Payload(u32),
    PayloadReference(ValType, u32),
    /// The nth result of this type from the last resumed frame that returned.
    Result(ValType, u32),
    /// The nth argument of this type to the export being called.
    Argument(ValType, u32),
    /// The number of entries in use in a side table.
    SideCount(RefType),
    /// Where the search for a free one goes on.
    SideNext(RefType),
}

impl Global {
    pub fn ty(self, word: Word) -> ValType {
        use Global::*;
        match self {
            Fuel | SavedFuel | Thrown | Payload(_) | SideCount(_) | SideNext(_) => I32,
            Saving(_) | Restoring(_) | Site | BaseDepth | HasRetained => I32,
            Cursor | Frame | UnwindBuffer | StackPointer | StackLimit | SharedStack => word.ty(),
            PayloadReference(ty, _) | Result(ty, _) | Argument(ty, _) => ty,
        }
    }
}

/// A function that the pass writes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Support {
    /// Finishes a saved frame.
    Leave,
    /// Finishes the frame of a function that polls, and resumes it if the slow path lets it go on.
    Pause {
        results: Box<[ValType]>,
        fuel_in_global: bool,
    },
    /// Moves a staged frame's cells from their globals to the unwind buffer.
    Flush,
    /// Moves them from the frame being resumed to their globals.
    Stage,
    /// Calls the function that a saved frame belongs to, if it is in this chunk of them.
    Dispatch(usize),
    GrowStack,
    GrowForFrame,
    CheckStack,
    Start,
    Enter,
    EnterExport,
    EnterCallback,
    Resume,
    CallExport,
    Describe,
    GlobalWord,
    StaticWord,
    /// Comes before a bulk copy in a loop that tears pointers.
    GuardCopy,
    Stash(RefType),
    Unstash(RefType),
    Discard,
    /// What the host calls in place of an export.
    Export(Func),
    /// What the host finds in a slot of [the shared table](crate::input::SharedTable), with the function of that slot.
    Thunk(u64, Func),
    /// Traps, under a name that says why, for an exception that leaves an export.
    Uncaught,
    /// What a sealed call calls.
    Seal(Func),
    /// Fills the table's slot of a hook that nothing calls.
    Unused,
}

/// An operand that only the link can supply.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    Function(Func),
    /// The same, in `ref.func`.
    Reference(Func),
    Support(Support),
    Global(Global),
    Type(FuncType),
    /// The table that holds the references of this type for saved frames.
    SideTable(RefType),
    /// The number that a function's saved frames carry.
    FrameNumber(Func),
}

/// Pairs each type with the number of like ones before it.
pub fn numbered(types: &[ValType]) -> Vec<(ValType, u32)> {
    let mut counts = HashMap::new();
    let next = |&ty| (ty, *counts.entry(ty).and_modify(|count| *count += 1).or_insert(0));
    types.iter().map(next).collect()
}
