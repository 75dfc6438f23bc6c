//! The derive of `cowrt::Trace`. Use it through the crate `cowrt`, which documents it.

use proc_macro2::{TokenStream, TokenTree};
use quote::{format_ident, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{
    Data, DeriveInput, Error, Field, Fields, Generics, Ident, Meta, Result, Token, TypeParamBound,
    parse_quote,
};

/// Derives `Trace` for a struct or an enum, and with `#[trace(leaf)]` also `Leaf`. A field that is marked
/// `#[trace(opaque)]` may have any type.
#[proc_macro_derive(Trace, attributes(trace))]
pub fn derive_trace(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let input = syn::parse_macro_input!(input as DeriveInput);
    expand(&input).unwrap_or_else(Error::into_compile_error).into()
}

/// A struct or a variant: the path that a pattern names it by, and its fields.
type Shape<'a> = (TokenStream, &'a Fields);

fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let shapes = shapes(input)?;
    let is_leaf = read_attributes(input)?;
    let name = &input.ident;
    // A leaf's `Drop` runs whatever its parameters are, so it is `Trace` only where it is a leaf.
    let bound = if is_leaf { parse_quote!(::cowrt::Leaf) } else { parse_quote!(::cowrt::Trace) };
    let generics = bounded(&input.generics, &bound, &shapes);
    let (parameters, arguments, conditions) = generics.split_for_impl();
    let pointers = pointers(input, &shapes);
    let arms = shapes.iter().map(|(path, fields)| {
        let members = fields.members();
        let names: Vec<_> =
            (0..fields.len()).map(|index| format_ident!("__field{index}")).collect();
        let methods = fields
            .iter()
            .map(|field| if is_opaque(field) { quote!(opaque) } else { quote!(visit) });
        quote!(#path { #(#members: ref #names),* } => { #(__visitor.#methods(#names);)* })
    });
    let named_fields = named_fields(input);
    let destructor_rule = if is_leaf { leaf(input, &generics, &shapes) } else { no_drop(input) };
    // A generic type's layout is checked when it is used. Any other is, even by `cargo check`.
    let check = input
        .generics
        .params
        .is_empty()
        .then(|| quote!(const _: ::cowrt::Pointers = <#name as ::cowrt::Trace>::POINTERS;));
    Ok(quote! {
        #[automatically_derived]
        // SAFETY: every field is visited, and a `Drop` of its own needs `Leaf`.
        unsafe impl #parameters ::cowrt::Trace for #name #arguments #conditions {
            const POINTERS: ::cowrt::Pointers = #pointers;
            const ONLY_FREES: bool = {
                #[allow(unused_imports)]
                use ::cowrt::derived::Otherwise as _;
                !::cowrt::derived::HasDrop::<Self>::YES
            };
            #named_fields

            #[inline]
            fn trace(&self, __visitor: &mut ::cowrt::Visitor) {
                match *self { #(#arms)* }
            }
        }
        #destructor_rule
        #check
    })
}

fn shapes(input: &DeriveInput) -> Result<Vec<Shape<'_>>> {
    if let Some(lifetime) = input.generics.lifetimes().next() {
        return Err(Error::new_spanned(
            lifetime,
            "a collected value cannot borrow: it may live for ever",
        ));
    }
    let shapes: Vec<Shape> = match &input.data {
        Data::Struct(data) => vec![(quote!(Self), &data.fields)],
        Data::Enum(data) => {
            let variants = data.variants.iter().map(|variant| (&variant.ident, &variant.fields));
            variants.map(|(name, fields)| (quote!(Self::#name), fields)).collect()
        }
        Data::Union(data) => {
            let message = "a union cannot derive `Trace`: nothing tells which field it holds";
            return Err(Error::new_spanned(data.union_token, message));
        }
    };
    let attributes = shapes.iter().flat_map(|(_, fields)| *fields).flat_map(|field| &field.attrs);
    for attribute in attributes.filter(|attribute| attribute.path().is_ident("trace")) {
        if !attribute.parse_args::<Ident>().is_ok_and(|option| option == "opaque") {
            return Err(Error::new_spanned(
                attribute,
                "the only option for a field is `#[trace(opaque)]`",
            ));
        }
    }
    Ok(shapes)
}

/// For a field whose attributes have been checked.
fn is_opaque(field: &Field) -> bool {
    field.attrs.iter().any(|attribute| attribute.path().is_ident("trace"))
}

fn traced_types<'a>(shapes: &[Shape<'a>]) -> impl Iterator<Item = &'a syn::Type> {
    shapes
        .iter()
        .flat_map(|&(_, fields)| fields)
        .filter(|field| !is_opaque(field))
        .map(|field| &field.ty)
}

fn mentions(tokens: TokenStream, name: &Ident) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => ident == *name || ident == "Self",
        TokenTree::Group(group) => mentions(group.stream(), name),
        _ => false,
    })
}

