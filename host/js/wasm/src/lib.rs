//! [`cowrt_replay`] as a wasm module. `../src/recording/core.js` is the other side of its interface.
//!
//! Each recording and each replay has an instance of its own, whose state is in statics. JavaScript
//! never calls into an instance that is running, and no export calls the guest or the user.
//!
//! | Data | Crosses |
//! |---|---|
//! | the values of a call, either way | in an array of `u64`s, which JavaScript reads and writes |
//! | bytes and text | as a list of inputs that JavaScript has set, and a list of replies |
//! | an error | as a code and a message, which JavaScript throws once the export has returned |
//! | an address or a size in the guest | as an `f64`, which is exact, and cheaper than a BigInt |
#![cfg(target_family = "wasm")]

mod calls;
mod host;
mod record;
mod replay;
