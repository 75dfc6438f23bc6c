//! Every result that Go's rules allow a program, found by trying every schedule and every choice.

use std::collections::{BTreeMap, HashSet, VecDeque};

use super::program::{CHANNELS, Case, Operation, Program};

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct State {
    buffers: [VecDeque<char>; CHANNELS + 1],
    closed: [bool; CHANNELS + 1],
    /// For each goroutine, what each finished operation gave.
    logs: Vec<Vec<String>>,
    /// The goroutines that wait in their next operation, longest first.
    blocked: Vec<usize>,
}

/// Each possible line of output, and whether all goroutines have then finished.
pub fn results(program: &Program) -> BTreeMap<String, bool> {
    let count = program.goroutines.len();
    let mut pending = vec![State { logs: vec![Vec::new(); count], ..State::default() }];
    let (mut seen, mut results) = (HashSet::new(), BTreeMap::new());
    while let Some(state) = pending.pop() {
        let next: Vec<_> =
            (0..count).flat_map(|goroutine| state.steps(program, goroutine)).collect();
        if next.is_empty() {
            let line = state.logs.iter().flat_map(|log| ["/".into(), log.concat()]).collect();
            results.insert(line, state.blocked.is_empty());
        }
        pending.extend(next.into_iter().filter(|state| seen.insert(state.clone())));
    }
    results
}

impl State {
    fn operation<'a>(&self, program: &'a Program, goroutine: usize) -> Option<&'a Operation> {
        program.goroutines[goroutine].get(self.logs[goroutine].len())
    }

    fn letter(&self, goroutine: usize) -> char {
        char::from(b'a' + (6 * goroutine + self.logs[goroutine].len()) as u8)
    }

    /// The states that the goroutine's next operation may lead to.
    fn steps(&self, program: &Program, goroutine: usize) -> Vec<Self> {
        let operation = self.operation(program, goroutine);
        let Some(operation) = operation.filter(|_| !self.blocked.contains(&goroutine)) else {
            return Vec::new();
        };
        let cases = operation.cases().iter().enumerate();
        let ready: Vec<_> = cases
            .filter_map(|(index, &case)| self.clone().carry_out(program, goroutine, index, case))
            .collect();
        if !ready.is_empty() {
            return ready;
        }
        let mut next = self.clone();
        match *operation {
            Operation::Length(channel) => {
                next.logs[goroutine].push(self.buffers[channel].len().to_string())
            }
            Operation::Close(channel) if channel == CHANNELS || self.closed[channel] => {
                next.logs[goroutine].push("!".into())
            }
            Operation::Close(channel) => return next.close(program, goroutine, channel),
            Operation::Select { has_default: true, .. } => next.logs[goroutine].push("_".into()),
            _ => next.blocked.push(goroutine),
        }
        vec![next]
    }

    fn finish(&mut self, program: &Program, goroutine: usize, index: usize, result: char) {
        let selects = matches!(self.operation(program, goroutine), Some(Operation::Select { .. }));
        self.logs[goroutine].push(if selects && result != '!' {
            format!("{index}{result}")
        } else {
            result.into()
        });
        self.blocked.retain(|&other| other != goroutine);
    }

    /// The first goroutine that waits with this case, and the first place that it has it in.
    fn waiter(&self, program: &Program, case: Case) -> Option<(usize, usize)> {
        self.blocked.iter().find_map(|&goroutine| {
            let cases = self.operation(program, goroutine)?.cases();
            Some((goroutine, cases.iter().position(|&each| each == case)?))
        })
    }

    /// `None` if the case is not ready.
    fn carry_out(
        mut self,
        program: &Program,
        goroutine: usize,
        index: usize,
        case: Case,
    ) -> Option<Self> {
        let Case { channel, sends } = case;
        let capacity = *program.capacities.get(channel)?;
        let peer = self.waiter(program, Case { channel, sends: !sends });
        let result = if sends {
            let letter = self.letter(goroutine);
            match peer {
                _ if self.closed[channel] => {}
                Some((receiver, place)) => self.finish(program, receiver, place, letter),
                None if self.buffers[channel].len() < capacity => {
                    self.buffers[channel].push_back(letter)
                }
                None => return None,
            }
            if self.closed[channel] { '!' } else { '.' }
        } else {
            if let Some((sender, place)) = peer {
                let letter = self.letter(sender);
                self.buffers[channel].push_back(letter);
                self.finish(program, sender, place, '.');
            }
            self.buffers[channel].pop_front().or(self.closed[channel].then_some('-'))?
        };
        self.finish(program, goroutine, index, result);
        Some(self)
    }

    /// A select that both sends and receives on the channel receives, as in Go's runtime.
    fn close(mut self, program: &Program, goroutine: usize, channel: usize) -> Vec<Self> {
        self.closed[channel] = true;
        self.logs[goroutine].push(".".into());
        for (sends, result) in [(false, '-'), (true, '!')] {
            while let Some((waiter, place)) = self.waiter(program, Case { channel, sends }) {
                self.finish(program, waiter, place, result);
            }
        }
        vec![self]
    }
}
