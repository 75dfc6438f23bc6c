//! Finds where a function takes room on the linear stack, so that each place can be checked against
//! the end of a segment.
//!
//! Pointer arithmetic on a frame looks just like taking room, so the search runs backwards: room is
//! taken by a subtraction whose result, perhaps aligned, is written to the stack pointer. LLVM puts
//! the two in one basic block. The exception is a small leaf, which never writes the pointer back;
//! there only a constant subtracted from the pointer as it was read is known to be a frame.

use std::collections::HashMap;

use anyhow::Result;
use wasmparser::Operator;

use crate::input::Body;

/// The stack's own alignment, which every size that LLVM takes is a multiple of.
const ALIGN: i64 = 16;

/// What to do at one operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// A read of the pointer, below which `bytes` are taken. If the function never says so, the
    /// pass must `publish` the frame, or a collection would not scan it.
    Frame { bytes: u64, publish: bool },
    /// A subtraction that takes room, and up to `slack` more bytes to align it. `size` is the
    /// amount if it is a constant.
    Take { size: Option<u64>, slack: u64 },
    /// A write that gives room back and that later code depends on.
    Restore,
    /// A write that gives room back and can go: the function's exit restores the pointer.
    Discard,
}

#[derive(Debug, Default)]
pub struct Shape {
    /// By the operator's offset. Other reads and writes just use the goroutine's pointer.
    pub actions: HashMap<usize, Action>,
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
    Constant(i64),
    /// A multiple of [`ALIGN`], as the size of an `alloca` is.
    Rounded,
    /// The pointer, just as it was read.
    Read,
    /// The result of `subtractions[index]`, lowered by up to `slack` since.
    Lowered {
        index: usize,
        slack: u64,
    },
}

#[derive(Clone, Copy, Default)]
struct Value {
    kind: Kind,
    /// The offset of the read of the pointer that it may come from.
    read: Option<usize>,
}

struct Subtraction {
    offset: usize,
    base: Value,
    size: Kind,
    slack: u64,
    written: bool,
}

#[derive(Default)]
struct Walk {
    operands: Vec<Value>,
    /// What is known of locals since the last join.
    kinds: HashMap<u32, Kind>,
    /// The latest read of the pointer that each local has come from, on any path.
    reads_of: HashMap<u32, usize>,
    subtractions: Vec<Subtraction>,
    restores: Vec<usize>,
    reads: usize,
    read_in_loop: bool,
    writes: usize,
    computed_write: bool,
}

impl Shape {
    /// Whether a few frames like this one could overflow the linker's stack.
    pub fn may_be_large(&self) -> bool {
        const LARGE_BYTES: u64 = 16 << 10;
        self.actions.values().any(|action| {
            matches!(action, Action::Take { .. } | Action::Frame { bytes: LARGE_BYTES.., .. })
        })
    }

    pub fn of(body: &Body, stack_pointer: u32, catches: bool) -> Result<Self> {
        let mut validator = body.validator()?;
        let mut walk = Walk::default();
        for item in body.code.get_operators_reader()?.into_iter_with_offsets() {
            let (operator, offset) = item?;
            let (pops, pushes) = operator.operator_arity(&validator).unwrap_or_default();
            validator.op(offset, &operator)?;
            let kept = walk.operands.len().saturating_sub(pops as usize);
            let operand = |i| walk.operands.get(kept + i).copied().unwrap_or_default();
            let (left, right) = (operand(0), operand(1));
            let result = match operator {
                Operator::GlobalGet { global_index } if global_index == stack_pointer => {
                    walk.reads += 1;
                    walk.read_in_loop |= (0..validator.control_stack_height() as usize)
                        .filter_map(|depth| validator.get_control_frame(depth))
                        .any(|frame| frame.kind == wasmparser::FrameKind::Loop);
                    Value { kind: Kind::Read, read: Some(offset) }
                }
                Operator::GlobalSet { global_index } if global_index == stack_pointer => {
                    walk.write(offset, left);
                    Value::default()
                }
                _ => walk.step(&operator, offset, left, right),
            };
            walk.operands.truncate(kept);
            walk.operands.extend((0..pushes).map(|_| result));
            walk.operands.resize(validator.operand_stack_height() as usize, Value::default());
        }
        Ok(walk.finish(catches))
    }
}

