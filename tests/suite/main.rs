//! End-to-end tests: guests are built by the `cowrt` command, then run on Wasmtime and on Node.
//!
//! The guests are in `tests/guests/`, and most hold their own assertions. A failure prints the
//! command that repeats it; the module stays in the target directory. No test asserts how long
//! anything took.

mod harness;

mod abi;
mod boehm;
mod collector;
mod concurrency;
mod coroutine_frames;
mod emscripten;
mod fatal;
mod footprint;
mod freestanding;
mod generated;
mod heap;
mod hidden_by_optimiser;
mod languages;
mod leaks;
mod llgo;
mod longjmp;
mod observing;
mod panics;
mod pipes;
mod pointers;
mod porting;
mod programs;
mod protocol;
mod real_programs;
mod replay;
mod roots;
mod rust;
mod scheduler;
mod settings;
mod sqlite;
mod stacks;
mod threads;
