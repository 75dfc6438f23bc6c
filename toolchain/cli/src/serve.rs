//! `cowrt serve`.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use cowrt_abi::FATAL_STATUS;
use cowrt_cc::module;
use cowrt_wasmtime::{Command, Notice};
use tokio::signal;

use crate::run::{Common, Grants};

#[derive(clap::Args)]
#[command(mut_arg("timeout", |it| it.help("Answer 504 to a request that has no response after this long, such as 10s, and replace its instance")))]
#[command(mut_arg("stats", |it| it.help("Print the size of each instance's linear memory when it ends")))]
pub struct Args {
    /// Where to listen. A port alone is on loopback, and port 0 is any that is free
    #[arg(long, value_name = "[HOST:]PORT", default_value = "127.0.0.1:8080", value_parser = address)]
    addr: SocketAddr,
    #[command(flatten)]
    grants: Grants,
    /// Only here to be refused with a reason
    #[arg(long, hide = true)]
    record: Option<PathBuf>,
    /// A component that exports `wasi:http`'s handler
    component: PathBuf,
    #[command(flatten)]
    common: Common,
}

fn address(text: &str) -> Result<SocketAddr> {
    let text = text.trim();
    let text = text.strip_prefix("http://").unwrap_or(text).trim_end_matches('/');
    if let Ok(port) = text.strip_prefix(':').unwrap_or(text).parse() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    let found = text
        .to_socket_addrs()
        .context("expected a port, or a host and a port such as 0.0.0.0:8080")?;
    found.min_by_key(SocketAddr::is_ipv6).context("the host has no address")
}

pub fn serve(args: Args) -> Result<ExitCode> {
    let (path, stats) = (&args.component, args.common.stats);
    let mut wasm = module::read_any(path)?;
    if wasmparser::Parser::is_component(&wasm) {
        wasm = args.common.ready_component(&wasm, path)?;
    }
    let session = args.common.observe(path, args.record.as_deref(), &wasm)?;
    let command = Command {
        args: vec![path.display().to_string()],
        record: args.record,
        ..args.grants.add_to(args.common.command(session.as_ref()))
    };
    let tell = move |notice| match notice {
        Notice::Listening(address) => eprintln!("cowrt: serving http://{address}/"),
        Notice::Failed(cause) => eprintln!("cowrt: a request failed: {cause}"),
        Notice::Ended(Err(error)) => eprintln!("cowrt: {error}"),
        Notice::Ended(Ok(bytes)) if stats => eprintln!("cowrt: memory {bytes} bytes"),
        _ => {}
    };
    let interrupted = async {
        interruption().await;
        tokio::spawn(async {
            interruption().await;
            std::process::exit(FATAL_STATUS.into())
        });
    };
    command
        .serve(&wasm, args.addr, interrupted, tell)
        .with_context(|| path.display().to_string())?;
    match session {
        Some(session) if session.has_begun() => session.finish()?,
        Some(_) => eprintln!("cowrt: no instance has started, so there is nothing to write"),
        None => {}
    }
    Ok(ExitCode::SUCCESS)
}

/// Waits for Ctrl-C or, on Unix, `SIGTERM`.
async fn interruption() {
    #[cfg(unix)]
    if let Ok(mut ends) = signal::unix::signal(signal::unix::SignalKind::terminate()) {
        return tokio::select! { _ = ends.recv() => {}, _ = signal::ctrl_c() => {} };
    }
    _ = signal::ctrl_c().await;
}

#[test]
fn an_address_is_read_as_people_type_it() {
    for text in ["80", " :80 ", "127.0.0.1:80", "localhost:80", "http://127.0.0.1:80/"] {
        assert_eq!(address(text).unwrap().to_string(), "127.0.0.1:80", "{text}");
    }
    assert_eq!(address("[::1]:80").unwrap().to_string(), "[::1]:80");
    assert!(["", "127.0.0.1", "70000"].iter().all(|text| address(text).is_err()));
}
