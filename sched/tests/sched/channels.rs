//! Random channel programs against a plain model of Go's channels and one run queue.

use crate::world::{Element, World};
use cowrt_sched::{ChannelShape, Halt, Received, Sent, Turn};
use std::collections::VecDeque;

const GOROUTINES: usize = 12;

/// What a goroutine learns when its operation is over.
#[derive(Clone, Debug, PartialEq)]
enum Outcome {
    Nothing,
    Value(Vec<u8>),
    Closed,
    SentOnClosed,
}

#[derive(Default)]
struct ModelChannel {
    capacity: usize,
    closed: bool,
    /// Values in order; those past the capacity belong to senders that wait.
    values: VecDeque<(usize, Vec<u8>)>,
    receivers: VecDeque<usize>,
}

type RunQueue = VecDeque<(usize, Outcome)>;

/// An operation gives `None` if it blocks.
impl ModelChannel {
    fn send(&mut self, queue: &mut RunQueue, sender: usize, value: Vec<u8>) -> Option<Outcome> {
        if self.closed {
            return Some(Outcome::SentOnClosed);
        }
        match self.receivers.pop_front() {
            Some(receiver) => queue.push_back((receiver, Outcome::Value(value))),
            None => self.values.push_back((sender, value)),
        }
        (self.values.len() <= self.capacity).then_some(Outcome::Nothing)
    }

    fn receive(&mut self, queue: &mut RunQueue, receiver: usize) -> Option<Outcome> {
        if let Some(&(sender, _)) = self.values.get(self.capacity) {
            queue.push_back((sender, Outcome::Nothing));
        }
        let value = self.values.pop_front().map(|(_, value)| Outcome::Value(value));
        let outcome = value.or(self.closed.then_some(Outcome::Closed));
        if outcome.is_none() {
            self.receivers.push_back(receiver);
        }
        outcome
    }

    fn close(&mut self, queue: &mut RunQueue) -> bool {
        queue.extend(self.receivers.drain(..).map(|receiver| (receiver, Outcome::Closed)));
        let waiting = self.values.drain(self.capacity.min(self.values.len())..);
        queue.extend(waiting.map(|(sender, _)| (sender, Outcome::SentOnClosed)));
        !std::mem::replace(&mut self.closed, true)
    }
}

fn received(out: Element, result: usize) -> Outcome {
    if result == Received::Value as usize {
        return Outcome::Value(out.read());
    }
    assert!(result == Received::Closed as usize && out.read().iter().all(|&byte| byte == 0));
    Outcome::Closed
}

/// Returns how many operations blocked.
fn play(seed: u64) -> usize {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut world = World::new(GOROUTINES);
    let mut queue: RunQueue = (1..GOROUTINES).map(|name| (name, Outcome::Nothing)).collect();
    let mut channels = [(); 3].map(|()| {
        let bytes = random.choice([0, 1, 3, 4, 6, 8, 13, 64, 128, 129, 1000]).unwrap();
        let capacity = random.choice([0, 0, 1, 2, 5]).unwrap();
        (world.channel(bytes, capacity), bytes, ModelChannel { capacity, ..Default::default() })
    });
    let (mut running, mut outs, mut blocked) = (0, [None; GOROUTINES], 0);
    for _ in 0..400 {
        let (channel, bytes, model) = &mut channels[random.usize(0..3)];
        let value: Vec<_> = (0..*bytes).map(|_| random.u8(1..)).collect();
        let element = world.element(&value);
        let (actual, expected) = match random.u8(0..200) {
            0 => {
                assert_eq!(world.close(channel.unwrap()).is_ok(), model.close(&mut queue));
                continue;
            }
            1..100 => {
                let actual = match world.send(*channel, element) {
                    Sent::Done => Some(Outcome::Nothing),
                    Sent::Closed => Some(Outcome::SentOnClosed),
                    Sent::Blocked => None,
                };
                (actual, model.send(&mut queue, running, value))
            }
            _ => {
                let result = world.receive(*channel, Some(element));
                outs[running] = (result == Received::Blocked).then_some(element);
                let actual = outs[running].is_none().then(|| received(element, result as usize));
                (actual, model.receive(&mut queue, running))
            }
        };
        assert_eq!(actual, expected, "seed {seed}");
        assert_eq!(world.scheduler.running().keeps_running(), actual.is_some());
        if actual.is_none() {
            blocked += 1;
            let next = match world.turn() {
                Ok((name, turn)) => Ok(match (turn, outs[name].take()) {
                    (Turn::Resume(result), Some(out)) => (name, received(out, result)),
                    _ => (name, Outcome::Nothing),
                }),
                Err(Halt::SentOnClosed) => Ok((world.running(), Outcome::SentOnClosed)),
                Err(halt) => Err(halt),
            };
            assert_eq!(next, queue.pop_front().ok_or(Halt::Deadlock), "seed {seed}");
            let Ok((name, _)) = next else { break };
            running = name;
        }
    }
    blocked
}

#[test]
fn channels_follow_the_model() {
    assert!((0..300).map(play).sum::<usize>() > 10_000);
}

#[test]
fn a_receiver_may_drop_the_value() {
    let mut world = World::new(2);
    let (channel, value) = (world.channel(4, 1), world.element(b"abcd"));
    assert_eq!(world.send(channel, value), Sent::Done);
    assert_eq!(world.receive(channel, None), Received::Value);
    assert_eq!(world.receive(channel, None), Received::Blocked);
    world.next();
    assert_eq!(world.send(channel, value), Sent::Done);
    assert_eq!(world.receive(channel, None), Received::Blocked);
    assert_eq!(world.turn(), Ok((0, Turn::Resume(1))));
    world.close(channel.unwrap()).unwrap();
    assert_eq!(world.receive(channel, None), Received::Closed);
}

#[test]
fn sizes_that_overflow_are_refused() {
    let bytes = |element_bytes, capacity| ChannelShape { element_bytes, capacity }.bytes();
    const MAX: usize = usize::MAX;
    for (element_bytes, capacity) in
        [(MAX, 1), (MAX - 1, 1), (1, MAX), (8, MAX / 8 + 1), (MAX / 2, 2)]
    {
        assert_eq!(bytes(element_bytes, capacity), None, "{element_bytes} {capacity}");
    }
    assert_eq!(bytes(0, MAX), bytes(4, 0));
}

#[test]
fn empty_elements_can_fill_any_capacity() {
    let mut world = World::new(1);
    let (channel, value) = (world.channel(0, usize::MAX), world.element(&[]));
    for _ in 0..3 {
        assert_eq!([(); 2].map(|()| world.send(channel, value)), [Sent::Done; 2]);
        assert_eq!(world.receive(channel, None), Received::Value);
    }
}
