//! Follows a recording: checks what the guest does against the next event, and answers as the host
//! did. It reads one event ahead, so it can stop at a cut and tell the guest of a mark that is due.

use std::collections::HashMap;
use std::time::Instant;

use cowrt_abi::host::export;
use cowrt_abi::journal::{mode, origin, request};

use super::Replay;
use super::addresses::Addresses;
use super::describe::describe;
use crate::RecordingError;
use crate::raw::Number;
use crate::recording::format::{Event, Kind, end};
use crate::recording::hooks::Callee;
use crate::recording::journal::{Journal, Search};
use crate::recording::system::{Role, SystemCall};
use crate::recording::{bytes, store};

type Outcome<T = ()> = Result<T, RecordingError>;

const MONOTONIC: u64 = 1;

pub(crate) struct Player {
    replay: Replay,
    /// None at the cut, and after the end.
    next: Option<Event>,
    /// How many events have been taken, the first aside.
    taken: u64,
    is_other_module: bool,
    /// Whether the guest's addresses and collections may differ from the recorded ones.
    pub is_loose: bool,
    search: Search,
    addresses: Addresses,
    port: u64,
    clocks: HashMap<u64, u64>,
    /// The descriptors that standard output and error now have.
    streams: [Option<u64>; 2],
    started_at: Instant,
    /// Why the guest is being unwound.
    pub failure: Option<RecordingError>,
}

/// What the host did next.
pub enum Step {
    /// It called this export, with these arguments as recorded.
    Enter { name: String, index: u64, arguments: Vec<u64> },
    /// It returned from the import.
    Result(Vec<u64>),
    /// It let go of a guest that had this status.
    End(i32),
}

/// What comes of a call of an import.
pub enum Answer {
    Results(Vec<u64>),
    Exit(i32),
    /// The host has control, in the import with this name's index.
    Host(u64),
}

impl Player {
    pub fn new(mut replay: Replay, wasm: &[u8]) -> Outcome<Self> {
        let is_other_module = !replay.is_of(wasm);
        Ok(Self {
            next: replay.reader.next()?,
            replay,
            taken: 0,
            is_other_module,
            is_loose: is_other_module,
            search: Search::new(wasm),
            addresses: Addresses::default(),
            port: 0,
            clocks: HashMap::new(),
            streams: [Some(1), Some(2)],
            started_at: Instant::now(),
            failure: None,
        })
    }

    /// The limit that the recorded guest's memory had.
    pub fn memory_limit(&self) -> Option<usize> {
        self.replay.start.and_then(|[.., limit]| usize::try_from(limit).ok().filter(|&it| it != 0))
    }

    fn peek(&self) -> Outcome<&Event> {
        self.next.as_ref().ok_or(RecordingError::Cut(self.taken))
    }

    fn take(&mut self) -> Outcome<Event> {
        let event = self.next.take().ok_or(RecordingError::Cut(self.taken))?;
        (self.next, self.taken) = (self.replay.reader.next()?, self.taken + 1);
        Ok(event)
    }

    fn name(&self, event: &Event) -> &str {
        let has_name = matches!(event.kind, Kind::Enter | Kind::Import | Kind::System);
        if has_name { &self.replay.reader.names[event.numbers[0] as usize] } else { "" }
    }

    /// The guest has done this, which is not the next event.
    pub fn diverged(&self, replayed: String) -> RecordingError {
        let Some(next) = &self.next else { return RecordingError::Cut(self.taken) };
        self.differs(self.taken + 1, next, replayed)
    }

    fn differs(&self, event: u64, recorded: &Event, replayed: String) -> RecordingError {
        let name = self.name(recorded);
        let numbers = &recorded.numbers[usize::from(!name.is_empty())..];
        let recorded = describe(recorded.kind, name, numbers, &recorded.bytes);
        RecordingError::Diverged {
            event,
            recorded,
            replayed,
            is_other_module: self.is_other_module,
        }
    }

