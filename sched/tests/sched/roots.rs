//! What is reported while it is held, and not afterwards.

use crate::world::{World, frame, words_of};
use cowrt_abi::frame::Scan;
use cowrt_sched::RootPolicy::{Automatic, Published};
use cowrt_sched::{ChannelShape, Received, Sent};

const OBJECT: usize = 0x1234_5678;

fn words(world: &mut World) -> Vec<usize> {
    world.roots(Published, &mut []).words.into_iter().filter(|&word| word != 0).collect()
}

fn sorted<const N: usize>(mut words: [usize; N]) -> [usize; N] {
    words.sort_unstable();
    words
}

#[test]
fn an_argument_is_held_until_the_start() {
    let mut world = World::new(1);
    world.spawn(1, 100);
    world.start_timer(5, 2, 200);
    let stopped = world.start_timer(5, 3, 300);
    assert_eq!(words(&mut world), [100, 200, 300]);
    world.scheduler.stop_timer(&mut world.memory, stopped);
    world.yield_to_next();
    assert_eq!(words(&mut world), [200]);
    world.host.time = 5;
    world.slow_path();
    assert_eq!(words(&mut world), [200]);
    assert_eq!(world.next(), 2);
    assert_eq!(words(&mut world), []);
}

#[test]
fn a_blocked_sender_holds_its_value_until_it_is_taken() {
    let mut world = World::new(2);
    let (channel, value) =
        (world.channel(size_of::<usize>(), 0), world.element(&OBJECT.to_ne_bytes()));
    assert_eq!(world.send(channel, value), Sent::Blocked);
    world.next();
    assert_eq!(
        words(&mut world),
        sorted([OBJECT, value.start as usize, channel.unwrap().address()])
    );
    world.receive(channel, None);
    assert_eq!(words(&mut world), []);
}

#[test]
fn a_woken_receiver_holds_its_value_until_it_runs() {
    let mut world = World::new(2);
    let channel = world.channel(size_of::<usize>(), 0);
    let (out, value) =
        (world.element(&77usize.to_ne_bytes()), world.element(&OBJECT.to_ne_bytes()));
    let (out_at, channel_at) = (out.start as usize, channel.unwrap().address());
    assert_eq!(world.receive(channel, Some(out)), Received::Blocked);
    world.next();
    assert_eq!(words(&mut world), sorted([out_at, channel_at]));
    world.send(channel, value);
    assert_eq!(words(&mut world), sorted([OBJECT, out_at, channel_at]));
    world.yield_to_next();
    assert_eq!(words(&mut world), []);
}

#[test]
fn a_buffer_holds_odd_sized_elements_on_words_until_they_are_received() {
    let mut world = World::new(1);
    let shape = ChannelShape { element_bytes: size_of::<usize>() + 1, capacity: 3 };
    let channel = world.channel(shape.element_bytes, shape.capacity);
    let value = world.element(&[&OBJECT.to_ne_bytes()[..], &[1]].concat());
    let held = || words_of(channel.unwrap(), shape).iter().filter(|&&word| word == OBJECT).count();
    for count in 1..=3 {
        world.send(channel, value);
        assert_eq!(held(), count);
    }
    for count in (0..3).rev() {
        world.receive(channel, None);
        assert_eq!(held(), count);
    }
}

#[test]
fn published_frames_are_skipped_only_if_the_module_publishes() {
    let mut world = World::new(1);
    world.save(&mut [frame(Scan::Published, &[1, 2]), frame(Scan::Locals, &[3])].concat()).unwrap();
    let mut lanes = |policy| {
        let mut unsaved = [frame(Scan::Locals, &[4]), frame(Scan::Published, &[5])].concat();
        Vec::from_iter(world.roots(policy, &mut unsaved).lanes)
    };
    assert_eq!(lanes(Automatic), [1, 2, 3, 4, 5]);
    assert_eq!(lanes(Published), [3, 4]);
}

#[test]
fn the_linear_stack_is_scanned_unless_all_its_frames_publish() {
    let mut world = World::new(1);
    let start = world.grow(32).unwrap();
    let asks = || frame(Scan::LinearStack, &[]);
    let scanned = |world: &mut World, policy, unsaved: &mut [u32]| {
        world.roots(policy, unsaved).stacks.contains(&(start, start + 32))
    };
    assert!(scanned(&mut world, Automatic, &mut []));
    assert!(!scanned(&mut world, Published, &mut []));
    assert!(scanned(&mut world, Published, &mut asks()));
    world.save(&mut asks()).unwrap();
    for _ in 0..10 {
        world.save(&mut frame(Scan::Published, &[0; 200])).unwrap();
    }
    assert!(scanned(&mut world, Published, &mut []));
}

#[test]
fn each_goroutine_has_its_own_chain() {
    let mut world = World::new(3);
    for head in [0x100, 0x200] {
        assert_eq!(world.context.root_chain, 0);
        world.context.root_chain = head;
        world.save(&mut []).unwrap();
        world.yield_to_next();
    }
    assert_eq!(world.roots(Automatic, &mut []).chains, [0x100, 0x200]);
    world.yield_to_next();
    assert_eq!(world.context.root_chain, 0x100);
    world.exit();
    assert_eq!(world.roots(Published, &mut []).chains, [0x200]);
}

#[test]
fn a_goroutine_is_reported_again_only_if_it_has_run() {
    let mut world = World::new(1);
    world.scheduler.running().set_local(50);
    world.spawn(1, 100);
    let stopped = world.start_timer(5, 2, 200);
    world.spawn(3, 300);
    assert_eq!(world.rescan(Some(1)), [50]);
    assert_eq!(world.rescan(Some(usize::MAX)), [100, 200, 300]);
    assert_eq!(world.rescan(None), [50]);

    // The new goroutine must not take the clean place of the one that goes.
    world.spawn(4, 400);
    world.scheduler.stop_timer(&mut world.memory, stopped);
    assert_eq!(world.yield_to_next(), 1);
    world.scheduler.running().set_local(101);
    assert_eq!(world.rescan(None), [50, 101, 400]);
    assert_eq!(world.rescan(None), [101]);

    world.restart_scan();
    assert_eq!(world.rescan(None), [50, 101, 300, 400]);
}

#[test]
#[allow(unsafe_code)]
fn a_private_stack_is_reported_again_only_once_a_channel_has_stored_there() {
    for is_offer in [false, true] {
        let mut world = World::new(2);
        let channel = world.channel(size_of::<usize>(), 0);
        let (out, value) = (world.element(&[0; 8]), world.element(&OBJECT.to_ne_bytes()));
        world.grow(32).unwrap();
        assert_eq!(world.receive(channel, Some(out)), Received::Blocked);
        world.next();
        assert!((0..2).all(|_| !world.rescan(None).is_empty()));

        world.scheduler.promise_private_stacks();
        world.rescan(None);
        assert_eq!(world.rescan(None), []);
        if is_offer {
            // SAFETY: the value is an element.
            unsafe {
                cowrt_sched::channel::try_send_urgently(
                    &mut world.scheduler,
                    &mut world.memory,
                    channel.unwrap(),
                    value.start,
                )
            };
        } else {
            world.send(channel, value);
        }
        assert!(world.rescan(None).contains(&OBJECT));
    }
}
