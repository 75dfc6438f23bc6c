//! Channels move values, and `select!` does one operation and loses no value.

use crate::support::{Canary, Drops, disturb};
use cowrt::select::{RecvCase, SendCase, wait};
use cowrt::time::Duration;
use cowrt::{Channel, Trace, select, spawn};

#[track_caller]
fn carries<T: Trace + PartialEq + std::fmt::Debug>(make: fn(usize) -> T) {
    for capacity in [0, 1, 3] {
        let channel = Channel::new(capacity);
        let sender = channel.sender();
        spawn(move || {
            (0..7).for_each(|number| sender.send(make(number)));
            sender.close();
        });
        cowrt::yield_now();
        disturb();
        assert_eq!((channel.len(), channel.capacity()), (capacity, capacity));
        assert_eq!(Vec::from_iter(channel), Vec::from_iter((0..7).map(make)));
        assert_eq!(channel.recv(), None);
    }
}

#[test]
fn values_of_every_size_arrive_in_order() {
    carries(|_| ());
    carries(|number| [number as u8; 3]);
    carries(|number| (number as u128, Canary::new(number)));
    carries(|number| (number as u64, number.to_string()));
    carries(|number| [Canary::new(number); 50]);
}

#[test]
fn a_select_drops_what_it_did_not_send() {
    let drops = Drops::default();
    let (full, free) = (Channel::new(0), Channel::new(1));
    let sent = select! {
        send(full, drops.counted()) => "full",
        send(free, drops.counted()) if false => "unwanted",
        send(free.sender(), drops.counted()) => { "free" }
    };
    assert_eq!((sent, drops.count()), ("free", 2));
    select! { _ = recv(free) => {} }
    assert_eq!(drops.count(), 3);
}

#[test]
fn a_select_tells_closed_from_empty() {
    let channel = Channel::<String>::new(0);
    let look = || select! { value = recv(&channel) => Some(value), default => None };
    assert_eq!(look(), None);
    channel.close();
    assert_eq!(look(), Some(None));
}

#[test]
fn a_select_that_blocks_keeps_its_values() {
    let (out, back) = (Channel::new(0), Channel::new(0));
    let echo = spawn(move || {
        disturb();
        back.send(out.recv().unwrap());
        disturb();
    });
    let mut log = Vec::new();
    while log.len() < 2 {
        select! {
            send(out, (Canary::new(5), vec![Canary::new(6)])) if log.is_empty() => log.push(0),
            value = recv(back) => {
                let (one, other) = value.unwrap();
                log.push(one.number() + other[0].number());
            }
            timeout(Duration::MAX) => unreachable!(),
        }
    }
    echo.join();
    assert_eq!(log, [0, 11]);
}

#[test]
fn a_select_draws_among_the_ready() {
    let closed = Channel::<()>::new(0);
    closed.close();
    let firsts: u32 =
        (0..200).map(|_| select! { _ = recv(closed) => 1, _ = recv(closed) => 0 }).sum();
    assert!((60..140).contains(&firsts));
}

#[test]
fn a_case_that_is_offered_again_moves_nothing_twice() {
    let channel = Channel::new(3);
    let (mut send, mut receive) =
        (SendCase::new(channel, "one".to_owned()), RecvCase::new(channel));
    let now = Some(Duration::ZERO);
    assert_eq!([wait([send.offer()], now), wait([send.offer()], now)], [Some(0), None]);
    channel.send("two".into());
    assert_eq!([wait([receive.offer()], now), wait([receive.offer()], now)], [Some(0), None]);
    assert_eq!((receive.take().flatten().unwrap(), channel.len()), ("one".into(), 1));
}

#[test]
fn large_numbers_of_arms() {
    let channel = Channel::new(1);
    channel.send(1);
    macro_rules! arms {
        ($($number:literal)*) => { select! { $(_ = recv(channel) if $number == 30 => $number,)* } };
    }
    let chosen = arms!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40);
    assert_eq!(chosen, 30);
}
