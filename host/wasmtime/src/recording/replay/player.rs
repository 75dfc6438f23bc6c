//! Follows a recording: checks what the guest does against the next event, and does as the host did.

use cowrt_abi::host::export;
use cowrt_abi::journal::{mode, origin, request};

use super::addresses::Addresses;
use super::describe::describe;
use super::script::Script;
use super::world::World;
use super::{Outcome, Replay};
use crate::RecordingError;
use crate::raw::Number;
use crate::recording::format::{Event, Kind, end};
use crate::recording::hooks::Callee;
use crate::recording::journal::{Journal, Search};
use crate::recording::system::Role;
use crate::recording::{bytes, store};

/// By this a runtime without WASI reads its settings. One without a journal cannot be given others.
const BARE_SETTINGS: &str = "cowrt_host.settings";
const NO_OTHER_SETTINGS: &str = "this module replays only under its recorded settings: give none, \
    or link it without -Oz and record again";

pub(crate) struct Player {
    pub(super) script: Script,
    world: World,
    settings: String,
    /// The recorded guest's, or 0.
    memory_limit: u64,
    has_marks_in_allocations: bool,
    /// Whether the guest's addresses and collections may differ from the recorded ones.
    pub(super) is_loose: bool,
    search: Search,
    addresses: Addresses,
    port: u64,
    /// Why the guest is being unwound.
    pub(super) failure: Option<RecordingError>,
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
    pub fn new(replay: Replay, wasm: &[u8]) -> Outcome<Self> {
        let is_other_module = !replay.is_of(wasm);
        Ok(Self {
            script: Script::new(replay.reader, is_other_module)?,
            world: World::new(replay.outputs),
            settings: replay.settings,
            memory_limit: replay.start.map_or(0, |start| start.memory_limit),
            has_marks_in_allocations: replay.has_marks_in_allocations,
            is_loose: is_other_module,
            search: Search::new(wasm),
            addresses: Addresses::default(),
            port: 0,
            failure: None,
        })
    }

    pub fn memory_limit(&self) -> Option<usize> {
        usize::try_from(self.memory_limit).ok().filter(|&limit| limit != 0)
    }

    fn journal(&mut self, memory: &mut [u8]) -> Outcome<Option<Journal>> {
        self.search.journal(memory, if self.is_loose { mode::LOOSE } else { mode::EXACT })
    }

    /// Comes last before the guest has control. It is not given that if nothing more is known of it.
    pub fn resume(&mut self, memory: &mut [u8]) -> Outcome {
        let is = |event: &Event, class: u32| {
            event.kind == Kind::Note && event.numbers[0] == u64::from(class)
        };
        while self.is_loose && is(self.script.peek()?, request::PACE) {
            self.script.take()?;
        }
        let journal = self.journal(memory)?.filter(|_| self.is_loose);
        let next = self.script.peek()?;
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
            let next = self.script.peek()?;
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
                    name: self.script.name(next).into(),
                    index: *index,
                    arguments: arguments.into(),
                })),
                (Kind::Result, results) if is_in_import => Some(Some(Step::Result(results.into()))),
                (Kind::End, &[how @ (end::EXIT | end::CLOSED), status, ..]) if !is_in_import => {
                    Some(Some(Step::End(if how == end::EXIT { status as i32 } else { 0 })))
                }
                (Kind::End, _) => return Err(stopped(next)),
                _ => {
                    return Err(self
                        .script
                        .diverged("the guest has left control with its host".into()));
                }
            };
            match step.ok_or_else(|| self.script.diverged("that is outside memory".into()))? {
                Some(step) => return Ok(step),
                None => _ = self.script.take()?,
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
            return Err(self.script.diverged(format!("{name} has {} values there", types.len())));
        }
        self.script.take()?;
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
        let recorded = self.script.peek().map_or(&[][..], |next| &next.numbers[first..]);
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
        let next = self.script.peek()?;
        let is_pending = next.numbers.is_empty();
        if next.kind != Kind::Return
            || !is_pending && !self.agrees(memory, 0, &export.signature.results, results)
        {
            return Err(self.script.diverged(describe(Kind::Return, "", results, &[])));
        }
        match (&*export.name, arguments, &self.script.take()?.numbers[..], results) {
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
        match self.script.peek()? {
            Event { kind: Kind::End, numbers, .. } if numbers[0] == end::TRAP => Ok(()),
            _ => Err(self.script.diverged(format!("a trap: {cause}"))),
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
            let next = self.script.peek()?;
            if next.kind != Kind::End || !next.numbers.starts_with(&numbers) {
                return Err(self.script.diverged(describe(Kind::End, "", &numbers, &[])));
            }
            return Ok(Answer::Exit(numbers[1] as i32));
        }
        let journal = self.journal(memory)?;
        if journal.is_none() && import.name == BARE_SETTINGS && !self.settings.trim().is_empty() {
            return Err(RecordingError::Unrecordable(NO_OTHER_SETTINGS.into()));
        }
        let origin = journal.map(|journal| journal.origin(memory, &import.name)).transpose()?;
        let result = match (import.system, journal.zip(origin)) {
            (Some(call), Some((_, origin::ASIDE))) => {
                return self
                    .world
                    .aside(memory, call, arguments)
                    .map(|it| Answer::Results(vec![it]));
            }
            (Some(_), Some((journal, origin::REQUEST))) => self.serve(memory, journal).map(|()| 0),
            (Some(call), _) => {
                self.world.answer(&mut self.script, memory, (&import.name, call), arguments)
            }
            (None, _) => {
                let next = self.script.peek()?;
                if next.kind != Kind::Import
                    || self.script.name(next) != import.name
                    || !self.agrees(memory, 1, &import.signature.params, arguments)
                {
                    return Err(self.script.diverged(describe(
                        Kind::Import,
                        &import.name,
                        arguments,
                        &[],
                    )));
                }
                return Ok(Answer::Host(self.script.take()?.numbers[0]));
            }
        }?;
        self.resume(memory)?;
        Ok(Answer::Results(vec![result]))
    }

    /// Answers a request of the runtime's.
    fn serve(&mut self, memory: &mut [u8], journal: Journal) -> Outcome {
        let asked = journal.request(memory);
        let answer = match asked.numbers[0] as u32 {
            request::SETTINGS => self.settings.clone().into_bytes(),
            request::LOOSEN => {
                self.is_loose = true;
                journal.set_mode(memory, mode::LOOSE);
                journal.answer(memory, self.has_marks_in_allocations.into());
                return Ok(());
            }
            class => {
                let (next, own) = (self.script.peek()?, bytes(memory, asked.start, asked.length));
                let fits = match class {
                    request::MARK if self.is_loose => next.bytes.len() <= own.len(),
                    request::MARK => next.bytes == own,
                    _ => next.bytes.len() == own.len(),
                };
                if next.kind != Kind::Note || next.numbers != asked.numbers || !fits {
                    return Err(self.script.diverged(describe(
                        Kind::Note,
                        "",
                        &asked.numbers,
                        own,
                    )));
                }
                self.script.take()?.bytes
            }
        };
        if answer.len() as u64 <= asked.length {
            store(memory, asked.start, &answer);
        }
        journal.answer(memory, answer.len());
        Ok(())
    }
}

fn stopped(end: &Event) -> RecordingError {
    let cause = String::from_utf8_lossy(&end.bytes).replace(char::is_control, " ");
    RecordingError::Stopped(if cause.is_empty() { "it was closed".into() } else { cause })
}
