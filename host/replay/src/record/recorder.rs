//! Turns all that crosses a guest's boundary into events.
//!
//! An event is written once it has happened, so a replay shows nothing that did not. Whatever has an
//! effect outside the guest is flushed at once, and so outlives a kill.

use std::collections::BTreeMap;
use std::io::Write;

use cowrt_abi::host::export;
use cowrt_abi::journal::{mode, origin, request};
use cowrt_abi::recording::end;
use cowrt_abi::system::{MONOTONIC, Role};

use super::output::Output;
use super::writes::Writes;
use crate::RecordingError::Unrecordable;
use crate::format::{Kind, Start};
use crate::journal::{Journal, Search};
use crate::memory::little_endian;
use crate::system::SystemCall;
use crate::{Callee, Clock, Fingerprint, Memory, Result};

/// Writes a recording of one guest.
///
/// The host brackets each call of an export with [`enter`](Self::enter) and
/// [`returned`](Self::returned), and each call of an import with [`begin`](Self::begin) and
/// [`finish`](Self::finish). It stops doing so once the recording [has ended](Self::has_ended), and
/// must end the guest after any error.
pub struct Recorder {
    output: Output,
    search: Search,
    writes: Writes,
    guest_has_control: bool,
    /// The calls of imports that are under way, innermost last.
    imports: Vec<Import>,
    /// The last reading of each clock, by its id.
    clocks: BTreeMap<u64, u64>,
    /// The bytes in the arguments and in the environment.
    sizes: [Option<u64>; 2],
}

/// What is known of a call of an import before it is made.
enum Import {
    NoEvent,
    Host,
    /// Guests read clocks millions of times, so these two allocate nothing.
    Now,
    Clock(SystemCall, [u64; 3]),
    System {
        call: SystemCall,
        arguments: Vec<u64>,
        inputs: Vec<u64>,
        userdata: Vec<u64>,
    },
}

impl Recorder {
    /// Starts a recording of the module `wasm`, whose memory has a limit unless `memory_limit` is 0.
    /// With the `input` that the pass made `wasm` of, the recording holds `wasm`.
    pub fn new(
        out: Box<dyn Write + Send>,
        wasm: &[u8],
        input: Option<Fingerprint>,
        memory_limit: u64,
        clock: Clock,
    ) -> Result<Self> {
        let mut output = Output::new(out, clock)?;
        let start = Start::new(wasm, input, memory_limit).into_event();
        output.emit(start.kind, &start.numbers, &start.bytes)?;
        output.flush()?;
        Ok(Self {
            output,
            search: Search::new(wasm),
            writes: Writes::default(),
            guest_has_control: true,
            imports: Vec::new(),
            clocks: BTreeMap::new(),
            sizes: [None; 2],
        })
    }

    /// Whether the last event has been written, or a write has failed.
    pub fn has_ended(&self) -> bool {
        self.output.has_ended
    }

    /// The host is about to write this range, or with `is_sure` false, to borrow it.
    pub fn touch(&mut self, memory: &dyn Memory, start: u64, length: u64, is_sure: bool) {
        self.writes.touch(memory, start, length, is_sure);
    }

    /// Finds writes that the host did not announce. `before` is a copy of the memory at `start` from
    /// when the guest last ran. A large copy may be given in ascending pieces.
    pub fn compare(&mut self, memory: &dyn Memory, start: u64, before: &[u8]) {
        self.writes.compare(memory, start, before);
    }

    fn leave_guest(&mut self, memory: &dyn Memory) {
        self.guest_has_control = false;
        self.writes.save_port(memory);
    }

    fn leave_host(&mut self, memory: &dyn Memory) -> Result {
        self.guest_has_control = true;
        self.writes.drain(memory, |kind, numbers, bytes| self.output.emit(kind, numbers, bytes))
    }

    /// The host is about to call an export.
    pub fn enter(&mut self, memory: &mut dyn Memory, export: &Callee, arguments: &[u64]) -> Result {
        let name = &export.name;
        if self.guest_has_control && !self.imports.is_empty() {
            let cause = format!("a system call that calls {name} cannot be recorded");
            return Err(Unrecordable(cause));
        }
        self.search.journal(memory, mode::EXACT)?;
        self.leave_host(memory)?;
        if export.is_tool() {
            return Ok(());
        }
        self.output.emit_named(Kind::Enter, name, arguments, &[])
    }

    /// The export has come back.
    pub fn returned(&mut self, memory: &dyn Memory, export: &Callee, results: &[u64]) -> Result {
        if let (export::ATTACH, &[address]) = (&*export.name, results) {
            self.writes.set_port(address);
        }
        self.leave_guest(memory);
        if export.is_tool() {
            return Ok(());
        }
        let results = if self.writes.is_call_pending() { &[] } else { results };
        self.output.emit(Kind::Return, results, &[])
    }

    /// The guest has called an import, which has not run yet.
    pub fn begin(&mut self, memory: &mut dyn Memory, import: &Callee, arguments: &[u64]) -> Result {
        let begun = self.inspect(memory, import, arguments)?;
        self.imports.push(begun);
        Ok(())
    }

