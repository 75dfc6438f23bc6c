//! Keys, and the destructors that run when a thread ends: first those of its thread-local objects, and then
//! those of its keys.
#![allow(unsafe_code)]

use super::{Thread, current};
use crate::goroutines::abort::end_quietly;
use crate::platform::fatal;
use crate::state::thread::{Destructor, KeyValue, allocate_root, free_root};
use crate::state::{self, Body, Runtime};
use core::alloc::Layout;
use core::cell::Cell;
use core::ptr::{NonNull, null_mut};
use cowrt_attributes::never_suspends;
use cowrt_sched::Memory;

/// The most keys that exist at once. It is what glibc allows.
pub const KEYS: usize = 1024;

/// A destructor may set a value again, so the keys are gone through up to this often, as POSIX asks.
const ROUNDS: usize = 4;

/// A key's generation is odd while the key exists, and is never used twice.
struct Key {
    generation: Cell<usize>,
    destructor: Cell<Option<Body>>,
}

static mut TABLE: [Key; KEYS] =
    [const { Key { generation: Cell::new(0), destructor: Cell::new(None) } }; _];

fn table() -> &'static [Key] {
    let table = &raw const TABLE;
    // SAFETY: there is one thread, and the table changes only through its cells.
    unsafe { &*table }
}

fn existing(key: usize) -> Option<&'static Key> {
    table().get(key).filter(|key| key.generation.get() % 2 == 1)
}

/// A key for which every thread has null, unless there are too many.
pub fn new_key(destructor: Option<Body>) -> Option<usize> {
    let (number, key) =
        table().iter().enumerate().find(|(number, _)| existing(*number).is_none())?;
    key.generation.update(|generation| generation + 1);
    key.destructor.set(destructor);
    Some(number)
}

/// Returns whether the key existed.
pub fn delete_key(key: usize) -> bool {
    existing(key).map(|key| key.generation.update(|generation| generation + 1)).is_some()
}

fn place(thread: Thread, key: usize) -> Option<NonNull<KeyValue>> {
    let values = thread.values.get().filter(|values| key < values.len())?;
    // SAFETY: the array has more items than that.
    Some(unsafe { values.cast::<KeyValue>().add(key) })
}

/// The running goroutine's value for a key.
#[inline]
pub fn key_value(key: usize) -> *mut u8 {
    // SAFETY: every item of a thread's array has been written.
    let found = place(current(), key).map(|place| unsafe { place.read() });
    let is_current =
        |it: &KeyValue| table().get(key).is_some_and(|key| key.generation.get() == it.generation);
    found.filter(is_current).map_or(null_mut(), |found| found.value)
}

/// Sets that value. Gives `None` if there is no such key, and else whether there was memory for it.
#[never_suspends]
pub fn set_key_value(key: usize, value: *mut u8) -> Option<bool> {
    let (Key { generation, destructor }, thread) = (existing(key)?, current());
    Some(state::with(|runtime| {
        let Some(place) = place(thread, key).or_else(|| grow(runtime, thread, key)) else {
            return false;
        };
        // SAFETY: the place is an item of the thread's array.
        unsafe {
            place.write(KeyValue { value, generation: generation.get() });
            runtime.heap.wrote(place.as_ptr().cast(), size_of::<KeyValue>());
        }
        if destructor.get().is_some() {
            require_finish(runtime, thread);
        }
        true
    }))
}

/// Gives a thread room for the value of this key.
#[cold]
fn grow(
    Runtime { heap, .. }: &mut Runtime,
    thread: Thread,
    key: usize,
) -> Option<NonNull<KeyValue>> {
    let length = (key + 1).next_power_of_two().max(4);
    let layout = Layout::array::<KeyValue>(length).ok()?;
    let new = allocate_root(heap, layout)?.cast::<KeyValue>();
    // SAFETY: the new array is fresh and longer than the old, which the thread owned. Zero is no generation.
    unsafe {
        new.write_bytes(0, length);
        if let Some(old) = thread.values.replace(Some(NonNull::slice_from_raw_parts(new, length))) {
            new.copy_from_nonoverlapping(old.cast(), old.len());
            heap.wrote(new.as_ptr().cast(), layout.size());
            free_root(heap, old.cast());
        }
    }
    place(thread, key)
}

/// Has `call(object)` made when the running goroutine's thread ends. For the main thread that is when the
/// program does, so it returns false and does nothing.
#[never_suspends]
pub fn add_destructor(call: Body, object: *mut u8) -> bool {
    let thread = current();
    let add = |runtime: &mut Runtime| {
        let node = allocate_root(&mut runtime.heap, Layout::new::<Destructor>());
        let node = node.unwrap_or_else(|| fatal("out of memory")).cast();
        // SAFETY: the block is fresh.
        unsafe {
            node.write(Destructor {
                call,
                object,
                earlier: thread.destructors.replace(Some(node)),
            });
            runtime.heap.wrote(node.as_ptr().cast(), size_of::<Destructor>());
        }
        require_finish(runtime, thread);
    };
    (thread != Thread::MAIN).then(|| state::with(add)).is_some()
}

fn require_finish(runtime: &mut Runtime, thread: Thread) {
    runtime.threads.finish = Some(finish);
    thread.must_finish.set(true);
}

/// The driver calls this in a goroutine that is ending. Frames that are never to return may lie below it.
extern "C" fn finish(_: *mut u8) {
    run_destructors();
    current().must_finish.set(false);
    end_quietly()
}

pub fn run_destructors() {
    let thread = current();
    thread.cancellation.is_disabled.set(true);
    for _ in 0..ROUNDS {
        while let Some(last) = state::with(|runtime| thread.pop_destructor(&mut runtime.heap)) {
            (last.call)(last.object);
        }
        let mut key = 0;
        while place(thread, key).is_some() {
            let (value, destructor) =
                (key_value(key), existing(key).and_then(|it| it.destructor.get()));
            if let Some(destructor) = destructor.filter(|_| !value.is_null()) {
                set_key_value(key, null_mut());
                destructor(value);
            }
            key += 1;
        }
    }
}
