//! How Rust's values cross the boundary.

pub(crate) mod memory;
mod types;

use wasmtime::{StoreContextMut, ValRaw};

use self::memory::Access;
pub use self::memory::{Handle, Span};
use crate::raw::{Number, Signature, Slots};
use crate::{CowrtView, GuestError, port};

/// The type of the parameters or the results of an export or an import.
///
/// | Rust | C |
/// |---|---|
/// | `i32`, `u32`, `i64`, `u64`, `f32`, `f64`, `bool` | the same; a `u32` is also a bare address |
/// | `String` | `char *`: a copy, in UTF-8, that ends in a zero byte |
/// | `Vec<u8>` | `void *, size_t`: a copy |
/// | [`Span`] | `void *, size_t`: the place itself |
/// | [`Handle`] | `void *`: an object, pinned |
/// | `Option<String>`, `Option<Handle>` | the same, or null |
/// | `()`, and tuples of up to 12 | nothing, and each in turn |
///
/// The copy of an export's argument lasts until the call has ended, and longer if the guest has
/// collected objects and points at it. The copy of an import's result is the guest's: it is
/// collected, or else the guest must `free` it.
pub trait Value: Sized + Send + 'static {
    #[doc(hidden)]
    fn describe(numbers: &mut Vec<Number>);

    #[doc(hidden)]
    fn lift(from: &mut Reader) -> Result<Self, GuestError>;
}

/// What can be passed where a `V` is declared: a `V`, or a borrowed form such as `&str`, `&[u8]` or
/// `&Handle`.
pub trait PassAs<V> {
    #[doc(hidden)]
    fn lower(self, to: &mut Writer) -> Result<(), GuestError>;
}

pub(crate) fn signature<P: Value, R: Value>() -> Signature {
    let mut signature = Signature::default();
    P::describe(&mut signature.params);
    R::describe(&mut signature.results);
    signature
}

/// Numbers from the guest, and the memory that they may point into.
pub struct Reader<'a> {
    values: std::slice::Iter<'a, ValRaw>,
    guest: &'a mut dyn Access,
}

impl<'a> Reader<'a> {
    #[inline]
    pub(crate) fn new(values: &'a [ValRaw], guest: &'a mut dyn Access) -> Self {
        Self { values: values.iter(), guest }
    }

    #[inline]
    fn next(&mut self) -> ValRaw {
        *self.values.next().expect("the signature was checked")
    }
}

/// Numbers for the guest, and what they keep alive.
pub struct Writer<'a> {
    slots: &'a mut Slots,
    loans: &'a mut Loans,
    guest: &'a mut dyn Access,
}

/// What a call's arguments point at.
#[derive(Default)]
pub(crate) struct Loans(Vec<Loan>);

enum Loan {
    Buffer(u32),
    Handle { _held: Handle },
}

impl Loans {
    /// Ends the loans, once the call has ended and its results are copied.
    #[inline]
    pub fn end<T: CowrtView>(self, store: &mut StoreContextMut<T>) -> Result<(), GuestError> {
        if self.0.is_empty() { Ok(()) } else { self.for_buffers(store, |all| all.release) }
    }

    /// The addresses of the copies.
    pub fn buffers(&self) -> impl Iterator<Item = u32> {
        self.0.iter().filter_map(|loan| match loan {
            Loan::Buffer(address) => Some(*address),
            Loan::Handle { .. } => None,
        })
    }

    fn for_buffers<T: CowrtView>(
        self,
        store: &mut StoreContextMut<T>,
        which: fn(&port::Protocol) -> crate::raw::Function,
    ) -> Result<(), GuestError> {
        self.buffers().try_for_each(|address| port::ask(store, which, &[address.into()]).map(drop))
    }
}

/// Makes the arguments of an export.
#[inline]
pub(crate) fn lend<T: CowrtView, V>(
    store: &mut StoreContextMut<T>,
    values: impl PassAs<V>,
    slots: &mut Slots,
) -> Result<Loans, GuestError> {
    let mut loans = Loans::default();
    match values.lower(&mut Writer { slots, loans: &mut loans, guest: store }) {
        Ok(()) => Ok(loans),
        Err(error) => {
            _ = loans.end(store);
            Err(error)
        }
    }
}

/// Makes the results of an import.
#[inline]
pub(crate) fn give<T: CowrtView, V: PassAs<V>>(
    store: &mut StoreContextMut<T>,
    values: V,
    slots: &mut Slots,
) -> Result<(), GuestError> {
    lend(store, values, slots)?.for_buffers(store, |protocol| protocol.unpin)
}