/// The names by which a heap snapshot tells the fields of a struct apart.
fn named_fields(input: &DeriveInput) -> Option<TokenStream> {
    let Data::Struct(data) = &input.data else { return None };
    let list = data.fields.members().zip(&data.fields).map(|(member, Field { ty, .. })| {
        let name = quote!(#member).to_string().replace("r#", "");
        quote!((#name, ::core::mem::offset_of!(Self, #member), ::core::mem::size_of::<#ty>()))
    });
    Some(quote! {
        const FIELDS: ::cowrt::derived::Fields = ::cowrt::derived::Fields { base: 0, list: &[#(#list),*] };
    })
}

/// Says whether the type is a leaf.
fn read_attributes(input: &DeriveInput) -> Result<bool> {
    let mut is_leaf = false;
    for attribute in &input.attrs {
        let items = || attribute.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated);
        if attribute.path().is_ident("repr")
            && let Some(packed) = items()?.iter().find(|item| item.path().is_ident("packed"))
        {
            let message = "a packed type cannot derive `Trace`: the collector reads aligned words";
            return Err(Error::new_spanned(packed, message));
        }
        if attribute.path().is_ident("trace") {
            for item in items()? {
                if !matches!(&item, Meta::Path(path) if path.is_ident("leaf")) {
                    return Err(Error::new_spanned(
                        item,
                        "the only option for a type is `#[trace(leaf)]`",
                    ));
                }
                is_leaf = true;
            }
        }
    }
    Ok(is_leaf)
}

/// Gives each type parameter a bound. One that may be unsized can only be behind a pointer, and one that
/// only opaque fields name may be anything.
fn bounded(generics: &Generics, bound: &TypeParamBound, shapes: &[Shape]) -> Generics {
    let mut generics = generics.clone();
    for parameter in generics.type_params_mut() {
        let is_sized = !parameter.bounds.iter().any(|bound| {
            matches!(bound, TypeParamBound::Trait(it) if matches!(it.modifier, syn::TraitBoundModifier::Maybe(_)))
        });
        let is_traced = traced_types(shapes).any(|of| mentions(quote!(#of), &parameter.ident));
        parameter.bounds.push(if is_sized && is_traced {
            bound.clone()
        } else {
            parse_quote!('static)
        });
    }
    generics
}

/// Rust gives the offsets of a struct's fields, but not of an enum's.
fn pointers(input: &DeriveInput, shapes: &[Shape]) -> TokenStream {
    let fields = shapes.iter().flat_map(|(_, fields)| fields.members().zip(*fields));
    let steps = fields.map(|(member, field)| {
        let of = &field.ty;
        let own = match is_opaque(field) {
            true => quote!(::cowrt::Pointers::ANYWHERE),
            false => quote_spanned!(of.span()=> ::cowrt::Pointers::of::<#of>()),
        };
        match input.data {
            Data::Struct(_) => quote!(all.with_field(::core::mem::offset_of!(Self, #member), #own)),
            _ => quote!(all.with_field_anywhere(::core::mem::size_of::<Self>(), #own)),
        }
    });
    quote!({
        let all = ::cowrt::Pointers::NONE;
        #(let all = #steps;)*
        all
    })
}

/// The fields are checked in a function, since a bound on a type that holds itself would not end.
fn leaf(input: &DeriveInput, generics: &Generics, shapes: &[Shape]) -> TokenStream {
    let name = &input.ident;
    let (parameters, arguments, conditions) = generics.split_for_impl();
    let types = traced_types(shapes);
    quote! {
        #[automatically_derived]
        // SAFETY: every field is a leaf, or is opaque and so holds roots.
        unsafe impl #parameters ::cowrt::Leaf for #name #arguments #conditions {}

        #[allow(dead_code)]
        const _: () = {
            fn is_leaf<T: ::cowrt::Leaf>() {}
            trait HasLeafFields {
                fn check();
            }
            impl #parameters HasLeafFields for #name #arguments #conditions {
                fn check() {
                    #(is_leaf::<#types>();)*
                }
            }
        };
    }
}

/// Two implementations that conflict if the type has a `Drop`. The trait's name is the message.
fn no_drop(input: &DeriveInput) -> TokenStream {
    let name = &input.ident;
    let (parameters, arguments, conditions) = input.generics.split_for_impl();
    quote! {
        #[allow(dead_code, drop_bounds)]
        const _: () = {
            trait OnlyATraceLeafMayImplementDrop {}
            impl<T: ::core::ops::Drop> OnlyATraceLeafMayImplementDrop for T {}
            impl #parameters OnlyATraceLeafMayImplementDrop for #name #arguments #conditions {}
        };
    }
}
