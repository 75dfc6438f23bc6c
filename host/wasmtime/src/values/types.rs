//! The types that are [`Value`]s.

use wasmtime::ValRaw;

use super::{Handle, Loan, PassAs, Reader, Span, Value, Writer, memory};
use crate::GuestError;
use crate::raw::Number::{self, F32, F64, I32, I64};

/// `type: numbers, |reader| how it is lifted;`
macro_rules! values {
    ($($type:ty: $numbers:expr, |$from:ident| $lift:expr;)*) => {$(
        impl Value for $type {
            fn describe(numbers: &mut Vec<Number>) {
                numbers.extend($numbers);
            }

            #[inline]
            fn lift($from: &mut Reader) -> Result<Self, GuestError> {
                $lift
            }
        }
    )*};
}

/// `passed type as declared type, |value, writer| how it is lowered;`
macro_rules! passes {
    ($($type:ty as $declared:ty, |$value:ident, $to:ident| $lower:expr;)*) => {$(
        impl PassAs<$declared> for $type {
            #[inline]
            fn lower(self, $to: &mut Writer) -> Result<(), GuestError> {
                let $value = self;
                $lower
            }
        }
    )*};
}

values! {
    i32: [I32], |from| Ok(from.next().get_i32());
    u32: [I32], |from| Ok(from.next().get_u32());
    i64: [I64], |from| Ok(from.next().get_i64());
    u64: [I64], |from| Ok(from.next().get_u64());
    f32: [F32], |from| Ok(f32::from_bits(from.next().get_f32()));
    f64: [F64], |from| Ok(f64::from_bits(from.next().get_f64()));
    bool: [I32], |from| Ok(from.next().get_u32() != 0);
    Span: [I32, I32], |from| from.span();
    Vec<u8>: [I32, I32], |from| from.bytes();
    String: [I32], |from| from.pointer(memory::string);
    Handle: [I32], |from| from.pointer(|guest, address| guest.pin(address));
    Option<String>: [I32], |from| from.optional();
    Option<Handle>: [I32], |from| from.optional();
}

passes! {
    i32 as i32, |value, to| to.number(ValRaw::i32(value));
    u32 as u32, |value, to| to.number(ValRaw::u32(value));
    i64 as i64, |value, to| to.number(ValRaw::i64(value));
    u64 as u64, |value, to| to.number(ValRaw::u64(value));
    f32 as f32, |value, to| to.number(ValRaw::f32(value.to_bits()));
    f64 as f64, |value, to| to.number(ValRaw::f64(value.to_bits()));
    bool as bool, |value, to| to.number(ValRaw::u32(value.into()));
    Span as Span, |span, to| PassAs::<(u32, u32)>::lower((span.address, span.length), to);
    &[u8] as Vec<u8>, |bytes, to| to.bytes(bytes);
    &Vec<u8> as Vec<u8>, |bytes, to| to.bytes(bytes);
    Vec<u8> as Vec<u8>, |bytes, to| to.bytes(&bytes);
    &str as String, |text, to| to.string(text);
    &String as String, |text, to| to.string(text);
    String as String, |text, to| to.string(&text);
    &Handle as Handle, |handle, to| to.handle(handle.clone());
    Handle as Handle, |handle, to| to.handle(handle);
}

impl<const N: usize> PassAs<Vec<u8>> for &[u8; N] {
    fn lower(self, to: &mut Writer) -> Result<(), GuestError> {
        to.bytes(self)
    }
}

impl<V, A: PassAs<V>> PassAs<Option<V>> for Option<A> {
    fn lower(self, to: &mut Writer) -> Result<(), GuestError> {
        match self {
            Some(pointer) => pointer.lower(to),
            None => to.number(ValRaw::u32(0)),
        }
    }
}

impl Reader<'_> {
    fn span(&mut self) -> Result<Span, GuestError> {
        let (address, length) = Value::lift(self)?;
        memory::bytes(self.guest, address, length as usize)?;
        Ok(Span { address, length })
    }

    fn bytes(&mut self) -> Result<Vec<u8>, GuestError> {
        let (address, length) = <(u32, u32)>::lift(self)?;
        Ok(memory::bytes(self.guest, address, length as usize)?.into())
    }

    fn pointer<V>(&mut self, follow: impl FnOnce(&mut dyn memory::Access, u32) -> V) -> V {
        let address = self.next().get_u32();
        follow(self.guest, address)
    }

    fn optional<V: Value>(&mut self) -> Result<Option<V>, GuestError> {
        let pointer = [self.next()];
        let is_set = pointer[0].get_u32() != 0;
        is_set.then(|| V::lift(&mut Reader::new(&pointer, self.guest))).transpose()
    }
}

impl Writer<'_> {
    #[inline]
    fn number(&mut self, value: ValRaw) -> Result<(), GuestError> {
        self.slots.push(value);
        Ok(())
    }

    fn copy(&mut self, content: &[u8], padding: usize) -> Result<(), GuestError> {
        let address = memory::copy_in(self.guest, content, padding)?;
        self.loans.0.push(Loan::Buffer(address));
        self.number(ValRaw::u32(address))
    }

    fn bytes(&mut self, bytes: &[u8]) -> Result<(), GuestError> {
        self.copy(bytes, 0)?;
        self.number(ValRaw::u32(bytes.len() as u32))
    }

    fn string(&mut self, text: &str) -> Result<(), GuestError> {
        if text.contains('\0') {
            return Err(GuestError::BadValue("the string has a zero byte in it; pass it as bytes"));
        }
        self.copy(text.as_bytes(), 1)
    }

    fn handle(&mut self, handle: Handle) -> Result<(), GuestError> {
        let address = memory::address_in(self.guest, &handle)?;
        self.loans.0.push(Loan::Handle { _held: handle });
        self.number(ValRaw::u32(address))
    }
}

/// For each element: its declared type, its passed type, and its index.
macro_rules! tuples {
    ([$($V:ident $A:ident $index:tt)*]) => {
        impl<$($V: Value),*> Value for ($($V,)*) {
            fn describe(_numbers: &mut Vec<Number>) {
                $($V::describe(_numbers);)*
            }

            #[inline]
            fn lift(_from: &mut Reader) -> Result<Self, GuestError> {
                Ok(($($V::lift(_from)?,)*))
            }
        }

        impl<$($V, $A: PassAs<$V>),*> PassAs<($($V,)*)> for ($($A,)*) {
            #[inline]
            fn lower(self, _to: &mut Writer) -> Result<(), GuestError> {
                $(self.$index.lower(_to)?;)*
                Ok(())
            }
        }
    };
    ([$($done:tt)*] $V:ident $A:ident $index:tt $($rest:tt)*) => {
        tuples!([$($done)*]);
        tuples!([$($done)* $V $A $index] $($rest)*);
    };
}

tuples!([] V0 A0 0 V1 A1 1 V2 A2 2 V3 A3 3 V4 A4 4 V5 A5 5 V6 A6 6 V7 A7 7 V8 A8 8 V9 A9 9
    V10 A10 10 V11 A11 11);
