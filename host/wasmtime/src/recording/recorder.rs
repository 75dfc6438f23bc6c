//! Turns all that crosses a guest's boundary into events.
//!
//! An event is written once it has happened, so a replay shows nothing that did not. Whatever has an
//! effect outside the guest is handed to the system at once, and so outlives a kill.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::time::{Duration, Instant};

use cowrt_abi::host::{Port, export};
use cowrt_abi::journal::{mode, origin, request};

use super::format::{Kind, Start, Writer, end};
use super::hooks::Callee;
use super::journal::{Journal, Search};
use super::system::{MONOTONIC, Role, SystemCall};
use super::{bytes, changes, load};
use crate::RecordingError::{self, Unrecordable};

/// How long events without an effect may wait for the next, which bounds what a kill loses.
const LONGEST_DELAY: Duration = Duration::from_millis(10);

/// The fields of the port, which its message follows.
const PORT_BYTES: usize = std::mem::offset_of!(Port, message);

pub struct Recorder {
    writer: Writer<Box<dyn Write + Send>>,
    flushed_at: Instant,
    has_ended: bool,
    /// Why the guest cannot be recorded any further. It is told again, in case an import ignores it.
    pub(super) refusal: Option<String>,
    search: Search,
    /// The port's address, and its fields as the guest last had them.
    port: Option<(u64, [u8; PORT_BYTES])>,
    /// By address and length, the memory that the host has had since the guest last ran. Of what it
    /// may only have read, there is a copy.
    touched: BTreeMap<(u64, u64), Option<Vec<u8>>>,
    guest_has_control: bool,
    /// For each import that is under way, whether it is *foreign*: free to write memory unseen.
    imports: Vec<bool>,
    /// While the innermost is, all of memory as the guest last had it.
    copy: Vec<u8>,
    /// The last reading of each.
    clocks: HashMap<u64, u64>,
    /// The bytes in the arguments and in the environment.
    sizes: [Option<u64>; 2],
    /// By the address of their functions.
    pub(super) exports: HashMap<usize, std::sync::Arc<Callee>>,
}

/// What is known of a call of an import before it is made.
pub enum Begun {
    NoEvent,
    Plain,
    System { call: SystemCall, inputs: Vec<u64>, userdata: Vec<u64> },
}

type Outcome<T = ()> = Result<T, RecordingError>;

impl Recorder {
    pub fn new(out: Box<dyn Write + Send>, wasm: &[u8], start: Start) -> Outcome<Self> {
        let mut recorder = Self {
            writer: Writer::new(out).map_err(RecordingError::Write)?,
            flushed_at: Instant::now(),
            has_ended: false,
            refusal: None,
            search: Search::new(wasm),
            port: None,
            touched: BTreeMap::new(),
            guest_has_control: true,
            imports: Vec::new(),
            copy: Vec::new(),
            clocks: HashMap::new(),
            sizes: [None; 2],
            exports: HashMap::new(),
        };
        let start = start.into_event();
        recorder.emit(start.kind, &start.numbers, &start.bytes)?;
        recorder.flush()?;
        Ok(recorder)
    }

    fn emit(&mut self, kind: Kind, numbers: &[u64], bytes: &[u8]) -> Outcome {
        let written = self.writer.write(kind, numbers, bytes);
        self.check(written)?;
        if self.flushed_at.elapsed() > LONGEST_DELAY { self.flush() } else { Ok(()) }
    }

    fn emit_named(&mut self, kind: Kind, name: &str, rest: &[u64], bytes: &[u8]) -> Outcome {
        let written = self.writer.write_named(kind, name, rest, bytes);
        self.check(written)
    }

    fn flush(&mut self) -> Outcome {
        self.flushed_at = Instant::now();
        let written = self.writer.flush();
        self.check(written)
    }

