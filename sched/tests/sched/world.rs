//! A scheduler with its fakes. A test plays the driver and every goroutine.
#![allow(unsafe_code)]

use crate::fakes::{FakeHost, FakeMemory, Seen};
use cowrt_abi::frame::Scan;
use cowrt_sched::*;
use std::alloc::Layout;

pub struct World {
    pub scheduler: Scheduler,
    pub memory: FakeMemory,
    pub host: FakeHost,
    /// Holds the channels.
    heap: FakeMemory,
    /// A goroutine's name is its body.
    names: std::collections::HashMap<u64, usize>,
    pub context: Context,
}

/// A saved frame's words: the header, then `locals`.
pub fn frame(scan: Scan, locals: &[u32]) -> Vec<u32> {
    [&[0, 0, (12 + 4 * locals.len() as u32) | scan as u32], locals].concat()
}

/// # Safety
///
/// A whole frame is there.
unsafe fn read_frame(frame: *const u8) -> Vec<u32> {
    let words = frame.cast::<u32>();
    // SAFETY: a whole frame is there, and its third word has its size.
    unsafe { std::slice::from_raw_parts(words, *words.add(2) as usize / 4) }.to_vec()
}

impl World {
    /// Goroutine 0 is running, and `1..goroutines` are queued.
    pub fn new(goroutines: usize) -> Self {
        let mut world = Self {
            scheduler: Scheduler::new(1 << 30),
            memory: FakeMemory::default(),
            host: FakeHost::default(),
            heap: FakeMemory::default(),
            names: Default::default(),
            context: Context::default(),
        };
        for name in 0..goroutines {
            world.spawn(name, 0);
        }
        assert_eq!(world.next(), 0);
        world
    }

    /// A call that overwrites a word of its linear stack and returns. Gives its id and that word.
    pub fn short_call(&mut self) -> (Id, u32) {
        let Self { scheduler, memory, .. } = self;
        scheduler.begin_call(memory, Start { body: 0, argument: 0 }).unwrap();
        let id = scheduler.current().unwrap();
        // SAFETY: the goroutine's stack is empty, it writes within its segment, and is not saved.
        unsafe {
            let room = scheduler
                .running()
                .grow_stack(memory, scheduler.running().first_room(), 16)
                .unwrap();
            let found = ((room.top - 4) as *mut u32).replace(7);
            scheduler.exit_unsaved(memory);
            (id, found)
        }
    }

    pub fn spawn(&mut self, name: usize, argument: usize) -> Id {
        self.scheduler.spawn(&mut self.memory, Start { body: name, argument }).unwrap()
    }

    pub fn start_timer(&mut self, deadline: u64, name: usize, argument: usize) -> Id {
        let start = Start { body: name, argument };
        self.scheduler.start_timer(&mut self.memory, deadline, start).unwrap()
    }

    /// The name of the goroutine whose turn is next, and the turn.
    pub fn turn(&mut self) -> Result<(usize, Turn), Halt> {
        let turn = self.scheduler.next_turn(&mut self.host)?;
        let id = self.scheduler.current().unwrap().0;
        if let Turn::Start(start) = turn {
            assert_eq!(self.names.insert(id, start.body), None, "an id was given twice");
        }
        self.context = self.scheduler.running().context();
        Ok((self.running(), turn))
    }

    pub fn next(&mut self) -> usize {
        self.turn().unwrap().0
    }

    pub fn yield_to_next(&mut self) -> usize {
        assert!(self.scheduler.yield_now(&mut self.host));
        self.next()
    }

    pub fn sleep(&mut self, nanoseconds: i64) -> bool {
        self.scheduler.sleep(&mut self.memory, &mut self.host, nanoseconds).unwrap()
    }

    pub fn slow_path(&mut self) -> bool {
        self.scheduler.slow_path(&mut self.host)
    }

    pub fn close(&mut self, channel: Channel) -> Result<(), Closed> {
        channel::close(&mut self.scheduler, channel)
    }

    pub fn restart_scan(&mut self) {
        // SAFETY: a restart reads no context.
        unsafe { self.scheduler.roots(RootPolicy::Automatic, Frames::NONE) }.restart_scan();
    }

    pub fn exit(&mut self) {
        self.scheduler.exit(&mut self.memory);
    }

    pub fn channel(&mut self, element_bytes: usize, capacity: usize) -> Option<Channel> {
        let shape = ChannelShape { element_bytes, capacity };
        let layout = Layout::from_size_align(shape.bytes().unwrap(), size_of::<usize>()).unwrap();
        let block = self.heap.allocate(layout).unwrap();
        // SAFETY: the block fits, and lives as long as the scheduler.
        unsafe {
            block.write_bytes(0, layout.size());
            Some(Channel::new(block, shape))
        }
    }

    /// Memory for an element, which lives as long as the scheduler. It is not aligned.
    pub fn element(&mut self, bytes: &[u8]) -> Element {
        let block = self.heap.allocate(Layout::array::<u8>(bytes.len() + 2).unwrap()).unwrap();
        // SAFETY: the block is longer.
        let start = unsafe {
            block.as_ptr().add(1).copy_from(bytes.as_ptr(), bytes.len());
            block.as_ptr().add(1)
        };
        Element { start, bytes: bytes.len() }
    }

