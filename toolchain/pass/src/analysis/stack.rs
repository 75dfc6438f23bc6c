//! Finds where a function takes room on the linear stack, so that each place can be checked against
//! the end of a segment.
//!
//! Pointer arithmetic on a frame looks just like taking room, so room counts as taken only by a
//! subtraction whose result, perhaps aligned, is written to the stack pointer. LLVM puts the two in
//! one basic block. The exception is a small leaf, which never writes the pointer back; there only a
//! constant subtracted from the pointer as it was read is known to be a frame.

use std::collections::{HashMap, HashSet};

use cranelift_entity::SecondaryMap;
use wasm_encoder::Instruction::*;

use super::allocas;
use crate::ir::{BlockId, Cfg, Definitions, Function, Inst, Op, Place, Transfer, Value};

/// The stack's own alignment, which every size that LLVM takes is a multiple of.
const ALIGN: i64 = 16;

/// What to do at one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// A read of the pointer, below which `bytes` are taken. If the function never says so, the
    /// pass must `publish` the frame, or a collection would not scan it.
    Frame { bytes: u64, publish: bool },
    /// A subtraction that takes room, and up to `slack` more bytes. `size` is the amount if it is a
    /// constant. Unless the room `may_move` to another segment, the stack overflows instead.
    Take { size: Option<u64>, slack: u64, may_move: bool },
    /// A write that gives room back and that later code depends on.
    Restore,
    /// A write that gives room back and can go: the function's exit restores the pointer.
    Discard,
}

#[derive(Debug, Default)]
pub struct Shape {
    /// Other reads and writes just use the goroutine's pointer.
    pub actions: HashMap<Place, Action>,
    /// The function's only read of the pointer, if it runs once. Several come of inlining after
    /// LLVM, where one frame's end is the next one's base.
    pub only_read: Option<Place>,
    /// The bytes that each read must find besides its frame, for `alloca`s that cannot move.
    pub room: u64,
    /// Why the function cannot keep its frame on a segmented stack.
    pub unrecognised: Option<&'static str>,
    /// It has a frame that cannot be published, so it must not be suspended there.
    pub hides_a_frame: bool,
}

#[derive(Clone, Copy, Default)]
enum Kind {
    #[default]
    Other,
    /// The result of a call or of arithmetic that no epilogue does.
    Computed,
    /// A multiple of [`ALIGN`], as the size of an `alloca` is.
    Rounded,
    /// The pointer as it was read, when it had been written this many times.
    Read(usize),
    /// The result of `subtractions[index]`, lowered by up to `slack` since.
    Lowered { index: usize, slack: u64 },
}

struct Subtraction {
    place: Place,
    /// The read of the pointer that its base may come from.
    read: Option<Place>,
    /// Its base is what that read gave, and is still the stack pointer.
    from_read: bool,
    size: Option<u64>,
    is_rounded: bool,
    slack: u64,
    written: bool,
}

/// One pass over the instructions, in order.
struct Scan<'s, 'a> {
    definitions: &'s Definitions<'s, 'a>,
    kinds: SecondaryMap<Value, Kind>,
    /// For each value, the read of the pointer that it may come from.
    sources: SecondaryMap<Value, Option<Place>>,
    reads: Vec<Place>,
    writes: usize,
    subtractions: Vec<Subtraction>,
    restores: Vec<Place>,
    computed_write: bool,
}

impl Shape {
    /// None if the function does not touch the stack pointer.
    pub fn of(function: &Function, stack_pointer: u32, catches: bool) -> Option<Self> {
        let touches = |inst: &Inst| matches!(inst.wasm(), Some(&(GlobalGet(global) | GlobalSet(global))) if global == stack_pointer);
        function.insts().find(|inst| touches(inst))?;
        let (cfg, definitions) = (Cfg::of(function), Definitions::of(function));
        let scan = Scan::over(&definitions, &cfg, touches);
        let mut shape = Shape::default();
        if let [read] = scan.reads[..] {
            shape.only_read = Some(read).filter(|read| cfg.loop_of[read.0].is_none());
        }
        let written = scan.subtractions.iter().filter(|taken| taken.written);
        let written_back: HashSet<Place> = written.filter_map(|taken| taken.read).collect();
        for taken in &scan.subtractions {
            shape.add(taken, taken.read.is_some_and(|read| !written_back.contains(&read)));
        }
        for &place in &scan.restores {
            let is_needless = shape.only_read.is_some() && !catches
                || only_returns_after(function, place, touches);
            shape
                .actions
                .insert(place, if is_needless { Action::Discard } else { Action::Restore });
        }
        if scan.reads.is_empty() {
            shape.unrecognised = Some("sets the stack pointer without reading it");
        } else if scan.computed_write {
            shape.unrecognised = Some(
                "sets the stack pointer to a value that is neither a new frame nor an old one",
            );
        }
        allocas::settle(&mut shape, &definitions, &cfg, stack_pointer);
        Some(shape)
    }

