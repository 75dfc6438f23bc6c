//! A function in flat form, as the analyses and the emitter see it.
//!
//! Labels carry no values, and the operand stack is empty at every label and, but for a call's
//! arguments, at every site. So all that a suspension must keep is in locals, and a block may be
//! opened earlier than it was, which is how a resume jumps into it.
//!
//! Indices of functions, globals and types are the output's. Fuel is not a [`Local`].

use wasm_encoder::{Instruction, ValType};

use crate::planning::Effects;

pub type Local = u32;
pub type Label = u32;
pub type SiteId = u32;

/// What a conditional branch is expected to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hint {
    None,
    Likely,
    Unlikely,
}

#[derive(Clone, Debug)]
pub enum Op<'a> {
    Nop,
    /// Anything that neither branches nor touches a local, with its operand and result counts.
    Plain(Instruction<'a>, u32, u32),
    Get(Local),
    Set(Local),
    Tee(Local),
    Block(Label),
    End(Label),
    /// Where a resume joins on its way into the loop that follows, which has a [`Kind::Head`].
    Approach(Label),
    Loop(Label),
    EndLoop(Label),
    Br(Label),
    BrIf(Label, Hint),
    /// The last label is the default.
    BrTable(Box<[Label]>),
    /// Leaves with the results, putting the linear stack back.
    Return,
    Unreachable,
    Site(SiteId),
    /// A poll and a branch back to a loop that has no other site. Resumes at a [`Kind::LoopEntry`].
    BackEdge(SiteId, Label),
    /// Pushes the goroutine's stack pointer, after moving to another segment if this many bytes do
    /// not fit below it.
    StackRoom(u64),
    /// Takes a base and a size, and pushes a base below which that much fits.
    Alloca(Alloca),
    /// Puts fuel where a handler will find it.
    BeginThrow,
    /// Takes fuel from there.
    BeginHandler,
    /// Marks the start of a clause that takes any exception.
    CatchAll,
    /// Passes the exception to the caller.
    Escape,
}

#[derive(Clone, Copy, Debug)]
pub struct Alloca {
    /// The size, if it is a constant.
    pub size: Option<u64>,
    /// Bytes that must fit besides.
    pub slack: u64,
    /// The base may be in another segment. If not, the stack overflows instead.
    pub may_move: bool,
}

/// A place where the function may be unwound, and that it resumes at.
#[derive(Clone, Debug)]
pub struct Site<'a> {
    pub kind: Kind<'a>,
    /// Locals that are saved here even if nothing reads them later.
    pub keeps: Vec<Local>,
}

#[derive(Clone, Debug)]
pub enum Kind<'a> {
    /// The first op of the function, or of a loop that has sites: where a resume is dispatched.
    /// It is a site proper only if it `checks` the budget or, at the function's head, the depth.
    Head {
        checks: bool,
    },
    /// Just before a loop that polls at its [`Op::BackEdge`].
    LoopEntry,
    Poll,
    Call(Call<'a>),
}

#[derive(Clone, Debug)]
pub struct Call<'a> {
    pub callee: Callee<'a>,
    pub params: u32,
    pub results: Vec<ValType>,
    pub effects: Effects,
    /// The callee polls at its entry.
    pub polls: bool,
    /// Where an exception lands, if in this function.
    pub handler: Option<Label>,
    /// The function returns what the callee does, so it leaves no frame.
    pub tail: bool,
}

#[derive(Clone, Debug)]
pub enum Callee<'a> {
    /// Takes fuel as its last parameter, and returns it as its last result.
    FuelInLocal(u32),
    /// The call itself, to a function that passes fuel in the global.
    FuelInGlobal(Instruction<'a>),
    /// The intrinsic that starts an unwinding.
    Suspend,
}

impl Site<'_> {
    /// Whether a frame may be saved here.
    pub fn saves(&self) -> bool {
        match &self.kind {
            Kind::Head { checks } => *checks,
            Kind::LoopEntry | Kind::Poll => true,
            Kind::Call(call) => call.effects.suspends && !call.tail,
        }
    }

    pub fn call(&self) -> Option<&Call<'_>> {
        match &self.kind {
            Kind::Call(call) => Some(call),
            _ => None,
        }
    }
}

/// The locals that hold the linear stack's state as the function found it.
#[derive(Clone, Copy, Debug)]
pub struct EntryStack {
    pub pointer: Local,
    pub limit: Local,
}

#[derive(Debug, Default)]
pub struct Function<'a> {
    /// Each with the offset in the input of the operator that it comes from.
    pub ops: Vec<(Op<'a>, u32)>,
    /// Parameters first.
    pub locals: Vec<ValType>,
    pub params: u32,
    pub labels: u32,
    pub sites: Vec<Site<'a>>,
    pub entry_stack: Option<EntryStack>,
}

impl<'a> Function<'a> {
    pub fn new_local(&mut self, ty: ValType) -> Local {
        self.locals.push(ty);
        self.locals.len() as Local - 1
    }

    pub fn new_label(&mut self) -> Label {
        self.labels += 1;
        self.labels - 1
    }

    pub fn new_site(&mut self, kind: Kind<'a>) -> SiteId {
        self.sites.push(Site { kind, keeps: Vec::new() });
        self.sites.len() as SiteId - 1
    }

    pub fn site(&self, id: SiteId) -> &Site<'a> {
        &self.sites[id as usize]
    }

    /// Removes the ops that do nothing, and the blocks that nothing branches to.
    pub fn tidy(&mut self) {
        let mut targeted = vec![false; self.labels as usize];
        for (op, _) in &self.ops {
            let labels = match op {
                Op::Br(label) | Op::BrIf(label, _) => std::slice::from_ref(label),
                Op::BrTable(labels) => labels,
                &Op::Site(site) => {
                    self.site(site).call().map_or(&[][..], |call| call.handler.as_slice())
                }
                _ => &[],
            };
            labels.iter().for_each(|&label| targeted[label as usize] = true);
        }
        self.ops.retain(|(op, _)| match *op {
            Op::Block(label) | Op::End(label) => targeted[label as usize],
            _ => !matches!(op, Op::Nop | Op::CatchAll),
        });
    }

    /// Inserts each op before the one at its index. Ops for one index keep their order.
    pub fn insert(&mut self, mut insertions: Vec<(usize, Op<'a>)>) {
        insertions.sort_by_key(|&(index, _)| index);
        let mut ops = Vec::with_capacity(self.ops.len() + insertions.len());
        let mut insertions = insertions.into_iter().peekable();
        for (index, (op, offset)) in std::mem::take(&mut self.ops).into_iter().enumerate() {
            while let Some((_, inserted)) = insertions.next_if(|&(at, _)| at == index) {
                ops.push((inserted, offset));
            }
            ops.push((op, offset));
        }
        debug_assert!(insertions.next().is_none(), "a function ends with a branch");
        self.ops = ops;
    }
}
