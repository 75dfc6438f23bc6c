//! A reactor whose calls time out, run long without a poll, or panic. Both hosts' tests drive it.

use cowrt::sync::{OnceLock, Semaphore};
use cowrt::time::sleep;
use cowrt::{Channel, GcCell, GcRefCell};
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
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
    block(hoard());
}

#[unsafe(no_mangle)]
extern "C" fn hoard_and_poll() {
    let held = hoard();
    while black_box(&held).0.len() > 1 {
        cowrt::poll();
    }
}

fn block<T>(held: T) {
    Channel::<()>::new(0).recv();
    black_box(held);
}

#[unsafe(no_mangle)]
extern "C" fn join_and_block() {
    block(cowrt::spawn(|| cowrt::spawn(hoard).join()).join());
}

type Replies = Channel<(Vec<String>, Vec<u8>)>;
static WORKER: GcCell<Option<Replies>> = GcCell::new(None);

/// The worker holds random bytes, which point into every large buffer.
#[unsafe(no_mangle)]
extern "C" fn start_worker() {
    let replies = Channel::new(0);
    WORKER.set(Some(replies));
    cowrt::spawn(move || {
        let noise = Vec::from_iter((0..200_000).map(|at| RandomState::new().hash_one(at) as u8));
        while !black_box(&noise).is_empty() {
            replies.send(hoard());
        }
    });
}

#[unsafe(no_mangle)]
extern "C" fn receive_and_block() {
    block(WORKER.get().unwrap().recv());
}

#[unsafe(no_mangle)]
extern "C" fn select_and_block() {
    cowrt::select! { reply = recv(WORKER.get().unwrap()) => block(reply) }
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

static ANSWERS: OnceLock<Channel<u32>> = OnceLock::new();

#[unsafe(no_mangle)]
extern "C" fn borrow_until_answered() {
    let mut log = LOG.borrow_mut();
    log.extend(ANSWERS.get_or_init(|| Channel::new(1)).recv());
}

#[unsafe(no_mangle)]
extern "C" fn borrow_and_sleep_until_a_tick() {
    let (mut log, ticks) = (LOG.borrow_mut(), TICKS.get());
    while TICKS.get() == ticks {
        sleep(Duration::from_millis(5));
    }
    log.push(1000);
}

#[unsafe(no_mangle)]
extern "C" fn borrow_twice() {
    let _shelf = SHELF.borrow();
    sleep(Duration::from_millis(1));
    black_box(SHELF.borrow_mut());
}

#[unsafe(no_mangle)]
extern "C" fn borrow_twice_in_a_goroutine() {
    cowrt::spawn(|| borrow_twice()).join();
}

#[unsafe(no_mangle)]
extern "C" fn answer(number: u32) {
    ANSWERS.get().unwrap().send(number);
}

/// Its links are at odd addresses, in buffers of bytes.
#[repr(C, packed)]
struct Link(u8, Option<Box<Link>>);

static CHAIN: GcRefCell<Vec<Link>> = GcRefCell::new(Vec::new());
static PERMIT: Semaphore = Semaphore::new(1);

#[unsafe(no_mangle)]
extern "C" fn pack_and_block() {
    CHAIN.borrow_mut().push((0..100).fold(Link(7, None), |next, _| Link(7, Some(Box::new(next)))));
    block(());
}

/// Lets a cancelled call end, collects, and overwrites the small buffers that were freed.
#[unsafe(no_mangle)]
extern "C" fn disturb() {
    for _ in 0..2 {
        sleep(Duration::from_millis(1));
        cowrt::collect();
        let bytes = Vec::from_iter((0..20_000).map(|size| vec![0_u8; size % 256]));
        black_box((bytes, Vec::from_iter((0..5000).map(|size| vec![0_u32; size % 64]))));
    }
}

/// Both fields point into the middle of their buffers.
#[repr(C, packed)]
struct Inside(u8, HashMap<u32, u32>, &'static [u8]);

static INSIDE_BYTES: GcRefCell<Vec<Inside>> = GcRefCell::new(Vec::new());
static INSIDE_WORDS: GcRefCell<Vec<(u32, Inside)>> = GcRefCell::new(Vec::new());
static INSIDE_STATIC: GcRefCell<Option<Inside>> = GcRefCell::new(None);

#[unsafe(no_mangle)]
extern "C" fn point_inside_and_block() {
    let inside = || Inside(0, HashMap::from([(1, 100)]), &vec![1; 100].leak()[50..]);
    INSIDE_BYTES.borrow_mut().extend((0..20).map(|_| inside()));
    INSIDE_WORDS.borrow_mut().extend((0..20).map(|at| (at, inside())));
    INSIDE_STATIC.replace(Some(inside()));
    block(());
}

#[unsafe(no_mangle)]
extern "C" fn sum_inside() -> u32 {
    let words = INSIDE_WORDS.replace(Vec::new()).into_iter().map(|(_, inside)| inside);
    let all = words.chain(INSIDE_BYTES.replace(Vec::new())).chain(INSIDE_STATIC.replace(None));
    let sum = |Inside(_, map, bytes)| map[&1] + bytes.iter().map(|&it| u32::from(it)).sum::<u32>();
    all.map(sum).sum()
}

static SHELF: GcRefCell<Vec<Box<[u8]>>> = GcRefCell::new(Vec::new());

#[unsafe(no_mangle)]
extern "C" fn shelve_and_block() {
    SHELF.borrow_mut().extend((0..40).map(|_| Box::from([1; 100])));
    block(());
}

/// The shelf is left with no stale pointer.
#[unsafe(no_mangle)]
extern "C" fn unshelve() -> *mut u8 {
    let mut boxes = SHELF.replace(Vec::new());
    let last = boxes.pop().unwrap();
    SHELF.borrow_mut().append(&mut boxes);
    Box::into_raw(last).cast()
}

#[unsafe(no_mangle)]
extern "C" fn unshelve_with_length() -> u64 {
    (unshelve() as u64) << 32 | 100
}

#[unsafe(no_mangle)]
extern "C" fn unpack() -> u32 {
    disturb();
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