    fn journal(&mut self, memory: &mut [u8]) -> Outcome<Option<Journal>> {
        self.search.journal(memory, if self.is_loose { mode::LOOSE } else { mode::EXACT })
    }

    /// Comes last before the guest has control. It is not given that if nothing more is known of it.
    pub fn resume(&mut self, memory: &mut [u8]) -> Outcome {
        let is = |event: &Event, class: u32| {
            event.kind == Kind::Note && event.numbers[0] == u64::from(class)
        };
        while self.is_loose && is(self.peek()?, request::PACE) {
            self.take()?;
        }
        let journal = self.journal(memory)?.filter(|_| self.is_loose);
        let next = self.peek()?;
        if let Some(journal) = journal {
            let stamp = is(next, request::MARK).then(|| [1, 2, 3].map(|at| next.numbers[at]));
            journal.set_due(memory, stamp.unwrap_or_default());
        }
        match next.kind == Kind::End && next.numbers[0] >= end::STOPPED {
            true => Err(stopped(next)),
            false => Ok(()),
        }
    }

    /// Does what the host did to memory, up to its next call or return.
    pub fn step(&mut self, memory: &mut [u8], is_in_import: bool) -> Outcome<Step> {
        loop {
            let next = self.peek()?;
            let step = match (next.kind, &next.numbers[..]) {
                (Kind::Write, &[address, ..]) => {
                    let place = if self.is_loose { self.addresses.place(address) } else { address };
                    store(memory, place, &next.bytes).map(|()| None)
                }
                (Kind::Port, &[offset, word, ..]) => {
                    let place = self.port.saturating_add(offset);
                    store(memory, place, &(word as u32).to_le_bytes()).map(|()| None)
                }
                (Kind::Enter, [index, arguments @ ..]) => Some(Some(Step::Enter {
                    name: self.name(next).into(),
                    index: *index,
                    arguments: arguments.into(),
                })),
                (Kind::Result, results) if is_in_import => Some(Some(Step::Result(results.into()))),
                (Kind::End, &[how @ (end::EXIT | end::CLOSED), status, ..]) if !is_in_import => {
                    Some(Some(Step::End(if how == end::EXIT { status as i32 } else { 0 })))
                }
                (Kind::End, _) => return Err(stopped(next)),
                _ => return Err(self.diverged("the guest has left control with its host".into())),
            };
            match step.ok_or_else(|| self.diverged("that is outside memory".into()))? {
                Some(step) => return Ok(step),
                None => _ = self.take()?,
            }
        }
    }

    /// Takes the event of a [`Step`], and gives the values that stand for those in it.
    pub fn pass(
        &mut self,
        callee: (u64, &str),
        types: &[Number],
        values: &[u64],
    ) -> Outcome<Vec<u64>> {
        let (index, name) = callee;
        if types.len() != values.len() {
            return Err(self.diverged(format!("{name} has {} values there", types.len())));
        }
        self.take()?;
        if !self.is_loose {
            return Ok(values.into());
        }
        let addresses = &mut self.addresses;
        Ok(match (name, values) {
            (export::PIN, &[object]) => vec![addresses.address(object)],
            (export::RELEASE | export::UNPIN, &[object]) => {
                let actual = addresses.address(object);
                addresses.end_loan(object, name == export::UNPIN);
                vec![actual]
            }
            (export::POST, &[kind, value]) => vec![kind, addresses.value((index, kind), value, 0)],
            _ if name.starts_with("cowrt.") => values.into(),
            _ => (0..values.len())
                .map(|at| match types[at] {
                    Number::F32 | Number::F64 => values[at],
                    _ => {
                        let previous = at.checked_sub(1).map_or(0, |before| values[before]);
                        addresses.value((index, at as u64), values[at], previous)
                    }
                })
                .collect(),
        })
    }

