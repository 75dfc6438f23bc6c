//! Argument lists as LLVM's tools read and print them: quoted words and `@response` files.

use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::{fs, mem};

use anyhow::{Context, Result, ensure};

/// Response files nest no deeper than this unless one names itself.
const MAX_NESTING: usize = 32;

/// Longer lists go in a response file. Windows, the tightest host, allows 32 KiB.
const MAX_COMMAND_LINE_BYTES: usize = 30_000;

/// Takes the words of one line off the front of `text`. Quotes and backslashes protect any
/// character, a line's end too.
pub fn take_line(text: &mut &str) -> Vec<String> {
    let mut words = Vec::new();
    let (mut word, mut quote) = (None::<String>, None);
    let mut chars = text.chars();
    while let Some(char) = chars.next() {
        match (char, quote) {
            ('\\', _) => word.get_or_insert_default().extend(chars.next()),
            ('"' | '\'', None) => {
                word.get_or_insert_default();
                quote = Some(char);
            }
            (_, Some(open)) if char == open => quote = None,
            ('\n', None) => break,
            (' ' | '\t' | '\r', None) => words.extend(mem::take(&mut word)),
            _ => word.get_or_insert_default().push(char),
        }
    }
    *text = chars.as_str();
    words.extend(word);
    words
}

/// Replaces each `@file` with the words in the file.
pub fn expand(args: Vec<String>) -> Result<Vec<String>> {
    let mut expanded = Vec::new();
    expand_into(&mut expanded, args, 0)?;
    Ok(expanded)
}

fn expand_into(expanded: &mut Vec<String>, args: Vec<String>, depth: usize) -> Result<()> {
    for arg in args {
        // As in clang, `@name` is an ordinary word if there is no such file.
        let Some(path) = arg.strip_prefix('@').filter(|path| Path::new(path).exists()) else {
            expanded.push(arg);
            continue;
        };
        ensure!(depth < MAX_NESTING, "the response file {path} includes itself");
        let text = fs::read_to_string(path).with_context(|| format!("cannot read {path}"))?;
        let mut text = text.trim_start_matches('\u{feff}');
        while !text.is_empty() {
            expand_into(expanded, take_line(&mut text), depth + 1)?;
        }
    }
    Ok(())
}

/// The arguments as one line that [`take_line`] reads back.
pub fn quote(args: &[String]) -> String {
    let quoted =
        args.iter().map(|arg| format!("\"{}\"", arg.replace('\\', "\\\\").replace('"', "\\\"")));
    quoted.collect::<Vec<_>>().join(" ")
}

/// A command for one of LLVM's tools, however long its arguments are.
pub fn command(program: &Path, args: &[String], scratch: &Path) -> Result<Command> {
    let mut command = Command::new(program);
    if args.iter().map(|arg| arg.len() + 1).sum::<usize>() <= MAX_COMMAND_LINE_BYTES {
        command.args(args);
    } else {
        let (mut file, path) = tempfile::NamedTempFile::new_in(scratch)?.keep()?;
        file.write_all(quote(args).as_bytes())?;
        command.arg(format!("@{}", path.display()));
    }
    Ok(command)
}

#[cfg(test)]
mod tests {
    use super::{quote, take_line};

    #[test]
    fn a_line_is_split_as_clang_splits_it() {
        let mut text = "-DA='x y'  \"a \\\"b\\\"\" c\\ d \"\"\r\nnext";
        assert_eq!(take_line(&mut text), ["-DA=x y", "a \"b\"", "c d", ""]);
        assert_eq!(text, "next");
    }

    #[test]
    fn quoted_arguments_read_back() {
        let args = ["", "a b", "\\", "\"'", "two\nlines", "é$"].map(String::from);
        assert_eq!(take_line(&mut quote(&args).as_str()), args);
    }

    #[test]
    fn any_text_is_read_to_its_end_and_its_words_read_back() {
        crate::fuzz::text("-DA='x y' \"a \\\"b\" c\\ d\r\n@next -o out\n", |mut text| {
            while !text.is_empty() {
                let (before, words) = (text.len(), take_line(&mut text));
                assert!(text.len() < before);
                assert_eq!(take_line(&mut quote(&words).as_str()), words);
            }
        });
    }

    #[test]
    fn a_response_file_that_names_itself_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let args = vec![format!("@{}", file.path().display()); 2];
        std::fs::write(&file, quote(&args)).unwrap();
        assert!(super::expand(args).unwrap_err().to_string().contains("includes itself"));
    }
}
