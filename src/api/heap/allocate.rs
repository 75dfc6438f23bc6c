//! From a type to the memory for its values.

use super::visitor::visit_all;
use crate::api::trace::{Pointers, Trace};
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::cell::{Cell, RefCell};
use core::ptr::{NonNull, from_ref};
use cowrt_abi::alloc::InlineKind;
use cowrt_gc::{Batch, Type};
use cowrt_runtime::rust::{self, Class, Fields};
use cowrt_runtime::{self as runtime, LayoutId};

const WORD: usize = size_of::<usize>();

/// Every object has this alignment if its size is a multiple of it.
const FREE_ALIGN: usize = 16;

/// What the heap is told of a type. It is known by its address.
pub struct Shape {
    pub size: usize,
    pub align: usize,
    pub pointers: Pointers,
    /// There is none for the elements of a slice, which share their spans.
    pub name: Option<fn() -> &'static str>,
    pub fields: Fields,
    pub visit: Option<unsafe fn(&Batch, *mut ())>,
}

impl Shape {
    /// That of an object which holds one `T`, in which the collector knows nothing but these pointers.
    pub const fn with<T>(pointers: Pointers) -> Self {
        let (size, align, name) = (size_of::<T>(), align_of::<T>(), core::any::type_name::<T>);
        Self { size, align, pointers, name: Some(name), fields: Fields::NONE, visit: None }
    }

    pub const fn of<T: Trace>() -> Self {
        Self { fields: T::FIELDS, ..Self::with::<T>(Pointers::of::<T>()) }
    }
}

/// Zeroed memory for one object. A safepoint.
#[inline(always)]
pub fn one<T>(shape: &'static Shape) -> NonNull<T> {
    rust::alloc_typed(layout(shape)).cast()
}

/// Zeroed memory for `count` values side by side, which a heap snapshot calls `name`. A safepoint.
#[inline(always)]
pub fn many<T: Trace>(count: usize, name: &'static str) -> NonNull<T> {
    let size = size_of::<T>().saturating_mul(count);
    let (kind, is_mixed) = const {
        match Pointers::of::<T>() {
            pointers if pointers.is_none() => (InlineKind::NoScan, false),
            pointers => {
                (InlineKind::Scan, !(pointers.are_anywhere() || pointers.fill(size_of::<T>())))
            }
        }
    };
    if is_mixed
        && align_of::<T>() <= FREE_ALIGN
        && rust::slice_layout(name, kind, size, align_of::<T>()).is_none()
    {
        runtime::alloc_array(layout(const { &Shape { name: None, ..Shape::of::<T>() } }), count)
    } else {
        untyped(kind, size, align_of::<T>(), name)
    }
    .cast()
}

/// Zeroed memory with no pointer, or in which one may lie anywhere. `size` is a multiple of `align`. A safepoint.
#[inline(always)]
pub fn untyped(kind: InlineKind, size: usize, align: usize, name: &'static str) -> NonNull<u8> {
    match rust::slice_layout(name, kind, size, align) {
        Some(layout) => rust::alloc_typed(layout),
        None if align <= FREE_ALIGN => rust::alloc_slice(kind, size),
        None => runtime::alloc_aligned(align, size.max(1)),
    }
}

/// Rust has no static for each type, so types share a table of the layouts that they have asked for.
struct Layouts {
    /// By the address of a shape, unless another has taken its place since.
    recent: [(Cell<usize>, Cell<LayoutId>); RECENT],
    all: RefCell<BTreeMap<usize, LayoutId>>,
}
crate::api::for_one_thread!(Layouts);

const RECENT: usize = 256;

static LAYOUTS: Layouts = Layouts {
    recent: [const { (Cell::new(0), Cell::new(LayoutId(0))) }; _],
    all: RefCell::new(BTreeMap::new()),
};

#[inline(always)]
fn recent(shape: &Shape) -> &'static (Cell<usize>, Cell<LayoutId>) {
    &LAYOUTS.recent[from_ref(shape).addr() / (size_of::<Shape>().next_power_of_two() / 2) % RECENT]
}

#[inline(always)]
fn layout(shape: &'static Shape) -> LayoutId {
    let (key, layout) = recent(shape);
    if key.get() == from_ref(shape).addr() { layout.get() } else { find_layout(shape) }
}

#[cold]
#[inline(never)]
fn find_layout(shape: &'static Shape) -> LayoutId {
    let key = from_ref(shape).addr();
    // A destructor that makes room for the map may come here too.
    let known = LAYOUTS.all.try_borrow().ok().and_then(|all| all.get(&key).copied());
    let layout = known.unwrap_or_else(|| {
        let layout = new_layout(shape);
        _ = LAYOUTS.all.try_borrow_mut().map(|mut all| all.insert(key, layout));
        layout
    });
    recent(shape).0.set(key);
    recent(shape).1.set(layout);
    layout
}

fn new_layout(&Shape { size, align, pointers, name, fields, visit }: &Shape) -> LayoutId {
    let byte = |index| (0..8).map(|bit| u8::from(pointers.has_word(8 * index + bit)) << bit).sum();
    let words = if pointers.is_none() { 0 } else { size / WORD };
    let bits: Vec<u8> = (0..words.div_ceil(8)).map(byte).collect();
    let Some(name) = name else { return runtime::new_layout(size, &bits) };
    let of = Type {
        class: 0,
        size: size.max(1).next_multiple_of(align.max(WORD)),
        align,
        pointer_bits: (!pointers.are_anywhere()).then_some(&bits),
        is_owner: visit.is_some(),
    };
    rust::new_type(Class { name: name(), fields, visit }, of, visit_all)
}
