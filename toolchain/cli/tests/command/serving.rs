//! `cowrt serve`, and the examples that are components. All traffic is on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::LazyLock;
use std::thread;
use std::time::Duration;

use crate::project::{COWRT, Project, rust_component};

const REPO: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

static SERVICES: LazyLock<[String; 2]> = LazyLock::new(|| {
    script("examples/service/build");
    ["c", "rust"].map(|name| format!("{REPO}/target/service/{name}.wasm"))
});

fn script(path: &str) -> String {
    let output = Command::new(format!("{REPO}/{path}")).stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "{path}");
    String::from_utf8(output.stdout).unwrap()
}

struct Server {
    process: Child,
    stderr: BufReader<ChildStderr>,
    address: String,
}

impl Server {
    fn start(project: &Project, args: &[&str]) -> Self {
        let mut command = Command::new(COWRT);
        command.current_dir(project.path("")).args(["serve", "--addr=0"]).args(args);
        let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
        let (mut stderr, mut line) =
            (BufReader::new(process.stderr.take().unwrap()), String::new());
        stderr.read_line(&mut line).unwrap();
        let address = line.strip_prefix("cowrt: serving http://").expect(&line);
        Self { process, stderr, address: address.trim_end_matches(['/', '\n']).into() }
    }

    /// With HTTP/1.0, the response has no chunks and ends with the connection.
    fn begin(&self, request: &str, length: usize, body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        let head = format!("{request} HTTP/1.0\r\nHost: test\r\nContent-Length: {length}\r\n\r\n");
        stream.write_all((head + body).as_bytes()).unwrap();
        stream
    }

    fn ask(&self, request: &str, body: &str) -> (u16, String) {
        response(self.begin(request, body.len(), body))
    }

    fn hear(&mut self, words: &str) {
        assert!((&mut self.stderr).lines().any(|line| line.unwrap().contains(words)), "{words}");
    }

    /// Gives all else that it has said.
    fn stop(mut self) -> String {
        assert!(
            Command::new("sh")
                .arg("-c")
                .arg(format!("kill {}", self.process.id()))
                .status()
                .unwrap()
                .success()
        );
        let mut said = String::new();
        self.stderr.read_to_string(&mut said).unwrap();
        assert!(self.process.wait().unwrap().success(), "{said}");
        said
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = (self.process.kill(), self.process.wait());
    }
}

fn response(mut stream: TcpStream) -> (u16, String) {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    let (head, body) = text.split_once("\r\n\r\n").expect(&text);
    (head.split(' ').nth(1).unwrap().parse().unwrap(), body.into())
}

#[test]
fn the_example_stores_fetches_and_streams_while_clients_come_and_go() {
    let (project, page) = (Project::new(), "0123456789".repeat(30_000));
    for service in &*SERVICES {
        for settings in ["--env=COWRT=", "--env=COWRT=gcstress=1,quantum=1"] {
            let origin = Server::start(&project, &[service]);
            let variable = format!("--env=ORIGIN={}", origin.address);
            let cache = Server::start(&project, &[settings, &variable, service]);
            assert_eq!(origin.ask("PUT /page", &page).0, 201);

            let mut unfinished = cache.begin("PUT /late", 10, "first");
            thread::scope(|scope| {
                for _ in 0..4 {
                    scope.spawn(|| assert!(cache.ask("GET /page", "") == (200, page.clone())));
                    scope.spawn(|| assert_eq!(cache.ask("GET /countdown", "").1, "3\n2\n1\n"));
                    scope.spawn(|| cache.begin("GET /countdown", 0, "").read_exact(&mut [0]));
                    drop(cache.begin("PUT /cut", 10, "first"));
                }
            });
            unfinished.write_all(b" last").unwrap();
            assert_eq!(response(unfinished).0, 201);
            assert_eq!(cache.ask("GET /late", ""), (200, "first last".into()));
            assert_eq!(cache.ask("GET /cut", "").0, 404);

            assert_eq!(origin.stop(), "");
            assert!(cache.ask("GET /page", "") == (200, page.clone()));
            assert_eq!(cache.stop(), "");
        }
    }
}

#[test]
fn memory_stays_flat_as_pages_replace_each_other() {
    let (project, page) = (Project::new(), "x".repeat(100_000));
    for service in &*SERVICES {
        let server = Server::start(&project, &["--max-memory=16M", service]);
        for _ in 0..1000 {
            assert_eq!(server.ask("PUT /page", &page).0, 201);
            assert_eq!(server.ask("GET /page", "").1.len(), page.len());
        }
    }
}

