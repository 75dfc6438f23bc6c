//! Saved frames and stack segments against plain stacks.

use crate::world::{World, frame};
use cowrt_abi::frame::Scan;
use cowrt_sched::{RootPolicy, StackError};

/// The scheduler's two tables of goroutines.
const TABLES: usize = 2;

#[test]
fn frames_come_back_as_they_were_saved() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut world = World::new(1);
        let mut model: Vec<Vec<u32>> = Vec::new();
        for _ in 0..200 {
            let most = random.choice([1, 3, 10, 200]).unwrap();
            if random.bool() {
                for _ in 0..random.usize(0..=most) {
                    assert_eq!(world.pop_frame(), model.pop(), "seed {seed}");
                }
                continue;
            }
            let frames: Vec<_> = (0..random.usize(0..=most))
                .map(|_| frame(Scan::Locals, &vec![random.u32(1..); random.usize(0..12)]))
                .collect();
            let mut buffer = frames.concat();
            world.memory.remaining = random.bool().then_some(0);
            if world.save(&mut buffer) == Err(StackError::NoRoom) {
                assert_eq!(buffer, frames.concat());
            } else {
                assert!(buffer.iter().all(|&word| word == 0));
                model.extend(frames.into_iter().rev());
            }
        }
        let locals = model.iter().flat_map(|frame| &frame[3..]).copied().collect();
        assert_eq!(world.roots(RootPolicy::Automatic, &mut []).lanes, locals);
        world.exit();
        assert_eq!(world.memory.blocks(), TABLES);
    }
}

#[test]
fn a_switch_takes_no_memory_at_any_depth() {
    for depth in 0..300 {
        let mut world = World::new(1);
        for _ in 0..depth {
            world.save(&mut frame(Scan::Locals, &[1; 5])).unwrap();
        }
        // The goroutine returns to its caller and calls down again between switches.
        let switches = |world: &mut World| {
            for _ in 0..10 {
                world.save(&mut frame(Scan::Locals, &[2; 5]).repeat(2)).unwrap();
                assert!(world.pop_frame().and(world.pop_frame()).is_some());
            }
            world.memory.allocations
        };
        assert_eq!(switches(&mut world), switches(&mut world), "depth {depth}");
    }
}

#[test]
fn frames_shrink_after_deep_use() {
    let mut world = World::new(1);
    let before = world.memory.bytes();
    for _ in 0..10 {
        world.save(&mut frame(Scan::Locals, &[1; 5]).repeat(10_000)).unwrap();
    }
    assert!(world.memory.bytes() < 100_000 * 33);
    for _ in 1..100_000 {
        world.pop_frame().unwrap();
    }
    world.save(&mut frame(Scan::Locals, &[2])).unwrap();
    assert!(world.memory.bytes() - before < 256);
    assert_eq!(
        [(); 3].map(|()| world.pop_frame()),
        [Some(frame(Scan::Locals, &[2])), Some(frame(Scan::Locals, &[1; 5])), None]
    );
}

#[test]
fn exactly_the_live_linear_frames_are_reported() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut world = World::new(1);
        let mut calls = Vec::new();
        for _ in 0..300 {
            match random.u8(0..10) {
                0..=5 => {
                    let most = random.choice([1, 4, 40, 1_000]).unwrap();
                    let (caller, bytes) = (world.context, 16 * random.usize(0..=most));
                    let start = world.grow(bytes).unwrap();
                    calls.push((caller, start, start + bytes));
                }
                6 | 7 => world.context = calls.pop().map_or(world.context, |(caller, ..)| caller),
                // The end of a variable-length array's scope leaves the limit as it is.
                8 if !calls.is_empty() => {
                    let kept = random.usize(calls.len().saturating_sub(4)..calls.len());
                    world.context.stack_pointer = calls[kept].0.stack_pointer;
                    calls.truncate(kept);
                    world.grow(0).unwrap();
                }
                _ => {
                    let reported = world.roots(RootPolicy::Automatic, &mut []).stacks;
                    let live = || calls.iter().filter(|(_, start, end)| start != end);
                    for &(_, start, end) in live() {
                        assert!(world.memory.holds(start, end), "seed {seed}");
                        assert!(reported.iter().any(|&(low, high)| low <= start && end <= high));
                    }
                    let bytes: usize = reported.iter().map(|(start, end)| end - start).sum();
                    assert_eq!(
                        bytes,
                        live().map(|(_, start, end)| end - start).sum(),
                        "seed {seed}"
                    );
                }
            }
        }
        world.exit();
        assert_eq!(world.memory.blocks(), TABLES);
    }
}

#[test]
fn segments_start_small_grow_geometrically_and_are_cached() {
    let mut world = World::new(1);
    let (bytes, allocations, empty) =
        (world.memory.bytes(), world.memory.allocations, world.context);
    world.grow(16).unwrap();
    assert!(world.memory.bytes() - bytes <= 256);
    for _ in 0..2 {
        world.context = empty;
        for _ in 0..16_000 {
            world.grow(16).unwrap();
        }
    }
    assert!(world.memory.allocations - allocations <= 11);
    assert!(world.memory.bytes() - bytes < 16_000 * 16 * 3);

    world.context = empty;
    world.save(&mut []).unwrap();
    assert!(world.memory.bytes() - bytes <= 256, "a suspension keeps one spare");
    world.roots(RootPolicy::Automatic, &mut []);
    assert_eq!(world.memory.bytes(), bytes, "a collection keeps none");
}

#[test]
fn a_growing_alloca_in_a_loop_seldom_takes_a_segment() {
    let mut world = World::new(1);
    let (allocations, empty) = (world.memory.allocations, world.context);
    for bytes in (0..100_000).step_by(16) {
        world.context = empty;
        world.grow(bytes).unwrap();
    }
    assert!(world.memory.allocations - allocations <= 10);
}

#[test]
fn both_stacks_count_against_one_limit() {
    const LIMIT: usize = 1 << 20;
    for linear_bytes in [0, 16, 4 << 10, 128 << 10] {
        let mut world = World::new(1);
        world.scheduler.set_max_stack_bytes(LIMIT);
        let mut used = 0;
        let error = loop {
            match world
                .grow(linear_bytes)
                .and_then(|_| world.save(&mut frame(Scan::Locals, &[0; 5])))
            {
                Ok(()) => used += linear_bytes + 32,
                Err(error) => break error,
            }
        };
        assert_eq!(error, StackError::Overflow);
        assert!(used.abs_diff(LIMIT) <= linear_bytes + 4096, "{linear_bytes} {used}");
    }
}

#[test]
fn a_frame_of_any_size_fails_cleanly() {
    let mut world = World::new(1);
    world.scheduler.set_max_stack_bytes(usize::MAX);
    world.memory.remaining = Some(0);
    for bytes in [usize::MAX, usize::MAX - 15, usize::MAX - 200, usize::MAX / 2] {
        assert_eq!(world.grow(bytes), Err(StackError::Overflow));
    }
    assert_eq!(world.grow(16), Err(StackError::NoRoom));
}

#[test]
fn a_stray_pointer_and_the_largest_size_are_refused() {
    let mut world = World::new(1);
    world.scheduler.set_max_stack_bytes(usize::MAX);
    assert_eq!(world.grow(usize::MAX), Err(StackError::Overflow));
    world.grow(32).unwrap();
    assert_eq!(world.grow(usize::MAX), Err(StackError::Overflow));
    world.context.stack_pointer = world.context.stack_limit - 16;
    assert_eq!([0, 16].map(|bytes| world.grow(bytes)), [Err(StackError::Stray); 2]);
}
