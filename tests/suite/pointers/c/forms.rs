//! The types in which C keeps a pointer. In each, the pointer is a whole, aligned word.

use super::records;
use crate::pointers::writer::{Writer, fill};

/// All but the type are templates, in which `$` is the operand.
#[derive(Clone)]
pub struct Form {
    pub ty: String,
    /// From a `u8 *` to the start of an object, which it evaluates once.
    pub wrap: String,
    /// Back to that pointer.
    pub unwrap: String,
    /// The object's byte at the index `#`, in the form's own arithmetic.
    pub byte: String,
    /// A statement that moves the pointer by `#`, a multiple of 8. It stays within 48 bytes.
    pub advance: Option<String>,
    /// Statements that leave the pointer as it is.
    pub touches: Vec<String>,
}

pub type Maker = fn(&mut Writer) -> Form;

pub const FORMS: &[(&str, Maker)] = &[
    ("plain pointer", plain),
    ("low-bit tag", low_tag),
    ("NaN box in i64", nan_box),
    ("NaN box in f64", nan_box_in_double),
    ("half of an i64", half),
    ("vector lane", lane),
    ("collected box", boxed),
    ("struct", records::structure),
    ("tagged union", records::tagged_union),
    ("tagged union", records::tagged_union),
    ("union of tagged structs", records::union_of_structs),
];

impl Form {
    pub fn new(ty: &str, wrap: &str, unwrap: &str, touches: Vec<String>) -> Self {
        let (byte, unwrap) = (format!("({unwrap})[#]"), format!("({unwrap})"));
        Self { ty: ty.into(), wrap: wrap.into(), unwrap, byte, advance: None, touches }
    }

    /// A form that a function builds: `build` puts the pointer `p` in the zeroed value `v`.
    pub fn built(
        w: &mut Writer,
        ty: &str,
        build: &str,
        unwrap: &str,
        touches: Vec<String>,
    ) -> Self {
        let (name, inline) = (w.name("wrap"), w.pick(&["INLINE", "inline", "NOINLINE"]));
        w.item(format!(
            "static {inline} {ty} {name}(u8 *p) {{ {ty} v; CLEAR(v); {build} return v; }}"
        ));
        Self::new(ty, &format!("{name}($)"), unwrap, touches)
    }

    fn advancing(self) -> Self {
        Self { advance: Some("$ += #;".into()), ..self }
    }
}

fn plain(w: &mut Writer) -> Form {
    let (ty, offset) = (w.name("pointer"), w.pick(&[0, 0, 1, 8, 40]));
    w.item(format!("typedef u8 *{ty};"));
    Form::new(&ty, &format!("($ + {offset})"), &format!("$ - {offset}"), vec![]).advancing()
}

fn low_tag(w: &mut Writer) -> Form {
    let tag = w.number(1..=7);
    let wrap = format!("((uintptr_t)$ {} {tag})", w.pick(&["|", "+"]));
    let address = w.pick(&["($ & ~(uintptr_t)7)".into(), format!("($ - {tag})")]);
    let touches = vec![
        "MIX($ & 7);".into(),
        format!("if (($ & 7) != {tag}) $ = $ * 2 + s;"),
        format!("$ = ($ & ~(uintptr_t)7) | (zero + {tag});"),
    ];
    let form = Form::new("uintptr_t", &wrap, &format!("(u8 *){address}"), touches);
    let byte = w.pick(&[form.byte.clone(), format!("*(u8 *)({address} + (#))")]);
    Form { byte, ..form }.advancing()
}

fn nan_box(w: &mut Writer) -> Form {
    let high = w.pick(&["0xfffc", "0x7ffc", "0xfff9", "0x7ffa"]);
    let tag = format!("{high}000000000000ull");
    let wrap = format!("((u64)(uintptr_t)$ {} {tag})", w.pick(&["|", "+"]));
    let address = w.pick(&["($ & 0xffffffffffffull)".into(), format!("($ - {tag})"), "$".into()]);
    let touches = vec![
        "MIX($ >> 48);".into(),
        format!("if ($ >> 48 != {high}) $ = bits_of(double_of($) * 2 + 1);"),
        format!("$ = ($ & 0xffffffffffffull) | (u64)(zero + {high}) << 48;"),
    ];
    let form = Form::new("u64", &wrap, &format!("(u8 *)(uintptr_t){address}"), touches);
    Form { byte: format!("*(u8 *)(uintptr_t)({address} + (#))"), ..form }.advancing()
}

