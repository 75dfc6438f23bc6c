//! What a type tells the collector about itself.
#![allow(unsafe_code)]

mod boxed;
mod collections;
mod plain;
mod pointers;

use super::Visitor;
use cowrt_runtime::rust::Fields;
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
/// that implements `Drop` must also be a [`Leaf`], and so must its type parameters. Mark a field
/// that is not `Trace` with `#[trace(opaque)]`.
///
/// # Safety
///
/// 1. [`POINTERS`](Self::POINTERS) includes that of each field.
/// 2. [`trace`](Self::trace) visits each field, reports the blocks that the value owns and visits
///    what is in them, and does nothing else.
/// 3. Each of those blocks is reached from the value by aligned pointers into it.
/// 4. Dropping it follows no `Gc`, [`Weak`](crate::Weak) or channel that it holds.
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
    note = "derive `Trace` for it, mark its field `#[trace(opaque)]`, or wrap it in `cowrt::Opaque`",
    note = "`HashMap` and `HashSet` need cowrt's feature `std`"
)]
pub unsafe trait Trace: Sized + 'static {
    /// Which of its own words may point at collected objects.
    const POINTERS: Pointers;

    /// Whether dropping it does nothing but free the blocks that it reports, and drop the values that it gives to
    /// [`Visitor::visit`]. The collector then frees those blocks itself, which is much quicker.
    const ONLY_FREES: bool = false;

    #[doc(hidden)]
    const FIELDS: Fields = Fields::NONE;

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

/// Whether a value has anything to show a visitor.
pub(super) const fn must_visit<T: Trace>() -> bool {
    core::mem::needs_drop::<T>() || T::POINTERS.has_references()
}
