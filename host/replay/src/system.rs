//! Reads and restores a system call's data, as [`cowrt_abi::system`] describes it.
//!
//! A call's *inputs* are numbers that a replay compares. Its *outputs* are the bytes that it wrote,
//! which a replay writes where its own guest asks. Neither contains an address.

use std::borrow::Cow;
use std::collections::HashMap;

use cowrt_abi::host::WASI_MODULE;
use cowrt_abi::system::{self, EVENT_BYTES, Part, Role, SUBSCRIPTION_BYTES, VECTOR_BYTES};

use crate::Memory;
use crate::memory::little_endian;

#[derive(Clone, Copy)]
pub struct SystemCall {
    pub role: Role,
    parts: &'static [Part],
    /// Whether its result is an error number, with which it has no outputs.
    has_errno: bool,
}

impl SystemCall {
    /// `name` has the form `module.name`.
    pub fn find(name: &str) -> Option<Self> {
        let (module, name) = name.split_once('.')?;
        let (role, parts) = system::find(module, name)?;
        Some(Self { role, parts, has_errno: module == WASI_MODULE })
    }

    /// Each part with its arguments. It stops at one that the module has given too few.
    fn split(self, mut arguments: &[u64]) -> impl Iterator<Item = (Part, &[u64])> {
        let parts = self.parts.iter().copied().chain(std::iter::repeat(Part::Number));
        parts.map_while(move |part| Some((part, arguments.split_off(..part.arity())?)))
    }

    pub fn has_succeeded(self, result: u64) -> bool {
        !self.has_errno || result == 0
    }

