//! cowrt's scheduler: goroutines and coroutines, their stacks, timers, channels and locks.
//!
//! This crate keeps the books and never runs a goroutine. An operation that cannot finish queues
//! the running goroutine and answers that it must suspend; the embedder's driver then unwinds it,
//! stores its frames and asks for the next one.
//!
//! ```text
//!   spawn ──► queued ──► next_turn ──► running ──► exit
//!               ▲ ▲                      │ │
//!               │ └── yield_now ─────────┘ │ sleep, park, send, select, lock
//!               │                          ▼
//!               └── timer, unpark, peer ── waiting
//! ```
//!
//! It knows no collector and no system. Memory comes through [`Memory`], time through [`Host`],
//! and what goroutines hold goes out through [`RootVisitor`]. An operation that answers
//! [`NoRoom`] has changed nothing, so the embedder can collect and try it again.
#![no_std]

mod channel;
mod collections;
mod copy;
mod defer;
mod goroutine;
mod platform;
mod scheduler;
mod select;
mod stack;
pub mod sync;
mod timers;
mod wait;

pub use channel::{Channel, ChannelShape, Closed, Received, Sent};
pub use collections::Id;
pub use cowrt_collections::{Allocator, NoRoom, Vector};
pub use defer::{Abort, NoScope, Panic, Step};
pub use goroutine::{Context, Start};
pub use platform::{Host, Memory, RootVisitor};
pub use scheduler::{
    Cancel, Company, Events, Halt, NoRegion, NotSuspended, Resumption, RootPolicy, Scheduler,
    Summary, Turn,
};
pub use select::{Case, Selected};
pub use stack::{Frames, Headers, Room, StackError};
pub use timers::{Timers, deadline_after, wait_until};
pub use wait::Wait;
