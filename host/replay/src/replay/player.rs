//! Follows a recording: checks what the guest does against the next event, and does as the host did.

use std::collections::HashMap;
use std::io::Write;
use std::sync::Arc;

use cowrt_abi::host::export;
use cowrt_abi::journal::{mode, origin, request};
use cowrt_abi::recording::end;
use cowrt_abi::system::Role;

use super::Recording;
use super::addresses::Addresses;
use super::describe::describe;
use super::script::Script;
use super::world::World;
use crate::format::{Event, Kind};
use crate::journal::{Journal, Search};
use crate::{Callee, Clock, Memory, Number, RecordingError, Result};

/// A runtime without WASI reads its settings by this. Without a journal it cannot be given others.
const BARE_SETTINGS: &str = "cowrt_host.settings";
const NO_OTHER_SETTINGS: &str = "this module replays only under its recorded settings: give none, \
    or link it without -Oz and record again";

/// Stands in for the recorded host.
///
/// The real host asks for a [`step`](Self::step) whenever it has control, and carries that out. It
/// passes each call of an import to [`import`](Self::import). It must end the guest after any error.
pub struct Player {
    script: Script,
    world: World,
    settings: String,
    memory_limit: Option<u64>,
    has_marks_in_allocations: bool,
    is_loose: bool,
    search: Search,
    addresses: Addresses,
    port: u64,
    /// By name, each export with the host's key for it.
    exports: HashMap<String, (usize, Arc<Callee>)>,
    /// The calls of exports that are under way, each with its arguments as recorded.
    entered: Vec<(Arc<Callee>, Vec<u64>)>,
    /// The calls of the host's own imports that are under way, each with the index of its name.
    imports: Vec<(Arc<Callee>, u64)>,
}

/// What the host must do next.
#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    /// Call the export that has this key, with these arguments. Report that it has
    /// [returned](Player::returned) or [trapped](Player::trapped), and ask for the next step.
    Call(usize, Vec<u64>),
    /// Return these results from the innermost import.
    Return(Vec<u64>),
    /// End the guest, with this status.
    Exit(i32),
}

impl Player {
    /// Starts a replay of the module `wasm`. `settings` override the recorded ones, and `outputs`
    /// take the guest's standard output and error.
    pub fn new(
        recording: Recording,
        wasm: &[u8],
        settings: String,
        outputs: [Box<dyn Write + Send>; 2],
        clock: Clock,
    ) -> Result<Self> {
        let is_other_module = !recording.is_of(wasm);
        Ok(Self {
            script: Script::new(recording.reader, is_other_module)?,
            world: World::new(outputs, clock),
            settings,
            memory_limit: recording.start.map(|start| start.memory_limit).filter(|&it| it != 0),
            has_marks_in_allocations: recording.has_marks_in_allocations,
            is_loose: is_other_module,
            search: Search::new(wasm),
            addresses: Addresses::default(),
            port: 0,
            exports: HashMap::new(),
            entered: Vec::new(),
            imports: Vec::new(),
        })
    }

    /// Lets the recording call an export. A [`Step::Call`] names it by `key`.
    pub fn add_export(&mut self, key: usize, export: Arc<Callee>) {
        self.exports.insert(export.name.clone(), (key, export));
    }

    /// The limit that the guest's memory must have now. It is lifted when the replay becomes loose,
    /// which may happen in any call of an import.
    pub fn memory_limit(&self) -> Option<u64> {
        self.memory_limit.filter(|_| !self.is_loose)
    }

    /// The same for an engine that cannot lift a limit later, which must ask before the guest starts.
    /// If the settings could make the replay loose, it is loose from the start.
    pub fn fix_memory_limit(&mut self) -> Option<u64> {
        let may_become_loose = self.search.may_find() && self.has_settings();
        self.is_loose |= self.memory_limit.is_some() && may_become_loose;
        self.memory_limit()
    }

    fn has_settings(&self) -> bool {
        !self.settings.trim().is_empty()
    }

    fn journal(&mut self, memory: &mut dyn Memory) -> Result<Option<Journal>> {
        self.search.journal(memory, if self.is_loose { mode::LOOSE } else { mode::EXACT })
    }

