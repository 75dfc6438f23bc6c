//! `Serialize` and `Deserialize`, by which a pointer or a cell is its value.
//!
//! As with an `Rc`, a value that is shared is written once for each pointer to it, and a cycle never ends.

use super::{Gc, GcCell, GcRefCell};
use crate::Trace;
use alloc::string::String;
use alloc::vec::Vec;
use serde::ser::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

impl<T: ?Sized + Serialize> Serialize for Gc<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        T::serialize(self, serializer)
    }
}

impl<T: Trace + Copy + Serialize> Serialize for GcCell<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.get().serialize(serializer)
    }
}

impl<T: ?Sized + Serialize> Serialize for GcRefCell<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let value = self
            .try_borrow()
            .ok_or_else(|| S::Error::custom("a GcRefCell is already borrowed mutably"))?;
        T::serialize(&value, serializer)
    }
}

macro_rules! deserialize_from {
    ($([$($parameter:ident)?] $source:ty => $target:ty;)*) => {$(
        impl<'de $(, $parameter: Trace + Deserialize<'de>)?> Deserialize<'de> for $target {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                <$source>::deserialize(deserializer).map(Self::from)
            }
        }
    )*};
}

deserialize_from! {
    [T] T => Gc<T>;
    [T] Vec<T> => Gc<[T]>;
    [] String => Gc<str>;
    [T] T => GcCell<T>;
    [T] T => GcRefCell<T>;
}
