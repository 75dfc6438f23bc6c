//! The system as a replayed guest has it: every answer comes from the recording, and the only effect
//! is on standard output and error.

use std::collections::BTreeMap;
use std::io::Write;

use cowrt_abi::system::{MONOTONIC, Role};

use super::describe::describe;
use super::script::Script;
use crate::format::Kind;
use crate::system::SystemCall;
use crate::{Clock, Memory, RecordingError, Result};

pub struct World {
    /// Standard output and error, and the descriptors that they now have.
    outputs: [Box<dyn Write + Send>; 2],
    streams: [Option<u64>; 2],
    /// The last reading of each recorded clock, by its id.
    clocks: BTreeMap<u64, u64>,
    /// The runtime's diagnostics get the real time.
    real_clock: Clock,
}

impl World {
    pub fn new(outputs: [Box<dyn Write + Send>; 2], real_clock: Clock) -> Self {
        let streams = [Some(1), Some(2)];
        Self { outputs, streams, clocks: BTreeMap::new(), real_clock }
    }

    /// Answers a system call, and gives its result.
    pub fn answer(
        &mut self,
        script: &mut Script,
        memory: &mut dyn Memory,
        (name, call): (&str, SystemCall),
        arguments: &[u64],
    ) -> Result<u64> {
        let next = script.peek()?;
        let clock = match (call.role, arguments) {
            (Role::Now, _) => Some((MONOTONIC, None)),
            (Role::Clock, &[id, _, out]) => Some((id, Some(out))),
            _ => None,
        };
        if let Some((id, out)) =
            clock.filter(|_| next.kind != Kind::System || script.name(next) != name)
        {
            if next.kind != Kind::Clock || next.numbers[0] != id {
                return Err(script.diverged(describe(Kind::Clock, "", &[id], &[])));
            }
            let passed = script.take()?.numbers[1];
            let now = self.clocks.entry(id).or_default();
            *now = now.wrapping_add(passed);
            let Some(out) = out else { return Ok(*now) };
            memory.store(out, &now.to_le_bytes());
            return Ok(0);
        }
        let numbers = [vec![0], call.inputs(memory, arguments)].concat();
        if next.kind != Kind::System
            || script.name(next) != name
            || next.numbers[2..] != numbers[1..]
        {
            return Err(script.diverged(describe(Kind::System, name, &numbers, &[])));
        }
        let result = next.numbers[1];
        if call.has_succeeded(result) {
            call.restore(memory, arguments, result, next.bytes.clone()).ok_or_else(|| {
                script.diverged("the same, but with no room in memory for what it gave".into())
            })?;
            self.follow_streams(memory, call, arguments)?;
        }
        script.take()?;
        Ok(result)
    }

    /// Repeats a write to standard output or error, wherever the guest has moved those.
    fn follow_streams(
        &mut self,
        memory: &dyn Memory,
        call: SystemCall,
        arguments: &[u64],
    ) -> Result {
        for stream in 0..self.streams.len() {
            let is = |fd| self.streams[stream] == Some(fd);
            match (call.role, arguments) {
                (Role::Write, &[fd, ..]) if is(fd) => {
                    self.print(stream, &call.taken(memory, arguments))?;
                }
                (Role::Renumber, &[from, to]) if is(from) => self.streams[stream] = Some(to),
                (Role::Renumber, &[_, fd]) | (Role::Close, &[fd]) if is(fd) => {
                    self.streams[stream] = None;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Carries out a call of the runtime's diagnostics, which read the clock and write.
    pub fn run_diagnostic(
        &mut self,
        memory: &mut dyn Memory,
        call: SystemCall,
        arguments: &[u64],
    ) -> Result<u64> {
        let now = (self.real_clock)().as_nanos() as u64;
        match (call.role, arguments) {
            (Role::Now, _) => return Ok(now),
            (Role::Clock, &[_, _, out]) => _ = memory.store(out, &now.to_le_bytes()),
            (Role::Write, _) => {
                if let (&[_, _, _, out], &[_, length, _]) =
                    (arguments, &call.inputs(memory, arguments)[..])
                {
                    memory.store(out, &(length as u32).to_le_bytes());
                }
                self.print(1, &call.taken(memory, arguments))?;
            }
            _ => {}
        }
        Ok(0)
    }

    fn print(&mut self, stream: usize, bytes: &[u8]) -> Result {
        let out = &mut self.outputs[stream];
        out.write_all(bytes).and_then(|()| out.flush()).map_err(RecordingError::Output)
    }
}
