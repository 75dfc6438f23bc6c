//! Structs and unions of random layout. An optimiser cuts a value at the edges of the fields that the
//! code uses, so in a union the small fields of other variants cut the pointer.

use super::forms::Form;
use crate::pointers::writer::Writer;

/// Fields that hold numbers.
#[derive(Default)]
pub struct Fields {
    pub declarations: String,
    /// An lvalue for each, such as `f0` or `f1[2]`.
    places: Vec<String>,
}

impl Fields {
    pub fn new(w: &mut Writer, prefix: &str, least: u32, most: u32) -> Self {
        let mut fields = Self::default();
        for index in 0..w.number(least..=most) {
            let name = format!("{prefix}{index}");
            let (declaration, place) = match w.number(0..=7) {
                0 | 1 => {
                    let (ty, length) = (w.pick(&["u8", "u8", "u16"]), w.number(1..=7));
                    let index = w.number(0..=length - 1);
                    (format!("{ty} {name}[{length}]"), format!("{name}[{index}]"))
                }
                2 => (format!("u32 {name} : {}", w.number(1..=20)), name),
                3 => (format!("{} {name}", w.pick(&["u32", "u64", "float", "double"])), name),
                _ => (format!("{} {name}", w.pick(&["bool", "u8", "u16"])), name),
            };
            fields.declarations += &format!("{declaration}; ");
            fields.places.push(place);
        }
        fields
    }

    /// Statements that read or change these fields of `record`.
    pub fn touches(&self, record: &str) -> Vec<String> {
        let touches = |place| {
            let place = format!("{record}.{place}");
            [format!("MIX({place});"), format!("{place} = !{place};"), format!("{place} = s & 1;")]
        };
        self.places.iter().flat_map(touches).collect()
    }
}

/// The fields of a struct with the pointer `p` among them, and touches of the others.
fn around_pointer(w: &mut Writer, record: &str, most: u32) -> (String, Vec<String>) {
    let [before, after] = ["a", "b"].map(|prefix| Fields::new(w, prefix, 0, most));
    let declarations = format!("{}u8 *p; {}", before.declarations, after.declarations);
    (declarations, [before.touches(record), after.touches(record)].concat())
}

pub fn structure(w: &mut Writer) -> Form {
    let (ty, (fields, touches)) = (w.name("struct"), around_pointer(w, "$", 3));
    w.item(format!("typedef struct {{ {fields}}} {ty};"));
    Form::built(w, &ty, "v.p = p;", "$.p", touches)
}

/// The tag is beside the union, as C programs have it.
pub fn tagged_union(w: &mut Writer) -> Form {
    let tag = format!("{} tag;", w.pick(&["u8", "u16", "int"]));
    let (variants, touches) = variants(w, "$.as", "", "$.tag");
    let (ty, union) = (w.name("union"), format!("union {{ {variants}}} as;"));
    let fields = if w.one_in(3) { [union, tag] } else { [tag, union] };
    w.item(format!("typedef struct {{ {} }} {ty};", fields.join(" ")));
    let unwrap = w.pick(&["$.as.held.p", "$.tag == 0 ? $.as.held.p : (u8 *)escape(0)"]);
    Form::built(w, &ty, "v.tag = 0; v.as.held.p = p;", unwrap, touches)
}

/// Each variant starts with the tag, so small fields follow it closely, as in a Rust enum.
pub fn union_of_structs(w: &mut Writer) -> Form {
    let (ty, (variants, touches)) = (w.name("union"), variants(w, "$", "u8 tag; ", "$.held.tag"));
    w.item(format!("typedef union {{ {variants}}} {ty};"));
    Form::built(w, &ty, "v.held.tag = 0; v.held.p = p;", "$.held.p", touches)
}

/// The members of a union, each of which starts with `start`, and touches that test the tag first.
/// The first member has the pointer, and the tag 0.
fn variants(w: &mut Writer, union: &str, start: &str, tag: &str) -> (String, Vec<String>) {
    let most = w.number(0..=1);
    let (fields, own) = around_pointer(w, &format!("{union}.held"), most);
    let mut members = format!("struct {{ {start}{fields}}} held; ");
    let mut touches: Vec<_> = own.iter().map(|touch| format!("if ({tag} == 0) {touch}")).collect();
    for index in 1..=w.number(1..=3) {
        let (fields, member) = (Fields::new(w, "f", 1, 4), format!("{union}.other{index}"));
        members += &format!("struct {{ {start}{}}} other{index}; ", fields.declarations);
        let all = fields.touches(&member);
        touches.extend(all.iter().map(|touch| format!("if ({tag} == {index}) {touch}")));
        touches.push(format!("if ({tag} == {index}) {{ {} }}", all.join(" ")));
        touches.push(format!("if (zero) {{ {tag} = {index}; {} }}", all[all.len() - 1]));
    }
    (members, touches)
}
