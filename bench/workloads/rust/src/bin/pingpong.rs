//! Two goroutines trade a value over unbuffered channels, first near the base of their stacks and
//! then under 200 frames: the cost of a switch.
#![forbid(unsafe_code)]

use cowrt::Channel;
use std::hint::black_box;
use std::time::Instant;

const ROUND_TRIPS: u32 = 1_000_000;

#[derive(Clone, Copy)]
struct Game {
    ping: Channel<u32>,
    pong: Channel<u32>,
}

/// Left alone, LLVM turns this recursion into a loop, and there is no depth to measure.
#[inline(never)]
fn under(frames: u32, body: fn(Game) -> u32, game: Game) -> u32 {
    if frames == 0 { body(game) } else { black_box(under(frames - 1, body, game)) ^ frames }
}

fn answer(game: Game) -> u32 {
    for value in game.ping {
        game.pong.send(value + 1);
    }
    0
}

fn serve(game: Game) -> u32 {
    let mut value = 0;
    for _ in 0..ROUND_TRIPS {
        game.ping.send(value);
        value = game.pong.recv().unwrap();
    }
    value
}

fn run(name: &str, frames: u32) {
    let game = Game { ping: Channel::new(0), pong: Channel::new(0) };
    let start = Instant::now();
    cowrt::spawn(move || under(frames, answer, game));
    let check = under(frames, serve, game);
    game.ping.close();
    println!("{name} check {check} us {}", start.elapsed().as_micros());
}

fn main() {
    run("pingpong", 0);
    run("pingpong-deep", 200);
}
