//! Seeded mutation of good input, for the tests of the command's own parsers.

use std::panic::{self, RefUnwindSafe};

use fastrand::Rng;

const ROUNDS: u64 = 5_000;

/// What parsers treat specially, and characters of more than one byte.
const PIECES: [&str; 16] = [
    "\n", "\r\n", " ", "\"", "'", "\\", "@", ":(", ")", "-", "=", ".", "\0", "é", "\u{2003}",
    "9e99",
];

/// Gives `parse` many damaged copies of `sample`. It may refuse them, but must not panic.
pub fn bytes(sample: &[u8], parse: impl Fn(&[u8]) + RefUnwindSafe) {
    for seed in 0..ROUNDS {
        let input = mutated(sample, &mut Rng::with_seed(seed));
        let survived = panic::catch_unwind(|| parse(&input)).is_ok();
        assert!(survived, "seed {seed}: \"{}\"", input.escape_ascii());
    }
}

/// As [`bytes`], for a parser of text.
pub fn text(sample: &str, parse: impl Fn(&str) + RefUnwindSafe) {
    bytes(sample.as_bytes(), |input| parse(&String::from_utf8_lossy(input)));
}

fn mutated(sample: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut input = sample.to_vec();
    for _ in 0..rng.usize(1..=4) {
        let start = rng.usize(..=input.len());
        let end = input.len().min(start + rng.usize(..32));
        match rng.u8(..6) {
            0 => input.truncate(start),
            1 => _ = input.drain(start..end),
            2 => _ = input.splice(start..start, input[start..end].to_vec()),
            3 => _ = input.splice(start..start, PIECES[rng.usize(..PIECES.len())].bytes()),
            4 => input[start..end].fill([0, 0xff][rng.usize(..2)]),
            _ => input.iter_mut().skip(start).take(1).for_each(|byte| *byte ^= 1 << rng.u8(..8)),
        }
    }
    input
}

#[test]
#[should_panic(expected = "seed ")]
fn a_parser_that_slices_inside_a_character_is_caught() {
    text("a good line", |line| _ = line.len() > 3 && line[3..].is_empty());
}
