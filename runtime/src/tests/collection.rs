use super::{Chan, after, go, new, on_own_goroutine, read};
use core::ptr::{NonNull, null_mut};
use core::sync::atomic::{AtomicPtr, AtomicU64, Ordering::Relaxed};

/// Larger than all else that tests leave alive, so the live bytes tell whether it is.
const LARGE: usize = 1 << 20;

fn large() -> NonNull<u8> {
    crate::alloc_noscan(LARGE)
}

/// A word that keeps nothing alive.
fn unscanned() -> &'static AtomicPtr<u8> {
    // SAFETY: the object is zeroed, and lives while it is used.
    std::hint::black_box(unsafe { crate::alloc_noscan(size_of::<usize>()).cast().as_ref() })
}

fn live_bytes() -> usize {
    crate::verify_heap();
    crate::stats().live_bytes
}

/// `hold` puts a large object in a holder, and `release` takes it away.
///
/// The harness's own stack and data are scanned too, and may happen to point into one such object.
/// Each round has a new one if so, and a leak shows in all.
fn lives_while_held(hold: impl Fn(NonNull<u8>), release: impl Fn()) {
    let freed_in_a_round = (0..8).any(|_| {
        on_own_goroutine(|| hold(large()));
        let held = live_bytes();
        assert!(held >= LARGE);
        on_own_goroutine(&release);
        live_bytes() + LARGE / 2 < held
    });
    assert!(freed_in_a_round);
}

#[test]
fn a_list_held_only_by_a_local_survives() {
    #[derive(Clone, Copy)]
    struct Node(Option<NonNull<Node>>, u32);
    let count = || crate::stats().collections + crate::stats().minor_collections;
    let collections = count();
    let mut head = None;
    for value in 0..2_000 {
        head = Some(new(Node(head, value)));
        crate::alloc(32 << 10);
    }
    assert!(count() > collections);
    let nodes = core::iter::successors(head.map(read), |node| node.0.map(read));
    assert_eq!(nodes.map(|node| node.1).sum::<u32>(), 1_999_000);
}

#[test]
fn a_static_holds() {
    static HOLDER: AtomicPtr<u8> = AtomicPtr::new(null_mut());
    let holder = std::hint::black_box(&HOLDER);
    lives_while_held(
        |object| holder.store(object.as_ptr(), Relaxed),
        || holder.store(null_mut(), Relaxed),
    );
}

#[test]
fn a_pin_holds() {
    let hidden = unscanned();
    let hold = |object: NonNull<u8>| {
        hidden.store(object.as_ptr(), Relaxed);
        crate::pin(object.as_ptr());
    };
    lives_while_held(hold, || crate::unpin(hidden.load(Relaxed)));
}

#[test]
fn a_registered_range_holds() {
    let range = unscanned();
    let start = range.as_ptr().cast();
    let hold = |object: NonNull<u8>| {
        range.store(object.as_ptr(), Relaxed);
        // SAFETY: the word outlives the registration.
        unsafe { crate::add_roots(start, size_of::<usize>()) };
    };
    lives_while_held(hold, || crate::remove_roots(start));
}

#[test]
fn a_channel_buffer_holds() {
    let channel = Chan::new(1);
    lives_while_held(|object| channel.send(object), || assert!(channel.receive().is_some()));
}

#[test]
fn a_blocked_sender_holds() {
    let channel = Chan::new(0);
    let hold = |object| {
        go(move || channel.send(object));
        crate::yield_now();
    };
    lives_while_held(hold, || assert!(channel.receive().is_some()));
}

#[test]
fn a_timer_holds() {
    let timer = AtomicU64::new(0);
    let hold =
        |object| timer.store(after(i64::MAX, move || assert_eq!(read(object), 0)).0, Relaxed);
    lives_while_held(hold, || assert!(crate::stop_timer(crate::Id(timer.load(Relaxed)))));
}

#[test]
fn a_collection_lets_nobody_else_run() {
    let log = Chan::new(2);
    go(move || log.send("other"));
    crate::collect();
    log.send("collector");
    assert_eq!([log.receive(), log.receive()], [Some("collector"), Some("other")]);
}

#[test]
fn a_layout_says_which_words_hold() {
    let layout = crate::new_layout(2 * size_of::<usize>(), &[0b10]);
    let pairs = crate::alloc_array(layout, 3).cast::<*mut u8>();
    // SAFETY: the array has six words.
    let set = |word: usize, to| unsafe { pairs.add(word).write_volatile(to) };
    let demote = || {
        // SAFETY: as above.
        set(4, unsafe { pairs.add(5).read_volatile() });
        set(5, null_mut());
    };
    lives_while_held(|object| set(5, object.as_ptr()), demote);
}
