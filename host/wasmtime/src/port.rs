//! The record and the exports through which a guest is driven; see `docs/reference/protocol.md`.
//!
//! The guest can write anything to the port, so only its place is trusted: that is checked once,
//! and memory never shrinks.

use std::mem::offset_of;

use cowrt_abi::host::{self, MESSAGE_BYTES, PROTOCOL, export, state};
use wasmtime::{Instance, Memory, StoreContextMut, ValRaw};

use crate::raw::Number::{I32, I64};
use crate::raw::{Function, Signature, Slots};
use crate::{CowrtView, GuestError, entry};

const BYTES: usize = size_of::<host::Port>();

#[derive(Clone, Copy)]
pub(crate) struct Port {
    memory: Memory,
    address: u32,
}

/// The port's bytes.
pub(crate) struct Fields<'a>(&'a mut [u8; BYTES]);

impl Port {
    #[inline]
    pub fn open<'a, T>(self, store: &'a mut StoreContextMut<T>) -> Fields<'a> {
        let rest = &mut self.memory.data_mut(store)[self.address as usize..];
        Fields(rest.first_chunk_mut().expect("the port was in memory when it was attached"))
    }
}

/// Says what the next calls of exports mean. Finding the port takes as long as a quarter of a bare
/// call, and the guest leaves these fields alone, so they are written only when they change.
#[inline]
pub(crate) fn set_mode<T: CowrtView>(store: &mut StoreContextMut<T>, mode: u32, slice: u64) {
    let ctx = store.data_mut().cowrt();
    if std::mem::replace(&mut ctx.mode, (mode, slice)) != (mode, slice)
        && let Some(port) = ctx.port
    {
        let mut fields = port.open(store);
        *fields.at(offset_of!(host::Port, mode)) = mode.to_le_bytes();
        *fields.at(offset_of!(host::Port, slice_nanoseconds)) = slice.to_le_bytes();
    }
}

impl Fields<'_> {
    #[inline]
    fn at<const N: usize>(&mut self, offset: usize) -> &mut [u8; N] {
        self.0[offset..].first_chunk_mut().expect("a field is within the port")
    }

    #[inline]
    fn take(&mut self, offset: usize) -> u32 {
        u32::from_le_bytes(std::mem::take(self.at(offset)))
    }

    /// What became of the export that was just called.
    #[inline]
    pub fn take_state(&mut self) -> u32 {
        const { assert!(state::RETURNED == 0) };
        self.take(offset_of!(host::Port, state))
    }

    /// The goroutine that calls an import again for its results, if one does.
    pub fn take_resuming(&mut self) -> Option<u64> {
        (self.take(offset_of!(host::Port, resuming)) != 0).then(|| self.goroutine())
    }

    pub fn goroutine(&mut self) -> u64 {
        u64::from_le_bytes(*self.at(offset_of!(host::Port, goroutine)))
    }

    /// The time until the guest's first timer.
    pub fn timer_nanoseconds(&mut self) -> Option<u64> {
        let nanoseconds = u64::from_le_bytes(*self.at(offset_of!(host::Port, nanoseconds)));
        (nanoseconds != host::NO_TIMER).then_some(nanoseconds)
    }

    pub fn take_message(&mut self) -> String {
        let length = self.take(offset_of!(host::Port, message_length)) as usize;
        let message = self.at::<MESSAGE_BYTES>(offset_of!(host::Port, message));
        String::from_utf8_lossy(&message[..length.min(MESSAGE_BYTES)]).into()
    }
}

/// The exports of [`export`], once attached.
pub(crate) struct Protocol {
    pub run: Function,
    pub park: Function,
    pub wake: Function,
    pub cancel: Function,
    pub post: Function,
    pub buffer: Function,
    pub release: Function,
    pub pin: Function,
    pub unpin: Function,
    pub backtrace: Function,
    /// A guest of an earlier release has none.
    pub fail: Option<Function>,
}

/// Takes over the driving of the guest, if it has a scheduler.
pub(crate) fn attach<T: CowrtView>(
    store: &mut StoreContextMut<T>,
    instance: Instance,
) -> Result<(), GuestError> {
    if instance.get_export(&mut *store, export::ATTACH).is_none() {
        return Ok(());
    }
    let mut find = |name, params: &[_], results: &[_]| {
        Function::find(store, instance, name, &Signature::new(params, results))
    };
    let attach = find(export::ATTACH, &[], &[I32])?;
    let protocol = Protocol {
        run: find(export::RUN, &[I64], &[I32])?,
        park: find(export::PARK, &[], &[I64])?,
        wake: find(export::WAKE, &[I64], &[])?,
        cancel: find(export::CANCEL, &[I64, I32], &[I32])?,
        post: find(export::POST, &[I32, I64], &[I32])?,
        buffer: find(export::BUFFER, &[I32], &[I32])?,
        release: find(export::RELEASE, &[I32], &[])?,
        pin: find(export::PIN, &[I32], &[])?,
        unpin: find(export::UNPIN, &[I32], &[])?,
        backtrace: find(export::BACKTRACE, &[], &[])?,
        fail: find(export::FAIL, &[], &[I64]).ok(),
    };
    let mut slots = Slots::new();
    entry::call(store, attach, &mut slots)?;
    let address = slots.values()[0].get_u32();

    let memory = store.data_mut().cowrt().memory;
    let end = u64::from(address) + BYTES as u64;
    let memory = memory.filter(|memory| end <= memory.data_size(&*store) as u64);
    let memory = memory.ok_or(GuestError::Protocol("its port is not in its memory"))?;
    let port = Port { memory, address };
    if *port.open(store).at(offset_of!(host::Port, protocol)) != PROTOCOL.to_le_bytes() {
        return Err(GuestError::Protocol("it was built for another version of the protocol"));
    }
    let ctx = store.data_mut().cowrt();
    (ctx.port, ctx.protocol) = (Some(port), Some(Box::new(protocol)));
    if !ctx.options.stores_pointers {
        let signature = Signature::new(&[I32], &[I32]);
        let promise = Function::find(store, instance, export::REPORT_WRITES, &signature)?;
        ask(store, |_| promise, &[1])?;
    }
    Ok(())
}

/// Calls one of the protocol's exports. Gives its result, or 0 if it has none or if the module has
/// no scheduler.
pub(crate) fn ask<T: CowrtView>(
    store: &mut StoreContextMut<T>,
    which: impl FnOnce(&Protocol) -> Function,
    arguments: &[u64],
) -> Result<u64, GuestError> {
    let Some(function) = store.data_mut().cowrt().protocol.as_deref().map(which) else {
        return Ok(0);
    };
    // A slot is little-endian, so an `i32` is the low half of an `i64`.
    let mut slots = Slots::new();
    arguments.iter().for_each(|&argument| slots.push(ValRaw::u64(argument)));
    entry::call(store, function, &mut slots)?;
    Ok(slots.values().first().map_or(0, ValRaw::get_u64))
}

/// As [`ask`], for a result that is an `i32`.
pub(crate) fn ask_u32<T: CowrtView>(
    store: &mut StoreContextMut<T>,
    which: impl FnOnce(&Protocol) -> Function,
    arguments: &[u64],
) -> Result<u32, GuestError> {
    Ok(ask(store, which, arguments)? as u32)
}