    /// Comes last before the guest has control, which it is not given if the recording ends here.
    fn resume(&mut self, memory: &mut dyn Memory) -> Result {
        while self.is_loose && self.script.peek()?.is_note(request::PACE) {
            self.script.take()?;
        }
        let journal = self.journal(memory)?.filter(|_| self.is_loose);
        let next = self.script.peek()?;
        if let Some(journal) = journal {
            let stamp = next.is_note(request::MARK).then(|| [1, 2, 3].map(|at| next.numbers[at]));
            journal.set_due(memory, stamp.unwrap_or_default());
        }
        match next.kind == Kind::End && next.numbers[0] >= end::STOPPED {
            true => Err(stopped(next)),
            false => Ok(()),
        }
    }

    /// Repeats the recorded host's writes to memory, and says what it did after them.
    pub fn step(&mut self, memory: &mut dyn Memory) -> Result<Step> {
        self.repeat_writes(memory)?;
        let next = self.script.peek()?;
        let step = match (next.kind, &next.numbers[..], self.imports.last().cloned()) {
            (Kind::Enter, &[index, ref recorded @ ..], _) => {
                let found = self.exports.get(self.script.name(next)).cloned();
                let missing = || self.script.diverged("the module has no such export".into());
                let ((key, export), recorded) = (found.ok_or_else(missing)?, recorded.to_vec());
                let arguments = self.pass((index, &export.name), &export.params, &recorded)?;
                self.entered.push((export, recorded));
                Step::Call(key, arguments)
            }
            (Kind::Result, _, Some((import, index))) => {
                let recorded = next.numbers.clone();
                self.imports.pop();
                Step::Return(self.pass((index, &import.name), &import.results, &recorded)?)
            }
            (Kind::End, &[end::EXIT, status, ..], None) => return Ok(Step::Exit(status as i32)),
            (Kind::End, [end::CLOSED, ..], None) => return Ok(Step::Exit(0)),
            (Kind::End, ..) => return Err(stopped(next)),
            _ => {
                return Err(self
                    .script
                    .diverged("the guest has left control with its host".into()));
            }
        };
        self.resume(memory).map(|()| step)
    }

    fn repeat_writes(&mut self, memory: &mut dyn Memory) -> Result {
        loop {
            let next = self.script.peek()?;
            let stored = match (next.kind, &next.numbers[..]) {
                (Kind::Write, &[address, ..]) => {
                    let place = if self.is_loose { self.addresses.place(address) } else { address };
                    memory.store(place, &next.bytes)
                }
                (Kind::Port, &[offset, word, ..]) => {
                    memory.store(self.port.saturating_add(offset), &(word as u32).to_le_bytes())
                }
                _ => return Ok(()),
            };
            stored.ok_or_else(|| self.script.diverged("that is outside memory".into()))?;
            self.script.take()?;
        }
    }

    /// Takes the event of a call or a return, and gives the values that stand for those in it.
    fn pass(&mut self, callee: (u64, &str), types: &[Number], values: &[u64]) -> Result<Vec<u64>> {
        if types.len() != values.len() {
            let cause = format!("{} has {} values there", callee.1, types.len());
            return Err(self.script.diverged(cause));
        }
        self.script.take()?;
        Ok(match self.is_loose {
            true => self.addresses.translate(callee, types, values),
            false => values.into(),
        })
    }

