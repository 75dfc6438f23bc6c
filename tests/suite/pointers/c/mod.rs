//! Generates C and C++ functions in which a few variables hold the only pointers to their objects.
//!
//! A function puts new objects in a [form](forms), takes them through some [moves](moves), and then
//! [reads](reads) them. Every move clears the place that it took a value from. All code has a `u32 s`
//! in scope, a digest that never depends on an address.
//!
//! The code has no undefined behaviour, and keeps the ABI's contract: at each safepoint the source
//! has a whole, aligned pointer into each object, except in the midst of a [byte loop](bytes).

mod bytes;
mod cxx;
mod forms;
mod moves;
mod reads;
mod records;
mod scope;

use super::writer::{Function, Writer, entry, fill};
use scope::{Scope, Step};

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    C,
    Cxx,
}

pub fn program(dialect: Dialect, functions: &[Function]) -> String {
    let header = if dialect == Dialect::C { "support.h" } else { "support.hpp" };
    let texts: String = functions.iter().map(|function| format!("{}\n", function.text)).collect();
    let row = |function: &Function| format!("  {{\"{0}\", {0}}},\n", entry(function.seed));
    let rows: String = functions.iter().map(row).collect();
    format!("#include \"{header}\"\n\n{texts}const generated functions[] = {{\n{rows}  {{0}}}};\n")
}

pub fn function(dialect: Dialect, seed: u64) -> Function {
    let mut writer = Writer::new(seed);
    let w = &mut writer;
    let is_cxx = dialect == Dialect::Cxx;
    let forms = [forms::FORMS, if is_cxx { cxx::FORMS } else { &[] }].concat();
    let moves = [moves::MOVES, if is_cxx { cxx::MOVES } else { &[] }].concat();
    let suspends = is_cxx && w.one_in(3);
    let has_byte_loop = w.one_in(5);

    let (mut kind, form) = w.part(&forms);
    let count = if has_byte_loop { w.number(2..=3) } else { w.number(1..=2) };
    let values = (0..count).map(|index| format!("v{index}")).collect();
    let mut scope = Scope { form: form(w), values, suspends };
    let mut body: Vec<_> = scope.values.iter().map(|value| create(w, &scope, value)).collect();
    let some_moves = |w: &mut Writer, scope: &Scope, count| {
        w.some(count, |w| {
            let (_, step): (_, Step) = w.part(&moves);
            format!("{{ {} }}", step(w, scope))
        })
    };
    if has_byte_loop {
        body.extend(some_moves(w, &scope, 0..=1));
        let (name, text) = bytes::permute(w, &scope);
        body.push(format!("{{ {text} }}"));
        kind = name;
    } else {
        body.extend(some_moves(w, &scope, 1..=3));
        if w.one_in(6) {
            let form = w.part(&forms).1(w);
            body.push(convert(&mut scope, form));
            body.extend(some_moves(w, &scope, 1..=2));
            kind = "two forms";
        }
    }
    body.push(scope.safepoint(w));
    body.push(reads::consume(w, &scope));

    let (name, body) = (entry(seed), body.join("\n  "));
    let end = if suspends { "co_return" } else { "return" };
    let body = format!("{{\n  u32 s = 0;\n  {body}\n  note(s);\n  {end};\n}}");
    if suspends {
        let inline = w.pick(&["", "NOINLINE "]);
        w.item(format!("static {inline}Task {name}_body() {body}"));
        w.item(format!("static void {name}() {{ drive({name}_body()); }}"));
    } else {
        w.item(format!("static void {name}(void) {body}"));
    }
    writer.finish(if suspends { format!("{kind}, in a coroutine") } else { kind.into() })
}

/// Declares a value with a new object. Mostly the optimiser cannot see what the value holds.
fn create(w: &mut Writer, scope: &Scope, value: &str) -> String {
    let (ty, number) = (&scope.form.ty, w.number(0..=9999));
    let object = if w.one_in(8) {
        format!("fill(cowrt_alloc_noscan(BYTES), {number})")
    } else {
        format!("fresh({number})")
    };
    let wrapped = fill(&scope.form.wrap, &object);
    if w.one_in(4) {
        return format!("{ty} {value} = {wrapped};");
    }
    let maker = w.name("make");
    if w.one_in(2) {
        w.item(format!("NOINLINE {ty} {maker}(void) {{ return {wrapped}; }}"));
        return format!("{ty} {value} = {maker}();");
    }
    w.item(format!(
        "static NOINLINE {ty} *{maker}(void) {{ {ty} *to = ({ty} *)obtain(sizeof *to); \
         *to = {wrapped}; return to; }}"
    ));
    format!("{ty} *{value}_from = {maker}(); {ty} {value} = *{value}_from; release({value}_from);")
}

/// Moves the objects to new values of another form.
fn convert(scope: &mut Scope, form: forms::Form) -> String {
    let mut text = String::new();
    for value in &mut scope.values {
        let wrapped = fill(&form.wrap, &fill(&scope.form.unwrap, value));
        text += &format!("{} {value}b = {wrapped}; CLEAR({value}); ", form.ty);
        value.push('b');
    }
    scope.form = form;
    text
}
