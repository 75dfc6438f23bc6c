//! Generates safe Rust functions in which a few values hold the only pointers to their objects.
//!
//! A move in Rust leaves the old bytes behind, and they would keep the object. So a helper makes the
//! values and hands them over in a `Vec`, whose memory is then freed, and its frame is overwritten.
//! All code has a `u32` named `s` in scope, a digest that never depends on an address.

mod forms;
mod moves;

use super::writer::{Function, Writer, entry, fill};
use moves::Scope;

/// Templates that add the object `$` to the digest.
const READS: &[(&str, &str)] = &[
    ("whole read", "finish($);"),
    ("whole read", "finish($);"),
    (
        "biased index",
        "{ let (object, k) = ($, opaque(70000)); let bytes = &object[..]; \
         for i in k..k + opaque(3) { poll(); s = mix(s, bytes[i - k].into()); } }",
    ),
    (
        "iterator",
        "{ let object = $; for &byte in object.iter().rev().step_by(opaque(40)) \
         { churn(); s = mix(s, byte.into()); } }",
    ),
];

pub fn program(functions: &[Function]) -> String {
    let texts: String = functions.iter().map(|function| format!("{}\n", function.text)).collect();
    let row = |function: &Function| format!("        (\"{0}\", {0}),\n", entry(function.seed));
    let rows: String = functions.iter().map(row).collect();
    format!(
        "#![forbid(unsafe_code)]\n#![allow(unused, nonstandard_style, irrefutable_let_patterns)]\n\n\
         use cowrt::{{Gc, poll}};\nuse std::hint::black_box;\nuse support::*;\n\n\
         {texts}fn main() {{\n    run(&[\n{rows}    ]);\n}}\n"
    )
}

pub fn function(seed: u64) -> Function {
    let mut writer = Writer::new(seed);
    let w = &mut writer;
    let (kind, form) = forms::any(w);
    let values = (0..w.number(1..=2)).map(|index| format!("v{index}")).collect();
    let scope = Scope { form, values };
    let Scope { form, values } = &scope;

    let mut wrap = |_| fill(&form.wrap, &format!("fresh({})", w.number(0..=9999)));
    let made: Vec<_> = values.iter().map(&mut wrap).collect();
    let take = |(index, value)| match form.is_copy {
        true => format!("let mut {value} = from[{index}];"),
        false => format!("let mut {value} = from.pop().unwrap();"),
    };
    let mut body: Vec<_> = values.iter().enumerate().map(take).collect();
    body.push("*from = Vec::new();".into());
    let most_moves = w.pick(&[0, 1, 3]);
    body.extend(w.some(most_moves.min(1)..=most_moves, |w| {
        format!("{{ {} }}", w.part(moves::MOVES).1(w, &scope))
    }));
    body.extend(values.iter().map(|value| scope.work(w, value)));
    for value in values {
        body.push(match !w.one_in(3) {
            true => format!("to.push({value});"),
            false => fill(w.part(READS).1, &fill(&form.unwrap, value)),
        });
    }

    let (name, ty, last) = (entry(seed), &form.ty, fill(&form.unwrap, "value"));
    let (made, body) = (made.join(", "), body.join("\n    "));
    w.item(format!(
        "#[inline(never)]\nfn {name}_make() -> Vec<{ty}> {{ let s = 0_u32; vec![{made}] }}\n\
         #[inline(never)]\nfn {name}_body(from: &mut Vec<{ty}>, to: &mut Vec<{ty}>) {{\n    \
         let mut s = 0_u32;\n    {body}\n    note(s);\n}}\n\
         fn {name}() {{\n    let (mut from, mut to) = ({name}_make(), Vec::<{ty}>::new());\n    scrub();\n    \
         black_box({name}_body as fn(&mut _, &mut _))(&mut from, &mut to);\n    \
         while let Some(value) = to.pop() {{ finish({last}); }}\n}}"
    ));
    writer.finish(kind.into())
}
