//! Every place that safe code can keep a pointer in keeps its object, and no longer than it should.

use crate::support::{Canary, MANY, STRAYS, churn, disturb, in_goroutine};
use cowrt::sync::{Mutex, OnceLock, RwLock};
use cowrt::time::{Duration, spawn_after};
use cowrt::{Channel, Gc, GcCell, GcRefCell, Opaque, Weak};
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, LinkedList, VecDeque};
use std::rc::Rc;
use std::sync::Arc;

/// `hold` puts an object in a new holder, and `release` gives it back and ends the holder.
#[track_caller]
pub fn holds<H: 'static>(hold: fn(Gc<Canary>) -> H, release: fn(H) -> Gc<Canary>) {
    let (holders, weaks): (Vec<_>, Vec<_>) = in_goroutine(move || {
        (0..MANY).map(Canary::new).map(|canary| (hold(canary), Weak::new(canary))).unzip()
    });
    churn();
    disturb();
    let left = move || weaks.iter().filter(|weak| weak.upgrade().is_some()).count();
    assert_eq!(in_goroutine(left.clone()), MANY);
    in_goroutine(move || {
        let mut numbers: Vec<_> =
            holders.into_iter().map(|holder| release(holder).number()).collect();
        numbers.sort();
        assert!(numbers.into_iter().eq(0..MANY));
    });
    cowrt::collect();
    assert!(left() <= STRAYS, "{} are left", left());
}

macro_rules! holders {
    ($($name:ident: $hold:expr, $release:expr;)*) => {$(
        #[test]
        fn $name() {
            holds($hold, $release);
        }
    )*};
}
pub(crate) use holders;

#[repr(align(256))]
struct Aligned(Gc<Canary>);

static STATIC: [GcCell<Option<Gc<Canary>>>; MANY] = [const { GcCell::new(None) }; MANY];
static STD_MUTEX: std::sync::Mutex<Vec<Gc<Canary>>> = std::sync::Mutex::new(Vec::new());

thread_local! {
    static LOCAL: RefCell<[Option<Gc<Canary>>; MANY]> = const { RefCell::new([None; MANY]) };
}

holders! {
    a_box: Box::new, |it| *it;
    a_vec: |it| vec![it], |it| it[0];
    an_rc: Rc::new, |it| *it;
    an_arc: Arc::new, |it| *it;
    a_deque: |it| VecDeque::from([it]), |it| it[0];
    a_list: |it| LinkedList::from([it]), |mut it| it.pop_back().unwrap();
    a_hash_map: |it| HashMap::from([(1, it)]), |it| it[&1];
    a_tree_map: |it| BTreeMap::from([(1, it)]), |it| it[&1];
    a_closure: |it| Box::new(move || it) as Box<dyn Fn() -> _>, |it| it();
    a_vec_that_has_moved: |it| {
        let mut all = vec![Some(it)];
        (0..5).for_each(|_| all.resize(4 * all.len(), None));
        all.truncate(1);
        all.shrink_to_fit();
        all
    }, |it| it[0].unwrap();
    an_aligned_vec_that_has_moved: |it| {
        let mut all = vec![Aligned(it)];
        all.reserve(9);
        assert!(all.as_ptr().is_aligned());
        all
    }, |it| it[0].0;
    a_static: |it| {
        STATIC[it.number()].set(Some(it));
        it.number()
    }, |number| STATIC[number].take().unwrap();
    a_mutex_of_std: |it| STD_MUTEX.lock().unwrap().push(it), |()| {
        let mut all = STD_MUTEX.lock().unwrap();
        let last = all.pop().unwrap();
        *all = all.clone();
        last
    };
    a_thread_local: |it| {
        LOCAL.with_borrow_mut(|all| all[it.number()] = Some(it));
        it.number()
    }, |number| LOCAL.with_borrow_mut(|all| all[number].take().unwrap());
    a_collected_closure: |it| cowrt::unsize!(Gc::from_copy(move || it) => dyn Fn() -> _), |it| it();
    an_object: Gc::new, |it| *it;
    a_slice: |it| Gc::<[_]>::from([(7_u8, it)]), |it| it[0].1;
    a_vec_in_an_object: |it| Gc::new(vec![vec![Box::new(it)]]), |it| *it[0][0];
    an_opaque: |it| Gc::new(Opaque::new(it)), |it| *it.get();
    a_cell: |it| Gc::new(GcRefCell::new(it)), |it| *it.borrow();
    a_mutex: |it| Gc::new(Mutex::new(it)), |it| *it.lock();
    a_read_write_lock: |it| Gc::new(RwLock::new(it)), |it| *it.read();
    a_once: |it| {
        let once = Gc::new(OnceLock::new());
        once.get_or_init(|| it);
        once
    }, |it| *it.get().unwrap();
    a_buffer: |it| {
        let channel = Channel::new(2);
        channel.send(it);
        channel
    }, |it| it.recv().unwrap();
    a_vec_in_a_buffer: |it| {
        let channel = Channel::new(2);
        channel.send(vec![it]);
        channel
    }, |it| it.recv().unwrap()[0];
    a_blocked_sender: |it| {
        let channel = Channel::new(0);
        (channel, cowrt::spawn(move || channel.send(it)))
    }, |(channel, sender)| (channel.recv().unwrap(), sender.join()).0;
    a_result: |it| cowrt::spawn(move || it), |it| it.join();
}

#[test]
fn a_delayed_goroutine() {
    let start = || {
        let canary = Canary::new(1);
        (spawn_after(Duration::MAX, move || _ = canary.number()), Weak::new(canary))
    };
    let (timers, weaks): (Vec<_>, Vec<_>) =
        in_goroutine(move || (0..MANY).map(|_| start()).unzip());
    let left = move || weaks.iter().filter(|weak| weak.upgrade().is_some()).count();
    disturb();
    assert_eq!(in_goroutine(left.clone()), MANY);
    assert!(in_goroutine(|| timers.into_iter().all(|timer| timer.cancel())));
    cowrt::collect();
    assert!(left() <= STRAYS);
}

#[test]
fn a_reference_outlives_its_gc() {
    let (leaked, text, fields): (&Canary, &str, Gc<(&str, Vec<&Canary>)>) = in_goroutine(|| {
        let text = |text: &str| Box::leak(Box::new(Gc::new(text.to_owned()))).as_str();
        let canary = |number| &**Box::leak(Box::new(Canary::new(number)));
        (canary(1), text("on the stack"), Gc::new((text("in an object"), vec![canary(2)])))
    });
    disturb();
    assert_eq!((leaked.number(), fields.1[0].number()), (1, 2));
    assert_eq!((text, fields.0), ("on the stack", "in an object"));
}
