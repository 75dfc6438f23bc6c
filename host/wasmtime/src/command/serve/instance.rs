//! One instance of a service, in a task of its own.

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::sync::Arc;

use futures::channel::{mpsc, oneshot};
use futures::future::{Either, select};
use futures::{StreamExt, TryStreamExt};
use tokio::sync::Notify;
use wasmtime::component::Accessor;
use wasmtime::{AsContextMut, Store};
use wasmtime_wasi_http::handler::{Prepared, Proxy, Request, Response};
use wasmtime_wasi_http::{WasiHttpCtxView, WasiHttpView, default_hooks};

use super::{Notice, Server};
use crate::command::component::Data;
use crate::command::{Error, Trap};
use wasmtime_wasi::WasiView;

type Reply = oneshot::Sender<wasmtime::Result<Response>>;
type Requests = mpsc::UnboundedReceiver<(Request, Reply)>;

impl WasiHttpView for Data {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView {
            hooks: default_hooks(),
            table: self.ctx.wasi.ctx().table,
            ctx: &mut self.http,
        }
    }
}

/// The instance ends when its work is done, and it has been retired or the last of these is gone.
#[derive(Clone)]
pub struct Instance {
    requests: mpsc::UnboundedSender<(Request, Reply)>,
    retired: Arc<Notify>,
}

impl Instance {
    pub fn start(server: Arc<Server>) -> Self {
        let ((requests, received), retired) = (mpsc::unbounded(), Arc::<Notify>::default());
        let instance = Self { requests, retired: retired.clone() };
        tokio::spawn(async move {
            match server.command.component_store(&server.engine, false) {
                Ok(store) => Running { store, failure: None, server }.run(received, &retired).await,
                Err(error) => (server.tell)(Notice::Ended(Err(error))),
            }
        });
        instance
    }

    /// If the instance has ended, the reply is dropped.
    pub fn send(&self, request: Request, reply: Reply) {
        _ = self.requests.unbounded_send((request, reply));
    }

    pub fn takes_requests(&self) -> bool {
        !self.requests.is_closed()
    }

    /// Ends it once its other requests have had their time. Wasmtime cannot cancel a call, so nothing less stops one.
    pub fn retire(&self) {
        self.requests.close_channel();
        self.retired.notify_one();
    }
}

/// It reports when it is dropped, so also when the server stops.
struct Running {
    store: Store<Data>,
    failure: Option<Error>,
    server: Arc<Server>,
}

impl Running {
    async fn run(mut self, requests: Requests, retired: &Notify) {
        let Self { store, failure, server } = &mut self;
        store.set_epoch_deadline(1);
        store.epoch_deadline_async_yield_and_update(1);
        store.set_hostcall_fuel(usize::MAX);
        let work = async {
            let proxy = server.component.instantiate_async(&mut *store).await;
            let proxy = proxy.map_err(Error::Instantiate)?;
            let outcome =
                store.run_concurrent(async |store| answer(store, &proxy, requests).await).await;
            let memory_bytes = store.data().ctx.memory_limit.memory_bytes();
            outcome.flatten().map_err(|error| Error::Trap(Trap::new(&error, memory_bytes)))
        };
        let time_is_up = async {
            retired.notified().await;
            tokio::time::sleep(server.command.timeout.unwrap_or_default()).await;
        };
        *failure = match select(pin!(work), pin!(time_is_up)).await {
            Either::Left((outcome, _)) => outcome.err(),
            Either::Right(_) => None,
        };
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let memory_bytes = self.store.data().ctx.memory_limit.memory_bytes();
        (self.server.tell)(Notice::Ended(self.failure.take().map_or(Ok(memory_bytes), Err)));
    }
}

async fn answer(store: &Accessor<Data>, proxy: &Proxy, requests: Requests) -> wasmtime::Result<()> {
    let handle = |(request, reply)| async move {
        let call = store
            .with(|mut it| Prepared::new(it.as_context_mut(), proxy, request, Data::http, reply))?;
        call.run(store, pending()).await.map(drop)
    };
    requests.map(Ok).try_for_each_concurrent(None, handle).await?;
    // A response's body may still be under way.
    poll_fn(|context| store.poll_no_interesting_tasks(context)).await;
    Ok(())
}
