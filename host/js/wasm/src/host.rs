//! What JavaScript provides, behind safe functions.
#![allow(unsafe_code)]

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::time::Duration;

use cowrt_replay::{Memory, RecordingError};

/// An import touches only the `length` bytes at each pointer, and only until it returns.
mod js {
    #[link(wasm_import_module = "js")]
    unsafe extern "C" {
        pub safe fn milliseconds() -> f64;
        pub safe fn memory_size() -> f64;
        pub fn memory_read(start: f64, into: *mut u8, length: usize);
        pub fn memory_write(start: f64, from: *const u8, length: usize);
        pub fn file_read(offset: f64, into: *mut u8, length: usize) -> usize;
        pub safe fn input_length() -> usize;
        pub fn input(into: *mut u8, length: usize);
        pub fn reply(from: *const u8, length: usize);
        pub fn output(stream: u32, from: *const u8, length: usize);
        /// The last two replies are an error's code and its message.
        pub safe fn fail();
    }
}

pub fn real_time() -> Duration {
    Duration::from_micros((js::milliseconds() * 1e3) as u64)
}

/// Takes the next input.
pub fn input() -> Vec<u8> {
    let mut bytes = vec![0; js::input_length()];
    // SAFETY: the import writes only within `bytes`, which is borrowed mutably.
    unsafe { js::input(bytes.as_mut_ptr(), bytes.len()) };
    bytes
}

pub fn input_text() -> String {
    String::from_utf8_lossy(&input()).into()
}

pub fn reply(bytes: &[u8]) {
    // SAFETY: the import only reads `bytes`.
    unsafe { js::reply(bytes.as_ptr(), bytes.len()) }
}

/// Gives the value, or has JavaScript throw the error and ignore the value.
pub fn or_throw<T: Default>(outcome: Result<T, RecordingError>) -> T {
    outcome.unwrap_or_else(|error| {
        let code = match error {
            RecordingError::Read(_) | RecordingError::Version(_) => "unreadable",
            RecordingError::Write(_) | RecordingError::Output(_) => "unwritable",
            RecordingError::NotARecording | RecordingError::Damaged(_) => "damaged",
            RecordingError::Diverged { .. } => "diverged",
            RecordingError::Cut(_) => "cut",
            RecordingError::Stopped(_) => "stopped",
            _ => "unrecordable",
        };
        reply(code.as_bytes());
        reply(error.to_string().as_bytes());
        js::fail();
        T::default()
    })
}

/// The guest's memory, which cannot grow until the export that has made this returns.
pub struct GuestMemory {
    size: u64,
}

impl GuestMemory {
    pub fn current() -> Self {
        Self { size: js::memory_size() as u64 }
    }
}

impl Memory for GuestMemory {
    fn size(&self) -> u64 {
        self.size
    }

    fn read(&self, start: u64, into: &mut [u8]) {
        // SAFETY: the import writes only within `into`, which is borrowed mutably.
        unsafe { js::memory_read(start as f64, into.as_mut_ptr(), into.len()) }
    }

    fn write(&mut self, start: u64, bytes: &[u8]) {
        // SAFETY: of this module's memory, the import only reads `bytes`.
        unsafe { js::memory_write(start as f64, bytes.as_ptr(), bytes.len()) }
    }
}

/// One of JavaScript's sinks, by its index. Each write becomes one chunk.
pub struct Sink(pub u32);

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // SAFETY: the import only reads `bytes`.
        unsafe { js::output(self.0, bytes.as_ptr(), bytes.len()) };
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The recording that is replayed.
#[derive(Default)]
pub struct File {
    offset: u64,
}

impl Read for File {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        // SAFETY: the import writes only within `into`, which is borrowed mutably.
        let length = unsafe { js::file_read(self.offset as f64, into.as_mut_ptr(), into.len()) };
        self.offset += length as u64;
        Ok(length)
    }
}

impl Seek for File {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        let offset = match position {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(distance) => self.offset.checked_add_signed(distance),
            SeekFrom::End(_) => None,
        };
        self.offset = offset.ok_or(io::ErrorKind::Unsupported)?;
        Ok(self.offset)
    }
}
