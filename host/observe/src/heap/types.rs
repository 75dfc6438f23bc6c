//! The types of a Rust guest's objects, by which a snapshot names those and their pointers.

use std::ops::Range;

#[derive(Default)]
pub struct Type {
    pub name: String,
    /// Whether its objects own the buffers that they point at.
    pub is_owner: bool,
    pub fields: Vec<(Range<u64>, String)>,
}

impl Type {
    /// Its name without the paths of modules.
    pub fn short_name(&self) -> String {
        let is_in_path = |letter: char| letter.is_alphanumeric() || "_:{}".contains(letter);
        let pieces = self.name.split_inclusive(|letter| !is_in_path(letter));
        pieces.map(last_segments).collect()
    }

    /// `Struct.field`, for the field at `offset`.
    pub fn field_at(&self, offset: u64) -> Option<String> {
        let (_, field) = self.fields.iter().find(|(bytes, _)| bytes.contains(&offset))?;
        let name = self.short_name();
        // The fields of a cell are those of what it holds.
        let mut names = name.split(['<', '>']).filter(|name| !name.ends_with("Cell"));
        Some(format!("{}.{field}", names.next().unwrap_or(&name)))
    }
}

/// A closure keeps the name of the function that it is written in.
fn last_segments(path: &str) -> &str {
    let named = path.find("::{").unwrap_or(path.len());
    &path[path[..named].rfind("::").map_or(0, |at| at + 2)..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_loses_its_paths() {
        for (name, short) in [
            ("leak::App", "App"),
            ("alloc::vec::Vec<(u8, a::b::C<d::E>)>", "Vec<(u8, C<E>)>"),
            ("[a::B; 3]", "[B; 3]"),
            ("app::main::{{closure}}", "main::{{closure}}"),
        ] {
            assert_eq!(Type { name: name.into(), ..Type::default() }.short_name(), short);
        }
    }

    #[test]
    fn a_field_is_named_through_a_cell() {
        let (name, fields) = ("c::GcRefCell<app::Env<u8>>".into(), vec![(4..16, "names".into())]);
        let of = Type { name, fields, is_owner: true };
        assert_eq!([0, 8].map(|offset| of.field_at(offset)), [None, Some("Env.names".into())]);
    }
}
