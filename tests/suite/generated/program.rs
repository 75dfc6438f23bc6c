//! Random programs of channel operations, and their notation.
//!
//! `021/s0c1/[r0s2](r3)l1` has three channels, of capacity 0, 2 and 1, and two goroutines. `s`, `r`,
//! `c` and `l` send, receive, close and take the length; channel 3 is null. Square brackets are a
//! select, and round ones a select with a default. Each operation sends a letter of its own.
//!
//! A goroutine's log has, for each operation: the letter received, `-` if the channel was closed,
//! `.` for a send or a close, `!` for a panic, or the length. A select puts the number of its case
//! first, or gives `_` for its default.

use std::fmt::{self, Display, Formatter};

use fastrand::Rng;

pub const CHANNELS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Case {
    pub channel: usize,
    pub sends: bool,
}

pub enum Operation {
    Plain(Case),
    Select { cases: Vec<Case>, has_default: bool },
    Close(usize),
    Length(usize),
}

pub struct Program {
    pub capacities: [usize; CHANNELS],
    pub goroutines: Vec<Vec<Operation>>,
}

impl Operation {
    fn random(random: &mut Rng) -> Self {
        let channel =
            |random: &mut Rng| random.choice([0, 0, 0, 0, 0, 1, 1, 1, 2, CHANNELS]).unwrap();
        let case = |random: &mut Rng| Case { channel: channel(random), sends: random.bool() };
        match random.u8(0..20) {
            0..9 => Self::Plain(case(random)),
            9..17 => {
                let cases = (0..random.usize(1..=3)).map(|_| case(random)).collect();
                Self::Select { cases, has_default: random.u8(0..4) == 0 }
            }
            17..19 => Self::Close(channel(random)),
            _ => Self::Length(channel(random)),
        }
    }

    pub fn cases(&self) -> &[Case] {
        match self {
            Self::Plain(case) => std::slice::from_ref(case),
            Self::Select { cases, .. } => cases,
            _ => &[],
        }
    }
}

impl Program {
    pub fn random(seed: u64) -> Self {
        let random = &mut Rng::with_seed(seed);
        let capacities = [(); CHANNELS].map(|()| random.choice([0, 0, 1, 2]).unwrap());
        let count = random.usize(2..=4);
        let operations =
            |_| (0..random.usize(2..=7 - count)).map(|_| Operation::random(random)).collect();
        Self { capacities, goroutines: (0..count).map(operations).collect() }
    }
}

impl Display for Program {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        self.capacities.iter().try_for_each(|capacity| write!(out, "{capacity}"))?;
        for operations in &self.goroutines {
            write!(out, "/")?;
            for operation in operations {
                let case =
                    |case: &Case| format!("{}{}", if case.sends { 's' } else { 'r' }, case.channel);
                let cases: String = operation.cases().iter().map(case).collect();
                match operation {
                    Operation::Plain(_) => write!(out, "{cases}"),
                    Operation::Select { has_default: true, .. } => write!(out, "({cases})"),
                    Operation::Select { .. } => write!(out, "[{cases}]"),
                    Operation::Close(channel) => write!(out, "c{channel}"),
                    Operation::Length(channel) => write!(out, "l{channel}"),
                }?;
            }
        }
        Ok(())
    }
}
