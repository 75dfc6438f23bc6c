//! Heap snapshots. The guest sends its objects and roots as they lie, garbage too, and needs no
//! memory for that. The host finds the pointers, and what is reachable.
#![allow(unsafe_code)]

use super::{logs, with_logged};
use crate::platform::linker;
use crate::platform::log::{send, send_contents, send_named, send_range, send_text};
use crate::state::{Runtime, read_context};
use crate::{roots, tools};
use cowrt_abi::frame::Header;
use cowrt_abi::observe::{holder, kind, shape};
use cowrt_abi::part;
use cowrt_gc::{Address, Inspector, Tracer, Word};
use cowrt_sched::{Frames, RootVisitor, Wait};

/// Whether the host has said that it will want a snapshot.
#[cfg(feature = "owners")]
#[inline(always)]
pub fn expects_snapshot() -> bool {
    logs(|logged| logged.snapshots || logged.snapshot_above != 0)
}

/// Takes the snapshot that the host wants once so much is in use, if this pause has left that much.
///
/// # Safety
///
/// As [`take`].
#[inline(always)]
pub unsafe fn after_pause(runtime: &mut Runtime, unsaved: Frames) {
    let heap = runtime.heap.as_is();
    if logs(|logged| logged.snapshot_above != 0)
        && !heap.is_collecting()
        && heap.sizes()[0] as u64 >= with_logged(|logged| logged.snapshot_above)
    {
        with_logged(|logged| logged.snapshot_above = 0);
        // SAFETY: the goroutine's context is up to date, as this function requires too.
        unsafe { take(runtime, unsaved) }
    }
}

/// Takes the snapshot that the program has asked for, if the host wants those.
///
/// # Safety
///
/// The running goroutine has just been saved.
#[inline(always)]
pub unsafe fn heap_snapshot(runtime: &mut Runtime) {
    if logs(|logged| logged.snapshots) {
        // SAFETY: the goroutine has not run since it was saved, with all its frames.
        unsafe { take(runtime, Frames::NONE) };
    }
}

/// Between calls, or once the guest has ended in the middle of a goroutine. The locals that that one
/// had not saved are then lost.
#[inline(never)]
pub(super) fn take_for_host(runtime: &mut Runtime) {
    // SAFETY: the globals hold the context of the goroutine that is running, if one is.
    unsafe {
        runtime.scheduler.running().note_context(read_context());
        take(runtime, Frames::NONE);
    }
}

/// # Safety
///
/// The running goroutine, if there is one, has not run since the scheduler was given its context.
/// `unsaved` are its frames that are still in the unwind buffer.
#[inline(never)]
unsafe fn take(Runtime { heap, scheduler, calls, .. }: &mut Runtime, unsaved: Frames) {
    if !part::collector::is_linked() {
        return;
    }
    with_logged(|logged| logged.cpu.advance(-1));
    let sender = &mut Sender;
    send(kind::SNAPSHOT, size_of::<usize>() as u64, 0, 0, 0);
    heap.as_is().inspect(sender);
    sender.holder(holder::STATICS);
    roots::trace_statics(sender, tools::extent());
    sender.holder(holder::CALLBACKS);
    roots::callbacks::report_to(None);
    sender.holder(holder::RUNTIME);
    roots::trace_globals(sender);

    // SAFETY: a program keeps its chains valid, and the running goroutine has not run since the
    // scheduler was given its context.
    unsafe {
        Tracer::chain(sender, Address(calls.root_chain));
        if scheduler.current().is_none() {
            Tracer::chain(sender, Address(linker::root_chain()));
        }
        scheduler.roots(roots::stack_policy(), unsaved).visit_all(sender);
    }
    send(kind::SNAPSHOT_END, 0, 0, 0, 0);
    with_logged(|logged| logged.cpu.advance(1));
}

struct Sender;

impl Tracer for Sender {
    #[inline(never)]
    fn word(&mut self, Word(word): Word) {
        if word != 0 {
            send(kind::WORD, word as u64, 0, 0, 0);
        }
    }

    unsafe fn range(&mut self, Address(start): Address, Address(end): Address) {
        // SAFETY: this method's range is readable.
        unsafe { send_range(start, end, false) }
    }
}

impl Inspector for Sender {
    fn layout(&mut self, id: usize, size: usize, pointer_bits: &[u8]) {
        send(kind::LAYOUT, id as u64, size as u64, 0, 0);
        let bits = pointer_bits.as_ptr_range();
        // SAFETY: it is a slice.
        unsafe { send_contents(bits.start as usize, bits.end as usize) }
    }

    #[cfg(not(feature = "owners"))]
    fn type_of(&mut self, _: usize, _: usize, _: bool) {}

    #[cfg(feature = "owners")]
    fn type_of(&mut self, id: usize, class: usize, is_owner: bool) {
        // SAFETY: each type's word is the address of a class, which is never freed.
        let roots::owners::Class { name, fields, .. } = unsafe { &*(class as *const _) };
        send_named(kind::TYPE, id, is_owner.into(), name);
        for &(name, offset, size) in fields.list {
            send_named(kind::FIELD, fields.base + offset, size, name);
        }
    }

    fn slots(&mut self, Address(start): Address, slot_bytes: usize, used: u64, shape: u64) {
        send(kind::SLOTS, start as u64, slot_bytes as u64, used, shape);
        if shape as u32 != shape::NO_SCAN as u32 {
            let slots = (u64::BITS - used.leading_zeros()) as usize;
            // SAFETY: slots of one span.
            unsafe { send_contents(start, start + slots * slot_bytes) }
        }
    }

    fn holder(&mut self, holder: u64) {
        send(kind::HOLDER, holder, 0, 0, 0);
    }

    fn weak(&mut self, Word(owner): Word, Word(key): Word, Word(value): Word) {
        send(kind::WEAK, owner as u64, key as u64, value as u64, 0);
    }
}

impl RootVisitor for Sender {
    fn goroutine(&mut self, number: u32, wait: Wait) {
        send_text(kind::HOLDER, [holder::GOROUTINE, number.into(), 0, 0], wait.name());
    }

    fn frame(&mut self, header: Header) {
        send(kind::HOLDER, holder::FRAME, header.function().into(), header.site.into(), 0);
    }

    fn word(&mut self, word: usize) {
        Tracer::word(self, Word(word));
    }

    unsafe fn stack(&mut self, start: usize, end: usize) {
        // SAFETY: this method's range is readable.
        unsafe { send_range(start, end, true) }
    }

    unsafe fn chain(&mut self, head: usize) {
        // SAFETY: the goroutine left a valid chain at `head`.
        unsafe { Tracer::chain(self, Address(head)) }
    }
}