fn nan_box_in_double(w: &mut Writer) -> Form {
    let bits = nan_box(w);
    Form {
        ty: "double".into(),
        wrap: format!("double_of({})", bits.wrap),
        unwrap: fill(&bits.unwrap, "bits_of($)"),
        byte: fill(&bits.byte, "bits_of($)"),
        advance: Some("$ = double_of(bits_of($) + (#));".into()),
        touches: vec!["MIX(bits_of($) >> 48);".into(), "if ($ == $) $ = $ * 2 + 1;".into()],
    }
}

/// A pointer and a length, which `memcpy` packs in one integer.
fn half(w: &mut Writer) -> Form {
    let (name, is_high) = (w.name("unpack"), w.one_in(2));
    let (offset, length, one) =
        if is_high { (4, "(u32)$", "1") } else { (0, "$ >> 32", "1ull << 32") };
    w.item(format!(
        "static inline u8 *{name}(u64 v) {{ u8 *p; memcpy(&p, (u8 *)&v + {offset}, 4); return p; }}"
    ));
    let build = format!("memcpy((u8 *)&v + {offset}, &p, 4);");
    let touches = vec![format!("MIX({length});"), format!("$ += {one};")];
    Form::built(w, "u64", &build, &format!("{name}($)"), touches)
}

fn lane(w: &mut Writer) -> Form {
    let (ty, lanes, inner, mut touches) = match w.number(0..=3) {
        0 => ("u64x2", 2, nan_box(w), vec![]),
        1 => ("f64x2", 2, nan_box_in_double(w), vec![]),
        _ => {
            let reverse = "$ = __builtin_shufflevector($, $, 3, 2, 1, 0);";
            ("u32x4", 4, low_tag(w), vec![format!("{reverse} cowrt_poll(); {reverse}")])
        }
    };
    let lane = w.number(0..=lanes - 1);
    let (own, other) = (format!("$[{lane}]"), format!("$[{}]", (lane + 1) % lanes));
    touches.extend([format!("MIX({other});"), format!("{other} = s & 63;")]);
    touches.extend(inner.touches.iter().map(|touch| fill(touch, &own)));
    // Arithmetic on a NaN need not keep its payload.
    let advance =
        (ty != "f64x2").then(|| format!("{{ {ty} by = {{0}}; by[{lane}] = #; $ += by; }}"));
    if advance.is_some() {
        let ones = (0..lanes).map(|index| if index == lane { "0" } else { "1" });
        touches.push(format!("$ += ({ty}){{{}}};", ones.collect::<Vec<_>>().join(", ")));
    }
    let build = format!("v[{lane}] = {};", fill(&inner.wrap, "p"));
    let form = Form::built(w, ty, &build, &fill(&inner.unwrap, &own), touches);
    Form { byte: fill(&inner.byte, &own), advance, ..form }
}

/// A pointer into a collected array, one element of which holds the object.
fn boxed(w: &mut Writer) -> Form {
    let (ty, slot) = (w.name("box"), w.number(0..=5));
    let inner = w.pick(&[plain, low_tag, nan_box])(w);
    let (element, held) = (&inner.ty, format!("$[{slot} - 2]"));
    w.item(format!("typedef {element} *{ty};"));
    let build = format!(
        "v = ({ty})cowrt_alloc(6 * sizeof *v) + 2; {} = {};",
        fill(&held, "v"),
        fill(&inner.wrap, "p")
    );
    let touches = inner.touches.iter().map(|touch| fill(touch, &held)).collect();
    let form = Form::built(w, &ty, &build, &fill(&inner.unwrap, &held), touches);
    Form { byte: fill(&inner.byte, &held), ..form }
}
