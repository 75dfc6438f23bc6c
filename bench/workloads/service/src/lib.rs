//! One service, in blocking style on cowrt, or in async Rust without it.

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use wasip3::http::types::{ErrorCode, Fields, Request, Response};
use wasip3::wit_bindgen::StreamWriter;
use wasip3::{wit_future, wit_stream};

const WAIT_NANOSECONDS: u64 = 3_600_000_000_000;

static WAITING: AtomicU32 = AtomicU32::new(0);

#[cfg(feature = "cowrt")]
mod style {
    use super::*;

    pub fn send(mut stream: StreamWriter<u8>, body: String) {
        cowrt::spawn(move || wasip3::wit_bindgen::block_on(stream.write_all(body.into())));
    }

    pub async fn wait() {
        cowrt::time::sleep(std::time::Duration::from_nanos(WAIT_NANOSECONDS));
    }

    pub async fn spin() -> ! {
        loop {
            black_box(cowrt::Gc::new(String::from("garbage")));
            cowrt::poll();
        }
    }
}

#[cfg(not(feature = "cowrt"))]
mod style {
    use super::*;

    pub fn send(mut stream: StreamWriter<u8>, body: String) {
        wasip3::spawn_local(async move { stream.write_all(body.into()).await });
    }

    pub async fn wait() {
        wasip3::clocks::monotonic_clock::wait_for(WAIT_NANOSECONDS).await;
    }

    pub async fn spin() -> ! {
        loop {
            (0..1024).for_each(|_| _ = black_box(std::rc::Rc::new(String::from("garbage"))));
            wasip3::wit_bindgen::yield_async().await;
        }
    }
}

struct Service;

impl wasip3::exports::http::handler::Guest for Service {
    async fn handle(request: Request) -> Result<Response, ErrorCode> {
        let body = match request.get_path_with_query().as_deref() {
            Some("/wait") => {
                WAITING.fetch_add(1, Relaxed);
                style::wait().await;
                "waited".into()
            }
            Some("/waiting") => WAITING.load(Relaxed).to_string(),
            Some("/memory") => (core::arch::wasm32::memory_size(0) << 16).to_string(),
            Some("/spin") => style::spin().await,
            Some("/trap") => std::process::abort(),
            _ => "hello".into(),
        };
        let (writer, reader) = wit_stream::new();
        style::send(writer, body);
        Ok(Response::new(Fields::new(), Some(reader), wit_future::new(|| Ok(None)).1).0)
    }
}

wasip3::http::service::export!(Service);
