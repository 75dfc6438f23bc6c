//! One instance of a service, in a task of its own.

use std::future::{pending, poll_fn};
use std::sync::Arc;

use futures::channel::{mpsc, oneshot};
use futures::{StreamExt, TryStreamExt};
use tokio::sync::Notify;
use wasmtime::component::Accessor;
use wasmtime::{AsContextMut, Store};
use wasmtime_wasi::WasiView;
use wasmtime_wasi_http::handler::{Prepared, Proxy, Request, Response};
use wasmtime_wasi_http::p2::body::{HostOutgoingBody, StreamContext};
use wasmtime_wasi_http::{WasiHttpCtxView, WasiHttpView, default_hooks};

use super::{Exports, Notice, Server};
use crate::command::component::Data;
use crate::command::{Error, Trap};
use crate::observe::component::Observed;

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
            match server.command.component_store(server.prepared.engine(), false) {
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
        self.store.set_epoch_deadline(1);
        self.store.epoch_deadline_async_yield_and_update(1);
        self.store.set_hostcall_fuel(usize::MAX);
        let mut lock = self.server.log.clone().try_lock_owned().ok();
        let log = lock.as_mut().and_then(|it| it.take());
        let _lock = lock.filter(|_| log.is_some());

        let Self { store, failure, server } = &mut self;
        let (is_logged, mut observed) = (log.is_some(), None);
        let work = async {
            let instance = server.prepared.instantiate_async(&mut *store).await;
            let instance = instance.map_err(Error::Instantiate)?;
            if let Some(log) = log {
                observed = Some(Observed::start(store, instance, log).await?);
            }
            let proxy = match &server.exports {
                Exports::P2(it) => it.load(&mut *store, &instance).map(Proxy::P2),
                Exports::P3(it) => it.load(&mut *store, &instance).map(Proxy::P3),
            };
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
        *failure = tokio::select! {
            outcome = work => outcome.err(),
            () = time_is_up => None,
            () = server.stopping.notified(), if is_logged => None,
        };
        if let Some(observed) = observed
            && let Err(error) = observed.end(store).await
        {
            failure.get_or_insert(error.into());
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // A WASI 0.2 body that was merely dropped would look complete to its client.
        let resources = self.store.data_mut().ctx().table.iter_mut();
        for body in resources.filter_map(|it| it.downcast_mut()) {
            let (unused, _) = HostOutgoingBody::new(StreamContext::Response, None, 1, 1);
            std::mem::replace(body, unused).abort();
        }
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
