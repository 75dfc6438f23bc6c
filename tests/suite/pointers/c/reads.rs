//! The last uses of the values. Every address in the source is inside its object, but since nothing
//! needs a value afterwards, an optimiser may keep only the value less some bias.

use super::scope::{Scope, number};
use crate::pointers::writer::{Writer, fill};

/// Writes statements that add some of a value's object to the digest.
type Read = fn(&mut Writer, &Scope, &str) -> String;

const READS: &[(&str, Read)] = &[
    ("whole read", whole),
    ("whole read", whole),
    ("biased index", biased),
    ("biased index", biased),
    ("index from text", by_letters),
    ("index from two pointers", by_difference),
    ("index from a long sum", by_sum),
    ("vectorisable read", wide),
    ("last address of a loop", last_address),
];

/// Reads every value, here or in a helper.
pub fn consume(w: &mut Writer, scope: &Scope) -> String {
    if let [a, b] = &scope.values[..]
        && w.one_in(4)
    {
        return w.part(&[("two objects in one loop", together)]).1(w, scope, a, b);
    }
    let read = |value: &String| {
        let (_, read) = w.part(READS);
        if !w.one_in(3) {
            return format!("{{ {} }}", read(w, scope, value));
        }
        let (name, text) = (w.name("read"), read(w, &scope.helper(), "v"));
        let ty = &scope.form.ty;
        w.item(format!("static NOINLINE u32 {name}({ty} v, u32 s) {{ {text} return s; }}"));
        format!("s = {name}({value}, s);")
    };
    scope.values.iter().map(read).collect::<Vec<_>>().join("\n  ")
}

fn byte(w: &mut Writer, scope: &Scope, value: &str, index: &str) -> String {
    let index = match scope.suspends && w.one_in(2) {
        true => format!("(co_await Later{{{{}}, (int)({index})}})"),
        false => index.into(),
    };
    fill(&scope.form.byte, value).replace('#', &index)
}

/// Declares the bias `k` and the count `n`.
fn bounds(w: &mut Writer, count: u32) -> String {
    let bias = w.pick(&[200, 1000, 70000, 1 << 24, -300, -100000]);
    format!("int k = {}, n = {};", number(w, bias), number(w, count))
}

fn whole(_: &mut Writer, scope: &Scope, value: &str) -> String {
    format!("finish({});", fill(&scope.form.unwrap, value))
}

fn biased(w: &mut Writer, scope: &Scope, value: &str) -> String {
    let (head, index) = w.pick(&[
        ("int i = k; i < k + n; i++", "i - k"),
        ("int i = k; i < k + n; i++", "(i - k) * 12 + 5"),
        ("int i = k + n; i > k; i--", "i - k"),
        ("int i = k; i > k - n; i--", "k - i"),
        ("int i = 0; i < n; i++", "zero + k + i - k"),
        ("int i = 0; i < n; i++", "opaque(k + i) - k"),
        ("long long i = k; i < k + n; i++", "i - k"),
    ]);
    let (bounds, pause) = (bounds(w, 4), scope.pause(w));
    format!("{bounds} for ({head}) {{ {pause} MIX({}); }}", byte(w, scope, value, index))
}

fn by_letters(w: &mut Writer, scope: &Scope, value: &str) -> String {
    let (pause, byte) = (scope.pause(w), byte(w, scope, value, "*text - 'a'"));
    format!("for (const char *text = letters + 4; *text; text++) {{ {pause} MIX({byte}); }}")
}

/// `a + (p - q)`, where `p` walks another object.
fn by_difference(w: &mut Writer, scope: &Scope, value: &str) -> String {
    let other = w.pick(&["fresh(7)", "(const u8 *)letters"]);
    let (pause, byte) = (scope.pause(w), byte(w, scope, value, "p - q"));
    format!(
        "const u8 *q = {other}; for (const u8 *p = q, *end = q + {}; p != end; p++) \
         {{ {pause} MIX(*p); MIX({byte}); }}",
        number(w, 4)
    )
}

/// The terms that do not change in the loop are added to the pointer before it.
fn by_sum(w: &mut Writer, scope: &Scope, value: &str) -> String {
    let terms = w.some(2..=8, |w| w.number(100..=9000));
    let declare = |(index, term)| format!("int t{index} = zero + {term}; ");
    let declarations: String = terms.iter().enumerate().map(declare).collect();
    let sum: String = (0..terms.len()).map(|index| format!("t{index} + ")).collect();
    let index = format!("{sum}opaque(i - {})", terms.iter().sum::<u32>());
    let (pause, byte) = (scope.pause(w), byte(w, scope, value, &index));
    format!("{declarations}for (int i = zero; i < 3; i++) {{ {pause} MIX({byte}); }}")
}

fn wide(w: &mut Writer, scope: &Scope, value: &str) -> String {
    let (ty, bounds) = (w.pick(&["u8", "any16", "any32"]), bounds(w, 19));
    let start = fill(&scope.form.unwrap, value);
    format!("{bounds} {ty} *a = ({ty} *){start}; for (int i = k; i < k + n; i++) s += a[i - k];")
}

fn last_address(w: &mut Writer, scope: &Scope, value: &str) -> String {
    let (bounds, byte) = (bounds(w, 3), byte(w, scope, value, "i - k"));
    format!(
        "{bounds} u8 *last = 0; for (int i = k; i < k + n; i++) {{ last = &{byte}; {} }} {} \
         finish(last - (n - 1));",
        scope.pause(w),
        scope.pause(w)
    )
}

/// An optimiser may reach one object by its distance from the other.
fn together(w: &mut Writer, scope: &Scope, a: &str, b: &str) -> String {
    let (bounds, pause) = (bounds(w, 5), scope.pause(w));
    let [start, byte] = [fill(&scope.form.unwrap, a), byte(w, scope, b, "p - a")];
    format!(
        "{{ {bounds} u8 *a = {start}; for (u8 *p = a; p < a + n; p++) \
         {{ {pause} MIX(*p + k); MIX({byte}); }} }}"
    )
}
