//! A recording in progress.
//!
//! An import is *foreign* if it was defined without this library, and so can write memory unseen.
//! While one has control there is a copy of memory, in which the recorder then finds those writes.

use std::collections::HashMap;
use std::sync::Arc;

use cowrt_replay::{Callee, Recorder, RecordingError};

type Outcome = Result<(), RecordingError>;

pub(crate) struct Session {
    pub(super) recorder: Recorder,
    /// Why the guest cannot be recorded any further. It is told again, in case an import ignores it.
    pub(super) refusal: Option<String>,
    /// By the address of their functions.
    pub(super) exports: HashMap<usize, Arc<Callee>>,
    /// For each import that is under way, whether it is foreign.
    imports: Vec<bool>,
    /// While the innermost one is, all of memory as the guest last had it.
    copy: Vec<u8>,
}

impl Session {
    pub(super) fn new(recorder: Recorder) -> Self {
        let (imports, copy) = Default::default();
        Self { recorder, refusal: None, exports: HashMap::new(), imports, copy }
    }

    pub(super) fn is_in_foreign_import(&self) -> bool {
        self.imports.last() == Some(&true)
    }

    /// The import that has just begun is defined through this library.
    #[cold]
    pub fn mark_import_as_own(&mut self) {
        if self.imports.last_mut().is_some_and(std::mem::take) {
            self.copy = Vec::new();
        }
    }

    fn copy_memory(&mut self, memory: &[u8]) {
        if self.is_in_foreign_import() {
            memory.clone_into(&mut self.copy);
        }
    }

    fn find_writes(&mut self, memory: &mut [u8]) -> Outcome {
        if self.is_in_foreign_import() {
            if memory.len() != self.copy.len() {
                let cause = "an import that grows memory cannot be recorded";
                return Err(RecordingError::Unrecordable(cause.into()));
            }
            self.recorder.compare(&memory, 0, &self.copy);
        }
        Ok(())
    }

    pub(super) fn enter(
        &mut self,
        mut memory: &mut [u8],
        export: &Callee,
        bits: &[u64],
    ) -> Outcome {
        self.find_writes(memory)?;
        self.recorder.enter(&mut memory, export, bits)
    }

    pub(super) fn returned(&mut self, memory: &mut [u8], export: &Callee, bits: &[u64]) -> Outcome {
        self.copy_memory(memory);
        self.recorder.returned(&memory, export, bits)
    }

    pub(super) fn begin(
        &mut self,
        mut memory: &mut [u8],
        import: &Callee,
        bits: &[u64],
        is_foreign: bool,
    ) -> Outcome {
        self.imports.push(is_foreign);
        self.recorder.begin(&mut memory, import, bits)?;
        self.copy_memory(memory);
        Ok(())
    }

    pub(super) fn finish(&mut self, memory: &mut [u8], import: &Callee, bits: &[u64]) -> Outcome {
        self.find_writes(memory)?;
        self.imports.pop();
        self.recorder.finish(&memory, import, bits)
    }
}
