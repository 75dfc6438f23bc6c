//! A component's async calls. The guest plays both sides of the [host protocol](crate::protocol), so its host needs to know
//! only the Canonical ABI. `docs/internals/components.md` has the design.
//!
//! The host may call `cabi_realloc` while a built-in blocks, so the state is not lent out around those.
#![cfg(all(feature = "pass", target_os = "wasi"))]

mod calls;
mod cancel;
mod leader;
mod operations;
mod program;
mod sets;
mod wakeup;

use cowrt_abi::component::Hook;
pub use program::{await_call, await_copy};

pub(crate) const HOOKS: [*const (); Hook::COUNT] = {
    let mut hooks = [core::ptr::null(); _];
    hooks[Hook::Start as usize] = calls::start as _;
    hooks[Hook::Resume as usize] = calls::resume as _;
    hooks[Hook::Call as usize] = calls::call as _;
    hooks[Hook::Enter as usize] = calls::enter as _;
    hooks[Hook::BeganCall as usize] = operations::began_call as _;
    hooks[Hook::BeganCopy as usize] = operations::began_copy as _;
    hooks[Hook::Withdraw as usize] = program::withdraw as _;
    hooks[Hook::Forget as usize] = sets::forget as _;
    hooks[Hook::NextEvent as usize] = program::next_event as _;
    hooks[Hook::Resolve as usize] = program::resolve as _;
    hooks[Hook::NewSet as usize] = sets::new as _;
    hooks[Hook::DropSet as usize] = sets::drop as _;
    hooks[Hook::Wait as usize] = program::wait as _;
    hooks[Hook::Poll as usize] = program::poll as _;
    hooks[Hook::Join as usize] = sets::join as _;
    hooks[Hook::GetContext as usize] = program::context as _;
    hooks[Hook::SetContext as usize] = program::set_context as _;
    hooks[Hook::Yield as usize] = program::yield_thread as _;
    hooks[Hook::SwapExecutor as usize] = program::swap_executor as _;
    hooks
};
