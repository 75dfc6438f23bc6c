//! The attributes of threads and locks. Those of scheduling and of sharing between processes are kept, and
//! change nothing.
#![allow(unsafe_code)]

use super::mutex::{ERROR_CHECKING, NORMAL};
use super::time::Clock;
use crate::errno::{EINVAL, ENOTSUP};
use core::ptr::null_mut;
use cowrt_runtime::threads::{DEFAULT_STACK_BYTES, Stack};

/// `PTHREAD_STACK_MIN`, as wasi-libc has it.
const LEAST_STACK_BYTES: usize = 2048;

#[repr(C)]
pub struct ThreadAttributes {
    pub stack: Stack,
    pub detach_state: i32,
    guard_bytes: usize,
    scope: i32,
    policy: i32,
    inherits: i32,
    priority: i32,
}

impl ThreadAttributes {
    pub const DEFAULT: Self = Self {
        stack: Stack { start: null_mut(), bytes: 0 },
        detach_state: 0,
        guard_bytes: 0,
        scope: 0,
        policy: 0,
        inherits: 0,
        priority: 0,
    };
}

/// The attributes of any kind of lock but a condition.
#[derive(Default)]
#[repr(C)]
pub struct LockAttributes {
    pub kind: u8,
    is_shared: u8,
    protocol: u8,
    ceiling: u8,
}

/// Defines the functions that make attributes, and that destroy them.
macro_rules! lifetimes {
    ($($type:ty = $default:expr => $init:ident, $destroy:ident;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $init(attributes: *mut $type) -> i32 {
            // SAFETY: the caller gives room for them.
            unsafe { attributes.write($default) };
            0
        }

        #[unsafe(no_mangle)]
        extern "C" fn $destroy(_: *mut $type) -> i32 {
            0
        }
    )*};
}

lifetimes! {
    ThreadAttributes = ThreadAttributes::DEFAULT => pthread_attr_init, pthread_attr_destroy;
    LockAttributes = LockAttributes::default() => pthread_mutexattr_init, pthread_mutexattr_destroy;
    LockAttributes = LockAttributes::default() => pthread_rwlockattr_init, pthread_rwlockattr_destroy;
    LockAttributes = LockAttributes::default() => pthread_barrierattr_init, pthread_barrierattr_destroy;
    usize = 0 => pthread_condattr_init, pthread_condattr_destroy;
}

/// Defines the functions that get and set a field, to a value that matches a pattern.
macro_rules! fields {
    ($($type:ident . $field:ident: $value:ty = $valid:pat => $get:ident, $set:ident;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $get(attributes: &$type, out: *mut $value) -> i32 {
            // SAFETY: the caller gives room for the result.
            unsafe { out.write(attributes.$field as $value) };
            0
        }

        #[unsafe(no_mangle)]
        extern "C" fn $set(attributes: &mut $type, value: $value) -> i32 {
            if !matches!(value, $valid) {
                return EINVAL;
            }
            attributes.$field = value as _;
            0
        }
    )*};
}

fields! {
    ThreadAttributes.detach_state: i32 = 0 | 1 => pthread_attr_getdetachstate, pthread_attr_setdetachstate;
    ThreadAttributes.guard_bytes: usize = 0.. => pthread_attr_getguardsize, pthread_attr_setguardsize;
    ThreadAttributes.scope: i32 = 0 | 1 => pthread_attr_getscope, pthread_attr_setscope;
    ThreadAttributes.policy: i32 = 0.. => pthread_attr_getschedpolicy, pthread_attr_setschedpolicy;
    ThreadAttributes.inherits: i32 = 0 | 1 => pthread_attr_getinheritsched, pthread_attr_setinheritsched;
    LockAttributes.kind: i32 = NORMAL..=ERROR_CHECKING => pthread_mutexattr_gettype, pthread_mutexattr_settype;
    LockAttributes.protocol: i32 = 0..=2 => pthread_mutexattr_getprotocol, pthread_mutexattr_setprotocol;
    LockAttributes.ceiling: i32 = 0..=255 => pthread_mutexattr_getprioceiling, pthread_mutexattr_setprioceiling;
    LockAttributes.is_shared: i32 = 0 | 1 => pthread_mutexattr_getpshared, pthread_mutexattr_setpshared;
    LockAttributes.is_shared: i32 = 0 | 1 => pthread_rwlockattr_getpshared, pthread_rwlockattr_setpshared;
    LockAttributes.is_shared: i32 = 0 | 1 => pthread_barrierattr_getpshared, pthread_barrierattr_setpshared;
}

