//! Exact orders of turns.

use crate::world::{World, frame};
use cowrt_abi::frame::Scan;
use cowrt_sched::{Halt::Deadlock, Id, NoRoom, Received, Sent, Start, Turn, Wait};

const MILLISECOND: u64 = 1_000_000;

#[test]
fn goroutines_take_turns_in_order() {
    let mut world = World::new(3);
    assert_eq!([(); 4].map(|()| world.yield_to_next()), [1, 2, 0, 1]);
    world.spawn(3, 0);
    world.exit();
    assert_eq!(world.next(), 2);
    assert_eq!([(); 3].map(|()| world.yield_to_next()), [0, 3, 2]);
    assert_eq!(world.host.reads, 0);
}

#[test]
fn a_lone_goroutine_neither_yields_nor_calls_the_host() {
    let mut world = World::new(1);
    assert!(!world.slow_path() && !world.scheduler.yield_now(&mut world.host));
    assert!(!world.sleep(0) && !world.sleep(-1) && !world.sleep(i64::MIN));
    assert!(world.scheduler.running().keeps_running());
    assert_eq!((world.host.reads, world.host.waits.len()), (0, 0));
}

#[test]
fn an_export_runs_ahead_of_those_left_from_the_last() {
    let mut world = World::new(2);
    world.exit();
    let start = Start { body: 9, argument: 7 };
    assert_eq!(world.scheduler.begin_call(&mut world.memory, start), Ok(()));
    assert_eq!(world.yield_to_next(), 1);
}

#[test]
fn one_early_unpark_is_kept() {
    let mut world = World::new(2);
    let first = world.scheduler.current().unwrap();
    world.scheduler.unpark(first);
    world.scheduler.unpark(first);
    assert!(!world.scheduler.running().park());
    assert!(world.scheduler.running().park());
    assert_eq!(world.next(), 1);
    world.scheduler.unpark(first);
    assert_eq!(world.yield_to_next(), 0);
    assert!(world.scheduler.running().park());
}

#[test]
fn an_unpark_does_not_end_a_sleep() {
    let mut world = World::new(2);
    let sleeper = world.scheduler.current().unwrap();
    world.sleep(50);
    world.next();
    world.scheduler.unpark(sleeper);
    world.exit();
    assert_eq!((world.next(), world.host.time), (0, 50));
    assert!(!world.scheduler.running().park());
}

#[test]
fn stale_and_made_up_ids_name_nothing() {
    let mut world = World::new(1);
    let gone = world.scheduler.current().unwrap();
    world.exit();
    let heir = world.spawn(1, 0);
    assert_eq!(heir.number(), gone.number());
    world.next();
    assert!(world.scheduler.running().park());
    for id in [gone, Id(0), Id(1), Id(u64::MAX), Id(heir.0 + (1 << 32))] {
        world.scheduler.unpark(id);
        assert!(!world.scheduler.stop_timer(&mut world.memory, id));
    }
    assert_eq!(world.turn(), Err(Deadlock));
}

#[test]
fn a_sleeper_cannot_be_stopped_as_a_timer() {
    let mut world = World::new(1);
    world.sleep(5);
    assert!(!world.scheduler.stop_timer(&mut world.memory, Id(1 << 32)));
    assert_eq!(world.next(), 0);
}

#[test]
fn due_timers_go_first_in_deadline_order() {
    let mut world = World::new(3);
    for (deadline, name) in [(30, 13), (10, 10), (20, 11), (20, 12), (31, 14)] {
        world.start_timer(deadline, name, 0);
    }
    world.host.time = 30;
    assert!(world.slow_path());
    let mut order = vec![world.next()];
    order.extend([(); 7].map(|()| world.yield_to_next()));
    assert_eq!(order, [10, 11, 12, 13, 1, 2, 0, 10]);
}