    /// Whether values from the guest are those of the next event, from its number `first` on.
    fn agrees(
        &mut self,
        memory_bytes: u64,
        first: usize,
        types: &[Number],
        values: &[u64],
    ) -> bool {
        let recorded = self.script.peek().map_or(&[][..], |next| &next.numbers[first..]);
        let mut all = types.iter().zip(recorded).zip(values);
        recorded.len() == values.len()
            && all.all(|((ty, &recorded), &actual)| match ty {
                Number::I32 | Number::I64 if self.is_loose => {
                    self.addresses.accept(recorded, actual, memory_bytes)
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

    /// The export of the innermost [`Step::Call`] has come back.
    pub fn returned(&mut self, memory: &dyn Memory, results: &[u64]) -> Result {
        let (export, arguments) = self.entered.pop().expect("a step has called an export");
        let next = self.script.peek()?;
        let is_pending = next.numbers.is_empty();
        if next.kind != Kind::Return
            || !is_pending && !self.agrees(memory.size(), 0, &export.results, results)
        {
            return Err(self.script.diverged(describe(Kind::Return, "", results, &[])));
        }
        match (&*export.name, &arguments[..], &self.script.take()?.numbers[..], results) {
            (export::ATTACH, _, _, &[port]) => self.port = port,
            (export::BUFFER, &[size], &[buffer], _) if self.is_loose && buffer != 0 => {
                self.addresses.lend(buffer, size);
            }
            _ => {}
        }
        Ok(())
    }

    /// The guest has trapped, which is a divergence unless the recording ends in a trap here.
    /// `description` says what happened, as in "a trap: unreachable".
    pub fn trapped(&self, description: String) -> Result {
        match self.script.peek()? {
            Event { kind: Kind::End, numbers, .. } if numbers[0] == end::TRAP => Ok(()),
            _ => Err(self.script.diverged(description)),
        }
    }

    /// The guest has called an import. Gives the host's first step in it.
    pub fn import(
        &mut self,
        memory: &mut dyn Memory,
        import: &Arc<Callee>,
        arguments: &[u64],
    ) -> Result<Step> {
        let name = &*import.name;
        if import.system.is_some_and(|call| call.role == Role::Exit) {
            return self.exit(arguments.first().copied().unwrap_or(0));
        }
        let journal = self.journal(memory)?;
        if journal.is_none() && name == BARE_SETTINGS && self.has_settings() {
            return Err(RecordingError::Unrecordable(NO_OTHER_SETTINGS.into()));
        }
        let origin = journal.map(|journal| journal.origin(memory, name)).transpose()?;
        let Some(call) = import.system else {
            let next = self.script.peek()?;
            if next.kind != Kind::Import
                || self.script.name(next) != name
                || !self.agrees(memory.size(), 1, &import.params, arguments)
            {
                return Err(self.script.diverged(describe(Kind::Import, name, arguments, &[])));
            }
            self.imports.push((import.clone(), self.script.take()?.numbers[0]));
            return self.step(memory);
        };
        let result = match journal.zip(origin) {
            Some((_, origin::ASIDE)) => self.world.run_diagnostic(memory, call, arguments)?,
            Some((journal, origin::REQUEST)) => self.serve(memory, journal).map(|()| 0)?,
            _ => self.world.answer(&mut self.script, memory, (name, call), arguments)?,
        };
        if origin != Some(origin::ASIDE) {
            self.resume(memory)?;
        }
        // The module may declare a system call with any results.
        let mut results = vec![result];
        results.resize(import.results.len(), 0);
        Ok(Step::Return(results))
    }

    fn exit(&self, status: u64) -> Result<Step> {
        let (next, numbers) = (self.script.peek()?, [end::EXIT, status]);
        if next.kind != Kind::End || !next.numbers.starts_with(&numbers) {
            return Err(self.script.diverged(describe(Kind::End, "", &numbers, &[])));
        }
        Ok(Step::Exit(status as i32))
    }

    /// Answers a request of the runtime's.
    fn serve(&mut self, memory: &mut dyn Memory, journal: Journal) -> Result {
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
                let (next, own) = (self.script.peek()?, memory.bytes(asked.start, asked.length));
                let fits = match class {
                    request::MARK if self.is_loose => next.bytes.len() <= own.len(),
                    request::MARK => next.bytes == *own,
                    _ => next.bytes.len() == own.len(),
                };
                if next.kind != Kind::Note || next.numbers != asked.numbers || !fits {
                    let replayed = describe(Kind::Note, "", &asked.numbers, &own);
                    return Err(self.script.diverged(replayed));
                }
                self.script.take()?.bytes
            }
        };
        if answer.len() as u64 <= asked.length {
            memory.store(asked.start, &answer);
        }
        journal.answer(memory, answer.len());
        Ok(())
    }
}

fn stopped(end: &Event) -> RecordingError {
    let cause = String::from_utf8_lossy(&end.bytes).replace(char::is_control, " ");
    RecordingError::Stopped(if cause.is_empty() { "it was closed".into() } else { cause })
}
