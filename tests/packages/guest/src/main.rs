//! A user's guest: goroutines pass 64 MB of collected values, of which little stays.

use cowrt::{Channel, Gc, Trace, spawn};

#[derive(Trace)]
struct Parcel {
    number: u32,
    padding: Vec<u8>,
}

fn main() {
    let parcels = Channel::new(0);
    for _ in 0..4 {
        spawn(move || {
            for number in 1..=1000 {
                parcels.send(Gc::new(Parcel { number, padding: vec![1; 16 << 10] }));
            }
        });
    }
    assert_eq!((0..4000).map(|_| parcels.recv().unwrap().number).sum::<u32>(), 2_002_000);
    assert!(cowrt::raw::stats().collections > 0);
}
