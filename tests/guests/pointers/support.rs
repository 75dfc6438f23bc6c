//! What the generated Rust functions call. It does for them what `support.c` does for C.

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use cowrt::{Gc, raw};

pub const BYTES: usize = 96;
const MOST_SKIPPED: u32 = 47;
const ROUNDS: u32 = 3;

pub type Object = Gc<[u8; BYTES]>;

/// A false promise, under which no local or stack is scanned.
#[cfg(false_promise)]
#[unsafe(link_section = "cowrt.object")]
#[used]
static PROMISE: [u8; 6] = *b"roots ";

static DIGEST: AtomicU32 = AtomicU32::new(0);
static PLACEMENT: AtomicU32 = AtomicU32::new(0);

pub trait Holds {
    fn object(&self) -> Object;
}

impl Holds for (u8, Object) {
    fn object(&self) -> Object {
        self.1
    }
}

/// Collects, then makes `count` objects with no collection between them, and gives the last.
fn last_of(count: u32, bytes: [u8; BYTES]) -> Object {
    cowrt::poll();
    raw::disable_collection();
    (1..count).for_each(|_| _ = black_box(Gc::new([0xee_u8; BYTES])));
    let object = Gc::new(bytes);
    raw::enable_collection();
    object
}

/// A new object, whose place and bytes follow from the number.
#[inline(never)]
pub fn fresh(number: u32) -> Object {
    let mut state = number;
    let bytes = std::array::from_fn(|_| {
        state = state.wrapping_mul(69069).wrapping_add(1);
        (state >> 26) as u8
    });
    last_of(2 + (number + 17 * PLACEMENT.load(Relaxed)) % MOST_SKIPPED, bytes)
}

/// Takes and overwrites free slots.
#[inline(never)]
pub fn churn() {
    black_box(last_of(8, [0xee; BYTES]));
}

/// Overwrites the frames of calls that have returned, so that later frames find no pointer there.
#[inline(never)]
pub fn scrub() {
    let mut room = [0_u8; 512];
    black_box(&mut room);
    cowrt::poll();
    black_box(&mut room);
}

#[inline]
pub fn mix(digest: u32, value: u32) -> u32 {
    digest.wrapping_mul(31).wrapping_add(value)
}

#[inline(never)]
pub fn note(value: u32) {
    DIGEST.store(mix(DIGEST.load(Relaxed), value), Relaxed);
}

#[inline(never)]
pub fn finish(object: Object) {
    object.iter().for_each(|&byte| note(byte.into()));
}

#[inline(never)]
pub fn opaque(value: usize) -> usize {
    black_box(value)
}

#[cold]
pub fn wrong() -> ! {
    panic!("a value has changed its variant")
}

pub fn run(functions: &[(&str, fn())]) {
    let args: Vec<_> = std::env::args().collect();
    if args[1] == "keep" {
        raw::disable_collection();
    }
    for (name, function) in &functions[args[2].parse().unwrap()..] {
        DIGEST.store(0, Relaxed);
        for placement in 0..ROUNDS {
            PLACEMENT.store(placement, Relaxed);
            function();
        }
        println!("{name} {}", DIGEST.load(Relaxed));
    }
}