#[test]
fn a_stopped_timer_leaves_nothing() {
    let mut world = World::new(1);
    let fired = world.start_timer(1, 1, 0);
    let blocks = world.memory.blocks();
    let stopped = world.start_timer(2, 2, 0);
    assert!(world.scheduler.stop_timer(&mut world.memory, stopped));
    assert!(!world.scheduler.stop_timer(&mut world.memory, stopped));
    assert_eq!(world.memory.blocks(), blocks);
    world.exit();
    assert_eq!(world.next(), 1);
    assert!(!world.scheduler.stop_timer(&mut world.memory, fired));
    world.exit();
    assert_eq!(world.turn(), Err(Deadlock));
}

#[test]
fn short_sleepers_do_not_starve_the_rest() {
    let mut world = World::new(201);
    let (mut name, mut turns_of_first) = (0, 0);
    // At first the sleepers too are in the ordinary queue.
    for turn in -5_000..17_000 {
        world.host.time += 10;
        if name == 0 {
            turns_of_first += i32::from(turn >= 0);
            world.slow_path();
        } else {
            world.sleep(1);
        }
        name = world.next();
    }
    assert_eq!(turns_of_first, 1_000);
}

#[test]
fn traders_that_never_poll_do_not_starve_a_sleeper() {
    let mut world = World::new(3);
    let (channel, value) = (world.channel(0, 0), world.element(&[]));
    world.sleep(10 * MILLISECOND as i64);
    let mut turns = 0;
    loop {
        world.host.time += 1_000;
        turns += 1;
        match world.next() {
            0 => break,
            1 => while world.send(channel, value) == Sent::Done {},
            _ => while world.receive(channel, None) == Received::Value {},
        }
    }
    assert!((10_000..=10_064).contains(&turns), "{turns}");
    assert!(world.host.reads < 200 && world.host.waits.is_empty());
}

#[test]
fn a_lone_yielder_sees_timers() {
    let mut world = World::new(1);
    world.start_timer(5, 1, 0);
    assert!(!world.scheduler.yield_now(&mut world.host));
    world.host.time = 5;
    assert_eq!(world.yield_to_next(), 1);
}

#[test]
fn no_sleep_ends_early_and_a_lone_one_waits_at_most_twice() {
    for truncates in [false, true] {
        for duration in
            [1, 999_999, 1_500_000, 1_000 * MILLISECOND, MILLISECOND << 31, i64::MAX as u64]
        {
            let mut world = World::new(1);
            (world.host.time, world.host.truncates) = (12_345, truncates);
            assert!(world.sleep(duration as i64));
            assert_eq!(world.next(), 0);
            let late = (world.host.time - 12_345).checked_sub(duration).expect("it ended early");
            assert!(late < MILLISECOND);
            assert!(world.host.waits.len() <= 2 || duration == i64::MAX as u64);
        }
    }
}

#[test]
fn deadlock_waits_for_the_last_timer_and_names_its_waiters() {
    let mut world = World::new(9);
    let (shared, other, value) = (world.channel(0, 0), world.channel(0, 0), world.element(&[]));
    world.start_timer(7, 9, 0);
    for name in 0..9 {
        match name {
            0..=2 => assert_eq!(world.receive(shared, None), Received::Blocked),
            3 => assert_eq!(world.send(other, value), Sent::Blocked),
            4 | 5 => assert_eq!(world.receive(None, None), Received::Blocked),
            6 => assert_eq!(world.send(None, value), Sent::Blocked),
            _ => assert!(world.scheduler.running().park()),
        }
        assert_eq!(world.next(), name + 1);
    }
    world.exit();
    assert_eq!(world.turn(), Err(Deadlock));
    let mut waits: Vec<_> = cowrt_sched::summaries(world.scheduler.registry())
        .map(|each| (each.number, each.wait, each.object))
        .collect();
    waits.sort_by_key(|each| each.0);
    let [shared, other] = [shared, other].map(|channel| channel.unwrap().address());
    let expected = [
        &[(Wait::Receive, shared); 3][..],
        &[(Wait::Send, other), (Wait::Receive, 0), (Wait::Receive, 0), (Wait::Send, 0)],
        &[(Wait::Unpark, 0); 2],
    ];
    assert!(waits.iter().map(|&(_, wait, object)| (wait, object)).eq(expected.concat()));
}