/// A `sched_param` starts with its priority.
#[unsafe(no_mangle)]
extern "C" fn pthread_attr_getschedparam(attributes: &ThreadAttributes, priority: &mut i32) -> i32 {
    *priority = attributes.priority;
    0
}

#[unsafe(no_mangle)]
extern "C" fn pthread_attr_setschedparam(attributes: &mut ThreadAttributes, priority: &i32) -> i32 {
    attributes.priority = *priority;
    0
}

#[unsafe(no_mangle)]
extern "C" fn pthread_attr_getstacksize(attributes: &ThreadAttributes, bytes: &mut usize) -> i32 {
    *bytes = if attributes.stack.bytes == 0 { DEFAULT_STACK_BYTES } else { attributes.stack.bytes };
    0
}

#[unsafe(no_mangle)]
extern "C" fn pthread_attr_setstacksize(attributes: &mut ThreadAttributes, bytes: usize) -> i32 {
    pthread_attr_setstack(attributes, null_mut(), bytes)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_attr_getstack(
    attributes: &ThreadAttributes,
    start: *mut *mut u8,
    bytes: &mut usize,
) -> i32 {
    // SAFETY: the caller gives room for the result.
    unsafe { crate::global::give(start, attributes.stack.start) };
    pthread_attr_getstacksize(attributes, bytes)
}

#[unsafe(no_mangle)]
extern "C" fn pthread_attr_setstack(
    attributes: &mut ThreadAttributes,
    start: *mut u8,
    bytes: usize,
) -> i32 {
    if !(LEAST_STACK_BYTES..=isize::MAX as usize).contains(&bytes) {
        return EINVAL;
    }
    attributes.stack = Stack { start, bytes };
    0
}

#[unsafe(no_mangle)]
extern "C" fn pthread_mutexattr_getrobust(_: &LockAttributes, is_robust: &mut i32) -> i32 {
    *is_robust = 0;
    0
}

#[unsafe(no_mangle)]
extern "C" fn pthread_mutexattr_setrobust(_: &LockAttributes, is_robust: i32) -> i32 {
    if is_robust == 0 { 0 } else { ENOTSUP }
}

/// A condition's clock, and in the highest bit whether it is shared.
#[repr(transparent)]
pub struct ConditionAttributes(u32);

const SHARED_BIT: u32 = 1 << 31;

impl ConditionAttributes {
    pub fn clock(&self) -> Clock {
        Clock(self.0 & !SHARED_BIT)
    }
}

#[unsafe(no_mangle)]
extern "C" fn pthread_condattr_getclock(
    attributes: &ConditionAttributes,
    clock: &mut Clock,
) -> i32 {
    *clock = attributes.clock().for_libc();
    0
}

#[unsafe(no_mangle)]
extern "C" fn pthread_condattr_setclock(attributes: &mut ConditionAttributes, clock: Clock) -> i32 {
    if !clock.can_time_waits() {
        return EINVAL;
    }
    attributes.0 = clock.0 | attributes.0 & SHARED_BIT;
    0
}

#[unsafe(no_mangle)]
extern "C" fn pthread_condattr_getpshared(
    attributes: &ConditionAttributes,
    is_shared: &mut i32,
) -> i32 {
    *is_shared = (attributes.0 & SHARED_BIT != 0).into();
    0
}

#[unsafe(no_mangle)]
extern "C" fn pthread_condattr_setpshared(
    attributes: &mut ConditionAttributes,
    is_shared: u32,
) -> i32 {
    if is_shared > 1 {
        return EINVAL;
    }
    attributes.0 = attributes.0 & !SHARED_BIT | (is_shared * SHARED_BIT);
    0
}
