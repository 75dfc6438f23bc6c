//! Attributes that state a rule of the runtime's. Each leaves a mark in its function, by which the
//! pass checks the rule in every module. The crate that uses them must depend on `cowrt-abi`.

use proc_macro::{Delimiter, Group, TokenStream, TokenTree};

/// The function must stay a function, because the pass finds it or replaces its calls.
#[proc_macro_attribute]
pub fn never_inlined(_: TokenStream, function: TokenStream) -> TokenStream {
    mark(function, "::cowrt_abi::attribute::never_inlined();")
}

/// Neither the function nor anything that it calls may suspend, and it is never inlined.
///
/// A function that may suspend has its live locals saved, and its linear frame moved to the
/// goroutine's stack and scanned. So it leaves its work to callees with this attribute, which take
/// and return scalars.
#[proc_macro_attribute]
pub fn never_suspends(_: TokenStream, function: TokenStream) -> TokenStream {
    mark(function, "::cowrt_abi::attribute::never_suspends();")
}

/// Adds `#[inline(never)]`, and puts `statement` first in the body.
fn mark(function: TokenStream, statement: &str) -> TokenStream {
    let parse = |text: &str| text.parse::<TokenStream>().expect("it is Rust");
    let mut tokens = Vec::from_iter(function);
    let Some(TokenTree::Group(body)) = tokens.pop() else {
        return parse("compile_error!(\"this attribute is for a function with a body\");");
    };
    let mut marked =
        Group::new(Delimiter::Brace, [parse(statement), body.stream()].into_iter().collect());
    marked.set_span(body.span());
    parse("#[inline(never)]").into_iter().chain(tokens).chain([marked.into()]).collect()
}
