//! The ways in which a Rust guest ends badly, chosen by the argument.
#![forbid(unsafe_code)]

use cowrt::{Channel, Gc, Weak, raw, spawn, yield_now};

fn wait_for_nobody() {
    Channel::<u8>::new(0).recv();
}

#[inline(never)]
fn give_up() {
    panic!("it broke");
}

/// A number that is freed is the next to be given out.
fn number_of_a_weak() -> raw::WeakId {
    let (object, null) = (Gc::new(1_u8), std::ptr::null());
    let number = raw::new_weak(null, Gc::as_ptr(object), null);
    raw::free_weak(number);
    Weak::new(object);
    number
}

fn main() {
    match std::env::args().nth(1).unwrap().as_str() {
        "panic" => spawn(give_up).join(),
        "deadlock" => spawn(wait_for_nobody).join(),
        "closed" => {
            let channel = Channel::new(1);
            channel.close();
            channel.send(1);
        }
        "std-mutex" => {
            static MUTEX: std::sync::Mutex<()> = std::sync::Mutex::new(());
            let _held = MUTEX.lock();
            spawn(|| drop(MUTEX.lock()));
            yield_now();
        }
        "too-large" => _ = Gc::<[u64]>::from_fn(usize::MAX / 4, |_| 0),
        // Each of these would take from the safe API what it counts on.
        "free-weak" => raw::free_weak(number_of_a_weak()),
        "set-weak" => raw::set_weak_value(number_of_a_weak(), std::ptr::null()),
        "unpin" => raw::unpin(Gc::as_ptr(Gc::new(1_u8))),
        "enable" => {
            extern "C" fn observer(_: *mut u8, _: usize, _: u64) {
                raw::enable_collection();
                raw::collect();
                raw::disable_collection();
            }
            raw::observe_allocations(1, Some(observer));
            (0..10_000).for_each(|number| _ = Gc::new(number));
        }
        // No failure: under a limit, only destructors can make room for the last objects.
        "room" => {
            let hoard = || (0..40).map(|_| Gc::new(vec![1_u8; 1 << 20])).collect::<Vec<_>>().len();
            raw::set_hard_limit(64 << 20);
            let hoarded = spawn(hoard).join();
            let kept: Vec<_> = (0..hoarded).map(|_| Gc::<[u64]>::from_fn(1 << 17, |_| 1)).collect();
            assert_eq!(kept.iter().map(|slice| slice[9]).sum::<u64>(), 40);
            println!("ok");
        }
        // Nor is this: each collection frees one link of a dead chain, and all of them must go.
        "chain" => {
            #[derive(cowrt::Trace)]
            struct Link(Vec<u8>, Box<dyn Fn() -> bool>);
            let link = |next: Option<Gc<Link>>, _| {
                let name = String::from("a value with a destructor");
                Some(Gc::new(Link(
                    vec![1; 200_000],
                    Box::new(move || next.is_some() || name.is_empty()),
                )))
            };
            raw::set_hard_limit(32 << 20);
            spawn(move || _ = (0..100).fold(None, link)).join();
            assert_eq!(std::hint::black_box(vec![1_u8; 20 << 20]).len(), 20 << 20);
            println!("ok");
        }
        other => unreachable!("{other}"),
    }
}
