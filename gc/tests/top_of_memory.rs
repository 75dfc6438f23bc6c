//! The heap at the very end of a real 4 GiB memory. It takes every page that is left, so it has a
//! test program to itself.
#![cfg(target_arch = "wasm32")]

use cowrt_abi::alloc::InlineKind;
use cowrt_gc::{
    Attempt, Error, Heap, LinearMemory, Memory, PAGE_BYTES, Request, Roots, Tracer, Word,
};

const ALL_PAGES: usize = 1 << 16;
const OUR_PAGES: usize = 1024;

struct Words(Vec<usize>);

impl Roots for Words {
    fn trace(&mut self, tracer: &mut impl Tracer) {
        self.0.iter().for_each(|&word| tracer.word(Word(word)));
    }
}

#[test]
fn objects_are_kept_and_freed_across_a_huge_gap_and_in_the_last_page() {
    let mut heap = Box::new(Heap::new(LinearMemory));
    let mut roots = Words(Vec::with_capacity(100_000));
    // Leave the test harness some memory to report with.
    drop(std::hint::black_box(vec![1u8; 1 << 20]));
    let request = Request::Bytes { kind: InlineKind::NoScan, size: 4096, align: 1 };
    roots.0.push(heap.allocator.alloc(request, Attempt::Last).unwrap().addr().get());
    LinearMemory.grow(ALL_PAGES - OUR_PAGES - LinearMemory.pages()).unwrap();

    let error = loop {
        match heap.allocator.alloc(request, Attempt::Last) {
            Ok(object) => roots.0.push(object.addr().get() + 4095),
            Err(error) => break error,
        }
    };
    assert_eq!(error, Error::OutOfMemory);
    assert!(roots.0.iter().any(|&word| word / PAGE_BYTES == ALL_PAGES - 1));
    let objects = roots.0.len();
    roots.0.push(usize::MAX);
    assert_eq!((heap.verify(&mut roots), heap.stats().live_objects), (Ok(()), objects));
    roots.0.clear();
    assert_eq!((heap.verify(&mut roots), heap.stats().live_objects), (Ok(()), 0));
}
