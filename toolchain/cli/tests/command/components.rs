//! Components, on a host that knows nothing of cowrt and under `cowrt run`.

use wasmtime::component::{
    Component, ComponentNamedList, Instance, Lift, Linker, Lower, ResourceTable,
};
use wasmtime::{Engine, Store};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use crate::project::Project;

pub struct Host(WasiCtx, ResourceTable);

impl Host {
    pub fn new(settings: &str) -> Self {
        Self(
            WasiCtx::builder().inherit_stderr().env("COWRT", settings).build(),
            ResourceTable::new(),
        )
    }
}

impl WasiView for Host {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.0, table: &mut self.1 }
    }
}

struct Words(Store<Host>, Instance);

impl Words {
    fn new(component: &Component, settings: &str) -> Self {
        let mut linker = Linker::new(component.engine());
        wasmtime_wasi::p2::add_to_linker_sync(&mut linker).unwrap();
        linker.root().func_wrap("motto", |_, (): ()| Ok(("long ".repeat(1000),))).unwrap();
        let mut store = Store::new(component.engine(), Host::new(settings));
        let instance = linker.instantiate(&mut store, component).unwrap();
        Self(store, instance)
    }

    fn call<P, R>(&mut self, name: &str, arguments: P) -> R
    where
        P: ComponentNamedList + Lower,
        R: ComponentNamedList + Lift,
    {
        let function = self.1.get_typed_func(&mut self.0, name).unwrap();
        function.call(&mut self.0, arguments).unwrap()
    }
}

#[test]
fn a_stock_host_allocates_and_frees_while_goroutines_run() {
    let (project, engine) = (Project::new(), Engine::default());
    for flags in ["-O0 --runtime-assertions", "-O2", "-O2 --runtime-assertions -DCOLLECTED"] {
        project.ok(&format!(
            "cowrt cc {flags} --target=wasm32-wasip2 -mexec-model=reactor --component-type words.wit words.c -o words.wasm"
        ));
        let component = Component::new(&engine, project.read("words.wasm")).unwrap();
        for settings in ["", "gcstress=1,quantum=1"] {
            let mut words = Words::new(&component, settings);
            assert_eq!(words.call::<_, (u32,)>("weigh", (1u32, 2u32, 3u32, 4u32, 5u32)), (54321,));

            // In this instance, the host allocates before anything has run.
            let mut words = Words::new(&component, settings);
            let many = vec!["x".repeat(2000); 300];
            assert_eq!(words.call::<_, (u32,)>("measure", (&many[..],)), (600_000,));
            words.call::<_, ()>("start", ());
            assert_eq!(words.call::<_, (Vec<String>,)>("repeat", (3000u32,)).0, ["word"; 3000]);
            assert_eq!(words.call::<_, (u32,)>("measure", (&many[..],)), (600_000,));
        }
    }
}

#[test]
fn a_command_is_built_and_run_as_a_component() {
    let project = Project::new();
    let core =
        project.ok("cowrt cc -O2 --polls=all jump.c leave.c -o core.wasm; cowrt run core.wasm");
    project.ok("cowrt cc -O2 --polls=all --target=wasm32-wasip2 jump.c leave.c -o app.wasm");
    assert!(project.read("app.wasm").starts_with(b"\0asm\x0d"));
    assert_eq!(project.ok("cowrt run app.wasm"), core);
    assert_eq!(project.ok("cowrt instrument app.wasm -o same.wasm; cowrt run same.wasm"), core);

    project.write("endless.c", "int main(void) { for (;;) {} }");
    project.ok("cowrt cc -O2 --target=wasm32-wasip2 endless.c -o spin.wasm");
    let outcome = project.sh("cowrt run --timeout 50ms spin.wasm");
    assert!(outcome.status == 2 && outcome.stderr.contains("timed out"), "{outcome:?}");

    project.fails("cowrt run --record out.rec app.wasm", &["recording needs a core module"]);
    project.fails("cowrt cc --component-type words.wit hello.c", &["needs --target=wasm32-wasip2"]);
    let wrong = "cowrt cc --target=wasm32-wasip2 --component-type words.wit hello.c -o out.wasm";
    project.fails(wrong, &["cannot make a component", "weigh"]);
}

#[test]
fn a_command_is_observed_as_its_module_would_be() {
    let project = Project::new();
    let build =
        "cowrt cc -O2 -g --target=wasm32-wasip2 \"$REPO/examples/pipeline/pipeline.c\" -o app.wasm";
    let output = project.ok(&format!("{build}; cowrt run app.wasm"));
    let outcome = project.sh("cowrt run --log log --cpu-profile cpu.gz --heap-snapshot s app.wasm");
    assert!(outcome.status == 0 && outcome.stdout == output, "{outcome:?}");
    assert!(outcome.stderr.contains("grow") && !outcome.stderr.contains("warning"), "{outcome:?}");
    assert!(project.ok("gzip -dc cpu.gz").contains("pipeline.c"));
    assert!(
        project
            .ok("cowrt view log app.wasm --heap-snapshot again; cowrt why again")
            .contains("cache ->")
    );

    project.ok("cowrt cc --target=wasm32-wasip2 hello.c -o plain.wasm");
    project.fails("cowrt run --trace out.wasm plain.wasm", &["cannot be observed"]);
}
