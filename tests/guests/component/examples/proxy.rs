//! A service of WASI 0.2 that goes wrong on request.

use wasip2::http::types::{
    Fields, IncomingRequest, OutgoingBody, OutgoingResponse, ResponseOutparam,
};

struct Proxy;

impl wasip2::exports::http::incoming_handler::Guest for Proxy {
    fn handle(request: IncomingRequest, out: ResponseOutparam) {
        let path = request.path_with_query().unwrap();
        if path == "/spin" {
            eprintln!("spinning");
            loop {
                cowrt::poll();
            }
        }
        let response = OutgoingResponse::new(Fields::new());
        let body = response.body().unwrap();
        ResponseOutparam::set(out, Ok(response));
        let text = cowrt::spawn(|| "hello").join();
        body.write().unwrap().blocking_write_and_flush(text.as_bytes()).unwrap();
        if path == "/half" {
            std::process::abort();
        }
        OutgoingBody::finish(body, None).unwrap();
    }
}

wasip2::http::proxy::export!(Proxy);
