//! A guest has what it was given, and no more.

use std::fs;

use cowrt_wasmtime::wasmtime::{Linker, Store};
use cowrt_wasmtime::wasmtime_wasi::p1::{self, WasiP1Ctx};
use cowrt_wasmtime::wasmtime_wasi::p2::pipe::MemoryOutputPipe;
use cowrt_wasmtime::wasmtime_wasi::{FsPerms, WasiCtxBuilder};
use cowrt_wasmtime::{CowrtCtx, CowrtView};

use crate::rig::{ByName, ENGINE, Rig, in_tokio};

#[test]
fn by_default_there_is_no_file_and_no_variable() {
    let rig = Rig::of("calls.c");
    let mut linker = Linker::new(&ENGINE);
    cowrt_wasmtime::add_to_linker(&mut linker).unwrap();
    let app = &mut Store::new(&ENGINE, CowrtCtx::default());
    cowrt_wasmtime::instantiate(app, &linker, &rig.module).unwrap();
    assert_eq!(app.count("has_variable"), 0);
    for path in ["Cargo.toml", concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml")] {
        assert!(!app.call::<_, bool>("can_open", path.to_owned()).unwrap());
    }
    app.run("say_hello", ()).unwrap();
}

#[test]
fn a_context_of_the_users_own_works_inside_a_task() {
    struct Own(CowrtCtx, WasiP1Ctx);

    impl CowrtView for Own {
        fn cowrt(&mut self) -> &mut CowrtCtx {
            &mut self.0
        }

        fn wasi(&mut self) -> &mut WasiP1Ctx {
            &mut self.1
        }
    }

    let (root, stdout) = (tempfile::tempdir().unwrap(), MemoryOutputPipe::new(1 << 20));
    fs::create_dir(root.path().join("given")).unwrap();
    fs::write(root.path().join("given/inside"), "").unwrap();
    fs::write(root.path().join("outside"), "").unwrap();
    let mut wasi = WasiCtxBuilder::new();
    wasi.env("GIVEN", "1").stdout(stdout.clone());
    wasi.preopened_dir(root.path().join("given"), "/data", FsPerms::ReadWrite).unwrap();
    let mut linker = Linker::new(&ENGINE);
    cowrt_wasmtime::add_to_linker(&mut linker).unwrap();
    let app = &mut Store::new(&ENGINE, Own(CowrtCtx::default(), wasi.build_p1()));

    in_tokio(async {
        cowrt_wasmtime::instantiate(app, &linker, &Rig::of("calls.c").module).unwrap();
        assert_eq!(app.count("has_variable"), 1);
        // More than a task's budget, which it cannot yield to renew.
        for _ in 0..200 {
            assert!(app.call::<_, bool>("can_open", "/data/inside".to_owned()).unwrap());
        }
        assert!(!app.call::<_, bool>("can_open", "/data/../outside".to_owned()).unwrap());
        app.run("say_hello", ()).unwrap();
    });
    assert_eq!(stdout.contents(), "hello\n");
}

#[test]
fn every_function_has_the_type_that_wasmtime_gives_it() {
    let list = |linker: &Linker<CowrtCtx>| {
        let mut store = Store::new(&ENGINE, CowrtCtx::default());
        let items: Vec<_> = linker.iter(&mut store).collect();
        let describe = |(module, name, item): (_, _, cowrt_wasmtime::wasmtime::Extern)| {
            format!("{module}.{name} {}", item.into_func().unwrap().ty(&store))
        };
        items.into_iter().map(describe).collect::<std::collections::BTreeSet<_>>()
    };
    let (mut ours, mut theirs) = (Linker::new(&ENGINE), Linker::new(&ENGINE));
    cowrt_wasmtime::add_to_linker(&mut ours).unwrap();
    p1::add_to_linker_sync(&mut theirs, CowrtCtx::wasi).unwrap();
    assert_eq!(list(&ours), list(&theirs));
}
