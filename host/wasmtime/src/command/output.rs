//! Standard output and error that can be polled.
//!
//! wasmtime-wasi's are always ready, so a guest could not avoid blocking on a full pipe.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::LazyLock;

use bytes::Bytes;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncWrite, Interest};
use wasmtime_wasi::WasiCtxBuilder;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};

pub(crate) fn make_pollable(wasi: &mut WasiCtxBuilder) {
    static STREAMS: LazyLock<(io::Stdout, io::Stderr)> =
        LazyLock::new(|| (io::stdout(), io::stderr()));
    let (stdout, stderr) = (STREAMS.0.as_fd(), STREAMS.1.as_fd());
    wasi.stdout(Polled { inner: io::stdout(), fd: stdout });
    wasi.stderr(Polled { inner: io::stderr(), fd: stderr });
}

struct Polled<T> {
    inner: T,
    fd: BorrowedFd<'static>,
}

impl<T: IsTerminal> IsTerminal for Polled<T> {
    fn is_terminal(&self) -> bool {
        self.inner.is_terminal()
    }
}

impl<T: StdoutStream> StdoutStream for Polled<T> {
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        self.inner.async_stream()
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(Polled { inner: self.inner.p2_stream(), fd: self.fd })
    }
}

#[wasmtime_wasi::async_trait]
impl OutputStream for Polled<Box<dyn OutputStream>> {
    /// The default would end by waiting for room for the next write.
    async fn blocking_write_and_flush(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.inner.blocking_write_and_flush(bytes).await
    }

    async fn write_ready(&mut self) -> StreamResult<usize> {
        self.inner.write_ready().await
    }

    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.inner.write(bytes)
    }

    fn flush(&mut self) -> StreamResult<()> {
        self.inner.flush()
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        self.inner.check_write()
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Polled<Box<dyn OutputStream>> {
    /// An error counts as ready: the write will report it.
    async fn ready(&mut self) {
        let ready = poll(&mut [PollFd::new(&self.fd, PollFlags::OUT)], Some(&Timespec::default()));
        if ready != Ok(0) {
            return;
        }
        // SAFETY: the descriptor must stay open while it is registered. It is a standard stream's,
        // which is borrowed for the life of the process.
        if let Ok(fd) = unsafe { AsyncFd::register_with_interest(self.fd, Interest::WRITABLE) } {
            _ = fd.writable().await;
        }
    }
}
