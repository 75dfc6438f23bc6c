//! The ways in which C takes a value from one place to another, with safepoints on the way.

use super::scope::{Cell, Scope, Step, number};
use crate::pointers::writer::{Writer, fill};

pub const MOVES: &[(&str, Step)] = &[
    ("in place", in_place),
    ("in place", in_place),
    ("through memory", through_memory),
    ("call by value", by_value),
    ("call by address", by_address),
    ("recursion", recursion),
    ("select", select),
    ("loop-carried exchange", exchange_in_loop),
    ("loop-carried sum", walk),
    ("memcpy in pieces", in_pieces),
    ("packed memcpy", packed),
];

fn in_place(w: &mut Writer, scope: &Scope) -> String {
    let v = w.pick(&scope.values);
    format!("{} {} {}", scope.touch(w, &v), scope.safepoint(w), scope.touch(w, &v))
}

fn through_memory(w: &mut Writer, scope: &Scope) -> String {
    let (v, Cell { open, close }) = (w.pick(&scope.values), Cell::new(w, &scope.form.ty, 1));
    let (there, back) = (scope.work(w, "cell[0]"), scope.work(w, &v));
    format!("{open} *cell = {v}; CLEAR({v}); {there} {v} = *cell; {close} {back}")
}

fn by_value(w: &mut Writer, scope: &Scope) -> String {
    let (ty, v, name) = (&scope.form.ty, w.pick(&scope.values), w.name("pass"));
    let (linkage, work) = (w.pick(&["static ", ""]), scope.helper().work(w, "v"));
    w.item(format!(
        "{linkage}NOINLINE {ty} {name}({ty} v) {{ u32 s = 0; {work} note(s); return v; }}"
    ));
    if w.one_in(3) {
        return format!("{ty} (*volatile callee)({ty}) = {name}; {v} = callee({v});");
    }
    format!("{v} = {name}({v});")
}

fn by_address(w: &mut Writer, scope: &Scope) -> String {
    let (ty, v, name) = (&scope.form.ty, w.pick(&scope.values), w.name("borrow"));
    let work = scope.helper().work(w, "v");
    w.item(format!(
        "static NOINLINE void {name}({ty} *place) {{ u32 s = 0; {ty} v = *place; CLEAR(*place); \
         {work} *place = v; note(s); }}"
    ));
    format!("{name}(&{v});")
}

fn recursion(w: &mut Writer, scope: &Scope) -> String {
    let (ty, v, name) = (&scope.form.ty, w.pick(&scope.values), w.name("descend"));
    let [down, up] = [(); 2].map(|()| scope.helper().work(w, "v"));
    w.item(format!(
        "static {ty} {name}({ty} v, int depth) {{ u32 s = 0; if (depth == 0) return v; {down} \
         v = {name}(v, depth - 1); {up} note(s); return v; }}"
    ));
    format!("{v} = {name}({v}, {});", number(w, 2))
}

/// The first value and the last, which may be the same one.
fn ends(scope: &Scope) -> (&str, &str) {
    (&scope.values[0], &scope.values[scope.values.len() - 1])
}

fn select(w: &mut Writer, scope: &Scope) -> String {
    let (ty, (a, b), flag) = (&scope.form.ty, ends(scope), w.number(0..=1));
    let is_integer = ["u64", "uintptr_t"].contains(&ty.as_str());
    let choose = |one, other| match is_integer && flag == 1 {
        true => format!("({one} & -({ty})flag) | ({other} & ~-({ty})flag)"),
        false => format!("flag ? {one} : {other}"),
    };
    format!(
        "int flag = opaque({flag}); {ty} x = {}, y = {}; CLEAR({a}); CLEAR({b}); {} \
         {a} = x; {b} = y; CLEAR(x); CLEAR(y);",
        choose(b, a),
        choose(a, b),
        scope.work(w, "x")
    )
}

fn exchange_in_loop(w: &mut Writer, scope: &Scope) -> String {
    let (ty, (a, b), work) = (&scope.form.ty, ends(scope), scope.work(w, "t"));
    format!(
        "for (int i = 0, n = {}; i < n; i++) {{ {ty} t = {a}; {a} = {b}; {work} {b} = t; CLEAR(t); }}",
        number(w, 3)
    )
}

/// Moves the pointer by steps that a loop loads, and then back by their sum.
fn walk(w: &mut Writer, scope: &Scope) -> String {
    let Some(advance) = &scope.form.advance else { return in_place(w, scope) };
    let (advance, bias) = (fill(advance, &w.pick(&scope.values)), w.pick(&[0, 64, 5000, 1 << 20]));
    let steps = w.some(2..=3, |w| w.number(0..=2) * 8);
    let biased: Vec<_> = steps.iter().map(|step| (step + bias).to_string()).collect();
    let (count, total) = (number(w, steps.len()), number(w, steps.iter().sum::<u32>()));
    let (bias, pause) = (number(w, bias), scope.pause(w));
    format!(
        "static const int table[] = {{{}}}; const int *steps = (const int *)escape((void *)table); \
         int bias = {bias}; for (int i = 0, n = {count}; i < n; i++) {{ {} {pause} }} {}",
        biased.join(", "),
        advance.replace('#', "steps[i] - bias"),
        advance.replace('#', &format!("-{total}"))
    )
}

/// The original stays until the copy is whole, but an optimiser need not keep the parts it has read.
fn in_pieces(w: &mut Writer, scope: &Scope) -> String {
    let (ty, v, cut) = (&scope.form.ty, w.pick(&scope.values), w.number(1..=15));
    let mut copies = [
        format!("memcpy(to, &{v}, cut);"),
        format!("memcpy(to + cut, (u8 *)&{v} + cut, sizeof {v} - cut);"),
    ];
    copies.rotate_left(w.number(0..=1) as usize);
    let ([first, second], between) = (copies, scope.pause(w));
    format!(
        "{ty} copy; u8 *to = (u8 *)&copy; const size_t cut = {cut} % sizeof copy; {first} {between} \
         {second} CLEAR({v}); {} {v} = copy; CLEAR(copy);",
        scope.work(w, "copy")
    )
}

/// Takes the value through an odd address. The contract allows no safepoint while it is there.
fn packed(w: &mut Writer, scope: &Scope) -> String {
    let (ty, v, offset) = (&scope.form.ty, w.pick(&scope.values), w.number(1..=7));
    let address = w.pick(&["buffer", "buffer", "(u8 *)escape(buffer)"]);
    format!(
        "u8 buffer[8 + sizeof {v}], *at = {address} + {offset}; {ty} copy; \
         memcpy(at, &{v}, sizeof {v}); memcpy((void *)&copy, at, sizeof copy); CLEAR(buffer); \
         CLEAR({v}); {} {v} = copy; CLEAR(copy);",
        scope.work(w, "copy")
    )
}