#[test]
fn running_out_of_memory_changes_nothing() {
    let start = Start { body: 99, argument: 0 };
    // With eight goroutines every table is full, so a timer takes five allocations.
    for remaining in 0..5 {
        let mut world = World::new(8);
        world.memory.remaining = Some(remaining);
        assert_eq!(world.scheduler.start_timer(&mut world.memory, 0, start), Err(NoRoom));
        world.memory.remaining = Some(0);
        assert_eq!(world.scheduler.spawn(&mut world.memory, start), Err(NoRoom));
        assert_eq!(world.scheduler.sleep(&mut world.memory, &mut world.host, 1), Err(NoRoom));
        for name in 1..8 {
            world.exit();
            assert_eq!(world.next(), name);
        }
        world.exit();
        assert_eq!(world.turn(), Err(Deadlock));
        assert!(world.memory.blocks() <= 3, "more than the tables is left");
    }
}

#[test]
fn rounds_of_goroutines_reuse_their_memory() {
    const GOROUTINES: usize = 5_000;
    let mut world = World::new(1);
    let peaks = [(); 3].map(|()| {
        for name in 0..GOROUTINES {
            world.spawn(name, 0);
        }
        let peak = world.memory.bytes();
        for _ in 0..GOROUTINES {
            world.exit();
            world.next();
        }
        peak
    });
    assert_eq!(peaks, [peaks[0]; 3]);
    // On wasm32 each of a million may take 512 bytes, of which a small stack needs about 200.
    let each = peaks[0] / GOROUTINES;
    assert!(each <= 68 * size_of::<usize>(), "{each} bytes");
}

/// Every turn of a random program, and how many of its switches took one step.
fn turns(seed: u64, in_one_step: bool) -> (Vec<String>, usize) {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut world = World::new(6);
    let (channel, value) = (world.channel(0, 0), world.element(&[]));
    let (mut trace, mut handed_over) = (Vec::new(), 0);
    for step in 0..500 {
        world.host.time += 1;
        world.context.errno = step;
        _ = match random.u8(0..20) {
            0 => world.sleep(random.i64(1..100)),
            1 => world.slow_path(),
            2..8 => world.scheduler.yield_now(&mut world.host),
            _ if world.running() == 0 => false,
            8..14 => world.send(channel, value) == Sent::Blocked,
            _ => world.receive(channel, None) == Received::Blocked,
        };
        let locals = vec![step as u32; random.choice([0, 1, 2, 3, 5, 80]).unwrap()];
        let mut frames =
            frame(Scan::Locals, &locals).repeat(random.choice([0, 1, 1, 1, 1, 2]).unwrap());
        let quick = if in_one_step { world.fast_switch(&mut frames) } else { None };
        handed_over += usize::from(quick.is_some());
        let (name, turn, frame) = quick.unwrap_or_else(|| {
            world.save(&mut frames).unwrap();
            let goes_on = world
                .scheduler
                .running()
                .keeps_running()
                .then(|| (world.running(), Turn::Resume(0)));
            let (name, turn) = goes_on.unwrap_or_else(|| world.turn().unwrap());
            (name, turn, world.pop_frame())
        });
        trace.push(format!("{name} {turn:?} {frame:?} {:?} {}", world.context, world.host.reads));
    }
    (trace, handed_over)
}

#[test]
fn a_fast_switch_does_what_the_separate_steps_do() {
    let handed_over = (0..40).map(|seed| {
        let (trace, handed_over) = turns(seed, true);
        assert_eq!(trace, turns(seed, false).0, "seed {seed}");
        handed_over
    });
    let handed_over: usize = handed_over.sum();
    assert!(handed_over > 500, "only {handed_over} switches took one step");
}