    fn inspect(
        &mut self,
        memory: &mut dyn Memory,
        import: &Callee,
        arguments: &[u64],
    ) -> Result<Import> {
        if import.system.is_some_and(|call| call.role == Role::Exit) {
            self.end(end::EXIT, arguments.first().copied().unwrap_or(0), "")?;
            return Ok(Import::NoEvent);
        }
        if let Some(journal) = self.search.journal(memory, mode::EXACT)? {
            match journal.origin(memory, &import.name)? {
                origin::ASIDE => return Ok(Import::NoEvent),
                origin::REQUEST => return self.serve(memory, journal).map(|()| Import::NoEvent),
                _ => {}
            }
        }
        self.check_control(import)?;
        let Some(call) = import.system else {
            self.leave_guest(memory);
            self.output.emit_named(Kind::Import, &import.name, arguments, &[])?;
            return Ok(Import::Host);
        };
        Ok(match (call.role, arguments.try_into()) {
            (Role::Now, _) => Import::Now,
            (Role::Clock, Ok(arguments)) => Import::Clock(call, arguments),
            _ => Import::System {
                call,
                arguments: arguments.into(),
                inputs: call.inputs(memory, arguments),
                userdata: call.userdata(memory, arguments),
            },
        })
    }

    #[inline]
    fn check_control(&self, import: &Callee) -> Result {
        if self.guest_has_control {
            return Ok(());
        }
        let (name, how) = (&import.name, "the host called the guest through a table");
        Err(Unrecordable(format!("{how}, which cannot be recorded; it reached {name}")))
    }

    fn serve(&mut self, memory: &mut dyn Memory, journal: Journal) -> Result {
        let asked = journal.request(memory);
        if let request::VALUE | request::PACE | request::MARK = asked.numbers[0] as u32 {
            let bytes = memory.bytes(asked.start, asked.length);
            return self.output.emit(Kind::Note, &asked.numbers, &bytes);
        }
        journal.answer(memory, 0);
        Ok(())
    }

    /// The innermost import is about to return these results.
    pub fn finish(&mut self, memory: &dyn Memory, import: &Callee, results: &[u64]) -> Result {
        let result = results.first().copied().unwrap_or(0);
        let (inputs, outputs) = match self.imports.pop() {
            None | Some(Import::NoEvent) => return Ok(()),
            Some(Import::Host) => {
                self.leave_host(memory)?;
                self.output.emit(Kind::Result, results, &[])?;
                return self.output.flush();
            }
            Some(Import::Now) => return self.clock(MONOTONIC, result),
            Some(Import::Clock(call, [id, _, out])) if call.has_succeeded(result) => {
                return self.clock(id, memory.load_u64(out));
            }
            Some(Import::Clock(call, arguments)) => (call.inputs(memory, &arguments), Vec::new()),
            Some(Import::System { call, arguments, inputs, userdata }) => {
                let outputs = match (call.role, &arguments[..]) {
                    _ if !call.has_succeeded(result) => Vec::new(),
                    (Role::Strings(which), &[_, start]) => {
                        let unknown = || format!("{} was called before its sizes", import.name);
                        let size = self.sizes[which].ok_or_else(|| Unrecordable(unknown()))?;
                        memory.bytes(start, size).into()
                    }
                    _ => call.outputs(memory, &arguments, result, &userdata),
                };
                if let Role::Sizes(which) = call.role {
                    self.sizes[which] = Some(little_endian(outputs.get(4..8).unwrap_or_default()));
                }
                (inputs, outputs)
            }
        };
        let numbers = [&[result], &inputs[..]].concat();
        self.output.emit_named(Kind::System, &import.name, &numbers, &outputs)?;
        self.output.flush()
    }

    /// Where the guest keeps the [`origin`] of the imports that it calls. Without one, all calls
    /// are the program's.
    pub fn origin_address(&mut self, memory: &mut dyn Memory) -> Result<Option<u64>> {
        Ok(self.search.journal(memory, mode::EXACT)?.map(Journal::origin_address))
    }

    /// Replaces [`begin`](Self::begin) and [`finish`](Self::finish) for a clock that the program
    /// has read successfully. It suits a host for which access to memory is slow.
    pub fn read_clock(&mut self, import: &Callee, id: u64, now: u64) -> Result {
        self.check_control(import)?;
        self.clock(id, now)
    }

    fn clock(&mut self, id: u64, now: u64) -> Result {
        let last = std::mem::replace(self.clocks.entry(id).or_default(), now);
        self.output.emit(Kind::Clock, &[id, now.wrapping_sub(last)], &[])
    }

    /// Writes the last event, unless the recording has ended. `how` is an [`end`].
    pub fn end(&mut self, how: u64, status: u64, message: &str) -> Result {
        if std::mem::replace(&mut self.output.has_ended, true) {
            return Ok(());
        }
        self.output.emit(Kind::End, &[how, status], message.as_bytes())?;
        self.output.flush()
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        // Without this event the recording is only cut short.
        _ = self.end(end::CLOSED, 0, "");
    }
}
