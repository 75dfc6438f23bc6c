//! A small Lisp with closures, strings and maps. It runs the program that its argument names.
//!
//! The crate that includes this chooses the pointer, the cell, the text and the slots of a frame.

mod compile;
mod eval;

pub use eval::Value;
use std::time::Instant;

pub fn main() {
    let name = std::env::args().nth(1).expect("the name of a program");
    let source = match name.as_str() {
        "lisp-calls" => include_str!("programs/calls.lisp"),
        "lisp-cycles" => include_str!("programs/cycles.lisp"),
        "lisp-live" => include_str!("programs/live.lisp"),
        "lisp-strings" => include_str!("programs/strings.lisp"),
        "lisp-trees" => include_str!("programs/trees.lisp"),
        _ => panic!("there is no program {name}"),
    };
    let start = Instant::now();
    let check = compile::Program::of(source).run();
    println!("{name} check {check} us {}", start.elapsed().as_micros());
}