    /// Nothing may follow a write that has failed, so that the file is cut and not damaged.
    fn check(&mut self, written: std::io::Result<()>) -> Outcome {
        self.has_ended |= written.is_err();
        written.map_err(RecordingError::Write)
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// The host is about to write this memory, or with `is_sure` false, to borrow it.
    pub fn touch(&mut self, memory: &[u8], start: u64, length: u64, is_sure: bool) {
        let place = self.touched.entry((start, length));
        let copy = place.or_insert_with(|| (!is_sure).then(|| bytes(memory, start, length).into()));
        copy.take_if(|_| is_sure);
    }

    pub fn is_in_foreign_import(&self) -> bool {
        self.imports.last() == Some(&true)
    }

    /// The import that has just begun is defined through this library.
    #[cold]
    pub fn meet_own_import(&mut self) {
        if self.imports.last_mut().is_some_and(std::mem::take) {
            self.copy = Vec::new();
        }
    }

    /// The host has control.
    fn leave_guest(&mut self, memory: &[u8]) {
        self.guest_has_control = false;
        if self.is_in_foreign_import() {
            memory.clone_into(&mut self.copy);
        }
        if let Some((address, fields)) = &mut self.port
            && let Ok(now) = bytes(memory, *address, PORT_BYTES as u64).try_into()
        {
            *fields = now;
        }
    }

    /// The guest is about to have control: records what the host has written.
    fn leave_host(&mut self, memory: &[u8]) -> Outcome {
        self.guest_has_control = true;
        if self.is_in_foreign_import() {
            if memory.len() != self.copy.len() {
                return Err(Unrecordable("an import that grows memory cannot be recorded".into()));
            }
            for range in changes::between(&self.copy, memory) {
                self.emit(Kind::Write, &[range.start as u64], &memory[range])?;
            }
        }
        for ((start, length), before) in std::mem::take(&mut self.touched) {
            let now = bytes(memory, start, length);
            if !now.is_empty() && before.as_deref() != Some(now) {
                self.emit(Kind::Write, &[start], now)?;
            }
        }
        let Some((address, before)) = self.port else { return Ok(()) };
        for offset in (0..PORT_BYTES as u64).step_by(4) {
            let now = load(memory, address + offset, 4);
            if now != load(&before, offset, 4) {
                self.emit(Kind::Port, &[offset, now], &[])?;
            }
        }
        Ok(())
    }

    pub fn enter(&mut self, memory: &mut [u8], export: &Callee, arguments: &[u64]) -> Outcome {
        if self.guest_has_control && !self.imports.is_empty() {
            let name = &export.name;
            return Err(Unrecordable(format!(
                "a system call that calls {name} cannot be recorded"
            )));
        }
        self.search.journal(memory, mode::EXACT)?;
        self.leave_host(memory)?;
        self.emit_named(Kind::Enter, &export.name, arguments, &[])
    }

    pub fn returned(&mut self, memory: &[u8], export: &Callee, results: &[u64]) -> Outcome {
        if let (export::ATTACH, &[address]) = (&*export.name, results) {
            self.port = Some((address, [0; _]));
        }
        self.leave_guest(memory);
        let state = std::mem::offset_of!(Port, state) as u64;
        let is_pending = self.port.is_some_and(|(_, fields)| load(&fields, state, 4) != 0);
        self.emit(Kind::Return, if is_pending { &[] } else { results }, &[])
    }

    pub fn begin(
        &mut self,
        memory: &mut [u8],
        (import, arguments): (&Callee, &[u64]),
        is_foreign: bool,
    ) -> Outcome<Begun> {
        self.imports.push(is_foreign);
        if import.system.is_some_and(|call| call.role == Role::Exit) {
            self.end(end::EXIT, arguments.first().copied().unwrap_or(0), "")?;
            return Ok(Begun::NoEvent);
        }
        if let Some(journal) = self.search.journal(memory, mode::EXACT)? {
            match journal.origin(memory, &import.name)? {
                origin::ASIDE => return Ok(Begun::NoEvent),
                origin::REQUEST => return self.serve(memory, journal).map(|()| Begun::NoEvent),
                _ => {}
            }
        }
        if !self.guest_has_control {
            let (name, how) = (&import.name, "the host called the guest through a table");
            return Err(Unrecordable(format!(
                "{how}, which cannot be recorded; it reached {name}"
            )));
        }
        let Some(call) = import.system else {
            self.leave_guest(memory);
            self.emit_named(Kind::Import, &import.name, arguments, &[])?;
            return Ok(Begun::Plain);
        };
        let (inputs, userdata) = (call.inputs(memory, arguments), call.userdata(memory, arguments));
        Ok(Begun::System { call, inputs, userdata })
    }

    fn serve(&mut self, memory: &mut [u8], journal: Journal) -> Outcome {
        let asked = journal.request(memory);
        if let request::VALUE | request::PACE | request::MARK = asked.numbers[0] as u32 {
            return self.emit(Kind::Note, &asked.numbers, bytes(memory, asked.start, asked.length));
        }
        journal.answer(memory, 0);
        Ok(())
    }

    /// The import has returned.
    pub fn finish(
        &mut self,
        memory: &[u8],
        (import, arguments): (&Callee, &[u64]),
        begun: Begun,
        results: &[u64],
    ) -> Outcome {
        let result = results.first().copied().unwrap_or(0);
        if let Begun::Plain = begun {
            self.leave_host(memory)?;
        }
        self.imports.pop();
        match begun {
            Begun::NoEvent => return Ok(()),
            Begun::Plain => self.emit(Kind::Result, results, &[])?,
            Begun::System { call, inputs, userdata } => {
                let outputs = match (call.role, arguments) {
                    _ if !call.has_succeeded(result) => Vec::new(),
                    (Role::Now, _) => return self.clock(MONOTONIC, result),
                    (Role::Clock, &[id, _, out]) => return self.clock(id, load(memory, out, 8)),
                    (Role::Strings(which), &[_, start]) => {
                        let unknown = || format!("{} was called before its sizes", import.name);
                        let size = self.sizes[which].ok_or_else(|| Unrecordable(unknown()))?;
                        bytes(memory, start, size).into()
                    }
                    _ => call.outputs(memory, arguments, result, &userdata),
                };
                if let Role::Sizes(which) = call.role {
                    self.sizes[which] = Some(load(&outputs, 4, 4));
                }
                let numbers = [&[result], &inputs[..]].concat();
                self.emit_named(Kind::System, &import.name, &numbers, &outputs)?;
            }
        }
        self.flush()
    }

    fn clock(&mut self, id: u64, now: u64) -> Outcome {
        let last = self.clocks.insert(id, now).unwrap_or(0);
        self.emit(Kind::Clock, &[id, now.wrapping_sub(last)], &[])
    }

    /// Writes the last event, unless there has been one.
    pub fn end(&mut self, how: u64, status: u64, message: &str) -> Outcome {
        if std::mem::replace(&mut self.has_ended, true) {
            return Ok(());
        }
        self.emit(Kind::End, &[how, status], message.as_bytes())?;
        self.flush()
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        // Without this event the recording is only cut short.
        _ = self.end(end::CLOSED, 0, "");
    }
}
