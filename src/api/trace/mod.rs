//! What a type tells the collector about itself.
#![allow(unsafe_code)]

mod collections;
mod plain;
mod pointers;

use super::Visitor;
pub use pointers::Pointers;

/// A type whose values can be in the collected heap: in a [`Gc`](crate::Gc) or a
/// [`Channel`](crate::Channel). Derive it.
///
/// ```
/// use cowrt::{Gc, GcCell, Trace};
///
/// #[derive(Trace)]
/// enum Tree<T> {
///     Leaf(T),
///     Branch { label: String, children: Vec<Gc<Tree<T>>>, visits: GcCell<u32> },
/// }
///
/// let children = vec![Gc::new(Tree::Leaf(7))];
/// let tree = Gc::new(Tree::Branch { label: "top".into(), children, visits: GcCell::new(0) });
/// cowrt::collect();
/// assert!(matches!(&*tree, Tree::Branch { children, .. } if matches!(*children[0], Tree::Leaf(7))));
/// ```
///
/// The derive takes structs and enums without lifetimes, and not unions or `repr(packed)`. A type
/// that implements `Drop` must also be a [`Leaf`], and so must its type parameters. Put a field
/// that is not `Trace` in an [`Opaque`](crate::Opaque).
///
/// # Safety
///
/// 1. [`POINTERS`](Self::POINTERS) includes that of each field.
/// 2. [`trace`](Self::trace) traces each field, reports the blocks that the value owns and traces
///    what is in them, and does nothing else.
/// 3. Through `&Self`, pointers change only inside this crate's cells.
/// 4. All that is lent or read through `&Self`, and that dropping it frees, lies in the value or in
///    a block that it reports.
/// 5. Dropping it follows no `Gc`, [`Weak`](crate::Weak) or channel that it holds.
///
/// A type of another crate that owns nothing and holds no pointer meets all that as it is:
///
/// ```
/// struct Request(core::alloc::Layout);
///
/// // SAFETY: two numbers.
/// unsafe impl cowrt::Trace for Request {
///     const POINTERS: cowrt::Pointers = cowrt::Pointers::NONE;
///     fn trace(&self, _: &mut cowrt::Visitor) {}
/// }
///
/// assert_eq!(cowrt::Gc::new(Request(core::alloc::Layout::new::<u64>())).0.size(), 8);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be in the collected heap",
    note = "derive `Trace` for it, or wrap it in `cowrt::Opaque`",
    note = "`HashMap` and `HashSet` need cowrt's feature `std`"
)]
pub unsafe trait Trace: Sized + 'static {
    /// Which of its own words may point at collected objects.
    const POINTERS: Pointers;

    /// Shows the visitor all that the value holds.
    fn trace(&self, visitor: &mut Visitor);
}

/// A type that holds no [`Gc`](crate::Gc), weak reference or channel, and so may have a `Drop`
/// of its own: that cannot come upon a neighbour which has died too.
///
/// ```
/// use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
/// use cowrt::{Gc, Trace};
///
/// static CLOSED: AtomicU32 = AtomicU32::new(0);
///
/// #[derive(Trace)]
/// #[trace(leaf)]
/// struct Handle(u32);
///
/// impl Drop for Handle {
///     fn drop(&mut self) {
///         CLOSED.fetch_add(1, Relaxed);
///     }
/// }
///
/// #[derive(Trace)]
/// struct Document {
///     handle: Handle,
///     parent: Option<Gc<Document>>,
/// }
///
/// for number in 0..100 {
///     Gc::new(Document { handle: Handle(number), parent: None });
/// }
/// cowrt::collect();
/// assert!(CLOSED.load(Relaxed) > 90);
/// ```
///
/// # Safety
///
/// Every collected object that a value leads to is kept alive by something other than the value.
#[diagnostic::on_unimplemented(
    message = "`{Self}` may point at a collected object, so it cannot be in a `#[trace(leaf)]` type",
    note = "move the `Drop` to a field that holds no `Gc`, or wrap this in `cowrt::Opaque`"
)]
pub unsafe trait Leaf: Trace {}

/// Whether a value has anything to show a visitor but its own pointers. One that has is an *owner*.
pub(super) const fn is_owner<T: Trace>() -> bool {
    core::mem::needs_drop::<T>() || T::POINTERS.has_references()
}

/// Traces each item, unless their type has nothing to show.
pub(super) fn trace_all<'a, T: Trace>(
    items: impl IntoIterator<Item = &'a T>,
    visitor: &mut Visitor,
) {
    if const { is_owner::<T>() || !T::POINTERS.is_none() } {
        items.into_iter().for_each(|item| item.trace(visitor));
    }
}
