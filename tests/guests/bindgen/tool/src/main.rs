//! `tool MODULE TARGET DIRECTORY` does as `wasm-bindgen` does, which takes several times as long to build.

use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, module, target, directory] =
        <[_; 4]>::try_from(Vec::from_iter(std::env::args())).or(Err("it takes three arguments"))?;
    let mut bindgen = Bindgen::new();
    bindgen.input_path(module).typescript(true).omit_default_module_path(false);
    bindgen.web(target == "web")?.bundler(target == "bundler")?.nodejs(target == "nodejs")?;
    Ok(bindgen.generate(directory)?)
}
