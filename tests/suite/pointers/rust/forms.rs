//! The types in which Rust keeps a `Gc`. Each holds an inner form, so they nest.

use crate::pointers::writer::{Writer, fill};

/// All but the type are templates, in which `$` is the operand.
#[derive(Clone)]
pub struct Form {
    pub ty: String,
    /// From an `Object`, which it evaluates once.
    pub wrap: String,
    /// Back to the `Object`. It consumes the value.
    pub unwrap: String,
    /// Statements on a mutable place that leave its pointer as it is.
    pub touches: Vec<String>,
    pub is_copy: bool,
}

type Layer = fn(&mut Writer, Form) -> Form;

/// These are `Copy` if the inner form is.
const PLAIN_LAYERS: &[(&str, Layer)] = &[
    ("enum", enumeration),
    ("enum", enumeration),
    ("enum", enumeration),
    ("enum", enumeration),
    ("struct", |w, inner| structure(w, inner, false)),
    ("packed struct", |w, inner| structure(w, inner, true)),
    ("Option", option),
    ("Result", result),
];

const OWNING_LAYERS: &[(&str, Layer)] = &[("Box", boxed), ("boxed closure", closure)];

/// A form, and the name of the layer that decides the most of its layout.
pub fn any(w: &mut Writer) -> (&'static str, Form) {
    let cores = [("Gc", bare as fn() -> Form), ("Gc", bare), ("Gc", bare), ("Gc<dyn>", dynamic)];
    let mut form = w.part(&cores).1();
    if w.one_in(3) {
        form = w.part(PLAIN_LAYERS).1(w, form);
    }
    let (kind, layer) = w.part(PLAIN_LAYERS);
    form = layer(w, form);
    if w.one_in(8) {
        let (kind, layer) = w.part(OWNING_LAYERS);
        return (kind, Form { is_copy: false, ..layer(w, form) });
    }
    (kind, form)
}

impl Form {
    /// This form inside another, whose templates take and give the inner value. In `visit`, `#` is
    /// a statement that has the inner value as the place `(*inner)`.
    fn within(self, ty: String, wrap: &str, unwrap: &str, visit: &str, own: Vec<String>) -> Self {
        let inner = self.touches.iter().map(|touch| visit.replace('#', &fill(touch, "(*inner)")));
        Self {
            ty,
            wrap: fill(wrap, &self.wrap),
            unwrap: fill(&self.unwrap, unwrap),
            touches: inner.chain(own).collect(),
            is_copy: self.is_copy,
        }
    }
}

/// A field that holds no pointer.
struct Field {
    ty: String,
    /// An expression of its type.
    value: String,
    /// A statement that adds the field `$` to the digest.
    read: String,
}

fn field(w: &mut Writer) -> Field {
    let scalar = w.pick(&["u8", "u8", "u8", "u16", "u16", "u32", "u64", "f32", "f64", "bool"]);
    let value =
        if scalar == "bool" { "s & 1 == 0".into() } else { format!("(s & 63) as {scalar}") };
    if !scalar.starts_with(['u', 'b']) || scalar == "u64" || w.one_in(2) {
        return Field { ty: scalar.into(), value, read: "s = mix(s, $ as u32);".into() };
    }
    array(w, scalar, &value)
}

fn array(w: &mut Writer, scalar: &str, value: &str) -> Field {
    let length = w.number(1..=11);
    Field {
        ty: format!("[{scalar}; {length}]"),
        value: fill(w.pick(&["$", "black_box($)"]), &format!("[{value}; {length}]")),
        read: format!("s = mix(s, {{ $ }}[{}] as u32);", w.number(0..=length - 1)),
    }
}

/// The fields of a variant without the pointer. An array of bytes most often ends inside it.
fn other_fields(w: &mut Writer) -> Vec<Field> {
    if w.one_in(2) { vec![array(w, "u8", "s as u8")] } else { w.some(1..=3, field) }
}

/// Each field's text, followed by a comma.
fn list(fields: &[Field], text: impl Fn(&Field) -> &str) -> String {
    fields.iter().map(|field| format!("{}, ", text(field))).collect()
}

fn bare() -> Form {
    Form {
        ty: "Object".into(),
        wrap: "$".into(),
        unwrap: "$".into(),
        touches: vec![],
        is_copy: true,
    }
}

fn dynamic() -> Form {
    let wrap = "cowrt::unsize!(Gc::new((1_u8, $)) => dyn Holds)".into();
    Form { ty: "Gc<dyn Holds>".into(), wrap, unwrap: "($).object()".into(), ..bare() }
}

