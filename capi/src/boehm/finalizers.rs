//! Finalizers. They run on the caller's goroutine, inside a call that allocates or collects, since
//! a program that is written for Boehm's collector expects no other, and may never yield to one.
#![allow(unsafe_code)]

use core::ptr::null_mut;
use cowrt_runtime::conservative as heap;
use cowrt_runtime::{Finalizer, Order};

use super::{Global, give};

type Notifier = extern "C" fn();

#[unsafe(export_name = "GC_finalize_on_demand")]
static ON_DEMAND: Global<i32> = Global::new(0);
#[unsafe(export_name = "GC_finalizer_notifier")]
static NOTIFIER: Global<Option<Notifier>> = Global::new(None);

/// The pauses that had ended when the notifier was last called.
static NOTIFIED_AT: Global<u64> = Global::new(0);

/// Runs the finalizers that are due, or tells the program that it should.
#[inline(always)]
pub fn attend() {
    if heap::has_due_ordered_finalizers() {
        attend_to_due();
    }
}

/// As [`attend`], on the slow path of an allocation.
#[inline(always)]
pub fn attend_before_allocating() {
    if heap::has_finalizers_for_slow_path() {
        attend();
    }
}

#[inline(never)]
fn attend_to_due() {
    // The calls that a finalizer makes must not start the next one inside it.
    if !heap::begin_attending() {
        return;
    }
    if ON_DEMAND.get() == 0 {
        GC_invoke_finalizers();
    } else if let Some(notifier) = NOTIFIER.get()
        && is_news()
    {
        notifier();
    }
    heap::end_attending();
}

/// True once after each collection.
#[inline(never)]
fn is_news() -> bool {
    let stats = cowrt_runtime::stats();
    let collections = stats.collections + stats.minor_collections;
    NOTIFIED_AT.0.replace(collections) != collections
}

#[unsafe(no_mangle)]
extern "C" fn GC_invoke_finalizers() -> i32 {
    let (mut count, attends) = (0i32, heap::begin_attending());
    while let Some((finalizer, object, data)) = heap::next_ordered_finalizer() {
        finalizer(object, data);
        count = count.saturating_add(1);
    }
    if attends {
        heap::end_attending();
    }
    count
}

#[unsafe(no_mangle)]
extern "C" fn GC_should_invoke_finalizers() -> i32 {
    heap::has_due_ordered_finalizers().into()
}

macro_rules! registration {
    ($name:ident, $order:expr) => {
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(
            object: *const u8,
            finalizer: Option<Finalizer>,
            data: *const u8,
            old_finalizer: *mut Option<Finalizer>,
            old_data: *mut *mut u8,
        ) {
            // What is not in the heap never dies.
            let old = cowrt_runtime::object_extent(object)
                .and_then(|_| heap::replace_ordered_finalizer(object, $order, finalizer, data));
            // SAFETY: the caller gives null or room for each.
            unsafe {
                give(old_finalizer, old.map(|(finalizer, _)| finalizer));
                give(old_data, old.map_or(null_mut(), |(_, data)| data));
            }
        }
    };
}

registration!(GC_register_finalizer, Order::Strict);
registration!(GC_register_finalizer_ignore_self, Order::IgnoreSelf);
registration!(GC_register_finalizer_no_order, Order::Any);

#[unsafe(no_mangle)]
extern "C" fn GC_set_finalize_on_demand(on: i32) {
    ON_DEMAND.set(on);
}

#[unsafe(no_mangle)]
extern "C" fn GC_get_finalize_on_demand() -> i32 {
    ON_DEMAND.get()
}

#[unsafe(no_mangle)]
extern "C" fn GC_set_finalizer_notifier(notifier: Option<Notifier>) {
    NOTIFIER.set(notifier);
}

#[unsafe(no_mangle)]
extern "C" fn GC_get_finalizer_notifier() -> Option<Notifier> {
    NOTIFIER.get()
}

/// All that a finalizer's object reaches is always kept for it, which is what this would turn on.
#[unsafe(no_mangle)]
static GC_java_finalization: Global<i32> = Global::new(1);

#[unsafe(no_mangle)]
extern "C" fn GC_set_java_finalization(on: i32) {
    GC_java_finalization.set(on);
}

#[unsafe(no_mangle)]
extern "C" fn GC_get_java_finalization() -> i32 {
    GC_java_finalization.get()
}
