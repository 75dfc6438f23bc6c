//! How often the slow path reads the clock, and what that costs a timer.

use crate::world::World;

/// Runs slow paths until a timer fires. Returns how many, the readings, and how late it was.
fn until_it_fires(deadline: u64, quantum: impl Fn(u64) -> u64) -> (usize, usize, u64) {
    let mut world = World::new(1);
    world.start_timer(deadline, 1, 0);
    for slow_paths in 1.. {
        world.host.time += quantum(world.host.time);
        if world.slow_path() {
            return (slow_paths, world.host.reads, world.host.time - deadline);
        }
    }
    unreachable!()
}

#[test]
fn a_far_timer_costs_few_readings_and_fires_at_the_first_slow_path_after_it() {
    for quantum in [300, 1_300, 50_000, 3_000_000] {
        let (slow_paths, reads, late) = until_it_fires(10_000 * quantum + 1, |_| quantum);
        assert_eq!((slow_paths, late), (10_001, quantum - 1));
        assert!(reads < slow_paths / 10, "{reads} readings");
    }
}

#[test]
fn quanta_that_grow_tenfold_at_any_time_make_no_timer_later() {
    for change in (0..1_000_000).step_by(7_001) {
        let (_, _, late) =
            until_it_fires(1_000_000, |now| if now < change { 1_300 } else { 13_000 });
        assert!(late < 13_000, "{late} after a change at {change}");
    }
}

#[test]
fn a_new_first_timer_ends_the_skipping() {
    let mut world = World::new(1);
    world.start_timer(u64::MAX, 1, 0);
    assert!(!world.slow_path() && !world.slow_path());
    assert_eq!(world.host.reads, 1);
    world.start_timer(0, 2, 0);
    assert!(world.slow_path());
}

#[test]
fn an_idle_waiter_wakes_as_soon_as_nothing_else_can_run() {
    let mut world = World::new(2);
    world.scheduler.sleep_while_busy(&mut world.memory, 1_000).unwrap();
    assert_eq!(world.next(), 1);
    assert!(world.scheduler.running().park());
    assert_eq!((world.next(), world.host.time, world.scheduler.timer_count()), (0, 0, 0));
}
