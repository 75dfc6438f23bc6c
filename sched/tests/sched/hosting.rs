//! Slices and cancellation, under an attached host.

use crate::world::World;
use cowrt_sched::{Cancel, Halt, Id, Received, Start, Turn, YieldPolicy};

fn attached(goroutines: usize) -> World {
    let mut world = World::new(goroutines);
    world.scheduler.hosting.attach();
    world
}

#[test]
fn a_slice_starts_at_its_first_slow_path_and_ends_at_the_first_past_its_end() {
    let mut world = attached(1);
    world.scheduler.begin_slice(10_000);
    world.host.time = 5_000;
    assert!(!world.slow_path());
    world.host.time = 14_999;
    assert!(!world.slow_path());
    world.host.time = 15_000;
    assert!(world.slow_path());
    assert_eq!(world.turn(), Err(Halt::Host));

    world.scheduler.begin_slice(0);
    assert_eq!(world.turn(), Ok((0, Turn::Resume(0))));
    let reads = world.host.reads;
    assert!(!world.slow_path());
    assert_eq!(world.host.reads, reads);
}

#[test]
fn goroutines_that_only_yield_keep_to_the_slice() {
    for goroutines in [1, 3] {
        let mut world = attached(goroutines);
        world.scheduler.begin_slice(1);
        world.scheduler.check_clock(&mut world.host);
        world.host.time += 1;
        let stops =
            |_: &u32| world.scheduler.yield_now(&mut world.host) && world.turn() == Err(Halt::Host);
        assert!((0..=64).find(stops).is_some());
    }
}

#[test]
fn a_goroutine_gives_way_only_as_its_policy_says() {
    for (policy, to_others, to_host) in [
        (YieldPolicy::ToAll, true, true),
        (YieldPolicy::ToHost, false, true),
        (YieldPolicy::Never, false, false),
    ] {
        for (is_over, expected) in [(false, to_others), (true, to_host)] {
            let mut world = attached(2);
            world.scheduler.set_yield_policy(policy);
            world.scheduler.begin_slice(1);
            world.scheduler.check_clock(&mut world.host);
            world.host.time += u64::from(is_over);
            assert_eq!(world.slow_path(), expected, "{policy:?}, {is_over}");
        }
    }
}

#[test]
fn a_sleeper_is_left_to_the_host() {
    let mut world = attached(1);
    assert!(world.sleep(500));
    assert_eq!(world.turn(), Err(Halt::Host));
    assert_eq!((world.scheduler.first_timer(), world.host.waits.len()), (Some(500), 0));
    world.host.time = 500;
    assert_eq!(world.next(), 0);
}

/// The model is a list of the calls that still wait on the channel, and a count of those that sleep.
#[test]
fn cancelled_calls_leave_their_queues_and_the_others_keep_their_order() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut world = attached(1);
        let channel = world.channel(1, 0);
        world.exit();
        let (mut receivers, mut sleepers): (Vec<Id>, Vec<Id>) = Default::default();
        for _ in 0..60 {
            let waiting = if random.bool() { &mut receivers } else { &mut sleepers };
            if !waiting.is_empty() && random.u8(..3) == 0 {
                let id = waiting.remove(random.usize(..waiting.len()));
                assert_eq!(world.scheduler.cancel(id, false), Cancel::Ending);
                assert_eq!(world.scheduler.next_turn(&mut world.host), Err(Halt::Cancelled));
                assert_eq!(world.scheduler.current(), Some(id));
                world.exit();
                continue;
            }
            let start = Start { body: 0, argument: 0 };
            world.scheduler.begin_call(&mut world.memory, start).unwrap();
            let id = world.scheduler.current().unwrap();
            if random.bool() {
                assert_eq!(world.receive(channel, None), Received::Blocked);
                receivers.push(id);
            } else {
                assert!(world.sleep(random.i64(1..1000)));
                sleepers.push(id);
            }
            world.scheduler.leave();
        }
        assert_eq!(world.scheduler.timer_count(), sleepers.len(), "seed {seed}");
        world.close(channel.unwrap()).unwrap();
        let mut woken = Vec::new();
        while world.scheduler.next_turn(&mut world.host).is_ok() {
            woken.extend(world.scheduler.current());
            world.exit();
        }
        assert_eq!(woken, receivers, "seed {seed}");
    }
}

#[test]
fn a_call_after_one_that_never_unwound_needs_no_memory_and_inherits_nothing() {
    let mut world = attached(1);
    world.scheduler.exit(&mut world.memory);
    let (first, _) = world.short_call();
    let allocations = world.memory.allocations;
    let (second, found) = world.short_call();
    assert_ne!(first, second);
    assert_eq!((found, world.memory.allocations), (0, allocations));
}
