//! Follows values within each basic block, and notes what the function does with the stack pointer.

use std::collections::HashMap;

use anyhow::Result;
use wasmparser::{FrameKind, Operator};

use super::ALIGN;
use crate::input::Body;

#[derive(Clone, Copy, Default)]
pub enum Kind {
    #[default]
    Other,
    /// The result of a call or of arithmetic that no epilogue does.
    Computed,
    Constant(i64),
    /// A multiple of [`ALIGN`], as the size of an `alloca` is.
    Rounded,
    /// The pointer as it was read, when it had been written this many times.
    Read(usize),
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

pub struct Subtraction {
    pub offset: usize,
    /// The read of the pointer that its base may come from.
    pub read: Option<usize>,
    /// Its base is what that read gave, and is still the stack pointer.
    pub from_read: bool,
    pub size: Kind,
    pub slack: u64,
    pub written: bool,
}

#[derive(Default)]
pub struct Walk {
    operands: Vec<Value>,
    /// What is known of locals since the last join.
    locals: HashMap<u32, Kind>,
    /// The latest read of the pointer that each local has come from, on any path.
    reads_of: HashMap<u32, usize>,
    writes: usize,
    pub subtractions: Vec<Subtraction>,
    pub restores: Vec<usize>,
    pub reads: usize,
    pub read_in_loop: bool,
    pub computed_write: bool,
}

impl Walk {
    pub fn over(body: &Body, stack_pointer: u32) -> Result<Self> {
        let mut validator = body.validator()?;
        let mut walk = Walk::default();
        for item in body.code.get_operators_reader()?.into_iter_with_offsets() {
            let (operator, offset) = item?;
            let (pops, pushes) = operator.operator_arity(&validator).unwrap_or_default();
            validator.op(offset, &operator)?;
            let kept = walk.operands.len().saturating_sub(pops as usize);
            let [left, right] =
                [0, 1].map(|n| walk.operands.get(kept + n).copied().unwrap_or_default());
            walk.operands.truncate(kept);
            let result = match operator {
                Operator::GlobalGet { global_index } if global_index == stack_pointer => {
                    walk.reads += 1;
                    walk.read_in_loop |= (0..validator.control_stack_height() as usize)
                        .filter_map(|depth| validator.get_control_frame(depth))
                        .any(|frame| frame.kind == FrameKind::Loop);
                    Value { kind: Kind::Read(walk.writes), read: Some(offset) }
                }
                Operator::GlobalSet { global_index } if global_index == stack_pointer => {
                    walk.write(offset, left.kind);
                    Value::default()
                }
                _ => walk.step(&operator, offset, left, right),
            };
            walk.operands.extend(std::iter::repeat_n(result, pushes as usize));
            walk.operands.resize(validator.operand_stack_height() as usize, Value::default());
        }
        Ok(walk)
    }

    fn step(&mut self, operator: &Operator, offset: usize, left: Value, right: Value) -> Value {
        use Operator::*;
        let of = |kind| Value { kind, read: None };
        match (operator, right.kind) {
            (&I32Const { value }, _) => of(Kind::Constant(value.into())),
            (&I64Const { value }, _) => of(Kind::Constant(value)),
            (LocalGet { local_index }, _) => Value {
                kind: self.locals.get(local_index).copied().unwrap_or_default(),
                read: self.reads_of.get(local_index).copied(),
            },
            (&LocalSet { local_index } | &LocalTee { local_index }, _) => {
                self.locals.insert(local_index, left.kind);
                self.reads_of.extend(left.read.map(|read| (local_index, read)));
                left
            }
            (I32Add | I64Add, Kind::Constant(n @ ..0)) => {
                self.subtract(offset, left, Kind::Constant(n.wrapping_neg()))
            }
            (I32Add | I64Add, Kind::Constant(_)) | (I32Sub | I64Sub, Kind::Constant(..0)) => {
                Value::default()
            }
            (I32Sub | I64Sub, size) => self.subtract(offset, left, size),
            (I32And | I64And, Kind::Constant(mask)) => self.mask(offset, left, mask),
            (I32Shl | I64Shl, Kind::Constant(4..)) => of(Kind::Rounded),
            (I32Mul | I64Mul, Kind::Constant(n)) if n % ALIGN == 0 => of(Kind::Rounded),
            (Loop { .. } | Else | End | Catch { .. } | CatchAll | Delegate { .. }, _) => {
                self.locals = HashMap::new();
                Value::default()
            }
            (I32Load { .. } | I64Load { .. } | Select | Block { .. } | If { .. }, _) => {
                Value::default()
            }
            _ => of(Kind::Computed),
        }
    }

    fn subtract(&mut self, offset: usize, base: Value, size: Kind) -> Value {
        let (index, read) = (self.subtractions.len(), base.read);
        let from_read = matches!(base.kind, Kind::Read(writes) if writes == self.writes);
        self.subtractions.push(Subtraction {
            offset,
            read,
            from_read,
            size,
            slack: 0,
            written: false,
        });
        Value { kind: Kind::Lowered { index, slack: 0 }, read }
    }

    fn mask(&mut self, offset: usize, value: Value, mask: i64) -> Value {
        let align = mask.wrapping_neg() as u64;
        let aligns = mask < 0 && align.is_power_of_two();
        let kind = match value.kind {
            Kind::Read(writes) if aligns && writes == self.writes => {
                let unchanged = self.subtract(offset, value, Kind::Constant(0));
                return self.mask(offset, unchanged, mask);
            }
            Kind::Lowered { index, slack } if aligns => {
                let (slack, subtraction) =
                    (slack.saturating_add(align), &mut self.subtractions[index]);
                subtraction.slack = subtraction.slack.max(slack);
                Kind::Lowered { index, slack }
            }
            _ if mask % ALIGN == 0 => Kind::Rounded,
            _ => Kind::Computed,
        };
        Value { kind, read: value.read }
    }

    fn write(&mut self, offset: usize, value: Kind) {
        self.writes += 1;
        match value {
            Kind::Lowered { index, .. } => self.subtractions[index].written = true,
            Kind::Other | Kind::Read(_) => self.restores.push(offset),
            Kind::Computed | Kind::Constant(_) | Kind::Rounded => self.computed_write = true,
        }
    }
}
