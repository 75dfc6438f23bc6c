//! The derive of `cowrt::Trace`. Use it through the crate `cowrt`, which documents it.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{
    Data, DeriveInput, Error, Fields, Generics, Meta, Result, Token, TypeParamBound, parse_quote,
};

/// Derives `Trace` for a struct or an enum, and with `#[trace(leaf)]` also `Leaf`.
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
    let generics = bounded(&input.generics, &bound);
    let (parameters, arguments, conditions) = generics.split_for_impl();
    let pointers = pointers(input, &shapes);
    let arms = shapes.iter().map(|(path, fields)| {
        let members = fields.members();
        let names: Vec<_> = (0..fields.len()).map(|index| format_ident!("__field{index}")).collect();
        quote!(#path { #(#members: ref #names),* } => { #(::cowrt::Trace::trace(#names, __visitor);)* })
    });
    let destructor_rule = if is_leaf { leaf(input, &generics, &shapes) } else { no_drop(input) };
    // A generic type's layout is checked when it is used. Any other is, even by `cargo check`.
    let check = input
        .generics
        .params
        .is_empty()
        .then(|| quote!(const _: ::cowrt::Pointers = <#name as ::cowrt::Trace>::POINTERS;));
    Ok(quote! {
        #[automatically_derived]
        // SAFETY: every field is `Trace` and is traced, and a `Drop` of its own needs `Leaf`.
        unsafe impl #parameters ::cowrt::Trace for #name #arguments #conditions {
            const POINTERS: ::cowrt::Pointers = #pointers;

            // The pass bounds recursion only in functions that are not the crate `cowrt`'s.
            #[inline(never)]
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
    let mut attributes =
        shapes.iter().flat_map(|(_, fields)| *fields).flat_map(|field| &field.attrs);
    match attributes.find(|attribute| attribute.path().is_ident("trace")) {
        Some(attribute) => {
            let message = "every field is traced: wrap one that is not `Trace` in `cowrt::Opaque`";
            Err(Error::new_spanned(attribute, message))
        }
        None => Ok(shapes),
    }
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
                    return Err(Error::new_spanned(item, "the only option is `#[trace(leaf)]`"));
                }
                is_leaf = true;
            }
        }
    }
    Ok(is_leaf)
}

/// Gives each type parameter a bound. One that may be unsized can only be behind a pointer.
fn bounded(generics: &Generics, bound: &TypeParamBound) -> Generics {
    let mut generics = generics.clone();
    for parameter in generics.type_params_mut() {
        let is_sized = !parameter.bounds.iter().any(|bound| {
            matches!(bound, TypeParamBound::Trait(it) if matches!(it.modifier, syn::TraitBoundModifier::Maybe(_)))
        });
        parameter.bounds.push(if is_sized { bound.clone() } else { parse_quote!('static) });
    }
    generics
}

/// Rust gives the offsets of a struct's fields, but not of an enum's.
fn pointers(input: &DeriveInput, shapes: &[Shape]) -> TokenStream {
    let fields = shapes.iter().flat_map(|(_, fields)| fields.members().zip(*fields));
    let steps = fields.map(|(member, field)| {
        let of = &field.ty;
        let own = quote_spanned!(of.span()=> <#of as ::cowrt::Trace>::POINTERS);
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
    let types = shapes.iter().flat_map(|(_, fields)| *fields).map(|field| &field.ty);
    quote! {
        #[automatically_derived]
        // SAFETY: every field is a leaf.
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
