//! What the calls of WASI and of `cowrt_host` mean, apart from the addresses in them.
//!
//! A call's *inputs* are numbers that a replay compares. Its *outputs* are the bytes that it wrote,
//! which a replay writes where its own guest asks.

use std::collections::HashMap;

use cowrt_abi::host::{BARE_MODULE, WASI_MODULE};

use super::{bytes, load, range, store};

/// WASI's id of the clock that `cowrt_host.now` reads.
pub const MONOTONIC: u64 = 1;

const SUBSCRIPTION_BYTES: u64 = 48;
const EVENT_BYTES: u64 = 32;

/// One parameter, or two: an address and a length. Those that a list leaves out are numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Number,
    /// Where the call puts this many bytes. The first of these is the call's *count*.
    Out(u64),
    /// Bytes that it reads, and vectors of them.
    Text,
    Gather,
    /// A buffer that it fills; one that it fills up to its count; and vectors of those.
    Fill,
    Counted,
    Scatter,
    /// A buffer that gets as many bytes as the result says, if it has room.
    IfRoom,
    /// The subscriptions, the events and their number.
    Poll,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Plain,
    Exit,
    /// WASI's `clock_time_get`, and `cowrt_host.now`.
    Clock,
    Now,
    /// The bytes that it takes may be the guest's output.
    Write,
    Close,
    Renumber,
    /// It gives the size of the arguments (0) or of the environment (1), or their strings.
    Sizes(usize),
    Strings(usize),
}

#[derive(Clone, Copy)]
pub struct SystemCall {
    pub role: Role,
    parts: &'static [Part],
    /// Whether its result is an error number, with which it has no outputs.
    has_errno: bool,
}

impl SystemCall {
    pub fn find(module: &str, name: &str) -> Option<Self> {
        use Part::{Counted, Fill, Gather, IfRoom, Number as N, Out, Poll, Scatter, Text};
        let (role, parts): (_, &[_]) = match (module, name) {
            (BARE_MODULE, "exit") | (WASI_MODULE, "proc_exit") => (Role::Exit, &[]),
            (BARE_MODULE, "now") => (Role::Now, &[]),
            (BARE_MODULE, "write") => (Role::Write, &[N, Text]),
            (BARE_MODULE, "settings") => (Role::Plain, &[IfRoom]),
            (WASI_MODULE, "clock_time_get") => (Role::Clock, &[N, N, Out(8)]),
            (WASI_MODULE, "fd_write") => (Role::Write, &[N, Gather, Out(4)]),
            (WASI_MODULE, "fd_close") => (Role::Close, &[]),
            (WASI_MODULE, "fd_renumber") => (Role::Renumber, &[]),
            (WASI_MODULE, "args_sizes_get") => (Role::Sizes(0), &[Out(4), Out(4)]),
            (WASI_MODULE, "environ_sizes_get") => (Role::Sizes(1), &[Out(4), Out(4)]),
            (WASI_MODULE, "args_get") => (Role::Strings(0), &[Out(0), Out(0)]),
            (WASI_MODULE, "environ_get") => (Role::Strings(1), &[Out(0), Out(0)]),
            (WASI_MODULE, name) => (
                Role::Plain,
                match name {
                    "clock_res_get" | "fd_prestat_get" | "fd_tell" => &[N, Out(8)],
                    "fd_fdstat_get" => &[N, Out(24)],
                    "fd_filestat_get" => &[N, Out(64)],
                    "fd_pread" => &[N, Scatter, N, Out(4)],
                    "fd_prestat_dir_name" => &[N, Fill],
                    "fd_pwrite" | "sock_send" => &[N, Gather, N, Out(4)],
                    "fd_read" => &[N, Scatter, Out(4)],
                    "fd_readdir" => &[N, Counted, N, Out(4)],
                    "fd_seek" => &[N, N, N, Out(8)],
                    "path_create_directory" | "path_remove_directory" => &[N, Text],
                    "path_filestat_get" => &[N, N, Text, Out(64)],
                    "path_filestat_set_times" => &[N, N, Text],
                    "path_link" => &[N, N, Text, N, Text],
                    "path_open" => &[N, N, Text, N, N, N, N, Out(4)],
                    "path_readlink" => &[N, Text, Counted, Out(4)],
                    "path_rename" => &[N, Text, N, Text],
                    "path_symlink" => &[Text, N, Text],
                    "path_unlink_file" => &[N, Text],
                    "poll_oneoff" => &[Poll, Out(4)],
                    "random_get" => &[Fill],
                    "sock_accept" => &[N, N, Out(4)],
                    "sock_recv" => &[N, Scatter, N, Out(4), Out(2)],
                    _ => &[],
                },
            ),
            _ => return None,
        };
        Some(Self { role, parts, has_errno: module == WASI_MODULE })
    }

