//! wasm-ld's link map, which tells which object each function came from, and where variables lie.
//!
//! ```text
//!     Addr      Off     Size Out     In      Symbol
//!        -      1f6     377b CODE
//!        -      1fc       2a         lib.a(member.o):(function)
//!        -      1fc       2a                 function
//! ```

use std::cmp::Reverse;

/// The width of the three columns of numbers.
const NUMBERS: usize = 27;

const INDENT: &str = "        ";

/// Each line's numbers, and the rest of it.
fn rows(map: &str) -> impl Iterator<Item = (&str, &str)> {
    // A line without the numbers is the rest of a name that has a line break in it.
    let is_numbers =
        |text: &str| text.bytes().all(|it| it.is_ascii_hexdigit() || b" -".contains(&it));
    map.lines()
        .filter_map(move |line| line.split_at_checked(NUMBERS).filter(|row| is_numbers(row.0)))
}

/// The section, the address, the size and the name of each of the program's writable variables, other than
/// the thread-local ones.
fn variables(map: &str) -> impl Iterator<Item = [&str; 4]> {
    let mut section = "";
    rows(map).skip_while(|row| row.1 != "DATA").filter_map(move |(numbers, row)| {
        if !row.starts_with(INDENT) {
            section = row;
        }
        let is_writable =
            section.starts_with('.') && !section.starts_with(".rodata") && section != ".tdata";
        let name = row.strip_prefix(INDENT)?.strip_prefix(INDENT)?;
        let [address, _, size] = Vec::from_iter(numbers.split_whitespace())[..] else {
            return None;
        };
        (is_writable && !name.starts_with("cowrt")).then_some([section, address, size, name])
    })
}

/// Those variables, as the lines of [`STATICS_SECTION`](cowrt_instrument::STATICS_SECTION).
pub fn statics(map: &str) -> String {
    variables(map).map(|[_, address, size, name]| format!("{address} {size} {name}\n")).collect()
}

/// The address and the size of those variables, with no overlap. Code reaches those of a named section
/// by other symbols, so they are left out.
pub fn extents(map: &str) -> Vec<(u32, u32)> {
    let number = |hex| u32::from_str_radix(hex, 16).ok();
    let plain = variables(map).filter(|it| [".data", ".bss"].contains(&it[0]));
    let mut extents = Vec::from_iter(plain.filter_map(|it| number(it[1]).zip(number(it[2]))));
    // An alias may name a part of a variable.
    extents.sort_by_key(|&(address, bytes)| (address, Reverse(bytes)));
    extents.dedup_by(|later, earlier| later.0 - earlier.0 < earlier.1);
    extents
}

/// `label:(name)` for each function of the code section, in order.
pub fn functions(map: &str) -> impl Iterator<Item = &str> {
    let rows = rows(map).map(|row| row.1);
    let code =
        rows.skip_while(|&row| row != "CODE").skip(1).map_while(|row| row.strip_prefix(INDENT));
    code.filter(|row| !row.starts_with(INDENT))
}

/// What the label of one of [`functions`] might be, longest first: both a path and a name may
/// hold `:(`.
pub fn possible_labels(function: &str) -> impl Iterator<Item = &str> {
    function.rmatch_indices(":(").map(|(end, _)| &function[..end])
}

#[cfg(test)]
mod tests {
    use super::{functions, possible_labels};

    #[test]
    fn only_the_functions_of_the_code_section_are_listed() {
        let map = "    Addr      Off     Size Out     In      Symbol
       -      1cb        a GLOBAL
       0        0        0         __stack_pointer
       -      1f6     377b CODE
       -      1f7        5         <internal>:(__wasm_call_ctors)
       -      1fc       2a         my dir/go.o:(sync/atomic.(*Bool).Load)
       -      1fc       2a                 sync/atomic.(*Bool).Load
       -      226       12         l.a(x.o):(two
lines, the second of them rather long)
       -      238       12         l.a(x.o):(CODE)
       -     3971       40 DATA
     400     3978       10         l.a(x.o):(.rodata.table)
";
        let expected = [
            "<internal>:(__wasm_call_ctors)",
            "my dir/go.o:(sync/atomic.(*Bool).Load)",
            "l.a(x.o):(two",
            "l.a(x.o):(CODE)",
        ];
        assert_eq!(functions(map).collect::<Vec<_>>(), expected);
        crate::fuzz::text(map, |map| {
            for function in functions(map) {
                assert!(possible_labels(function).all(|label| function.starts_with(label)));
            }
        });
    }

    #[test]
    fn a_label_may_end_at_any_separator() {
        assert_eq!(possible_labels("a:(b.o:(f)").collect::<Vec<_>>(), ["a:(b.o", "a"]);
    }
}
