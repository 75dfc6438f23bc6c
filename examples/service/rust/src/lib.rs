//! A cache in front of another server. Each request is a goroutine, and blocks where it must wait.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use cowrt::{Gc, GcCell, Trace};
use wasip3::http::client;
use wasip3::http::types::{ErrorCode, Fields, Method, Request, Response, Scheme};
use wasip3::wit_bindgen::{StreamReader, StreamResult, StreamWriter, block_on};
use wasip3::{wit_future, wit_stream};

const MOST_BODY_BYTES: usize = 1 << 20;

#[derive(Trace)]
struct Page {
    path: String,
    body: Vec<u8>,
}

/// A page that is replaced lives on for as long as a response is still sending it.
static CACHE: [GcCell<Option<Gc<Page>>>; 256] = [const { GcCell::new(None) }; _];

fn slot(path: &str) -> &'static GcCell<Option<Gc<Page>>> {
    let mut hasher = DefaultHasher::new();
    path.hash(&mut hasher);
    &CACHE[hasher.finish() as usize % CACHE.len()]
}

fn store(path: String, body: Vec<u8>) -> Gc<Page> {
    let page = Gc::new(Page { path, body });
    slot(&page.path).set(Some(page));
    page
}

/// Gives nothing if the body is too long.
fn read_all(mut stream: StreamReader<u8>) -> Option<Vec<u8>> {
    let mut body = Vec::new();
    while body.len() <= MOST_BODY_BYTES {
        body.reserve(4096);
        let status;
        (status, body) = block_on(stream.read(body));
        if status == StreamResult::Dropped {
            break;
        }
    }
    (body.len() <= MOST_BODY_BYTES).then_some(body)
}

fn fetch(origin: &str, path: &str) -> Option<Vec<u8>> {
    let (request, _) = Request::new(Fields::new(), None, wit_future::new(|| Ok(None)).1, None);
    request.set_scheme(Some(&Scheme::Http)).ok()?;
    request.set_authority(Some(origin)).ok()?;
    request.set_path_with_query(Some(path)).ok()?;
    let response = block_on(client::send(request)).ok().filter(|it| it.get_status_code() == 200)?;
    let (stream, trailers) = Response::consume_body(response, wit_future::new(|| Ok(())).1);
    // The trailers say whether the body was whole.
    read_all(stream).filter(|_| block_on(trailers.into_future()).is_ok())
}

/// Returns false if the client has gone.
fn send(stream: &mut StreamWriter<u8>, bytes: &[u8]) -> bool {
    block_on(stream.write_all(bytes.into())).is_empty()
}

/// The body is written after the response has been returned, so by another goroutine.
fn respond(status: u16, write: impl FnOnce(&mut StreamWriter<u8>) + 'static) -> Response {
    let (mut writer, reader) = wit_stream::new();
    let (response, _) = Response::new(Fields::new(), Some(reader), wit_future::new(|| Ok(None)).1);
    response.set_status_code(status).expect("the status is valid");
    cowrt::spawn(move || write(&mut writer));
    response
}

fn say(status: u16, text: &'static str) -> Response {
    respond(status, |stream| _ = send(stream, text.as_bytes()))
}

fn count_down(stream: &mut StreamWriter<u8>) {
    for number in (1..=3).rev() {
        if !send(stream, format!("{number}\n").as_bytes()) {
            return;
        }
        cowrt::time::sleep(Duration::from_millis(100));
    }
}

fn serve(request: Request) -> Response {
    let path = request.get_path_with_query().unwrap_or_default();
    if matches!(request.get_method(), Method::Put) {
        let (stream, trailers) = Request::consume_body(request, wit_future::new(|| Ok(())).1);
        let body = read_all(stream).filter(|_| block_on(trailers.into_future()).is_ok());
        return match body.map(|body| store(path, body)) {
            Some(_) => say(201, "stored\n"),
            None => say(400, "the body is too long, or was cut short\n"),
        };
    }
    if path == "/countdown" {
        return respond(200, count_down);
    }
    let page = slot(&path).get().filter(|page| page.path == path).or_else(|| {
        let body = fetch(&std::env::var("ORIGIN").ok()?, &path)?;
        Some(store(path, body))
    });
    match page {
        Some(page) => respond(200, move |stream| _ = send(stream, &page.body)),
        None => say(404, "not found\n"),
    }
}

struct Service;

impl wasip3::exports::http::handler::Guest for Service {
    async fn handle(request: Request) -> Result<Response, ErrorCode> {
        Ok(serve(request))
    }
}

wasip3::http::service::export!(Service);
