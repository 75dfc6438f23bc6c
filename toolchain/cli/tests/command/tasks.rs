//! A component's async calls, from C and from Rust, on a host that knows nothing of cowrt.

use std::pin::Pin;
use std::sync::LazyLock;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::channel::mpsc;
use futures::future::{join, join_all};
use futures::{SinkExt, StreamExt};
use wasm_compose::composer::ComponentComposer;
use wasm_compose::config::Config;
use wasmtime::component::{
    Accessor, Component, ComponentNamedList, Instance, Lift, Linker, Lower, Source, StreamConsumer,
    StreamReader, StreamResult,
};
use wasmtime::{Engine, Store, StoreContextMut};
use wasmtime_wasi::{p2, p3};

use crate::components::Host;
use crate::project::Project;

const REACTOR: &str = "--polls=all --target=wasm32-wasip2 -mexec-model=reactor";

struct Build {
    name: &'static str,
    alone: Component,
    /// Behind the caller that cancels.
    composed: Component,
}

static BUILDS: LazyLock<Vec<Build>> = LazyLock::new(|| {
    let (project, engine) = (Project::new(), Engine::default());
    project.ok(&format!(
        "mkdir -p wit/deps; cp caller.wit wit; cp tasks.wit wit/deps
        cowrt cc -O2 {REACTOR} --component-type wit caller.c -o caller.wasm
        cowrt cc -O2 {REACTOR} --component-type tasks.wit tasks.c -o optimised.wasm
        cowrt cc -O0 --runtime-assertions {REACTOR} --component-type tasks.wit tasks.c -o checked.wasm"
    ));
    project.write("rust.wasm", crate::project::rust_component("tests/guests/component", "tasks"));
    let build = |name| {
        let (path, caller) = (project.path(&format!("{name}.wasm")), project.path("caller.wasm"));
        let config = Config { definitions: vec![path.clone()], ..Config::default() };
        let composed = ComponentComposer::new(&caller, &config).compose().unwrap();
        let alone = Component::from_file(&engine, path).unwrap();
        Build { name, alone, composed: Component::new(&engine, composed).unwrap() }
    };
    ["optimised", "checked", "rust"].map(build).into()
});

struct Guest<'a>(&'a Accessor<Host>, Instance);

impl Guest<'_> {
    async fn call<P, R>(&self, name: &str, arguments: P) -> R
    where
        P: ComponentNamedList + Lower + 'static,
        R: ComponentNamedList + Lift + 'static,
    {
        let function = self.0.with(|mut store| {
            let work = self.1.get_export_index(&mut store, None, "test:tasks/work");
            let index = self.1.get_export_index(&mut store, work.as_ref(), name).unwrap();
            self.1.get_typed_func(&mut store, index).unwrap()
        });
        function.call_concurrent(self.0, arguments).await.unwrap()
    }

    async fn nap(&self, milliseconds: u32) -> u32 {
        self.call::<_, (u32,)>("nap", (milliseconds,)).await.0
    }

    async fn relay(&self, text: String) {
        assert_eq!(
            self.call::<_, (String,)>("relay", (text.clone(),)).await.0,
            text.to_uppercase()
        );
    }

    /// Waits until no task is left.
    async fn settle(&self) {
        std::future::poll_fn(|context| self.0.poll_no_interesting_tasks(context)).await;
    }
}

async fn echo(text: String) -> wasmtime::Result<(String,)> {
    if text.is_empty() {
        std::future::pending::<()>().await;
    }
    tokio::time::sleep(Duration::from_millis(text.len() as u64 % 3)).await;
    Ok((text.to_uppercase(),))
}

/// Runs a test on each build, with and without stress. After it, every task must end.
fn on_each(component: fn(&Build) -> &Component, test: impl AsyncFn(Guest)) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    for build in BUILDS.iter() {
        let mut linker = Linker::new(component(build).engine());
        p2::add_to_linker_async(&mut linker).unwrap();
        p3::add_to_linker(&mut linker).unwrap();
        let mut host = linker.instance("test:tasks/host").unwrap();
        host.func_wrap_concurrent("echo", |_, (text,)| Box::pin(echo(text))).unwrap();
        for settings in ["", "gcstress=1,quantum=1,verify=1"] {
            println!("{} with COWRT={settings}", build.name);
            let mut store = Store::new(linker.engine(), Host::new(settings));
            let run = async {
                let instance =
                    linker.instantiate_async(&mut store, component(build)).await.unwrap();
                let test = async |store: &Accessor<Host>| {
                    test(Guest(store, instance)).await;
                    Guest(store, instance).settle().await;
                };
                store.run_concurrent(test).await.unwrap();
            };
            runtime
                .block_on(async { tokio::time::timeout(Duration::from_secs(120), run).await })
                .unwrap();
        }
    }
}

