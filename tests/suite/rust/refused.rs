//! Programs that could reach a freed object, and so do not compile. Each must fail for its own reason.

use super::{LIMIT, P1, cargo_in, users_crate};
use crate::harness::{all_hold, execute};

/// A name, a part of the error, and a program's items.
const PROGRAMS: &[(&str, &str, &str)] = &[
    (
        "another_allocator",
        "conflicts with global allocator in: cowrt",
        "#[global_allocator] static A: std::alloc::System = std::alloc::System; fn f() { Gc::new(1); }",
    ),
    (
        "a_destructor_beside_a_pointer",
        "OnlyATraceLeafMayImplementDrop",
        "#[derive(Trace)] struct A(Gc<A>); impl Drop for A { fn drop(&mut self) {} }",
    ),
    (
        "a_generic_destructor",
        "OnlyATraceLeafMayImplementDrop",
        "#[derive(Trace)] struct A<T>(T); impl<T> Drop for A<T> { fn drop(&mut self) {} }",
    ),
    (
        "a_leaf_with_a_pointer",
        "cannot be in a `#[trace(leaf)]` type",
        "#[derive(Trace)] #[trace(leaf)] struct A(Vec<Gc<u8>>);",
    ),
    (
        "a_generic_leaf_with_a_pointer",
        "cannot be in a `#[trace(leaf)]` type",
        "#[derive(Trace)] #[trace(leaf)] struct A<T>(T); impl<T> Drop for A<T> { fn drop(&mut self) {} } fn f() { Gc::new(A(Gc::new(1))); }",
    ),
    ("an_rc", "cannot be in the collected heap", "#[derive(Trace)] struct A(std::rc::Rc<String>);"),
    ("a_raw_pointer", "cannot be in the collected heap", "fn f(a: *const u8) { Gc::new(a); }"),
    (
        "a_skipped_field",
        "the only option for a field",
        "#[derive(Trace)] struct A(#[trace(skip)] u8);",
    ),
    ("a_union", "a union cannot", "#[derive(Trace)] union A { a: Gc<u8>, b: u8 }"),
    (
        "a_packed_value",
        "a packed type cannot derive",
        "#[derive(Trace)] #[repr(C, packed(2))] struct A(u8);",
    ),
    (
        "a_copy_with_a_destructor",
        "Copy` is not satisfied",
        "fn f(a: String) { Gc::from_copy(move || a.len()); }",
    ),
    ("a_copy_that_borrows", "may outlive", "fn f() { let a = 1; Gc::from_copy(|| a + 1); }"),
    ("a_lifetime", "cannot borrow", "#[derive(Trace)] struct A<'a>(&'a u8);"),
    ("a_borrow_in_an_object", "does not live long enough", "fn f() { let a = 1; Gc::new(&a); }"),
    (
        "a_borrow_in_a_channel",
        "does not live long enough",
        "fn f() { let a = 1; Channel::new(1).send(&a); }",
    ),
    ("a_borrow_in_a_goroutine", "may outlive", "fn f() { let a = 1; spawn(|| a + 1); }"),
    ("a_borrow_past_its_gc", "cannot return", "fn f(a: Gc<u8>) -> &'static u8 { &*a }"),
    ("a_store_without_a_cell", "cannot assign", "fn f(mut a: Gc<Option<Gc<u8>>>) { *a = None; }"),
    ("a_cast", "mismatched types", "fn f(a: Gc<u8>) { unsize!(a => Gc<u8>); }"),
    (
        "a_callback_in_the_middle_of_marking",
        "call to unsafe function",
        "fn f(a: raw::RootCallback) { raw::add_root_callback(a, 0 as _); }",
    ),
    ("a_promise_without_unsafe", "unexpected end of macro", "promise_barriers!();"),
];

#[test]
fn each_is_refused() {
    let directory = users_crate("refused");
    for (name, _, items) in PROGRAMS {
        let main = if items.contains("fn main") { "" } else { "fn main() {}" };
        let path = directory.path().join(format!("src/bin/{name}.rs"));
        std::fs::write(path, format!("use cowrt::*;\n{items}\n{main}\n")).unwrap();
    }
    let args = ["build", "--target", P1, "--keep-going", "--message-format=json"];
    let outcome = execute(&mut cargo_in(directory.path(), &args), LIMIT);
    let messages: Vec<serde_json::Value> =
        outcome.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    all_hold(PROGRAMS.iter().map(|(name, expected, _)| {
        let own = messages
            .iter()
            .filter(|it| it["target"]["name"] == *name && it["message"]["level"] == "error");
        let errors: Vec<_> = own.filter_map(|it| it["message"]["message"].as_str()).collect();
        let holds = errors.iter().any(|error| error.contains(expected));
        holds.then_some(()).ok_or_else(|| format!("{name}: expected {expected:?} in {errors:?}"))
    }));
}
