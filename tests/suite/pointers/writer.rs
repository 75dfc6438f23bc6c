//! The state of one function while it is generated, in any language.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::ops::RangeInclusive;

/// A generated function, whose text depends only on its seed and its language.
pub struct Function {
    pub seed: u64,
    /// What it mainly tests.
    pub kind: String,
    /// The names of all that it is made of.
    pub parts: BTreeSet<&'static str>,
    /// It defines [`entry`], and other items whose names start so.
    pub text: String,
}

/// The name of the function for a seed. It takes nothing and returns nothing.
pub fn entry(seed: u64) -> String {
    format!("case_{seed}")
}

/// A template with `value` in place of each `$`.
pub fn fill(template: &str, value: &str) -> String {
    template.replace('$', value)
}

pub struct Writer {
    seed: u64,
    rng: fastrand::Rng,
    names: u32,
    items: String,
    parts: BTreeSet<&'static str>,
}

impl Writer {
    pub fn new(seed: u64) -> Self {
        let rng = fastrand::Rng::with_seed(seed);
        Self { seed, rng, names: 0, items: String::new(), parts: BTreeSet::new() }
    }

    pub fn number(&mut self, range: RangeInclusive<u32>) -> u32 {
        self.rng.u32(range)
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.u32(..choices.len() as u32) as usize].clone()
    }

    /// Picks from a table of named parts, and records the name.
    pub fn part<T: Clone>(&mut self, table: &[(&'static str, T)]) -> (&'static str, T) {
        let part = self.pick(table);
        self.parts.insert(part.0);
        part
    }

    /// The texts that a number of calls of `write` give.
    pub fn some<T>(
        &mut self,
        count: RangeInclusive<u32>,
        mut write: impl FnMut(&mut Self) -> T,
    ) -> Vec<T> {
        (0..self.number(count)).map(|_| write(self)).collect()
    }

    /// A name that nothing else in a program has.
    pub fn name(&mut self, role: &str) -> String {
        self.names += 1;
        format!("{}_{role}{}", entry(self.seed), self.names)
    }

    /// Adds a type or a function at the top level.
    pub fn item(&mut self, text: impl Display) {
        self.items += &format!("{text}\n");
    }

    pub fn finish(self, kind: String) -> Function {
        Function { seed: self.seed, kind, parts: self.parts, text: self.items }
    }
}