#[test]
fn a_timeout_or_a_trap_ends_only_that_instance() {
    let (project, page) = (Project::new(), "x".repeat(1_000_000));
    let server = Server::start(&project, &["--timeout=1s", "--max-memory=16M", &SERVICES[0]]);
    assert_eq!(server.ask("PUT /page", "old").0, 201);
    assert_eq!(response(server.begin("PUT /never", 10, "")).0, 504);
    assert_eq!(server.ask("GET /page", "").0, 404);

    // A server that fails does not read the rest of a body, so a write may fail too.
    let is_stored = |number| {
        let (mut stream, mut head) =
            (server.begin(&format!("PUT /{number}"), page.len(), ""), [0; 12]);
        _ = (stream.write_all(page.as_bytes()), stream.read_exact(&mut head));
        head.ends_with(b"201")
    };
    assert!(!(0..20).all(is_stored));
    assert_eq!(server.ask("PUT /page", "new").0, 201);
    let said = server.stop();
    assert!(said.contains("timed out") && said.contains("out of memory"), "{said}");
}

#[test]
fn a_request_that_goes_wrong_in_an_instance_of_its_own_holds_up_no_other() {
    let project = Project::new();
    project.write("proxy.wasm", rust_component("tests/guests/component", "examples/proxy"));
    let mut server = Server::start(&project, &["proxy.wasm"]);
    for _ in 0..4 {
        let _client = server.begin("GET /spin", 0, "");
        server.hear("spinning");
    }
    assert_eq!(server.ask("GET /", ""), (200, "hello".into()));
    let exchange = |request: &str| {
        let (mut stream, mut text) = (TcpStream::connect(&server.address).unwrap(), String::new());
        stream.write_all(format!("{request}\r\nConnection: close\r\n\r\n").as_bytes()).unwrap();
        _ = stream.read_to_string(&mut text);
        text
    };
    let is_whole =
        |path| exchange(&format!("GET {path} HTTP/1.1\r\nHost: test")).ends_with("\n0\r\n\r\n");
    assert!(is_whole("/") && !is_whole("/half"));
    assert!(exchange("GET / HTTP/1.0").contains("400 Bad Request"));
    server.stop();

    let mut server = Server::start(&project, &["--timeout=1s", "--stats", "proxy.wasm"]);
    let client = server.begin("GET /spin", 0, "");
    server.hear("spinning");
    drop(client);
    server.hear("timed out");
    server.hear("cowrt: memory");
}

#[test]
fn a_service_is_observed_until_it_is_stopped() {
    let (project, page) = (Project::new(), "x".repeat(100_000));
    for (service, (function, owner)) in
        SERVICES.iter().zip([("read_body", "cache"), ("service::", "Page.body")])
    {
        let files =
            ["--trace=t.json", "--alloc-profile=a.gz", "--cpu-profile=c.gz", "--heap-snapshot=s"];
        let server = Server::start(&project, &[&files[..], &[service]].concat());
        for _ in 0..50 {
            assert_eq!(server.ask("PUT /page", &page).0, 201);
        }
        let said = server.stop();
        assert!(!said.contains("warning"), "{said}");
        assert!(project.ok("gzip -dc a.gz").contains(function), "{said}");
        assert!(project.holds("t.json", "goroutine"));
        let why = project.ok("cowrt why s");
        assert!(why.contains(owner), "{why}");
    }
}

#[test]
fn what_cannot_be_served_is_refused() {
    let (project, service) = (Project::new(), &SERVICES[0]);
    project
        .ok("cowrt cc hello.c -o core.wasm; cowrt cc --target=wasm32-wasip2 hello.c -o app.wasm");
    project.fails(&format!("cowrt run '{service}'"), &["use `cowrt serve`"]);
    project.fails("cowrt serve core.wasm", &["core.wasm", "wasi:http/handler"]);
    project.fails("cowrt serve app.wasm", &["app.wasm", "wasi:http/handler"]);
    project
        .fails(&format!("cowrt serve --record r '{service}'"), &["recording needs a core module"]);
    let server = Server::start(&project, &["--trace=t.json", service]);
    project
        .fails(&format!("cowrt serve --addr {} '{service}'", server.address), &["cannot listen"]);
    assert!(server.stop().contains("nothing to write"));
}

#[test]
fn the_library_prints_what_its_readme_says() {
    let readme = std::fs::read_to_string(format!("{REPO}/examples/library/README.md")).unwrap();
    let output = script("examples/library/run");
    assert!(readme.contains(&format!("```text\n{output}```")), "{output}");
}
