//! The ways in which a recording cannot be made, read or followed.

use std::io;

/// Why a recording or a replay did not reach the guest's end.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RecordingError {
    /// The recording could not be written.
    #[error("cannot write the recording: {0}")]
    Write(io::Error),
    /// The recording could not be read.
    #[error("cannot read the recording: {0}")]
    Read(io::Error),
    /// The guest's standard output or error could not be written.
    #[error("cannot write the replay's output: {0}")]
    Output(io::Error),
    /// The file does not start as a recording does.
    #[error("this is not a recording")]
    NotARecording,
    /// A later release made it.
    #[error("the recording is of version {0}, which needs a later cowrt")]
    Version(u32),
    /// A checksum is wrong, or what it covers makes no sense. Nothing has been run.
    #[error("the recording is damaged, after byte {0}")]
    Damaged(u64),
    /// The guest or its host did something that no recording can hold, or the module cannot be
    /// replayed as asked.
    #[error("{0}")]
    Unrecordable(String),
    /// The guest did something other than the next event.
    #[error(
        "the replay diverged at event {event}{}\n  recorded: {recorded}\n  replayed: {replayed}",
        if *is_other_module { ": this is not the module that was recorded" } else { "" }
    )]
    Diverged {
        /// Its number, from 1.
        event: u64,
        /// What it is.
        recorded: String,
        /// What the guest did.
        replayed: String,
        /// Whether the module differs from the one that was recorded.
        is_other_module: bool,
    },
    /// The recorder was killed, or the file is incomplete. All that it holds has been replayed.
    #[error("the recording is cut short after event {0}; all up to there has been replayed")]
    Cut(u64),
    /// The host ended the recorded guest, for this cause. All before that has been replayed.
    #[error("the recording ends where its host stopped the guest: {0}")]
    Stopped(String),
}
