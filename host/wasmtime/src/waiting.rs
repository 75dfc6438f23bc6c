//! The goroutines that wait for imports.
//!
//! Each future is a task of its own, so none is polled while the store is held, and one may call
//! the guest. A future cannot reach the guest's memory, so an import has stopped once it is
//! forgotten here.

use std::any::Any;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use tokio::runtime::Handle;
use wasmtime_wasi::runtime::AbortOnDropJoinHandle;

use crate::background;
use crate::error::Halt;
use crate::mailbox::{Message, Sender};

/// What an import's future gave.
pub(crate) type Output = wasmtime::Result<Box<dyn Any + Send>>;

pub(crate) struct Finished {
    goroutine: u64,
    ticket: u64,
    output: Output,
}

enum Wait {
    /// The ticket tells this wait from one that the same goroutine was cancelled in.
    Running {
        ticket: u64,
        _task: AbortOnDropJoinHandle<()>,
    },
    Woken(Output),
}

#[derive(Default)]
pub(crate) struct WaitingImports {
    waits: HashMap<u64, Wait>,
    tickets: u64,
    /// Where the futures run, if not in the background.
    pub runtime: Option<Handle>,
    /// The error of the import that is failing, kept separate from what Wasmtime adds to it.
    pub failure: Option<wasmtime::Error>,
    /// The last errors that became panics, each with its goroutine, latest first.
    raised: VecDeque<(u64, wasmtime::Error)>,
}

/// A guest does not say when it recovers, so only this many errors are kept for the case that it does not.
const FAILURES_KEPT: usize = 64;

impl WaitingImports {
    pub fn runtime(&self) -> &Handle {
        self.runtime.as_ref().unwrap_or_else(|| background::runtime())
    }

    pub fn note_raised(&mut self, goroutine: u64, error: wasmtime::Error) {
        self.raised.truncate(FAILURES_KEPT - 1);
        self.raised.push_front((goroutine, error));
    }

    /// The error from which a goroutine has not recovered.
    pub fn take_raised(&mut self, goroutine: u64) -> wasmtime::Error {
        let raised = std::mem::take(&mut self.raised).into_iter().find(|it| it.0 == goroutine);
        raised.map_or_else(|| wasmtime::Error::msg("an import failed"), |it| it.1)
    }

    pub fn len(&self) -> usize {
        self.waits.len()
    }

    pub fn any_running(&self) -> bool {
        self.waits.values().any(|wait| matches!(wait, Wait::Running { .. }))
    }

    pub fn start(
        &mut self,
        goroutine: u64,
        sender: Arc<Sender>,
        future: impl Future<Output = Output> + Send + 'static,
    ) -> Result<(), Halt> {
        if let Some(Wait::Running { .. }) = self.waits.get(&goroutine) {
            return Err(Halt::Protocol("it parked a goroutine that already waits"));
        }
        self.tickets += 1;
        let ticket = self.tickets;
        let reply = Reply { sender, goroutine, ticket, output: None };
        let task = self.runtime().spawn(async move { reply.send(future.await) });
        self.waits.insert(goroutine, Wait::Running { ticket, _task: task.into() });
        Ok(())
    }

    /// Keeps an output, and gives the goroutine to wake if it still waits for that.
    pub fn finish(&mut self, Finished { goroutine, ticket, output }: Finished) -> Option<u64> {
        let wait = self.waits.get_mut(&goroutine)?;
        matches!(wait, Wait::Running { ticket: own, .. } if *own == ticket).then(|| {
            *wait = Wait::Woken(output);
            goroutine
        })
    }

    pub fn take_output(&mut self, goroutine: u64) -> Result<Output, Halt> {
        match self.waits.remove(&goroutine) {
            Some(Wait::Woken(output)) => Ok(output),
            _ => Err(Halt::Protocol("it resumed a goroutine that was not woken")),
        }
    }

    pub fn stop(&mut self, goroutine: u64) {
        self.waits.remove(&goroutine);
    }

    pub fn stop_all(&mut self) {
        self.waits = HashMap::new();
    }
}

/// Sends its message when it is dropped, so that a future that panics leaves nobody waiting.
struct Reply {
    sender: Arc<Sender>,
    goroutine: u64,
    ticket: u64,
    output: Option<Output>,
}

impl Reply {
    fn send(mut self, output: Output) {
        self.output = Some(output);
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        let lost = || Err(wasmtime::Error::msg("its future panicked, or its runtime shut down"));
        let output = self.output.take().unwrap_or_else(lost);
        let Self { goroutine, ticket, .. } = *self;
        self.sender.send(Message::Finished(Finished { goroutine, ticket, output }));
    }
}