    /// `in_leaf` says that nothing subtracted from its read of the pointer is ever written back.
    fn add(&mut self, taken: &Subtraction, in_leaf: bool) {
        let &Subtraction { size, slack, .. } = taken;
        match (taken.read.filter(|_| taken.from_read), size) {
            // A size of 0 is a mask alone, which aligns the stack and is not written back.
            (Some(read), Some(size)) if taken.written || in_leaf || size == 0 => {
                let mut bytes = size.saturating_add(slack);
                if let Some(&Action::Frame { bytes: other, .. }) = self.actions.get(&read) {
                    bytes = bytes.max(other);
                }
                self.hides_a_frame |= in_leaf && self.only_read.is_none();
                let publish = in_leaf && self.only_read.is_some();
                self.actions.insert(read, Action::Frame { bytes, publish });
            }
            _ if taken.written => {
                self.actions.insert(taken.place, Action::Take { size, slack, may_move: true });
            }
            _ => {
                let like_alloca = taken.from_read
                    || taken.is_rounded
                    || size.is_some_and(|size| size != 0 && size.is_multiple_of(ALIGN as u64));
                if in_leaf && like_alloca {
                    self.unrecognised = Some(
                        "may take a varying amount of stack without setting the stack pointer",
                    );
                }
            }
        }
    }

    /// Whether a few frames like this one could overflow the linker's stack.
    pub fn may_be_large(&self) -> bool {
        const LARGE_BYTES: u64 = 16 << 10;
        self.actions.values().any(|action| {
            matches!(action, Action::Take { .. } | Action::Frame { bytes: LARGE_BYTES.., .. })
        })
    }

    /// The bytes below the stack pointer that it may use without saying so.
    pub fn red_zone(&self) -> Option<u64> {
        /// A leaf's `alloca` has no bound that the code shows.
        const UNKNOWN_BYTES: u64 = 16 << 10;
        let frames = self.actions.values().filter_map(|action| match *action {
            Action::Frame { bytes, publish } if publish || self.hides_a_frame => Some(bytes),
            _ => None,
        });
        let bytes =
            frames.chain(self.unrecognised.map(|_| UNKNOWN_BYTES)).reduce(u64::saturating_add);
        bytes.and_then(|bytes| bytes.checked_next_multiple_of(ALIGN as u64))
    }
}

/// Whether the function returns after this instruction, with no use of the stack on the way.
fn only_returns_after(function: &Function, place: Place, touches: impl Fn(&Inst) -> bool) -> bool {
    let Some(block) = function.blocks.get(place.0) else { return false };
    matches!(block.exit.transfer, Transfer::Return)
        && block.insts[place.1 + 1..].iter().all(|inst| inst.call().is_none() && !touches(inst))
}