    /// Each part with its arguments. It stops at one that the module has given too few.
    fn split(self, mut arguments: &[u64]) -> impl Iterator<Item = (Part, &[u64])> {
        let parts = self.parts.iter().copied().chain(std::iter::repeat(Part::Number));
        parts.map_while(move |part| {
            let count = match part {
                Part::Number | Part::Out(_) => 1,
                Part::Poll => 3,
                _ => 2,
            };
            Some((part, arguments.split_off(..count)?))
        })
    }

    pub fn has_succeeded(self, result: u64) -> bool {
        !self.has_errno || result == 0
    }

    /// Numbers as they are, the lengths of buffers, and the lengths and checksums of what is read.
    pub fn inputs(self, memory: &[u8], arguments: &[u64]) -> Vec<u64> {
        let mut inputs = Vec::new();
        for (part, own) in self.split(arguments) {
            let length = || pieces(memory, part, own).map(|(_, length)| length).sum();
            let mut checksum = crc32fast::Hasher::new();
            match part {
                Part::Out(_) => {}
                Part::Number => inputs.push(own[0]),
                Part::Fill | Part::Counted | Part::Scatter | Part::IfRoom => inputs.push(length()),
                Part::Text | Part::Gather => {
                    for (start, length) in pieces(memory, part, own) {
                        checksum.update(bytes(memory, start, length));
                    }
                    inputs.extend([length(), checksum.finalize().into()]);
                }
                Part::Poll => {
                    for each in subscriptions(memory, own) {
                        // The type, the clock or descriptor, and a clock's timeout and flags.
                        let fields = [8..9, 16..20, 24..32, 40..42];
                        let count = if each[8] == 0 { 4 } else { 2 };
                        fields.into_iter().take(count).for_each(|at| checksum.update(&each[at]));
                    }
                    inputs.extend([own[2], checksum.finalize().into()]);
                }
            }
        }
        inputs
    }

    /// The inputs, for a person to read.
    pub fn describe(self, inputs: &[u64]) -> String {
        let (mut inputs, mut texts) = (inputs.iter(), Vec::new());
        let parts = self.parts.iter().chain(std::iter::repeat(&Part::Number));
        for part in parts.filter(|part| !matches!(part, Part::Out(_))) {
            let Some(first) = inputs.next() else { break };
            let unit = if *part == Part::Poll { "subscriptions" } else { "bytes" };
            texts.push(match part {
                Part::Number => first.to_string(),
                Part::Text | Part::Gather | Part::Poll => {
                    format!("{first} {unit} with checksum {:08x}", inputs.next().unwrap_or(&0))
                }
                _ => format!("room for {first} bytes"),
            });
        }
        texts.join(", ")
    }

