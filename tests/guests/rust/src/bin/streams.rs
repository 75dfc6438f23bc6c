//! Reads, writes and sleeps through `std` in several goroutines, while another counts.

use cowrt::{GcCell, spawn};
use std::time::Duration;

static TICKS: GcCell<u32> = GcCell::new(0);

fn main() {
    spawn(|| {
        loop {
            TICKS.update(|ticks| ticks + 1);
            cowrt::time::sleep(Duration::from_millis(1));
        }
    });
    std::thread::sleep(Duration::from_millis(20));
    assert_ne!(TICKS.get(), 0);
    let readers = [(); 2].map(|()| {
        spawn(|| {
            let mut line = String::new();
            std::io::stdin().read_line(&mut line).unwrap();
            line
        })
    });
    std::thread::sleep(Duration::from_millis(100));
    eprintln!("reading");
    let lines = readers.map(|reader| reader.join());
    let writers = lines.map(|line| spawn(move || (0..100_000).for_each(|_| print!("{line}"))));
    std::thread::sleep(Duration::from_millis(100));
    eprintln!("writing");
    writers.into_iter().for_each(|writer| writer.join());
}