    /// Whether values from the guest are those of the next event, from its number `first` on.
    fn agrees(&mut self, memory: &[u8], first: usize, types: &[Number], values: &[u64]) -> bool {
        let recorded = self.next.as_ref().map_or(&[][..], |next| &next.numbers[first..]);
        let mut all = types.iter().zip(recorded).zip(values);
        recorded.len() == values.len()
            && all.all(|((ty, &recorded), &actual)| match ty {
                Number::I32 | Number::I64 if self.is_loose => {
                    self.addresses.accept(recorded, actual, memory.len() as u64)
                }
                _ if recorded == actual => true,
                // Engines differ in the bits of a NaN.
                Number::F32 => {
                    [recorded, actual].iter().all(|&it| f32::from_bits(it as u32).is_nan())
                }
                Number::F64 => [recorded, actual].iter().all(|&it| f64::from_bits(it).is_nan()),
                Number::I32 | Number::I64 => false,
            })
    }

    /// An export has returned.
    pub fn returned(
        &mut self,
        memory: &[u8],
        (export, arguments): (&Callee, &[u64]),
        results: &[u64],
    ) -> Outcome {
        let next = self.peek()?;
        let is_pending = next.numbers.is_empty();
        if next.kind != Kind::Return
            || !is_pending && !self.agrees(memory, 0, &export.signature.results, results)
        {
            return Err(self.diverged(describe(Kind::Return, "", results, &[])));
        }
        match (&*export.name, arguments, &self.take()?.numbers[..], results) {
            (export::ATTACH, _, _, &[port]) => self.port = port,
            (export::BUFFER, &[size], &[buffer], _) if self.is_loose && buffer != 0 => {
                self.addresses.lend(buffer, size);
            }
            _ => {}
        }
        Ok(())
    }

    /// The guest has trapped.
    pub fn trapped(&self, cause: &str) -> Outcome {
        match self.peek()? {
            Event { kind: Kind::End, numbers, .. } if numbers[0] == end::TRAP => Ok(()),
            _ => Err(self.diverged(format!("a trap: {cause}"))),
        }
    }

    /// The guest has called an import.
    pub fn import(
        &mut self,
        memory: &mut [u8],
        import: &Callee,
        arguments: &[u64],
    ) -> Outcome<Answer> {
        if import.system.is_some_and(|call| call.role == Role::Exit) {
            let numbers = [end::EXIT, arguments.first().copied().unwrap_or(0)];
            let next = self.peek()?;
            if next.kind != Kind::End || !next.numbers.starts_with(&numbers) {
                return Err(self.diverged(describe(Kind::End, "", &numbers, &[])));
            }
            return Ok(Answer::Exit(numbers[1] as i32));
        }
        let journal = self.journal(memory)?;
        let origin = journal.map(|journal| journal.origin(memory, &import.name)).transpose()?;
        let result = match (import.system, journal.zip(origin)) {
            (Some(call), Some((_, origin::ASIDE))) => {
                return self.aside(memory, call, arguments).map(|it| Answer::Results(vec![it]));
            }
            (Some(_), Some((journal, origin::REQUEST))) => self.serve(memory, journal).map(|()| 0),
            (Some(call), _) => self.system(memory, (&import.name, call), arguments),
            (None, _) => {
                let next = self.peek()?;
                if next.kind != Kind::Import
                    || self.name(next) != import.name
                    || !self.agrees(memory, 1, &import.signature.params, arguments)
                {
                    return Err(self.diverged(describe(
                        Kind::Import,
                        &import.name,
                        arguments,
                        &[],
                    )));
                }
                return Ok(Answer::Host(self.take()?.numbers[0]));
            }
        }?;
        self.resume(memory)?;
        Ok(Answer::Results(vec![result]))
    }

