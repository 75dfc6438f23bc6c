//! Loops that permute an array of values a byte or two at a time, as generic C routines do. In the
//! midst of most of them, no word of memory holds the pointer.
//!
//! A routine has the array `b` of the type `unit`, with `n` elements of `z` units each and room for
//! one more. It leaves the elements in the first `n` places.

use super::scope::{Cell, Scope, number};
use crate::pointers::writer::Writer;

const ROUTINES: &[(&str, &str)] = &[
    ("byte swap", "for (int j = 0; j < z; j++) SWAP(b[j], b[(n - 1) * z + j])"),
    (
        "byte swap",
        "unit *p = b, *q = b + z; int left = z; do { SWAP(p[0], q[0]) p++, q++; } while (--left);",
    ),
    (
        "byte rotation by lanes",
        "for (int j = 0; j < z; j++) { unit kept = b[(n - 1) * z + j]; \
         for (int i = n - 1; i > 0; i--) COPY(b[i * z + j], b[(i - 1) * z + j]) b[j] = kept; }",
    ),
    (
        "byte rotation by shifts",
        "if (z <= 8) for (int j = 0; j < z; j++) { unit kept = b[0]; \
         for (int i = 1; i < 2 * z; i++) COPY(b[i - 1], b[i]) b[2 * z - 1] = kept; }",
    ),
    (
        "byte rotation by reversals",
        "for (int round = 0; round < 3; round++) \
         for (int i = round == 1 ? z : 0, j = round == 0 ? z - 1 : n * z - 1; i < j; i++, j--) \
         SWAP(b[i], b[j])",
    ),
    (
        "byte copy through a spare",
        "for (int j = 0; j < z; j++) COPY(b[n * z + j], b[j]) \
         for (int j = 0; j < n * z; j++) COPY(b[j], b[j + z])",
    ),
    (
        "byte copy that clears its source",
        "for (int j = 0; j < z; j++) { COPY(b[n * z + j], b[j]) b[j] = 0; } \
         for (int j = 0; j < n * z; j++) { COPY(b[j], b[j + z]) b[j + z] = 0; }",
    ),
];

/// Writes the bodies of the macros `COPY(x, y)` and `SWAP(x, y)` for a type of unit.
type Style = fn(&mut Writer, &str) -> [String; 2];

const STYLES: &[(&str, Style)] = &[
    ("bytes inline", inline),
    ("bytes inline", inline),
    ("a call for each byte", by_calls),
    ("a getter and a setter for each byte", by_accessors),
];

/// The name of a routine, and statements that put the values through it.
pub fn permute(w: &mut Writer, scope: &Scope) -> (&'static str, String) {
    let (ty, count) = (&scope.form.ty, scope.values.len());
    let ((kind, routine), unit) = (w.part(ROUTINES), w.pick(&["u8", "u8", "char", "any16"]));
    let [copy, swap] = w.part(STYLES).1(w, unit);
    let (_, poll) = w.part(&[("inserted polls", ""), ("explicit polls", "cowrt_poll();")]);
    let routine = format!(
        "\n#define COPY(x, y) {{ {copy} {poll} }}\n#define SWAP(x, y) {{ {swap} {poll} }}\n  \
         typedef {unit} unit; unit *b = (unit *)base; {routine}\n#undef COPY\n#undef SWAP\n  "
    );
    let n = number(w, count);
    let z = number(w, format!("sizeof({ty}) / sizeof({unit})"));
    let call = if w.one_in(2) {
        format!("void *base = cell; int n = {n}, z = {z}; {routine}")
    } else {
        let name = w.name("permute");
        w.item(format!("static NOINLINE void {name}(void *base, int n, int z) {{{routine}}}"));
        format!("{name}(cell, {n}, {z});")
    };
    let Cell { open, close } = Cell::new(w, ty, count + 1);
    let places = || scope.values.iter().enumerate();
    let put: String = places().map(|(i, v)| format!("cell[{i}] = {v}; CLEAR({v}); ")).collect();
    let get: String = places().map(|(i, v)| format!("{v} = cell[{i}]; ")).collect();
    (kind, format!("{open} {put}{call} {get}{close}"))
}

fn inline(_: &mut Writer, _: &str) -> [String; 2] {
    ["x = y;".into(), "unit t = x; x = y; y = t;".into()]
}

fn by_calls(w: &mut Writer, unit: &str) -> [String; 2] {
    let [copy, swap] = ["copy", "swap"].map(|role| w.name(role));
    let poll = w.pick(&["", "cowrt_poll();"]);
    let parameters = format!("{unit} *x, {unit} *y");
    w.item(format!("static NOINLINE void {copy}({parameters}) {{ {poll} *x = *y; }}"));
    w.item(format!(
        "static NOINLINE void {swap}({parameters}) {{ {unit} t = *x; *x = *y; {poll} *y = t; }}"
    ));
    [copy, swap].map(|name| format!("{name}(&x, &y);"))
}

fn by_accessors(w: &mut Writer, unit: &str) -> [String; 2] {
    let [get, set] = ["get", "set"].map(|role| w.name(role));
    w.item(format!("NOINLINE {unit} {get}({unit} *from) {{ return *from; }}"));
    w.item(format!("NOINLINE void {set}({unit} *to, {unit} value) {{ *to = value; }}"));
    let copy = format!("{set}(&x, {get}(&y));");
    [copy.clone(), format!("unit t = {get}(&x); {copy} {set}(&y, t);")]
}