fn enumeration(w: &mut Writer, inner: Form) -> Form {
    let (ty, beside) = (w.name("Enum"), w.some(0..=1, field));
    let mut variants = format!("Held({}{}), ", list(&beside, |field| &field.ty), inner.ty);
    let mut touches = Vec::new();
    for index in 0..w.number(1..=3) {
        let (fields, variant) = (other_fields(w), format!("{ty}::Other{index}"));
        variants += &format!("Other{index}({}), ", list(&fields, |field| &field.ty));
        let new = format!("{variant}({})", list(&fields, |field| &field.value));
        let names: String = (0..fields.len()).map(|index| format!("f{index}, ")).collect();
        let read = |(index, field): (_, &Field)| fill(&field.read, &format!("f{index}"));
        let reads: String = fields.iter().enumerate().map(read).collect();
        touches.extend([
            format!("if let {variant}({names}) = $ {{ {reads} }}"),
            format!("$ = match $ {{ {variant}(..) => {new}, other => other }};"),
            format!("$ = match $ {{ {variant}({names}) => {{ {reads} {new} }} other => other }};"),
            format!("if let {variant}(first, ..) = &mut $ {{ *first = {}; }}", fields[0].value),
            format!("if opaque(0) != 0 {{ $ = {new}; }}"),
        ]);
    }
    let repr = w.pick(&["", "", "", "#[repr(u8)] ", "#[repr(C, u8)] "]);
    w.item(format!("#[derive(Clone, Copy)] {repr}enum {ty} {{ {variants}}}"));
    let wrap = format!("{ty}::Held({}$)", list(&beside, |field| &field.value));
    let unwrap = format!("(match $ {{ {ty}::Held(.., inner) => inner, _ => wrong() }})");
    let visit = format!("if let {ty}::Held(.., inner) = &mut $ {{ # }}");
    inner.within(ty, &wrap, &unwrap, &visit, touches)
}

fn structure(w: &mut Writer, inner: Form, is_packed: bool) -> Form {
    let (ty, fields) = (w.name("Struct"), w.some(1..=3, field));
    let reprs = if is_packed { ["C, packed", "C, packed(2)"] } else { ["Rust", "C"] };
    let (repr, types) = (w.pick(&reprs), list(&fields, |field| &field.ty));
    w.item(format!("#[derive(Clone, Copy)] #[repr({repr})] struct {ty}({types}{});", inner.ty));
    let touches = fields.iter().enumerate().flat_map(|(index, field)| {
        [fill(&field.read, &format!("$.{index}")), format!("$.{index} = {};", field.value)]
    });
    let wrap = format!("{ty}({}$)", list(&fields, |field| &field.value));
    let held = format!("($).{}", fields.len());
    // A field of a packed struct cannot be borrowed.
    let visit = format!("{held} = {{ let inner = &mut {{ {held} }}; # *inner }};");
    inner.within(ty, &wrap, &format!("({{ {held} }})"), &visit, touches.collect())
}

fn option(_: &mut Writer, inner: Form) -> Form {
    let (ty, visit) = (format!("Option<{}>", inner.ty), "if let Some(inner) = &mut $ { # }");
    let touches = vec!["if opaque(0) != 0 { $ = None; }".into()];
    inner.within(ty, "Some($)", "($).unwrap()", visit, touches)
}

fn result(w: &mut Writer, inner: Form) -> Form {
    let Field { ty, value, read } = field(w);
    let touches = vec![
        format!("if let Err(error) = $ {{ {} }}", fill(&read, "error")),
        format!("$ = $.map_err(|_| {value});"),
    ];
    let (ty, visit) = (format!("Result<{}, {ty}>", inner.ty), "if let Ok(inner) = &mut $ { # }");
    let unwrap = "(match $ { Ok(inner) => inner, Err(_) => wrong() })";
    inner.within(ty, "Ok($)", unwrap, visit, touches)
}

fn boxed(_: &mut Writer, inner: Form) -> Form {
    let ty = format!("Box<{}>", inner.ty);
    inner.within(ty, "Box::new($)", "(*$)", "{ let inner = &mut *$; # }", vec![])
}

fn closure(_: &mut Writer, inner: Form) -> Form {
    let ty = format!("Box<dyn Fn() -> {}>", inner.ty);
    let wrap = format!("{{ let held: {} = $; Box::new(move || held) as {ty} }}", inner.ty);
    Form { touches: vec![], ..inner }.within(ty, &wrap, "($)()", "", vec![])
}