impl<'s, 'a> Scan<'s, 'a> {
    fn over(
        definitions: &'s Definitions<'s, 'a>,
        cfg: &Cfg,
        touches: impl Fn(&Inst) -> bool,
    ) -> Self {
        let mut scan = Scan {
            definitions,
            kinds: SecondaryMap::new(),
            sources: SecondaryMap::new(),
            reads: Vec::new(),
            writes: 0,
            subtractions: Vec::new(),
            restores: Vec::new(),
            computed_write: false,
        };
        for (id, block) in definitions.function.blocks.iter().enumerate() {
            for (number, &param) in block.params.iter().enumerate() {
                let mut inputs = cfg.inputs(definitions.function, id, number);
                scan.sources[param] = inputs.find_map(|(_, input)| scan.sources[input]);
            }
            for (number, inst) in block.insts.iter().enumerate() {
                match (touches(inst), &inst.results[..]) {
                    (true, &[result]) => {
                        scan.reads.push((id, number));
                        scan.kinds[result] = Kind::Read(scan.writes);
                        scan.sources[result] = Some((id, number));
                    }
                    (true, _) => scan.write((id, number), inst.args[0]),
                    (false, results) => {
                        let kind = scan.step((id, number), inst);
                        results.iter().for_each(|&result| scan.kinds[result] = kind);
                    }
                }
            }
        }
        scan
    }

    /// What is known of a value lasts only to the end of its block.
    fn kind(&self, value: Value, block: BlockId) -> Kind {
        if self.definitions.block(value) == block { self.kinds[value] } else { Kind::Other }
    }

    fn step(&mut self, place: Place, inst: &Inst) -> Kind {
        let constant = inst.args.get(1).and_then(|&right| self.definitions.integer(right));
        let kind = match (&inst.op, constant) {
            (Op::Copy, _) => self.kind(inst.args[0], place.0),
            (Op::Wasm(I32Add | I64Add), Some(number @ ..0)) => {
                self.subtract(place, inst, Some(number.wrapping_neg()))
            }
            (Op::Wasm(I32Add | I64Add), Some(_)) | (Op::Wasm(I32Sub | I64Sub), Some(..0)) => {
                return Kind::Other;
            }
            (Op::Wasm(I32Sub | I64Sub), size) => self.subtract(place, inst, size),
            (Op::Wasm(I32And | I64And), Some(mask)) => self.mask(place, inst, mask),
            (Op::Wasm(I32Shl | I64Shl), Some(4..)) => return Kind::Rounded,
            (Op::Wasm(I32Mul | I64Mul), Some(factor)) if factor % ALIGN == 0 => {
                return Kind::Rounded;
            }
            (Op::Wasm(I32Load(_) | I64Load(_) | Select), _) => return Kind::Other,
            _ => return Kind::Computed,
        };
        self.sources[inst.results[0]] = self.sources[inst.args[0]];
        kind
    }

    fn is_still_the_pointer(&self, value: Value, block: BlockId) -> bool {
        matches!(self.kind(value, block), Kind::Read(writes) if writes == self.writes)
    }

    fn subtract(&mut self, place: Place, inst: &Inst, size: Option<i64>) -> Kind {
        self.subtractions.push(Subtraction {
            place,
            read: self.sources[inst.args[0]],
            from_read: self.is_still_the_pointer(inst.args[0], place.0),
            size: size.map(|size| size as u64),
            is_rounded: matches!(self.kind(inst.args[1], place.0), Kind::Rounded),
            slack: 0,
            written: false,
        });
        Kind::Lowered { index: self.subtractions.len() - 1, slack: 0 }
    }

    fn mask(&mut self, place: Place, inst: &Inst, mask: i64) -> Kind {
        let align = mask.wrapping_neg() as u64;
        let aligns = mask < 0 && align.is_power_of_two();
        let mut kind = self.kind(inst.args[0], place.0);
        if aligns && self.is_still_the_pointer(inst.args[0], place.0) {
            kind = self.subtract(place, inst, Some(0));
        }
        match kind {
            Kind::Lowered { index, slack } if aligns => {
                let (slack, taken) = (slack.saturating_add(align), &mut self.subtractions[index]);
                taken.slack = taken.slack.max(slack);
                Kind::Lowered { index, slack }
            }
            _ if mask % ALIGN == 0 => Kind::Rounded,
            _ => Kind::Computed,
        }
    }

    fn write(&mut self, place: Place, value: Value) {
        self.writes += 1;
        match self.kind(value, place.0) {
            Kind::Lowered { index, .. } if !self.subtractions[index].written => {
                self.subtractions[index].written = true
            }
            Kind::Lowered { .. } | Kind::Other | Kind::Read(_) => self.restores.push(place),
            Kind::Computed | Kind::Rounded => self.computed_write = true,
        }
    }
}
