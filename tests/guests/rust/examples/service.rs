//! A reactor whose calls time out, run long without a poll, or panic. Both hosts' tests drive it.

use cowrt::sync::Semaphore;
use cowrt::time::sleep;
use cowrt::{Channel, GcCell, GcRefCell};
use std::hint::black_box;
use std::time::Duration;

static LOG: GcRefCell<Vec<u32>> = GcRefCell::new(Vec::new());
static TICKS: GcCell<u32> = GcCell::new(0);

/// A megabyte, in small buffers and a large one.
fn hoard() -> (Vec<String>, Vec<u8>) {
    black_box((vec!["x".repeat(1000); 500], vec![1; 500_000]))
}

/// As a library's code, it has no poll.
#[inline(never)]
fn crunch(rounds: u32) {
    (0..rounds).for_each(|round| _ = black_box(round));
}

#[unsafe(no_mangle)]
extern "C" fn hoard_and_block() {
    let held = hoard();
    Channel::<()>::new(0).recv();
    black_box(held);
}

#[unsafe(no_mangle)]
extern "C" fn hoard_and_poll() {
    let held = hoard();
    while black_box(&held).0.len() > 1 {
        cowrt::poll();
    }
}

#[unsafe(no_mangle)]
extern "C" fn borrow_and_sleep() {
    let mut log = LOG.borrow_mut();
    log.push(1);
    std::thread::sleep(Duration::from_secs(3600));
    log.push(2);
}

#[unsafe(no_mangle)]
extern "C" fn borrow_and_poll() {
    loop {
        let mut log = LOG.borrow_mut();
        log.push(1);
        (0..100_000).for_each(|_| cowrt::poll());
        log.pop();
    }
}

/// Its links are at odd addresses, in buffers of bytes.
#[repr(C, packed)]
struct Link(u8, Option<Box<Link>>);

static CHAIN: GcRefCell<Vec<Link>> = GcRefCell::new(Vec::new());
static PERMIT: Semaphore = Semaphore::new(1);

#[unsafe(no_mangle)]
extern "C" fn pack_and_block() {
    CHAIN.borrow_mut().push((0..100).fold(Link(7, None), |next, _| Link(7, Some(Box::new(next)))));
    Channel::<()>::new(0).recv();
}

#[unsafe(no_mangle)]
extern "C" fn unpack() -> u32 {
    cowrt::collect();
    black_box(Vec::from_iter((0..10_000).map(|_| Box::new([0_u8; 5]))));
    let (mut next, mut sum) = (CHAIN.borrow_mut().pop(), 0);
    while let Some(Link(number, rest)) = next {
        (next, sum) = (rest.map(|link| *link), sum + u32::from(number));
    }
    sum
}

#[unsafe(no_mangle)]
extern "C" fn sleep_with_the_permit() {
    let _permit = PERMIT.try_acquire(1).expect("the permit was lost");
    sleep(Duration::from_secs(3600));
}

#[unsafe(no_mangle)]
extern "C" fn logged() -> u32 {
    LOG.borrow_mut().iter().sum()
}

/// Returns how often another goroutine, or another call, has run meanwhile.
#[unsafe(no_mangle)]
extern "C" fn crunch_beside_a_ticker(rounds: u32) -> u32 {
    let done = Channel::<()>::new(1);
    cowrt::spawn(move || {
        while done.is_empty() {
            tick();
            sleep(Duration::from_micros(100));
        }
    });
    let before = black_box(&TICKS).get();
    crunch(rounds);
    let ticks = black_box(&TICKS).get() - before;
    done.send(());
    ticks
}

#[unsafe(no_mangle)]
extern "C" fn tick() -> u32 {
    TICKS.update(|ticks| ticks + 1);
    1
}

#[unsafe(no_mangle)]
extern "C" fn crunch_for_ever() {
    loop {
        crunch(u32::MAX);
    }
}

#[inline(never)]
fn check_stock(items: u32) -> u32 {
    assert!(items < 5, "only 5 are left, not {items}");
    items
}

#[inline(never)]
fn take_order(items: u32) -> u32 {
    sleep(Duration::from_millis(1));
    black_box(check_stock(items)) + 1
}

#[unsafe(no_mangle)]
extern "C" fn order(items: u32) -> u32 {
    black_box(take_order(items)) - 1
}
