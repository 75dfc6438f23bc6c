//! Replaces the part of wasm-bindgen's JavaScript that instantiates the module with a call of the npm package.

use std::collections::BTreeSet;
use std::fmt::Write;

use anyhow::{Context, Result};
use cowrt_abi::host::{BARE_MODULE, WASI_MODULE};
use serde_json::json;

/// The pass or the package supplies these, and wasm-bindgen takes them for modules of JavaScript's.
pub const BUILT_IN: [&str; 3] = [cowrt_abi::intrinsic::MODULE, BARE_MODULE, WASI_MODULE];

/// For the target `web`, this and all after it is the loader.
const WEB_LOADER: &str = "async function __wbg_load(";
const WEB_TYPES: &str = "export type SyncInitInput";

pub fn is_for_web(script: &str) -> bool {
    [WEB_LOADER, "function __wbg_finalize_init(", "function __wbg_get_imports(", " as default }"]
        .iter()
        .all(|part| script.contains(part))
}

pub fn is_for_bundler(script: &str) -> bool {
    script.contains("import * as wasm from ") && script.contains("__wbg_set_wasm(wasm);")
}

pub struct Guest<'a> {
    /// What the names of its files start with.
    pub stem: &'a str,
    /// The exports that return promises.
    pub blocking: &'a [String],
}

impl Guest<'_> {
    /// Defines `__cowrt_init`. `imports` is an expression, and `connect` a statement that has `instance` and `module`.
    fn initializer(&self, imports: &str, connect: &str) -> String {
        let (file, blocking) = (json!(format!("./{}_bg.wasm", self.stem)), json!(self.blocking));
        format!(
            "import {{ bindgenInitializer as __cowrt_initializer }} from \"cowrt\";

export let cowrtApp;

const __cowrt_init = __cowrt_initializer({{
    source: () => new URL({file}, import.meta.url),
    imports: () => {imports},
    blocking: {blocking},
    connect(instance, module, app) {{
        cowrtApp = app;
        {connect};
    }},
}});
"
        )
    }

    pub fn for_web(&self, glue: &str) -> Result<String> {
        let (kept, _) = glue.split_once(WEB_LOADER).context("the script has no loader")?;
        let is_built_in = |line: &str| {
            let line = line.trim().trim_end_matches(';').replace('\'', "\"");
            BUILT_IN.iter().any(|module| {
                line.starts_with("import * as ") && line.ends_with(&format!(" from \"{module}\""))
                    || line.starts_with(&format!("\"{module}\": import"))
            })
        };
        let kept: String = kept.split_inclusive('\n').filter(|line| !is_built_in(line)).collect();
        let initializer =
            self.initializer("__wbg_get_imports()", "__wbg_finalize_init(instance, module)");
        Ok(format!("{kept}{initializer}\nexport default __cowrt_init;\n"))
    }

    /// The script that takes the place of `entry`, which imports the module as if it were JavaScript.
    pub fn for_bundler(&self, entry: &str, modules: &BTreeSet<&str>) -> Result<String> {
        let (mut script, mut imports) = (String::new(), String::new());
        let is_loader = |line: &str| {
            ["import * as wasm from ", "__wbg_set_wasm(", "wasm.__wbindgen_start("]
                .iter()
                .any(|start| line.starts_with(start))
        };
        script.extend(entry.split_inclusive('\n').filter(|line| !is_loader(line)));
        for (index, module) in modules.iter().map(|module| json!(module)).enumerate() {
            writeln!(script, "import * as __cowrt_import{index} from {module};")?;
            write!(imports, "{module}: __cowrt_import{index}, ")?;
        }
        script +=
            &self.initializer(&format!("({{ {imports}}})"), "__wbg_set_wasm(instance.exports)");
        Ok(script + "\nawait __cowrt_init();\n")
    }
}

/// The TypeScript declarations, with those of the new loader.
pub fn declare(types: &str) -> String {
    let app = "export const cowrtApp: import(\"cowrt\").App;\n";
    match types.split_once(WEB_TYPES) {
        Some((kept, _)) => format!(
            "{kept}{app}\nexport default function init(options?: import(\"cowrt\").BindgenOptions): Promise<InitOutput>;\n"
        ),
        None => format!("{types}\n{app}"),
    }
}
