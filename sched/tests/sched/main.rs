//! The scheduler through its public API, on fake memory and a virtual clock.

mod channels;
mod clock;
mod fakes;
mod hosting;
mod roots;
mod schedule;
mod stacks;
mod timers;
mod world;
