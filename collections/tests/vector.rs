//! Seeded sequences of calls against `Vec`, with an allocator that sometimes refuses.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::collections::HashMap;
use std::ptr::NonNull;

use cowrt_collections::{Allocator, NoRoom, Vector};

#[derive(Default)]
struct Tracked {
    blocks: HashMap<NonNull<u8>, Layout>,
    refuses: bool,
}

// SAFETY: the blocks come from the global allocator.
unsafe impl Allocator for Tracked {
    fn allocate(&mut self, layout: Layout) -> Result<NonNull<u8>, NoRoom> {
        if self.refuses {
            return Err(NoRoom);
        }
        assert_ne!(layout.size(), 0);
        // SAFETY: the size is not zero.
        let block = NonNull::new(unsafe { std::alloc::alloc(layout) }).unwrap();
        self.blocks.insert(block, layout);
        Ok(block)
    }

    unsafe fn release(&mut self, block: NonNull<u8>, layout: Layout) {
        assert_eq!(self.blocks.remove(&block), Some(layout));
        // SAFETY: the block was allocated with this layout, as was just checked.
        unsafe { std::alloc::dealloc(block.as_ptr(), layout) };
    }
}

#[test]
fn a_vector_behaves_as_vec_does_and_leaks_nothing() {
    for seed in 0..50 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut allocator = Tracked::default();
        let mut model = vec![7u64; random.usize(..20)];
        let mut vector = Vector::filled(&mut allocator, 7, model.len()).unwrap();
        for item in 0..2_000 {
            allocator.refuses = random.u8(..4) == 0;
            let index = random.usize(..model.len() + 1);
            match random.u8(..100) {
                0 => (vector.release(&mut allocator), model.clear()).0,
                1 => (vector.truncate(index), model.truncate(index)).0,
                2..10 => vector.shrink(&mut allocator),
                10..20 => assert_eq!(vector.pop(), model.pop()),
                20..30 => {
                    let expected = (index < model.len()).then(|| model.swap_remove(index));
                    assert_eq!(vector.swap_remove(index), expected);
                }
                _ => match vector.push(&mut allocator, item) {
                    Ok(()) => model.push(item),
                    Err(NoRoom) => assert!(allocator.refuses && vector.capacity() == model.len()),
                },
            }
            assert_eq!(*vector, *model);
        }
        vector.release(&mut allocator);
        assert!(allocator.blocks.is_empty());
    }
}