#[test]
fn calls_overlap_and_meet_at_a_channel() {
    on_each(
        |build| &build.alone,
        async |guest| {
            let taken = join_all((0..20).map(|_| guest.call::<_, (u32,)>("take", ())));
            let give = async |value: u32| {
                guest.nap(value % 4).await;
                guest.call::<_, ()>("give", (value,)).await;
            };
            let (mut taken, _) = join(taken, join_all((0..20).map(give))).await;
            taken.sort();
            assert!(taken.into_iter().eq((0..20).map(|value| (value,))));
        },
    );
}

#[test]
fn imports_and_timers_go_on_beside_a_call_that_computes() {
    on_each(
        |build| &build.alone,
        async |guest| {
            let others = async {
                join_all((1..10).map(|length| guest.relay("ab".repeat(length)))).await;
                assert_eq!(guest.nap(2).await, 0);
                guest.call::<_, ()>("stop", ()).await;
            };
            join(guest.call::<_, ()>("spin", ()), others).await;
        },
    );
}

#[test]
fn random_calls_all_return() {
    on_each(
        |build| &build.alone,
        async |guest| {
            let client = async |seed| {
                let mut random = fastrand::Rng::with_seed(seed);
                for _ in 0..20 {
                    match random.u8(..5) {
                        0 => _ = guest.nap(random.u32(..3)).await,
                        1 => guest.relay("xy".repeat(random.usize(1..500))).await,
                        2 => _ = guest.call::<_, (u32,)>("cleaned", ()).await,
                        3 => guest.call::<_, ()>("doze", (random.u32(..3),)).await,
                        _ => {
                            let take = guest.call::<_, (u32,)>("take", ());
                            assert_eq!(
                                join(take, guest.call::<_, ()>("give", (7u32,))).await.0,
                                (7,)
                            );
                        }
                    }
                }
            };
            join_all((0..6).map(client)).await;
        },
    );
}

#[test]
fn an_export_that_is_not_async_sleeps_beside_a_goroutine_that_awaits() {
    on_each(
        |build| &build.alone,
        async |guest| {
            guest.call::<_, ()>("kick", ()).await;
            guest.call::<_, ()>("doze", (10u32,)).await;
            guest.nap(0).await;
            guest.settle().await;
            assert_eq!(guest.call::<_, (u32,)>("cleaned", ()).await, (1,));
        },
    );
}

#[test]
fn an_async_command_runs_and_reports_a_deadlock() {
    let project = Project::new();
    let run = |flags| {
        format!(
            "cowrt cc {flags} {REACTOR} --component-type run.wit run.c -o a.wasm; cowrt run a.wasm"
        )
    };
    assert_eq!(project.ok(&run("-DSENDS=2")), "1\n2");
    project.fails(&run("-DSENDS=1"), &["deadlock"]);
}

struct Pipe(mpsc::Sender<u8>);

impl StreamConsumer<Host> for Pipe {
    type Item = u8;

    fn poll_consume(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        store: StoreContextMut<Host>,
        mut source: Source<u8>,
        _: bool,
    ) -> Poll<wasmtime::Result<StreamResult>> {
        if std::task::ready!(self.0.poll_ready_unpin(context)).is_err() {
            return Poll::Ready(Ok(StreamResult::Dropped));
        }
        let mut byte = None;
        source.read(store, &mut byte)?;
        self.0.start_send_unpin(byte.unwrap())?;
        Poll::Ready(Ok(StreamResult::Completed))
    }
}

#[test]
fn a_stream_is_written_after_its_call_until_the_reader_goes_away() {
    on_each(
        |build| &build.alone,
        async |guest| {
            let (stream,) = guest.call::<_, (StreamReader<u8>,)>("count", ()).await;
            let (sender, bytes) = mpsc::channel(0);
            guest.0.with(|store| stream.pipe(store, Pipe(sender))).unwrap();
            let slowly = bytes.take(10).then(async |byte| (byte, guest.nap(1).await).0);
            assert_eq!(slowly.collect::<Vec<_>>().await, Vec::from_iter(0..10));
            guest.settle().await;
            assert_eq!(guest.call::<_, (u32,)>("cleaned", ()).await, (1,));
        },
    );
}

#[test]
fn a_cancelled_call_cleans_up_wherever_it_was() {
    on_each(
        |build| &build.composed,
        async |guest| {
            for how in 0..5u32 {
                assert_eq!(guest.call::<_, (u32,)>("interrupt", (how,)).await, (how + 1,));
            }
        },
    );
}

#[test]
fn backpressure_holds_new_calls_back() {
    on_each(
        |build| &build.alone,
        async |guest| {
            let refusal = guest.call::<_, (u32,)>("refuse", ());
            assert_eq!(join(refusal, guest.nap(0)).await, ((0,), 0));
        },
    );
}
