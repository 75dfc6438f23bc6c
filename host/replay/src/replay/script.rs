//! A recording as a replay goes through it. It is one event ahead, so that the replay can stop at a
//! cut, and tell the guest of a mark that is due.

use std::io::Read;

use super::describe::describe;
use crate::format::{Event, Kind, Reader};
use crate::{RecordingError, Result};

pub struct Script {
    reader: Reader<Box<dyn Read + Send>>,
    /// None at the cut, and after the end.
    next: Option<Event>,
    /// How many events have been taken, not counting the first.
    taken: u64,
    is_other_module: bool,
}

impl Script {
    pub fn new(mut reader: Reader<Box<dyn Read + Send>>, is_other_module: bool) -> Result<Self> {
        Ok(Self { next: reader.next()?, reader, taken: 0, is_other_module })
    }

    pub fn peek(&self) -> Result<&Event> {
        self.next.as_ref().ok_or(RecordingError::Cut(self.taken))
    }

    pub fn take(&mut self) -> Result<Event> {
        let event = self.next.take().ok_or(RecordingError::Cut(self.taken))?;
        (self.next, self.taken) = (self.reader.next()?, self.taken + 1);
        Ok(event)
    }

    pub fn name(&self, event: &Event) -> &str {
        let has_name = matches!(event.kind, Kind::Enter | Kind::Import | Kind::System);
        if has_name { &self.reader.names[event.numbers[0] as usize] } else { "" }
    }

    /// The guest has done this, which is not the next event.
    pub fn diverged(&self, replayed: String) -> RecordingError {
        let Some(next) = &self.next else { return RecordingError::Cut(self.taken) };
        let name = self.name(next);
        let numbers = &next.numbers[usize::from(!name.is_empty())..];
        RecordingError::Diverged {
            event: self.taken + 1,
            recorded: describe(next.kind, name, numbers, &next.bytes),
            replayed,
            is_other_module: self.is_other_module,
        }
    }
}
