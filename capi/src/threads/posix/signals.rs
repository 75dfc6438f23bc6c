//! Signal masks, which threaded programs set around `pthread_create`. WASI has no signals, and its
//! `sigset_t` is one byte. So a set is only full or not, and no mask has any effect.
#![cfg(target_os = "wasi")]
#![allow(unsafe_code)]

#[unsafe(no_mangle)]
pub extern "C" fn pthread_sigmask(_: i32, _: *const u8, old: Option<&mut u8>) -> i32 {
    old.map_or(0, |old| sigemptyset(old))
}

#[unsafe(no_mangle)]
extern "C" fn sigemptyset(set: &mut u8) -> i32 {
    *set = 0;
    0
}

#[unsafe(no_mangle)]
extern "C" fn sigfillset(set: &mut u8) -> i32 {
    *set = u8::MAX;
    0
}

#[unsafe(no_mangle)]
extern "C" fn sigaddset(_: &mut u8, _: i32) -> i32 {
    0
}

#[unsafe(no_mangle)]
extern "C" fn sigdelset(_: &mut u8, _: i32) -> i32 {
    0
}
