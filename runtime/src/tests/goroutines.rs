use super::{Chan, after, go, on_own_goroutine};
use crate::platform::linker::get_errno;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::hint::black_box;
use std::vec::Vec;

#[test]
fn a_pipeline_sieves_primes() {
    let mut numbers = Chan::new(0);
    go(move || {
        (2..100u32).for_each(|number| numbers.send(number));
        numbers.close();
    });
    let mut primes = Vec::new();
    while let Some(prime) = numbers.receive() {
        primes.push(prime);
        let (input, output) = (numbers, Chan::new(prime as usize % 3));
        go(move || {
            core::iter::from_fn(|| input.receive())
                .filter(|n| n % prime != 0)
                .for_each(|n| output.send(n));
            output.close();
        });
        numbers = output;
    }
    assert_eq!((primes.len(), primes.iter().sum::<u32>()), (25, 1060));
}

#[test]
fn a_poll_lets_a_timer_in() {
    static FIRED: AtomicBool = AtomicBool::new(false);
    let began = crate::now();
    let timer = after(1_000_000, || FIRED.store(true, Relaxed));
    while !FIRED.load(Relaxed) {
        crate::poll();
    }
    assert!(crate::now() - began >= 1_000_000);
    assert!(!crate::stop_timer(timer));
}

#[test]
fn a_stopped_timer_does_not_fire() {
    let fired = Chan::new(2);
    let stopped = after(i64::MAX, move || fired.send("stopped"));
    after(-1, move || fired.send("due"));
    assert!(crate::stop_timer(stopped));
    crate::sleep(1);
    fired.close();
    assert_eq!([fired.receive(), fired.receive()], [Some("due"), None]);
}

#[test]
fn park_waits_for_unpark() {
    let (main, log) = (crate::current().unwrap(), Chan::new(2));
    go(move || {
        log.send(1);
        crate::unpark(main);
    });
    crate::park();
    log.send(2);
    assert_eq!([log.receive(), log.receive()], [Some(1), Some(2)]);
}

#[test]
fn each_goroutine_has_its_own_errno() {
    crate::set_errno(5);
    on_own_goroutine(|| {
        assert_eq!(get_errno(), 0);
        crate::set_errno(6);
        on_own_goroutine(|| crate::set_errno(7));
        assert_eq!(get_errno(), 6);
    });
    assert_eq!(get_errno(), 5);
}

#[test]
fn addresses_of_locals_hold_across_switches_at_depth() {
    #[inline(never)]
    fn descend(depth: u32, outer: &mut [u32; 40]) {
        let mut own = [depth; 40];
        if depth > 0 {
            descend(depth - 1, black_box(&mut own));
        }
        crate::yield_now();
        outer[39] += own[39];
    }
    let sums = Chan::new(0);
    for depth in [100, 200, 300] {
        go(move || {
            let mut sum = [0; 40];
            descend(depth, &mut sum);
            sums.send(sum[39]);
        });
    }
    assert_eq!([(); 3].map(|()| sums.receive().unwrap()), [5_050, 20_100, 45_150]);
}

#[test]
fn a_switch_inside_the_standard_library_is_harmless() {
    let sorted = Chan::new(0);
    for step in [7, 11] {
        go(move || {
            let mut numbers: Vec<u32> = (0..50).map(|index| index * step % 50).collect();
            let compare: &dyn Fn(&u32, &u32) -> _ = &|a, b| {
                crate::yield_now();
                a.cmp(b)
            };
            numbers.sort_by(black_box(compare));
            sorted.send(numbers.into_iter().eq(0..50));
        });
    }
    assert_eq!([sorted.receive(), sorted.receive()], [Some(true); 2]);
}
