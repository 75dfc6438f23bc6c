//! An HTTP server whose requests go to a `wasi:http` component.

mod instance;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{net, thread};

use futures::channel::oneshot;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::header::HOST;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, StatusCode};
use tokio::net::TcpListener;
use tokio::sync::{Mutex as AsyncMutex, Notify};
use tokio::task::JoinError;
use wasmtime::component::InstancePre;
use wasmtime_wasi_http::handler::Response;
use wasmtime_wasi_http::io::TokioIo;
use wasmtime_wasi_http::{p2, p3};

use super::component::{Data, PREAMBLE, link};
use super::{Command, Error, LogFile};
use instance::Instance;

/// An instance that computes gives way this often, so that it holds up no other, and can be dropped.
const TICK: Duration = Duration::from_millis(10);

/// The pause after a failure to accept, which usually means that the process has no descriptor left.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// The standard library's default is too short for a burst of connections.
const BACKLOG: u32 = 4096;

/// What a server tells its owner.
#[derive(Debug)]
#[non_exhaustive]
pub enum Notice {
    /// It accepts connections from now on.
    Listening(net::SocketAddr),
    /// A request has got an error status from the server, for this reason.
    Failed(String),
    /// An instance has ended, with linear memory of this size if it had started.
    Ended(Result<usize, Error>),
}

/// Where a component has its handler.
enum Exports {
    P2(p2::bindings::ProxyIndices),
    P3(p3::bindings::ServiceIndices),
}

struct Server {
    command: Command,
    prepared: InstancePre<Data>,
    exports: Exports,
    /// The instance that takes the requests of a WASI 0.3 component.
    shared: Mutex<Option<Instance>>,
    /// The first instance takes this, and holds the lock until it has ended its log.
    log: Arc<AsyncMutex<Option<LogFile>>>,
    /// Tells that instance to end.
    stopping: Notify,
    tell: Box<dyn Fn(Notice) + Send + Sync>,
}

impl Command {
    /// Serves HTTP/1 at `address` with a `wasi:http` component, until `stop` is ready.
    ///
    /// One instance of a WASI 0.3 component takes all requests, until it traps or a request passes the
    /// [`timeout`](Self::timeout) without a response. A WASI 0.2 component gets an instance for each request.
    /// The [`log`](Self::log) is that of the first instance.
    pub fn serve(
        &self,
        wasm: &[u8],
        address: net::SocketAddr,
        stop: impl Future<Output = ()>,
        tell: impl Fn(Notice) + Send + Sync + 'static,
    ) -> Result<(), Error> {
        if !wasm.starts_with(PREAMBLE) {
            return Err(Error::NotAService);
        }
        let prepared = link(&self.compile_component(wasm, true)?, |linker| {
            p2::add_only_http_to_linker_async(linker)?;
            p3::add_to_linker(linker)
        })?;
        let engine = prepared.engine().clone();
        let exports = p3::bindings::ServiceIndices::new(&prepared)
            .map(Exports::P3)
            .or_else(|_| p2::bindings::ProxyIndices::new(&prepared).map(Exports::P2))
            .map_err(|_| Error::NotAService)?;
        // A directory that cannot be opened fails here, and not at each request.
        self.component_store(&engine, false)?;
        let engine = engine.weak();
        thread::spawn(move || {
            while engine.upgrade().map(|engine| engine.increment_epoch()).is_some() {
                thread::sleep(TICK);
            }
        });
        let (command, shared, tell) = (self.clone(), Mutex::default(), Box::new(tell));
        let (log, stopping) = (Arc::new(self.log.clone().into()), Notify::new());
        let server = Arc::new(Server { command, prepared, exports, shared, log, stopping, tell });
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .enable_all()
            // An instance that computes yields after each time slice, and by default the sockets would be polled at every 61st.
            .event_interval(2)
            .build()
            .map_err(|error| Error::Engine(error.into()))?;
        let outcome = runtime.block_on(async {
            let listener = listen(address).map_err(|cause| Error::Listen { address, cause })?;
            (server.tell)(Notice::Listening(listener.local_addr().unwrap_or(address)));
            tokio::spawn(server.clone().accept(listener));
            stop.await;
            server.stopping.notify_one();
            _ = server.log.lock().await;
            Ok(())
        });
        // A call to the host may block a thread.
        runtime.shutdown_timeout(super::TIME_TO_STOP);
        outcome
    }
}

fn listen(address: net::SocketAddr) -> std::io::Result<TcpListener> {
    use tokio::net::TcpSocket;
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    // On Windows that would let another process take the port.
    socket.set_reuseaddr(!cfg!(windows))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

impl Server {
    async fn accept(self: Arc<Self>, listener: TcpListener) {
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(ACCEPT_PAUSE).await;
                continue;
            };
            _ = stream.set_nodelay(true);
            let server = self.clone();
            let service = service_fn(move |request| server.clone().respond(request));
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        }
    }

    async fn respond(self: Arc<Self>, request: Request<Incoming>) -> Result<Response, JoinError> {
        let has_host = request.headers().contains_key(HOST) || request.uri().authority().is_some();
        if !has_host && matches!(self.exports, Exports::P2(_)) {
            return Ok(self.fail(StatusCode::BAD_REQUEST, "it names no host".into()));
        }
        let (reply, response) = oneshot::channel();
        let instance = self.instance();
        instance.send(request.map(|body| body.map_err(Into::into).boxed_unsync()), reply);
        let Some(limit) = self.command.timeout else { return Ok(self.or_failure(response.await)) };
        // The time limit holds even if the client leaves, and this future is dropped.
        tokio::spawn(async move {
            match tokio::time::timeout(limit, response).await {
                Ok(response) => self.or_failure(response),
                Err(_) => {
                    instance.retire();
                    self.fail(StatusCode::GATEWAY_TIMEOUT, "it timed out".into())
                }
            }
        })
        .await
    }

    fn or_failure(&self, reply: Result<wasmtime::Result<Response>, oneshot::Canceled>) -> Response {
        let cause = match reply {
            Ok(Ok(response)) => return response,
            Ok(Err(error)) => format!("{error:#}"),
            Err(_) => "its instance has ended".into(),
        };
        self.fail(StatusCode::INTERNAL_SERVER_ERROR, cause)
    }

    fn fail(&self, status: StatusCode, cause: String) -> Response {
        (self.tell)(Notice::Failed(cause));
        let text = Full::from(format!("{status}\n")).map_err(|never| match never {});
        let mut response = Response::new(text.boxed_unsync());
        *response.status_mut() = status;
        response
    }

    fn instance(self: &Arc<Self>) -> Instance {
        if matches!(self.exports, Exports::P2(_)) {
            return Instance::start(self.clone());
        }
        let mut shared = self.shared.lock().unwrap_or_else(PoisonError::into_inner);
        shared.take_if(|instance| !instance.takes_requests());
        shared.get_or_insert_with(|| Instance::start(self.clone())).clone()
    }
}
