//! The guest's memory: checked ranges, strings, buffers and pins.

use std::ffi::CStr;
use std::fmt;
use std::sync::Arc;

use wasmtime::StoreContextMut;

use crate::mailbox::{Message, Sender};
use crate::recording::hooks;
use crate::{CowrtView, GuestError, driver, port};

/// A place in the guest's memory, passed as an address and a length. An import takes one for a
/// buffer that it is to fill.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// Where it starts.
    pub address: u32,
    /// How many bytes it has.
    pub length: u32,
}

/// An object of the guest's, which stays alive until the last clone of this is dropped.
#[derive(Clone)]
pub struct Handle(Arc<Pinned>);

struct Pinned {
    address: u32,
    is_buffer: bool,
    owner: Arc<Sender>,
}

impl Drop for Pinned {
    fn drop(&mut self) {
        let message = if self.is_buffer { Message::Release } else { Message::Unpin };
        self.owner.send(message(self.address));
    }
}

impl Handle {
    /// Where the object is. It never moves.
    pub fn address(&self) -> u32 {
        self.0.address
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Handle({:#x})", self.address())
    }
}

/// A store, whatever its data. No slice of memory outlives a borrow of it, so none is stale.
pub(crate) trait Access {
    /// All of memory; nothing if the module exports none.
    fn memory(&mut self) -> &mut [u8];
    fn write(&mut self, address: u32, content: &[u8]) -> Result<(), GuestError>;
    fn owner(&mut self) -> &Arc<Sender>;
    fn pin(&mut self, address: u32) -> Result<Handle, GuestError>;
    /// Zeroed memory that is to be released or given away.
    fn new_buffer(&mut self, length: usize) -> Result<u32, GuestError>;
}

impl<T: CowrtView> Access for StoreContextMut<'_, T> {
    fn memory(&mut self) -> &mut [u8] {
        match self.data_mut().cowrt().memory {
            Some(memory) => memory.data_mut(self),
            None => &mut [],
        }
    }

    fn write(&mut self, address: u32, content: &[u8]) -> Result<(), GuestError> {
        hooks::touch(self, (address, content.len()), true);
        bytes(self, address, content.len()).map(|place| place.copy_from_slice(content))
    }

    fn owner(&mut self) -> &Arc<Sender> {
        &self.data_mut().cowrt().mailbox.sender
    }

    fn pin(&mut self, address: u32) -> Result<Handle, GuestError> {
        if address == 0 {
            return Err(GuestError::BadValue("the handle is null"));
        }
        bytes(self, address, 0)?;
        port::ask(self, |protocol| protocol.pin, &[address.into()])?;
        let handle = handle(self, address, false);
        // One long call may pass many objects to imports that drop them.
        driver::read_any_mail(self)?;
        Ok(handle)
    }

    fn new_buffer(&mut self, length: usize) -> Result<u32, GuestError> {
        if self.data_mut().cowrt().port.is_none() {
            return Err(GuestError::NoScheduler("copy a string or bytes in"));
        }
        let no_room = || GuestError::NoRoom(length);
        let asked = u32::try_from(length).map_err(|_| no_room())?;
        match port::ask_u32(self, |protocol| protocol.buffer, &[asked.into()])? {
            0 => Err(no_room()),
            address if bytes(self, address, length).is_ok() => Ok(address),
            _ => Err(self.data_mut().cowrt().broke_protocol("its buffer is not in its memory")),
        }
    }
}

pub(crate) fn handle(guest: &mut dyn Access, address: u32, is_buffer: bool) -> Handle {
    Handle(Arc::new(Pinned { address, is_buffer, owner: guest.owner().clone() }))
}

/// The address of a handle, which means nothing to another guest.
pub(crate) fn address_in(guest: &mut dyn Access, handle: &Handle) -> Result<u32, GuestError> {
    let is_own = Arc::ptr_eq(guest.owner(), &handle.0.owner);
    is_own.then(|| handle.address()).ok_or(GuestError::BadValue("the handle is another guest's"))
}

pub(crate) fn bytes(
    guest: &mut dyn Access,
    address: u32,
    length: usize,
) -> Result<&mut [u8], GuestError> {
    range(guest.memory(), address, length)
}

pub(crate) fn range(all: &mut [u8], address: u32, length: usize) -> Result<&mut [u8], GuestError> {
    let rest = all.get_mut(address as usize..);
    rest.and_then(|rest| rest.get_mut(..length)).ok_or(GuestError::OutOfBounds { address, length })
}

/// Copies the UTF-8 before the first zero byte.
pub(crate) fn string(guest: &mut dyn Access, address: u32) -> Result<String, GuestError> {
    if address == 0 {
        return Err(GuestError::BadValue("the string is null"));
    }
    let rest = guest.memory().get(address as usize..).unwrap_or_default();
    let text = CStr::from_bytes_until_nul(rest)
        .map_err(|_| GuestError::OutOfBounds { address, length: rest.len() + 1 })?;
    Ok(text.to_str().map_err(|_| GuestError::BadValue("the string is not UTF-8"))?.into())
}

/// A new buffer that holds `content`, then `padding` zero bytes.
pub(crate) fn copy_in(
    guest: &mut dyn Access,
    content: &[u8],
    padding: usize,
) -> Result<u32, GuestError> {
    let address = guest.new_buffer(content.len() + padding)?;
    guest.write(address, content).map(|()| address)
}
