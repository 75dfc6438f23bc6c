//! cowrt's scheduler: goroutines and coroutines, their stacks, timers, channels and locks.
//!
//! This crate never runs a goroutine. An operation that cannot finish queues the running goroutine
//! and answers that it must suspend. The embedder's driver then unwinds it, saves its frames and
//! asks for the next one.
//!
//! ```text
//!   spawn ──► runnable ──► next_turn ──► running ──► exit
//!               ▲ ▲                      │ │
//!               │ └── yield_now ─────────┘ │ sleep, park, send, select, lock
//!               │                          ▼
//!               └── timer, unpark, peer ── waiting
//! ```
//!
//! It knows no collector and no system. Memory comes through [`Memory`], time through [`Host`],
//! and roots go out through [`RootVisitor`]. An operation that answers [`NoRoom`] has changed
//! nothing, so the embedder can collect and try it again.
//!
//! Each module imports only those above it in this table, which `runtime/tests/layers.rs` checks.
//!
//! | Module | Has |
//! |---|---|
//! | `wait` | the reasons for which a goroutine waits |
//! | `platform` | the traits that the embedder implements |
//! | `copy` | short copies and fills |
//! | `collections` | arrays, queues and ids |
//! | `timers` | the timer heap |
//! | `stack` | saved frames and linear stacks |
//! | `goroutine` | one goroutine's record |
//! | `running` | the goroutine whose turn it is |
//! | `run_queue` | the runnable goroutines |
//! | `registry` | the table of all goroutines |
//! | `timer_queue` | the timers of goroutines |
//! | `hosting` | the time slice and the yield policy |
//! | `globals` | the swapped globals |
//! | `sync` | locks and other synchronisation primitives |
//! | `waker` | what channels need of the scheduler |
//! | `channel` | channels |
//! | `select` | the choice among the cases of a select |
//! | `summary` | the list of goroutines for reports |
//! | `roots` | what goroutines keep alive |
//! | `scheduler` | the operations that span several parts |
#![no_std]

pub mod channel;
mod collections;
mod copy;
mod globals;
mod goroutine;
mod hosting;
mod platform;
mod registry;
mod roots;
mod run_queue;
mod running;
mod scheduler;
mod select;
mod stack;
mod summary;
pub mod sync;
mod timer_queue;
mod timers;
mod wait;
mod waker;

pub use channel::{Channel, ChannelShape, Closed, Received, Sent};
pub use collections::Id;
pub use cowrt_collections::{Allocator, NoRoom, Vector};
pub use goroutine::{Abort, Cancel, Context, Defers, NoScope, Panic, Start, Step, records};
pub use hosting::{Hosting, YieldPolicy};
pub use platform::{Host, Memory, RootVisitor};
pub use registry::Registry;
pub use roots::{RootPolicy, Roots};
pub use run_queue::RunQueue;
pub use running::Running;
pub use scheduler::{Halt, NoRegion, NotSuspended, Resumption, Scheduler, Turn};
pub use select::{Case, Selected};
pub use stack::{Frames, Headers, Room, StackError};
pub use summary::{Summary, summaries};
pub use timers::{Timers, deadline_after, wait_until};
pub use wait::Wait;
