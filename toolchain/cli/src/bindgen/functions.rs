//! Makes one of wasm-bindgen's functions or methods asynchronous. Its output is indented regularly, and has a statement on
//! each line, so this goes by lines.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};

/// What wasm-bindgen calls to keep a result or an argument on a stack that all calls share.
const SHARED_STACKS: [&str; 2] = ["__wbindgen_add_to_stack_pointer", "addBorrowedObject"];

/// The lines of `text` from `start` on, each with its offset.
fn lines(text: &str, start: usize) -> impl Iterator<Item = (usize, &str)> {
    text[start..].split_inclusive('\n').scan(start, |next, line| {
        Some((std::mem::replace(next, *next + line.len()), line.trim_end()))
    })
}

/// Finds a line that has one of `prefixes` and then `start`, and gives the offset of that.
fn find(text: &str, within: Range<usize>, prefixes: &[&str], start: &str) -> Option<usize> {
    lines(&text[..within.end], within.start).find_map(|(at, line)| {
        let fits =
            |prefix: &&&str| line.strip_prefix(**prefix).is_some_and(|it| it.starts_with(start));
        prefixes.iter().find(fits).map(|prefix| at + prefix.len())
    })
}

/// The block that opens on the line of `start`, and is indented by `indent`.
fn block(text: &str, start: usize, indent: &str) -> Option<Range<usize>> {
    let end = lines(text, start).find(|(_, line)| line.strip_prefix(indent) == Some("}"));
    end.map(|(end, _)| start..end)
}

/// Where a function or a method is declared: the offset at which `async` would go, and the indentation.
fn declaration(text: &str, name: &str) -> Option<(usize, &'static str)> {
    let (everywhere, outermost) = (0..text.len(), ["", "export "]);
    let Some((class, method)) = name.split_once('.') else {
        return Some((find(text, everywhere, &outermost, &format!("function {name}("))?, ""));
    };
    let class = block(text, find(text, everywhere, &outermost, &format!("class {class} "))?, "")?;
    Some((find(text, class, &["    ", "    static "], &format!("{method}("))?, "    "))
}

/// Has the function await its export, and gives that export's name.
pub fn make_async(glue: &mut String, name: &str) -> Result<String> {
    ensure!(!name.ends_with(".constructor"), "a constructor cannot return a promise");
    let body = declaration(glue, name).and_then(|(start, indent)| block(glue, start, indent));
    let body = body.context("JavaScript has no function of this name, or method as CLASS.NAME")?;
    ensure!(
        !SHARED_STACKS.iter().any(|it| glue[body.clone()].contains(it)),
        "the guest must be built with the target features multivalue and reference-types"
    );
    let calls = lines(&glue[..body.end], body.start).filter_map(|(at, line)| {
        let call = line.trim_start().trim_start_matches("const ret = ");
        let (export, _) = call.strip_prefix("wasm.")?.split_once('(')?;
        (!export.starts_with("__")).then(|| (at + line.len() - call.len(), export.to_owned()))
    });
    let Ok([(call, export)]) = <[_; 1]>::try_from(Vec::from_iter(calls)) else {
        bail!("its JavaScript is not one call of an export")
    };
    glue.insert_str(call, "await ");
    glue.insert_str(body.start, "async ");
    Ok(export)
}

/// Has the function's TypeScript declaration return a promise.
pub fn declare_async(types: &mut String, name: &str) -> Result<()> {
    let result = declaration(types, name).and_then(|(start, _)| {
        let (_, line) = lines(types, start).next()?;
        let mut depth = 0;
        let parameters_end = line.find(|character| {
            depth += i32::from(character == '(') - i32::from(character == ')');
            character == ')' && depth == 0
        })?;
        let result = line[parameters_end..].strip_prefix("): ")?;
        let at = start + line.len() - result.len();
        Some(at..at + result.strip_suffix(';')?.len())
    });
    let result = result.context("its TypeScript declaration is not as wasm-bindgen writes them")?;
    if !types[result.clone()].starts_with("Promise<") {
        types.insert(result.end, '>');
        types.insert_str(result.start, "Promise<");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_named_method_returns_a_promise() {
        let text = |result| {
            format!(
                "export class AB {{\n    f(): void;\n}}\nexport class A {{\n    ff(): void;\n    \
                 static f(g: (a: number) => void): {result};\n}}\nexport function f(): void;\n"
            )
        };
        let mut types = text("(string | null)[]");
        declare_async(&mut types, "A.f").unwrap();
        assert_eq!(types, text("Promise<(string | null)[]>"));
        assert!(declare_async(&mut types, "AB.ff").is_err());
    }

    #[test]
    fn a_result_on_the_shared_stack_is_refused() {
        let mut glue = String::from(
            "function f() {\n    const at = wasm.__wbindgen_add_to_stack_pointer(-16);\n    wasm.f(at);\n}\n",
        );
        assert!(make_async(&mut glue, "f").unwrap_err().to_string().contains("multivalue"));
    }
}