    /// `value` is at least as long as the channel's elements.
    pub fn send(&mut self, channel: Option<Channel>, value: Element) -> Sent {
        // SAFETY: the element is long enough, and lives as long as the scheduler.
        unsafe { channel::send(&mut self.scheduler, &mut self.memory, channel, value.start) }
    }

    /// `out` is at least as long as the channel's elements.
    pub fn receive(&mut self, channel: Option<Channel>, out: Option<Element>) -> Received {
        // SAFETY: the element is long enough, and lives as long as the scheduler.
        unsafe {
            channel::receive(
                &mut self.scheduler,
                &mut self.memory,
                channel,
                out.map_or(std::ptr::null_mut(), |out| out.start),
            )
        }
    }

    /// Saves the running goroutine with `frames`, a concatenation of [`frame`]s.
    pub fn save(&mut self, frames: &mut [u32]) -> Result<(), StackError> {
        // SAFETY: the frames are whole, and `grow` keeps the context right.
        unsafe {
            let frames = Frames::new(frames.as_mut_ptr().cast(), size_of_val(frames));
            self.scheduler.save(&mut self.memory, self.context, frames)
        }
    }

    /// As `save`, `turn` and `pop_frame`, if the switch is of the usual kind.
    pub fn fast_switch(&mut self, frames: &mut [u32]) -> Option<(usize, Turn, Option<Vec<u32>>)> {
        // SAFETY: the frames are whole, the context is right, and a whole frame comes back.
        unsafe {
            let frames = Frames::new(frames.as_mut_ptr().cast(), size_of_val(frames));
            let next = self.scheduler.fast_switch(self.context, frames)?;
            self.context = next.context;
            Some((self.running(), Turn::Resume(next.result), Some(read_frame(next.frame))))
        }
    }

    pub fn running(&self) -> usize {
        self.names[&self.scheduler.current().unwrap().0]
    }

    pub fn pop_frame(&mut self) -> Option<Vec<u32>> {
        // SAFETY: a whole frame comes back.
        self.scheduler.pop_frame(&mut self.memory).map(|frame| unsafe { read_frame(frame) })
    }

    /// Takes `bytes` of linear stack, as a function's prologue does.
    pub fn grow(&mut self, bytes: usize) -> Result<usize, StackError> {
        let from = Room { top: self.context.stack_pointer, limit: self.context.stack_limit };
        // SAFETY: the context is one that this function made.
        let room = unsafe { self.scheduler.running().grow_stack(&mut self.memory, from, bytes)? };
        assert!(room.top - room.limit >= bytes && room.top % 16 == 0);
        (self.context.stack_pointer, self.context.stack_limit) = (room.top - bytes, room.limit);
        Ok(room.top - bytes)
    }

    /// The words that a batch of `bytes` reports, or with `None` the pause that ends marking.
    pub fn rescan(&mut self, bytes: Option<usize>) -> Vec<usize> {
        self.save(&mut []).unwrap();
        let (mut seen, policy) = (Seen::default(), RootPolicy::Automatic);
        // SAFETY: the goroutine was just saved.
        unsafe {
            match bytes {
                Some(bytes) => {
                    _ = self.scheduler.roots(policy, Frames::NONE).visit_batch(bytes, &mut seen)
                }
                None => self.scheduler.roots(policy, Frames::NONE).visit_changed(&mut seen),
            }
        }
        seen.words.into_iter().filter(|&word| word != 0).collect()
    }

    /// Saves the running goroutine, and reports the roots with `unsaved` as its further frames.
    pub fn roots(&mut self, policy: RootPolicy, unsaved: &mut [u32]) -> Seen {
        if self.scheduler.current().is_some() {
            self.save(&mut []).unwrap();
        }
        let mut seen = Seen::default();
        // SAFETY: the goroutine was just saved, and the frames are whole.
        unsafe {
            let unsaved = Frames::new(unsaved.as_mut_ptr().cast(), size_of_val(unsaved));
            self.scheduler.registry().release_spare_segments(&mut self.memory);
            self.scheduler.roots(policy, unsaved).visit_all(&mut seen);
        }
        seen
    }
}

#[derive(Clone, Copy)]
pub struct Element {
    pub start: *mut u8,
    bytes: usize,
}

impl Element {
    /// Its bytes, once those on either side are seen to be untouched.
    pub fn read(self) -> Vec<u8> {
        // SAFETY: `World::element` left a byte on either side.
        let all = unsafe { std::slice::from_raw_parts(self.start.sub(1), self.bytes + 2) };
        assert_eq!([all[0], all[self.bytes + 1]], [0xa5; 2]);
        all[1..=self.bytes].to_vec()
    }
}

/// The words of a channel's block.
pub fn words_of(channel: Channel, shape: ChannelShape) -> Vec<usize> {
    let words = shape.bytes().unwrap() / size_of::<usize>();
    // SAFETY: the block is that long.
    unsafe { std::slice::from_raw_parts(channel.address() as *const usize, words) }.to_vec()
}
