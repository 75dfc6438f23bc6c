//! What each call of WASI and of `cowrt_host` reads and writes in the guest's memory.

use crate::host::{BARE_MODULE, WASI_MODULE};

/// WASI's id of the clock that `cowrt_host.now` reads.
pub const MONOTONIC: u64 = 1;

/// The size of a vector: an address and a length, of 32 bits each.
pub const VECTOR_BYTES: u64 = 8;

/// The size of a subscription of `poll_oneoff`.
pub const SUBSCRIPTION_BYTES: u64 = 48;

/// The size of an event of `poll_oneoff`.
pub const EVENT_BYTES: u64 = 32;

/// What one or more consecutive parameters mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// A number that is no address.
    Number,
    /// Where the call puts this many bytes. The first such output is the call's *count*.
    Out(u64),
    /// Bytes that it reads.
    Text,
    /// Vectors of bytes that it reads.
    Gather,
    /// A buffer that it fills.
    Fill,
    /// A buffer that it fills up to its count.
    Counted,
    /// Vectors that it fills up to its count.
    Scatter,
    /// A buffer that gets as many bytes as the result says, if it has room.
    IfRoom,
    /// The subscriptions of a poll, room for its events, and the number of each.
    Poll,
}

impl Part {
    /// How many parameters it spans. A buffer, or a list of vectors, is an address and a length.
    pub fn arity(self) -> usize {
        match self {
            Self::Number | Self::Out(_) => 1,
            Self::Poll => 3,
            _ => 2,
        }
    }
}

/// What a call does besides reading and writing its parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Nothing that a recording must know of.
    Plain,
    /// It ends the guest.
    Exit,
    /// It is WASI's `clock_time_get`.
    Clock,
    /// It is `cowrt_host.now`.
    Now,
    /// It writes to a descriptor, which may be standard output or error.
    Write,
    /// It closes a descriptor.
    Close,
    /// It moves one descriptor over another.
    Renumber,
    /// It gives the count and the size of the arguments (0) or of the environment (1).
    Sizes(usize),
    /// It gives their strings.
    Strings(usize),
}

/// Describes an import, if it is a system call. Parameters after the listed parts are numbers.
pub fn find(module: &str, name: &str) -> Option<(Role, &'static [Part])> {
    use Part::{Counted, Fill, Gather, IfRoom, Number as N, Out, Poll, Scatter, Text};
    let call: (_, &[_]) = match (module, name) {
        (BARE_MODULE, "exit") | (WASI_MODULE, "proc_exit") => (Role::Exit, &[]),
        (BARE_MODULE, "now") => (Role::Now, &[]),
        (BARE_MODULE, "write") => (Role::Write, &[N, Text]),
        (BARE_MODULE, "settings") => (Role::Plain, &[IfRoom]),
        (WASI_MODULE, "clock_time_get") => (Role::Clock, &[N, N, Out(8)]),
        (WASI_MODULE, "fd_write") => (Role::Write, &[N, Gather, Out(4)]),
        (WASI_MODULE, "fd_close") => (Role::Close, &[]),
        (WASI_MODULE, "fd_renumber") => (Role::Renumber, &[]),
        (WASI_MODULE, "args_sizes_get") => (Role::Sizes(0), &[Out(4), Out(4)]),
        (WASI_MODULE, "environ_sizes_get") => (Role::Sizes(1), &[Out(4), Out(4)]),
        (WASI_MODULE, "args_get") => (Role::Strings(0), &[Out(0), Out(0)]),
        (WASI_MODULE, "environ_get") => (Role::Strings(1), &[Out(0), Out(0)]),
        (WASI_MODULE, name) => (
            Role::Plain,
            match name {
                "clock_res_get" | "fd_prestat_get" | "fd_tell" => &[N, Out(8)],
                "fd_fdstat_get" => &[N, Out(24)],
                "fd_filestat_get" => &[N, Out(64)],
                "fd_pread" => &[N, Scatter, N, Out(4)],
                "fd_prestat_dir_name" => &[N, Fill],
                "fd_pwrite" | "sock_send" => &[N, Gather, N, Out(4)],
                "fd_read" => &[N, Scatter, Out(4)],
                "fd_readdir" => &[N, Counted, N, Out(4)],
                "fd_seek" => &[N, N, N, Out(8)],
                "path_create_directory" | "path_remove_directory" => &[N, Text],
                "path_filestat_get" => &[N, N, Text, Out(64)],
                "path_filestat_set_times" => &[N, N, Text],
                "path_link" => &[N, N, Text, N, Text],
                "path_open" => &[N, N, Text, N, N, N, N, Out(4)],
                "path_readlink" => &[N, Text, Counted, Out(4)],
                "path_rename" => &[N, Text, N, Text],
                "path_symlink" => &[Text, N, Text],
                "path_unlink_file" => &[N, Text],
                "poll_oneoff" => &[Poll, Out(4)],
                "random_get" => &[Fill],
                "sock_accept" => &[N, N, Out(4)],
                "sock_recv" => &[N, Scatter, N, Out(4), Out(2)],
                _ => &[],
            },
        ),
        _ => return None,
    };
    Some(call)
}
