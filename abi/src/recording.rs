//! The constants of a recording that hosts use. `docs/reference/recording-format.md` has the format.

/// How a recorded guest has ended.
pub mod end {
    /// It exited.
    pub const EXIT: u64 = 0;
    /// It trapped.
    pub const TRAP: u64 = 1;
    /// Its host stopped it, for a cause that the recording gives.
    pub const STOPPED: u64 = 2;
    /// Its host had no more use for it.
    pub const CLOSED: u64 = 3;
}
