//! Goroutines, timers and locks.

use crate::support::{Drops, disturb};
use cowrt::sync::{Condvar, Mutex, RwLock, Semaphore};
use cowrt::time::{Duration, Instant, Timer, sleep, spawn_after};
use cowrt::{Channel, Gc, GcCell, JoinHandle, raw, select, spawn, yield_now};
use std::cell::Cell;
use std::rc::Rc;

fn join_all<T>(all: impl IntoIterator<Item = JoinHandle<T>>) -> Vec<T> {
    Vec::from_iter(all).into_iter().map(JoinHandle::join).collect()
}

#[test]
fn only_a_poll_or_a_wait_switches() {
    let ran = Rc::new(Cell::new(false));
    let shared = Rc::clone(&ran);
    let other = spawn(move || shared.set(true));
    (0..20).for_each(|number| _ = Gc::new(vec![number]));
    disturb();
    assert!(!ran.get() && !other.is_finished());
    while !ran.get() {
        cowrt::poll();
    }
    assert!(other.is_finished());
}

#[test]
fn a_result_that_nobody_joins_is_dropped() {
    let drops = Drops::default();
    let counted = drops.counted();
    spawn(move || counted);
    assert_eq!(drops.count(), 0);
    yield_now();
    assert_eq!(drops.count(), 1);
}

#[test]
fn a_goroutine_that_is_ended_leaves_nothing_dangling() {
    let cell = Gc::new(cowrt::GcRefCell::new(vec![Gc::new(1)]));
    spawn(move || {
        let local = cowrt::GcRefCell::new(cell);
        let _guards = (local.borrow_mut(), cell.borrow());
        raw::exit()
    });
    yield_now();
    disturb();
    assert_eq!(*cell.borrow()[0], 1);
}

#[test]
fn a_timer_that_is_dropped_or_cancelled_is_gone() {
    let (before, drops) = (raw::timer_count(), Drops::default());
    let counted = drops.counted();
    let all = (Timer::every(Duration::MAX), spawn_after(Duration::MAX, move || drop(counted)));
    assert_eq!(
        raw::timer_count(),
        before + 1,
        "a timer counts only while a goroutine waits for it"
    );
    drop(all.0);
    assert!(all.1.cancel());
    assert_eq!((raw::timer_count(), drops.count()), (before, 1));
}

#[test]
fn timers_ring_no_sooner_than_asked() {
    let (start, delay) = (Instant::now(), Duration::from_millis(2));
    let rung = select! { time = recv(&Timer::after(delay)) => time.unwrap() };
    assert!(rung >= start + delay);
    let timer = Timer::after(Duration::MAX);
    assert!(timer.reset(Duration::ZERO, Some(delay)));
    disturb();
    assert!(timer.wait() <= timer.wait());
    let done = Channel::new(0);
    let delayed = spawn_after(Duration::ZERO, move || done.send(()));
    assert_eq!((done.recv(), delayed.cancel()), (Some(()), false));
    sleep(Duration::ZERO);
}

#[test]
fn a_condition_hands_the_mutex_round() {
    let shared = Gc::new((Mutex::new(Vec::new()), Condvar::new()));
    join_all([2, 0, 1].map(|turn| {
        spawn(move || {
            shared.1.wait_while(shared.0.lock(), |done| done.len() != turn).push(Gc::new(turn));
            assert!(shared.0.try_lock().is_some() || turn != 2);
            shared.1.notify_all();
        })
    }));
    assert!(shared.0.lock().iter().map(|turn| **turn).eq(0..3));
}

#[test]
fn a_writer_waits_for_readers() {
    let lock = Gc::new(RwLock::new(1));
    let reader = lock.read();
    let writer = spawn(move || *lock.write() += 1);
    yield_now();
    assert!(*reader == 1 && lock.try_read().is_none());
    drop(reader);
    writer.join();
    assert_eq!(lock.try_read().as_deref(), Some(&2));
}

#[test]
fn a_semaphore_admits_only_so_many() {
    static PERMITS: Semaphore = Semaphore::new(2);
    static INSIDE: GcCell<u32> = GcCell::new(0);
    let crowds = join_all((0..5).map(|_| {
        spawn(|| {
            let _permit = PERMITS.acquire(1);
            INSIDE.update(|inside| inside + 1);
            yield_now();
            INSIDE.replace(INSIDE.get() - 1)
        })
    }));
    assert_eq!(crowds.into_iter().max(), Some(2));
}

#[test]
fn large_numbers_of_goroutines() {
    let gate = Channel::<()>::new(0);
    let all: Vec<_> = (0..20_000_u64)
        .map(Gc::new)
        .map(|own| spawn(move || gate.recv().map_or(*own, |()| 0)))
        .collect();
    yield_now();
    disturb();
    gate.close();
    assert_eq!(join_all(all).into_iter().sum::<u64>(), 199_990_000);
}