    /// The bytes that a write has taken.
    pub fn taken<'a>(self, memory: &'a [u8], arguments: &[u64]) -> Vec<&'a [u8]> {
        let data = self.split(arguments).filter(|(part, _)| *part != Part::Number).take(1);
        let all = data.flat_map(|(part, own)| pieces(memory, part, own));
        let taken = first_bytes(all, self.count(memory, arguments));
        taken.map(|(start, length)| bytes(memory, start, length)).collect()
    }

    fn count(self, memory: &[u8], arguments: &[u64]) -> u64 {
        let first = self.split(arguments).find(|(part, _)| matches!(part, Part::Out(_)));
        first.map_or(u64::MAX, |(_, own)| load(memory, own[0], 4))
    }

    /// Where the outputs of a fixed size are.
    fn fixed(self, arguments: &[u64]) -> impl Iterator<Item = (u64, u64)> {
        self.split(arguments).filter_map(|(part, own)| match part {
            Part::Out(length) => Some((own[0], length)),
            _ => None,
        })
    }

    /// Where the others are, once those are in memory.
    fn varying(self, memory: &[u8], arguments: &[u64], result: u64) -> Vec<(u64, u64)> {
        let count = self.count(memory, arguments);
        let ranges = self.split(arguments).flat_map(|(part, own)| match part {
            Part::Fill => vec![(own[0], own[1])],
            Part::Counted | Part::Scatter => {
                first_bytes(pieces(memory, part, own), count).collect()
            }
            Part::IfRoom if result <= own[1] => vec![(own[0], result)],
            Part::Poll => vec![(own[1], count * EVENT_BYTES)],
            _ => Vec::new(),
        });
        ranges.collect()
    }

    /// What each subscription of a poll is called. That is often an address, so a recorded event
    /// has the subscription's index instead.
    pub fn userdata(self, memory: &[u8], arguments: &[u64]) -> Vec<u64> {
        let polls = self.split(arguments).filter(|(part, _)| *part == Part::Poll);
        polls.flat_map(|(_, own)| subscriptions(memory, own)).map(|each| load(each, 0, 8)).collect()
    }

    /// The outputs of a call that has succeeded, but for [strings](Role::Strings).
    pub fn outputs(
        self,
        memory: &[u8],
        arguments: &[u64],
        result: u64,
        userdata: &[u64],
    ) -> Vec<u8> {
        let mut outputs = Vec::new();
        for (start, length) in self.fixed(arguments).chain(self.varying(memory, arguments, result))
        {
            outputs.extend_from_slice(bytes(memory, start, length));
        }
        if !userdata.is_empty() {
            let indices: HashMap<_, _> = userdata.iter().copied().zip(0..).collect();
            rename_events(&mut outputs, |name| indices.get(&name).copied());
        }
        outputs
    }

    /// Writes outputs as the call did. Fails if they do not fit its arguments.
    pub fn restore(
        self,
        memory: &mut [u8],
        arguments: &[u64],
        result: u64,
        mut outputs: Vec<u8>,
    ) -> Option<()> {
        if let (Role::Strings(_), &[pointers, start]) = (self.role, arguments) {
            let mut address = start;
            for (string, index) in outputs.split_inclusive(|&byte| byte == 0).zip(0..) {
                store(memory, pointers + 4 * index, &(address as u32).to_le_bytes())?;
                address += string.len() as u64;
            }
            return store(memory, start, &outputs);
        }
        let userdata = self.userdata(memory, arguments);
        if !userdata.is_empty() {
            rename_events(&mut outputs, |index| userdata.get(index as usize).copied());
        }
        let mut rest = &outputs[..];
        let mut put = |memory: &mut [u8], (start, length)| {
            store(memory, start, rest.split_off(..range(memory, start, length)?.len())?)
        };
        self.fixed(arguments).try_for_each(|place| put(memory, place))?;
        let varying = self.varying(memory, arguments, result);
        varying.into_iter().try_for_each(|place| put(memory, place))?;
        rest.is_empty().then_some(())
    }
}

/// The addresses and lengths of a buffer, or of vectors.
fn pieces(memory: &[u8], part: Part, own: &[u64]) -> impl Iterator<Item = (u64, u64)> {
    let is_list = matches!(part, Part::Gather | Part::Scatter);
    let vectors = if is_list { bytes(memory, own[0], own[1].saturating_mul(8)) } else { &[] };
    let vectors = vectors.chunks(8).map(|vector| (load(vector, 0, 4), load(vector, 4, 4)));
    vectors.chain((!is_list).then(|| (own[0], own[1])))
}

/// The pieces, cut to `count` bytes in all.
fn first_bytes(
    pieces: impl Iterator<Item = (u64, u64)>,
    count: u64,
) -> impl Iterator<Item = (u64, u64)> {
    let cut = pieces.scan(count, |left, (start, length)| {
        let length = length.min(*left);
        *left -= length;
        Some((start, length))
    });
    cut.filter(|&(_, length)| length != 0)
}

fn subscriptions<'a>(memory: &'a [u8], own: &[u64]) -> std::slice::Chunks<'a, u8> {
    bytes(memory, own[0], own[2].saturating_mul(SUBSCRIPTION_BYTES))
        .chunks(SUBSCRIPTION_BYTES as usize)
}

/// Replaces the userdata in a poll's outputs, which are its count and its events.
fn rename_events(outputs: &mut [u8], rename: impl Fn(u64) -> Option<u64>) {
    let events = outputs.get_mut(4..).unwrap_or_default();
    for event in events.chunks_exact_mut(EVENT_BYTES as usize) {
        store(event, 0, &rename(load(event, 0, 8)).unwrap_or(u64::MAX).to_le_bytes());
    }
}