    /// Carries out a call of the runtime's diagnostics, which read the clock and write.
    fn aside(&mut self, memory: &mut [u8], call: SystemCall, arguments: &[u64]) -> Outcome<u64> {
        let now = self.started_at.elapsed().as_nanos() as u64;
        match (call.role, arguments) {
            (Role::Now, _) => return Ok(now),
            (Role::Clock, &[_, _, out]) => _ = store(memory, out, &now.to_le_bytes()),
            (Role::Write, _) => {
                if let (&[_, _, _, out], &[_, length, _]) =
                    (arguments, &call.inputs(memory, arguments)[..])
                {
                    store(memory, out, &(length as u32).to_le_bytes());
                }
                self.print(1, &call.taken(memory, arguments))?;
            }
            _ => {}
        }
        Ok(0)
    }

    fn print(&mut self, stream: usize, pieces: &[&[u8]]) -> Outcome {
        let out = &mut self.replay.outputs[stream];
        out.write_all(&pieces.concat()).and_then(|()| out.flush()).map_err(RecordingError::Output)
    }

    /// Answers a request of the runtime's.
    fn serve(&mut self, memory: &mut [u8], journal: Journal) -> Outcome {
        let asked = journal.request(memory);
        let answer = match asked.numbers[0] as u32 {
            request::SETTINGS => self.replay.settings.clone().into_bytes(),
            request::LOOSEN => {
                self.is_loose = true;
                journal.set_mode(memory, mode::LOOSE);
                journal.answer(memory, self.replay.has_marks_in_allocations.into());
                return Ok(());
            }
            class => {
                let (next, own) = (self.peek()?, bytes(memory, asked.start, asked.length));
                let fits = match class {
                    request::MARK if self.is_loose => next.bytes.len() <= own.len(),
                    request::MARK => next.bytes == own,
                    _ => next.bytes.len() == own.len(),
                };
                if next.kind != Kind::Note || next.numbers != asked.numbers || !fits {
                    return Err(self.diverged(describe(Kind::Note, "", &asked.numbers, own)));
                }
                self.take()?.bytes
            }
        };
        if answer.len() as u64 <= asked.length {
            store(memory, asked.start, &answer);
        }
        journal.answer(memory, answer.len());
        Ok(())
    }

    /// Answers a system call, and gives its result.
    fn system(
        &mut self,
        memory: &mut [u8],
        (name, call): (&str, SystemCall),
        arguments: &[u64],
    ) -> Outcome<u64> {
        let next = self.peek()?;
        let clock = match (call.role, arguments) {
            (Role::Now, _) => Some((MONOTONIC, None)),
            (Role::Clock, &[id, _, out]) => Some((id, Some(out))),
            _ => None,
        };
        if let Some((id, out)) =
            clock.filter(|_| next.kind != Kind::System || self.name(next) != name)
        {
            if next.kind != Kind::Clock || next.numbers[0] != id {
                return Err(self.diverged(describe(Kind::Clock, "", &[id], &[])));
            }
            let passed = self.take()?.numbers[1];
            let now = self.clocks.entry(id).or_default();
            *now = now.wrapping_add(passed);
            return Ok(
                out.map_or(*now, |out| store(memory, out, &now.to_le_bytes()).map_or(0, |()| 0))
            );
        }
        let numbers = [vec![0], call.inputs(memory, arguments)].concat();
        if next.kind != Kind::System || self.name(next) != name || next.numbers[2..] != numbers[1..]
        {
            return Err(self.diverged(describe(Kind::System, name, &numbers, &[])));
        }
        let result = next.numbers[1];
        if call.has_succeeded(result) {
            call.restore(memory, arguments, result, next.bytes.clone()).ok_or_else(|| {
                self.diverged("the same, but with no room in memory for what it gave".into())
            })?;
            self.follow_streams(memory, call, arguments)?;
        }
        self.take()?;
        Ok(result)
    }

    /// Repeats a write to standard output or error, wherever the guest has moved those.
    fn follow_streams(&mut self, memory: &[u8], call: SystemCall, arguments: &[u64]) -> Outcome {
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
}

fn stopped(end: &Event) -> RecordingError {
    let cause = String::from_utf8_lossy(&end.bytes).replace(char::is_control, " ");
    RecordingError::Stopped(if cause.is_empty() { "it was closed".into() } else { cause })
}
