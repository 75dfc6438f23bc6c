//! Gives the guest sockets through async imports, and talks to it over loopback.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use cowrt_wasmtime::wasmtime::error::Context;
use cowrt_wasmtime::wasmtime::{Caller, Linker, Module, Result, Store, ensure};
use cowrt_wasmtime::{CowrtCtx, CowrtView, Guest, Imports, Shared, Span};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Mutex;
use tokio::task::JoinSet;

struct Server {
    cowrt: CowrtCtx,
    listener: Arc<TcpListener>,
    connections: HashMap<u32, Arc<Connection>>,
    accepted: u32,
}

struct Connection {
    input: Mutex<OwnedReadHalf>,
    output: Mutex<OwnedWriteHalf>,
}

impl CowrtView for Server {
    fn cowrt(&mut self) -> &mut CowrtCtx {
        &mut self.cowrt
    }
}

impl Server {
    fn connection(&self, id: u32) -> Result<Arc<Connection>> {
        self.connections.get(&id).cloned().context("no such connection")
    }
}

/// An import's error would end the guest, so a peer's fault is told in the result instead.
fn add_sockets(linker: &mut Linker<Server>) -> Result<()> {
    let accept = |caller: &mut Caller<Server>, ()| {
        let listener = caller.data().listener.clone();
        async move { Ok(listener.accept().await?.0) }
    };
    linker.import_async_then("net", "accept", accept, |caller, stream: TcpStream| {
        let (server, (input, output)) = (caller.data_mut(), stream.into_split());
        let connection = Connection { input: input.into(), output: output.into() };
        server.accepted += 1;
        server.connections.insert(server.accepted, connection.into());
        Ok(server.accepted)
    })?;

    let read = |caller: &mut Caller<Server>, (id, buffer): (u32, Span)| {
        let connection = caller.data().connection(id);
        async move {
            let mut bytes = vec![0; buffer.length as usize];
            let length = connection?.input.lock().await.read(&mut bytes).await.unwrap_or(0);
            bytes.truncate(length);
            Ok((buffer, bytes))
        }
    };
    linker.import_async_then("net", "read", read, |caller, (buffer, bytes): (Span, Vec<u8>)| {
        caller.write_bytes(buffer.address, &bytes)?;
        Ok(bytes.len() as u32)
    })?;

    linker.import_async("net", "write", |caller, (id, bytes): (u32, Vec<u8>)| {
        let connection = caller.data().connection(id);
        async move { Ok(connection?.output.lock().await.write_all(&bytes).await.is_ok()) }
    })?;

    linker.import("net", "close", |caller, id: u32| {
        caller.data_mut().connections.remove(&id);
        Ok(())
    })?;
    Ok(())
}

/// Gives its connection back, so that all are open at once.
async fn client(address: SocketAddr, number: u32) -> Result<TcpStream> {
    let mut stream = TcpStream::connect(address).await?;
    for round in 0..3 {
        let line = format!("client {number}, round {round}\n");
        stream.write_all(line.as_bytes()).await?;
        let mut answer = vec![0; line.len()];
        stream.read_exact(&mut answer).await?;
        ensure!(answer == line.to_uppercase().as_bytes(), "client {number} got a wrong answer");
    }
    Ok(stream)
}

/// What the guest says of itself afterwards.
#[derive(Debug)]
pub struct Report {
    pub most_open: u32,
    pub memory_bytes: usize,
}

/// Has the guest serve this many clients.
pub async fn demonstrate(module: &Module, clients: u32) -> Result<Report> {
    // Both ends of each connection are in this process.
    rlimit::increase_nofile_limit(u64::MAX)?;
    let listener = Arc::new(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?);
    let address = listener.local_addr()?;

    let mut linker = Linker::new(module.engine());
    cowrt_wasmtime::add_to_linker(&mut linker)?;
    add_sockets(&mut linker)?;
    let server =
        Server { cowrt: CowrtCtx::default(), listener, connections: HashMap::new(), accepted: 0 };
    let mut store = Store::new(module.engine(), server);
    cowrt_wasmtime::instantiate(&mut store, &linker, module)?;
    let serve = store.export::<(), ()>("serve")?;
    let most_open = store.export::<(), u32>("most_open")?;
    let guest = Shared::spawn(store);

    // The guest accepts connections until this is dropped.
    let _serving = serve.start(guest.lock().await, ())?;
    let clients: JoinSet<_> = (0..clients).map(|number| client(address, number)).collect();
    let _open: Vec<_> = clients.join_all().await.into_iter().collect::<Result<_>>()?;
    let most_open = most_open.call_async(&guest, ()).await?;
    Ok(Report { most_open, memory_bytes: guest.lock().await.memory_bytes() })
}