impl Walk {
    fn step(&mut self, operator: &Operator, offset: usize, left: Value, right: Value) -> Value {
        use Operator::*;
        let of = |kind| Value { kind, read: None };
        match (operator, right.kind) {
            (&I32Const { value }, _) => of(Kind::Constant(value.into())),
            (&I64Const { value }, _) => of(Kind::Constant(value)),
            (LocalGet { local_index }, _) => Value {
                kind: self.kinds.get(local_index).copied().unwrap_or_default(),
                read: self.reads_of.get(local_index).copied(),
            },
            (&LocalSet { local_index } | &LocalTee { local_index }, _) => {
                self.kinds.insert(local_index, left.kind);
                self.reads_of.extend(left.read.map(|read| (local_index, read)));
                left
            }
            (I32Add | I64Add, Kind::Constant(n)) if n < 0 => {
                self.subtract(offset, left, Kind::Constant(n.wrapping_neg()))
            }
            (I32Add | I64Add, Kind::Constant(_)) | (I32Sub | I64Sub, Kind::Constant(..0)) => {
                Value::default()
            }
            (I32Sub | I64Sub, size) => self.subtract(offset, left, size),
            (I32And | I64And, Kind::Constant(mask)) => self.mask(left, mask),
            (I32Shl | I64Shl, Kind::Constant(4..)) => of(Kind::Rounded),
            (I32Mul | I64Mul, Kind::Constant(n)) if n % ALIGN == 0 => of(Kind::Rounded),
            (Loop { .. } | Else | End | Catch { .. } | CatchAll | Delegate { .. }, _) => {
                self.kinds = HashMap::new();
                Value::default()
            }
            (I32Load { .. } | I64Load { .. } | Select | Block { .. } | If { .. }, _) => {
                Value::default()
            }
            _ => of(Kind::Computed),
        }
    }

    fn subtract(&mut self, offset: usize, base: Value, size: Kind) -> Value {
        let index = self.subtractions.len();
        self.subtractions.push(Subtraction { offset, base, size, slack: 0, written: false });
        Value { kind: Kind::Lowered { index, slack: 0 }, read: base.read }
    }

    fn mask(&mut self, value: Value, mask: i64) -> Value {
        let align = mask.wrapping_neg() as u64;
        match value.kind {
            Kind::Lowered { index, slack } if mask < 0 && align.is_power_of_two() => {
                let slack = slack.saturating_add(align);
                let subtraction = &mut self.subtractions[index];
                subtraction.slack = subtraction.slack.max(slack);
                Value { kind: Kind::Lowered { index, slack }, ..value }
            }
            _ if mask % ALIGN == 0 => Value { kind: Kind::Rounded, ..value },
            _ => Value { kind: Kind::Computed, read: None },
        }
    }

    fn write(&mut self, offset: usize, value: Value) {
        self.writes += 1;
        match value.kind {
            Kind::Lowered { index, .. } => self.subtractions[index].written = true,
            Kind::Other | Kind::Read => self.restores.push(offset),
            Kind::Computed | Kind::Constant(_) | Kind::Rounded => self.computed_write = true,
        }
    }

    fn finish(self, catches: bool) -> Shape {
        let mut shape = Shape::default();
        // Several reads come of inlining after LLVM, where one frame's end is the next one's base.
        let one_frame = self.reads == 1 && !self.read_in_loop;
        let mut unwritten_frames = Vec::new();
        for taken in &self.subtractions {
            let size = match taken.size {
                Kind::Constant(size) => Some(size as u64),
                _ => None,
            };
            if let (Kind::Read, Some(read), Some(size)) = (taken.base.kind, taken.base.read, size) {
                let mut bytes = size.saturating_add(taken.slack);
                if let Some(&Action::Frame { bytes: other, .. }) = shape.actions.get(&read) {
                    bytes = bytes.max(other);
                }
                if !taken.written {
                    unwritten_frames.push(read);
                    shape.hides_a_frame |= !one_frame;
                }
                shape
                    .actions
                    .insert(read, Action::Frame { bytes, publish: !taken.written && one_frame });
            } else if taken.written {
                shape.actions.insert(taken.offset, Action::Take { size, slack: taken.slack });
            }
        }
        let restore = if one_frame && !catches { Action::Discard } else { Action::Restore };
        shape.actions.extend(self.restores.iter().map(|&offset| (offset, restore)));

        let unwritten_alloca = self.subtractions.iter().any(|taken| {
            let in_leaf = |read| self.writes == 0 || unwritten_frames.contains(&read);
            let like_alloca = match (taken.base.kind, taken.size) {
                (Kind::Read, Kind::Constant(_)) => false,
                (Kind::Read, _) | (_, Kind::Rounded) => true,
                (_, Kind::Constant(size)) => size % ALIGN == 0,
                _ => false,
            };
            !taken.written && like_alloca && taken.base.read.is_some_and(in_leaf)
        });
        shape.unrecognised = if self.reads == 0 {
            Some("sets the stack pointer without reading it")
        } else if self.computed_write {
            Some("sets the stack pointer to a value that is neither a new frame nor an old one")
        } else if unwritten_alloca {
            Some("may take a varying amount of stack without setting the stack pointer")
        } else {
            None
        };
        shape
    }
}
