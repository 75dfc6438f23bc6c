//! The forms and moves that only C++ has. Their templates are in `support.hpp`.

use super::forms::{Form, Maker};
use super::records::Fields;
use super::scope::{Scope, Step};
use crate::pointers::writer::Writer;

pub const FORMS: &[(&str, Maker)] = &[
    ("std::variant", variant),
    ("std::variant", variant_of_structs),
    ("std::optional", optional),
    ("template with a union", either),
    ("template with a union", either),
];

pub const MOVES: &[(&str, Step)] = &[
    ("lambda", lambda),
    ("function template", template),
    ("virtual call", virtual_call),
    ("argument of a coroutine", coroutine),
];

fn variant(w: &mut Writer) -> Form {
    let touches = [
        "if (auto *flag = std::get_if<bool>(&$)) *flag = !*flag;",
        "if (auto *half = std::get_if<u16>(&$)) MIX(++*half);",
        "if (zero) $ = 1.5;",
        "MIX($.index());",
    ];
    Form::built(w, "Scalar", "v = p;", "*std::get_if<u8 *>(&$)", touches.map(String::from).into())
}

fn variant_of_structs(w: &mut Writer) -> Form {
    let touches = [
        "if (auto *colour = std::get_if<Colour>(&$)) std::swap(colour->red, colour->blue);",
        "if (auto *slice = std::get_if<Slice>(&$)) MIX(++slice->length);",
        "if (zero) $ = u64{s};",
    ];
    let unwrap = "std::get_if<Slice>(&$)->object";
    Form::built(w, "Shape", "v = Slice{3, p};", unwrap, touches.map(String::from).into())
}

fn optional(w: &mut Writer) -> Form {
    let touches = ["if ($) MIX(++$->length);", "if (zero) $.reset();"].map(String::from);
    Form::built(w, "std::optional<Slice>", "v = Slice{3, p};", "$->object", touches.into())
}

fn either(w: &mut Writer) -> Form {
    let (small, fields) = (w.name("small"), Fields::new(w, "f", 1, 3));
    w.item(format!("struct {small} {{ {}}};", fields.declarations));
    let visit = |touch: &String| format!("$.if_small([&](auto &small) {{ {touch} }});");
    let (ty, touches) = (format!("Either<{small}>"), fields.touches("small"));
    Form::new(&ty, &format!("{ty}($)"), "$.get()", touches.iter().map(visit).collect())
}

fn lambda(w: &mut Writer, scope: &Scope) -> String {
    let (v, work) = (w.pick(&scope.values), scope.helper().work(w, "held"));
    format!(
        "auto closure = [&s, held = take({v})]() mutable {{ {work} return take(held); }}; {} \
         {v} = {};",
        scope.pause(w),
        w.pick(&["closure()", "call(closure)"])
    )
}

fn template(w: &mut Writer, scope: &Scope) -> String {
    let [a, b] = [(); 2].map(|()| w.pick(&scope.values));
    format!("{a} = relay(take({a})); std::swap({a}, {b}); {}", scope.work(w, &b))
}

fn virtual_call(w: &mut Writer, scope: &Scope) -> String {
    let (ty, v) = (&scope.form.ty, w.pick(&scope.values));
    let source = format!("static_cast<Source<{ty}> *>(new Holder<{ty}>({v}))");
    let source = w.pick(&[format!("(Source<{ty}> *)escape({source})"), source]);
    format!("auto *source = {source}; {} {v} = source->get(); delete source;", scope.pause(w))
}

fn coroutine(w: &mut Writer, scope: &Scope) -> String {
    let (ty, v, name) = (&scope.form.ty, w.pick(&scope.values), w.name("carry"));
    let inner = Scope { suspends: true, ..scope.helper() };
    let (before, after) = (inner.touch(w, "v"), inner.work(w, "v"));
    w.item(format!(
        "static Task {name}({ty} v, {ty} *to) {{ u32 s = 0; {before} \
         co_await std::suspend_always{{}}; {after} *to = v; note(s); }}"
    ));
    format!("drive({name}(take({v}), &{v}));")
}
