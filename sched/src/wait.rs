//! The reasons for which a goroutine does not run, as reports and timelines name them.

macro_rules! waits {
    ($($wait:ident => $name:literal,)*) => {
        /// What a goroutine is doing.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Wait {
            $(#[doc = concat!("Reports show this as \"", $name, "\".")] $wait,)*
        }

        impl Wait {
            /// What reports call it.
            #[inline(never)]
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$wait => $name,)*
                }
            }
        }
    };
}

waits! {
    Running => "running",
    Runnable => "runnable",
    Timer => "to be started by a timer",
    Sleep => "sleeping",
    Unpark => "parked",
    Switch => "suspended until a switch",
    Descriptor => "waiting for a descriptor",
    Import => "waiting for the host",
    Join => "joining a goroutine",
    Send => "sending on channel",
    Receive => "receiving from channel",
    Select => "selecting",
    Mutex => "locking mutex",
    ReadLock => "read-locking",
    WriteLock => "write-locking",
    Group => "waiting for group",
    Once => "waiting for once",
    Condition => "waiting for condition",
    Semaphore => "acquiring semaphore",
    Address => "waiting on an atomic variable",
    Signal => "waiting for condition",
}
