//! Tells the command's build script where this crate is, so that it can build it for wasm.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::metadata=manifest={}", std::env::var("CARGO_MANIFEST_PATH").unwrap());
}