    /// Numbers as they are, the lengths of buffers, and the lengths and checksums of what is read.
    pub fn inputs(self, memory: &dyn Memory, arguments: &[u64]) -> Vec<u64> {
        let mut inputs = Vec::new();
        for (part, own) in self.split(arguments) {
            let length = || pieces(memory, part, own).iter().map(|(_, length)| length).sum();
            let mut checksum = crc32fast::Hasher::new();
            match part {
                Part::Out(_) => {}
                Part::Number => inputs.push(own[0]),
                Part::Fill | Part::Counted | Part::Scatter | Part::IfRoom => inputs.push(length()),
                Part::Text | Part::Gather => {
                    for (start, length) in pieces(memory, part, own) {
                        checksum.update(&memory.bytes(start, length));
                    }
                    inputs.extend([length(), checksum.finalize().into()]);
                }
                Part::Poll => {
                    for each in subscriptions(memory, own).chunks(SUBSCRIPTION_BYTES as usize) {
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
    pub fn taken(self, memory: &dyn Memory, arguments: &[u64]) -> Vec<u8> {
        let data = self.split(arguments).filter(|(part, _)| *part != Part::Number).take(1);
        let all = data.flat_map(|(part, own)| pieces(memory, part, own));
        gather(memory, first_bytes(all, self.count(memory, arguments)))
    }

    fn count(self, memory: &dyn Memory, arguments: &[u64]) -> u64 {
        self.fixed(arguments).next().map_or(u64::MAX, |(start, _)| memory.load_u32(start).into())
    }

    /// Where the outputs of a fixed size are.
    fn fixed(self, arguments: &[u64]) -> impl Iterator<Item = (u64, u64)> {
        self.split(arguments).filter_map(|(part, own)| match part {
            Part::Out(length) => Some((own[0], length)),
            _ => None,
        })
    }

    /// Where the others are, once those are in memory.
    fn varying(self, memory: &dyn Memory, arguments: &[u64], result: u64) -> Vec<(u64, u64)> {
        let count = self.count(memory, arguments);
        let ranges = self.split(arguments).flat_map(|(part, own)| match part {
            Part::Fill => vec![(own[0], own[1])],
            Part::Counted | Part::Scatter => {
                first_bytes(pieces(memory, part, own).into_iter(), count).collect()
            }
            Part::IfRoom if result <= own[1] => vec![(own[0], result)],
            Part::Poll => vec![(own[1], count * EVENT_BYTES)],
            _ => Vec::new(),
        });
        ranges.collect()
    }

    /// What each subscription of a poll is called. That is often an address, so a recorded event
    /// has the subscription's index instead.
    pub fn userdata(self, memory: &dyn Memory, arguments: &[u64]) -> Vec<u64> {
        let Some((Part::Poll, own)) = self.split(arguments).next() else { return Vec::new() };
        let all = subscriptions(memory, own);
        all.chunks(SUBSCRIPTION_BYTES as usize).map(|each| little_endian(&each[..8])).collect()
    }

    /// The outputs of a call that has succeeded, but for [strings](Role::Strings).
    pub fn outputs(
        self,
        memory: &dyn Memory,
        arguments: &[u64],
        result: u64,
        userdata: &[u64],
    ) -> Vec<u8> {
        let ranges = self.fixed(arguments).chain(self.varying(memory, arguments, result));
        let mut outputs = gather(memory, ranges);
        if !userdata.is_empty() {
            let indices: HashMap<_, _> = userdata.iter().copied().zip(0..).collect();
            rename_events(&mut outputs, |name| indices.get(&name).copied());
        }
        outputs
    }

    /// Writes outputs as the call did. Fails if they do not fit its arguments.
    pub fn restore(
        self,
        memory: &mut dyn Memory,
        arguments: &[u64],
        result: u64,
        mut outputs: Vec<u8>,
    ) -> Option<()> {
        if let (Role::Strings(_), &[pointers, start]) = (self.role, arguments) {
            let mut address = start;
            for (string, index) in outputs.split_inclusive(|&byte| byte == 0).zip(0..) {
                memory.store(pointers + 4 * index, &(address as u32).to_le_bytes())?;
                address += string.len() as u64;
            }
            return memory.store(start, &outputs);
        }
        let userdata = self.userdata(memory, arguments);
        if !userdata.is_empty() {
            rename_events(&mut outputs, |index| {
                userdata.get(usize::try_from(index).ok()?).copied()
            });
        }
        let mut rest = &outputs[..];
        let mut put = |memory: &mut dyn Memory, (start, length)| {
            memory.store(start, rest.split_off(..usize::try_from(length).ok()?)?)
        };
        self.fixed(arguments).try_for_each(|place| put(memory, place))?;
        let varying = self.varying(memory, arguments, result);
        varying.into_iter().try_for_each(|place| put(memory, place))?;
        rest.is_empty().then_some(())
    }
}

/// The addresses and lengths of a buffer, or of vectors.
fn pieces(memory: &dyn Memory, part: Part, own: &[u64]) -> Vec<(u64, u64)> {
    if !matches!(part, Part::Gather | Part::Scatter) {
        return vec![(own[0], own[1])];
    }
    let vectors = memory.bytes(own[0], own[1].saturating_mul(VECTOR_BYTES));
    let vectors = vectors.chunks(VECTOR_BYTES as usize);
    vectors.map(|vector| (little_endian(&vector[..4]), little_endian(&vector[4..]))).collect()
}

/// The bytes of all the ranges.
fn gather(memory: &dyn Memory, ranges: impl Iterator<Item = (u64, u64)>) -> Vec<u8> {
    let mut all = Vec::new();
    ranges.for_each(|(start, length)| all.extend_from_slice(&memory.bytes(start, length)));
    all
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

fn subscriptions<'a>(memory: &'a dyn Memory, own: &[u64]) -> Cow<'a, [u8]> {
    memory.bytes(own[0], own[2].saturating_mul(SUBSCRIPTION_BYTES))
}

/// Replaces the userdata in a poll's outputs, which are its count and its events.
fn rename_events(outputs: &mut [u8], rename: impl Fn(u64) -> Option<u64>) {
    let events = outputs.get_mut(4..).unwrap_or_default();
    for event in events.chunks_exact_mut(EVENT_BYTES as usize) {
        let renamed = rename(little_endian(&event[..8])).unwrap_or(u64::MAX);
        event[..8].copy_from_slice(&renamed.to_le_bytes());
    }
}
