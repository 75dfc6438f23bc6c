//! The ways in which safe Rust takes a value from one place to another, with safepoints on the way.

use super::forms::Form;
use crate::pointers::writer::{Writer, fill};

pub struct Scope {
    pub form: Form,
    /// The names of the variables, all of that form.
    pub values: Vec<String>,
}

/// Writes statements that leave each object in some value.
type Step = fn(&mut Writer, &Scope) -> String;

pub const MOVES: &[(&str, Step)] = &[
    ("in place", in_place),
    ("call by value", by_value),
    ("through a Vec", through_vec),
    ("through a Box", through_box),
    ("closure", closure),
    ("select", select),
    ("loop-carried exchange", exchange_in_loop),
    ("permuted slice", permute),
];

impl Scope {
    /// A safepoint, with uses of other parts of a value than its pointer on either side.
    pub fn work(&self, w: &mut Writer, value: &str) -> String {
        let [before, after] = [(); 2].map(|()| w.some(0..=2, |w| self.touch(w, value)).join(" "));
        let safepoint = w.pick(&["poll();", "churn();", "black_box(Gc::new(s));"]);
        format!("{before} {safepoint} {after}")
    }

    fn touch(&self, w: &mut Writer, value: &str) -> String {
        let touches = &self.form.touches;
        if touches.is_empty() { String::new() } else { fill(&w.pick(touches), value) }
    }
}

fn in_place(w: &mut Writer, scope: &Scope) -> String {
    let v = w.pick(&scope.values);
    scope.work(w, &v)
}

fn by_value(w: &mut Writer, scope: &Scope) -> String {
    let (ty, v, name) = (&scope.form.ty, w.pick(&scope.values), w.name("pass"));
    let (inline, work) = (w.pick(&["#[inline(never)]", ""]), scope.work(w, "v"));
    w.item(format!(
        "{inline} fn {name}(mut v: {ty}) -> {ty} {{ let mut s = 0_u32; {work} note(s); v }}"
    ));
    format!("{v} = {name}({v});")
}

fn through_vec(w: &mut Writer, scope: &Scope) -> String {
    let v = w.pick(&scope.values);
    let work = scope.work(w, "from[0]");
    format!("from.push({v}); {work} {v} = from.pop().unwrap(); *from = Vec::new();")
}

fn through_box(w: &mut Writer, scope: &Scope) -> String {
    let v = w.pick(&scope.values);
    format!("let mut held = black_box(Box::new({v})); {} {v} = *held;", scope.work(w, "(*held)"))
}

fn closure(w: &mut Writer, scope: &Scope) -> String {
    let v = w.pick(&scope.values);
    let work = scope.work(w, "held");
    format!(
        "let mut held = {v}; let mut closure = move |mut s: u32| {{ {work} (held, s) }}; poll(); \
         ({v}, s) = closure(s);"
    )
}

fn select(w: &mut Writer, scope: &Scope) -> String {
    let [a, b] = &scope.values[..] else { return in_place(w, scope) };
    let flag = w.number(0..=1);
    format!("({a}, {b}) = if opaque({flag}) == 0 {{ ({a}, {b}) }} else {{ ({b}, {a}) }};")
}

fn exchange_in_loop(w: &mut Writer, scope: &Scope) -> String {
    let swap = match &scope.values[..] {
        [a, b] => format!("std::mem::swap(&mut {a}, &mut {b});"),
        _ => String::new(),
    };
    format!("for _ in 0..opaque(3) {{ {swap} {} }}", in_place(w, scope))
}

fn permute(w: &mut Writer, scope: &Scope) -> String {
    let all = scope.values.join(", ");
    let permute = w.pick(&["all.reverse();", "all.swap(0, opaque(last));"]);
    let (last, work) = (scope.values.len() - 1, scope.work(w, "all[0]"));
    format!("let (mut all, last) = ([{all}], {last}); {permute} {work} [{all}] = all;")
}
