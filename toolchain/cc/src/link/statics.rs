//! The names of a module's variables, by which a heap snapshot says where a root is.

use cowrt_abi::{intrinsic, part};
use cowrt_instrument::STATICS_SECTION;
use wasm_encoder::{CustomSection, Section};
use wasmparser::{Parser, Payload};

/// Adds them, unless the module has no collected objects. `wasm` has yet to go through the pass.
pub fn append_to(wasm: &mut Vec<u8>, map: &str) {
    let collects = Parser::new(0).parse_all(wasm).map_while(Result::ok).any(|payload| {
        let Payload::ImportSection(imports) = payload else { return false };
        let mut imports = imports.into_imports().map_while(Result::ok);
        imports.any(|it| {
            let linked = it.name.strip_prefix(part::LINK_PREFIX);
            it.module == intrinsic::MODULE && linked == Some(part::collector::NAME)
        })
    });
    if collects {
        let data = super::map::statics(map).into_bytes().into();
        CustomSection { name: STATICS_SECTION.into(), data }.append_to(wasm);
    }
}
