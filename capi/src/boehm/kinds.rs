//! Kinds of object that the program defines, and their mark procedures.
#![allow(unsafe_code)]

use core::ptr::NonNull;
use cowrt_runtime::conservative as heap;
use cowrt_runtime::fatal;

use super::Global;
use super::alloc::*;
use super::descriptors::{Form, GC_malloc_explicitly_typed, PROCEDURE_BITS};
use super::roots::{GC_set_mark_bit, lending};

/// The kinds that every program has: atomic, normal, uncollectable, and atomic and uncollectable.
const BUILT_IN: usize = 4;

/// For each kind of the program's, its descriptor and whether an object's size is added to that.
static KINDS: [Global<Option<(usize, bool)>>; 64] = [const { Global::new(None) }; _];

/// Is given an object, the top and the limit of a mark stack, and its argument. Gives the new top.
type Procedure = extern "C" fn(*mut u8, usize, usize, usize) -> usize;

static PROCEDURES: [Global<Option<Procedure>>; 1 << PROCEDURE_BITS] =
    [const { Global::new(None) }; _];

/// Gives a copy the procedure of its original. There is none until an object has a procedure.
static ON_MOVE: Global<Option<unsafe extern "C" fn(NonNull<u8>, u64)>> = Global::new(None);

/// `GC_MARK_AND_PUSH` passes on only what lies between these.
#[unsafe(no_mangle)]
static GC_least_plausible_heap_addr: Global<usize> = Global::new(1);
#[unsafe(no_mangle)]
static GC_greatest_plausible_heap_addr: Global<usize> = Global::new(usize::MAX);

/// cowrt keeps no such lists, but a program tests this for null.
#[unsafe(no_mangle)]
extern "C" fn GC_new_free_list() -> *const () {
    (&raw const KINDS).cast()
}

#[unsafe(no_mangle)]
extern "C" fn GC_new_free_list_inner() -> *const () {
    GC_new_free_list()
}

fn add<T: Copy>(table: &[Global<Option<T>>], first: usize, item: T, complaint: &str) -> u32 {
    let number = (first..table.len()).find(|&number| table[number].get().is_none());
    let number = number.unwrap_or_else(|| fatal(complaint));
    table[number].set(Some(item));
    number as u32
}

/// New memory is always zeroed.
#[unsafe(no_mangle)]
extern "C" fn GC_new_kind(_: *const (), descriptor: usize, adds_size: i32, _: i32) -> u32 {
    add(&KINDS, BUILT_IN, (descriptor, adds_size != 0), "GC_new_kind: there are too many kinds")
}

#[unsafe(no_mangle)]
extern "C" fn GC_new_kind_inner(
    lists: *const (),
    descriptor: usize,
    adds_size: i32,
    clears: i32,
) -> u32 {
    GC_new_kind(lists, descriptor, adds_size, clears)
}

#[cfg(feature = "pass")]
#[unsafe(no_mangle)]
extern "C" fn GC_new_proc(procedure: Procedure) -> u32 {
    add(
        &PROCEDURES,
        super::descriptors::LONG_BITMAP + 1,
        procedure,
        "GC_new_proc: there are too many mark procedures",
    )
}

#[cfg(feature = "pass")]
#[unsafe(no_mangle)]
extern "C" fn GC_new_proc_inner(procedure: Procedure) -> u32 {
    GC_new_proc(procedure)
}

#[unsafe(no_mangle)]
extern "C" fn GC_generic_malloc(size: usize, kind: i32) -> *mut u8 {
    let (descriptor, adds_size) = match kind as usize {
        0 => return GC_malloc_atomic(size),
        1 => return GC_malloc(size),
        2 => return GC_malloc_uncollectable(size),
        3 => return GC_malloc_atomic_uncollectable(size),
        own => KINDS
            .get(own)
            .and_then(Global::get)
            .unwrap_or_else(|| fatal("GC_generic_malloc: there is no such kind")),
    };
    match Form::of(descriptor) {
        Form::Length(_) if adds_size => GC_malloc(size),
        Form::Length(0) => GC_malloc_atomic(size),
        Form::Length(_) | Form::Short(_) | Form::Long(_) => {
            GC_malloc_explicitly_typed(size, descriptor)
        }
        // Without the pass there are no procedures, so all words together hold every pointer.
        _ if !cfg!(feature = "pass") => GC_malloc(size),
        _ => {
            let object = GC_malloc_atomic(size);
            ON_MOVE.set(Some(trace_by));
            // SAFETY: the object is new, and the descriptor is the program's for it.
            NonNull::new(object).inspect(|&object| unsafe { trace_by(object, descriptor as u64) });
            object
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn GC_generic_malloc_ignore_off_page(size: usize, kind: i32) -> *mut u8 {
    held_by_head(GC_generic_malloc(size, kind))
}

/// The descriptor is wide so that few functions have this type, as the pass takes an indirect call to lead to
/// all that do.
///
/// # Safety
///
/// The descriptor is right for the object, and its procedure only reports.
#[cfg_attr(
    not(feature = "pass"),
    expect(unused, reason = "only the pass lets the collector call back")
)]
unsafe extern "C" fn trace_by(object: NonNull<u8>, descriptor: u64) {
    extern "C" fn trace(tracer: &mut cowrt_runtime::RootTracer, object: *mut u8) {
        // SAFETY: the object was given a descriptor that is right for it.
        lending(tracer, || unsafe { push_contents(object, heap::current_description()) });
    }
    crate::interpose_libc();
    // SAFETY: every object gets this one callback, which only reports.
    #[cfg(feature = "pass")]
    unsafe {
        heap::trace_by_callback(object, descriptor as usize, trace)
    };
}

/// `GC_realloc` has copied an object.
#[inline(always)]
pub fn note_move(old: NonNull<u8>, new: NonNull<u8>) {
    if let Some(trace_by) = ON_MOVE.get()
        && let Some(descriptor) = heap::custom_word(old.as_ptr())
    {
        // SAFETY: the descriptor was right for the original.
        unsafe { trace_by(new, descriptor as u64) };
    }
}

/// # Safety
///
/// The descriptor is right for the object.
unsafe fn push_contents(object: *mut u8, descriptor: usize) {
    /// What Boehm's collector adds to the offset of a descriptor in a type, to make it negative.
    const TYPE_BIAS: isize = 0x10;
    // SAFETY: the descriptor names only words of the object, or of the type that its first word points to.
    unsafe {
        let form = match Form::of(descriptor) {
            Form::PerObject(offset @ 0..) => Form::of(object.offset(offset).cast::<usize>().read()),
            Form::PerObject(offset) => {
                let Some(of_type) = NonNull::new(object.cast::<*mut u8>().read()) else { return };
                Form::of(of_type.offset(-offset - TYPE_BIAS).cast::<usize>().read())
            }
            form => form,
        };
        if let Form::Procedure { number, argument } = form {
            PROCEDURES
                .get(number)
                .and_then(Global::get)
                .map(|procedure| procedure(object, 0, usize::MAX, argument));
        }
        for word in (0..form.words()).filter(|&word| form.has_pointer(word)) {
            GC_set_mark_bit(object.cast::<*const u8>().add(word).read());
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn GC_mark_and_push(object: *const u8, top: usize, _: usize, _: usize) -> usize {
    GC_set_mark_bit(object);
    top
}
