//! The methods of [`Player`], as exports.
#![allow(unsafe_code, reason = "no other symbol has the name of an export")]

use std::cell::RefCell;
use std::io::Write;

use cowrt_replay::{Player, Recording, RecordingError, Step};

use crate::calls::{callee, set_values, with_values};
use crate::host::{self, File, GuestMemory, Sink};

/// The codes of the steps that call no export. That of a call is the export's index.
const RETURN: isize = -1;
const EXIT: isize = -2;

thread_local! {
    static PLAYER: RefCell<Option<Player>> = const { RefCell::new(None) };
}

fn with<T: Default>(
    work: impl FnOnce(&mut Player, &mut GuestMemory) -> Result<T, RecordingError>,
) -> T {
    PLAYER.with_borrow_mut(|player| {
        let player = player.as_mut().expect("the replay has started");
        host::or_throw(work(player, &mut GuestMemory::current()))
    })
}

/// Sets a step's arguments, results or status as the values, and gives its code.
fn encode(step: Step) -> isize {
    let (code, values) = match step {
        Step::Call(export, arguments) => (export as isize, arguments),
        Step::Return(results) => (RETURN, results),
        Step::Exit(status) => (EXIT, vec![status.cast_unsigned().into()]),
    };
    set_values(&values);
    code
}

/// The inputs are the user's module and the settings. The replies are the module to run instead,
/// which may be empty, and [advice](Recording::how_to_get_module). Gives the limit on memory, or 0.
/// The guest's standard output and error go to the first two sinks.
#[unsafe(no_mangle)]
extern "C" fn replay_start() -> f64 {
    let (given, settings) = (host::input(), host::input_text());
    host::or_throw(Recording::open(File::default()).and_then(|recording| {
        if recording.is_empty() {
            return Err(RecordingError::Cut(0));
        }
        let held = recording.instrumented(&given).map(<[u8]>::to_vec);
        host::reply(held.as_deref().unwrap_or_default());
        host::reply(recording.how_to_get_module().as_bytes());
        let outputs = [0, 1].map(|sink| Box::new(Sink(sink)) as Box<dyn Write + Send>);
        let wasm = held.unwrap_or(given);
        let mut player = Player::new(recording, &wasm, settings, outputs, host::real_time)?;
        let limit = player.fix_memory_limit();
        PLAYER.set(Some(player));
        Ok(limit.unwrap_or(0) as f64)
    }))
}

#[unsafe(no_mangle)]
extern "C" fn replay_add_export(export: usize) {
    with(|player, _| {
        player.add_export(export, callee(export));
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C" fn replay_step() -> isize {
    with(|player, memory| player.step(memory).map(encode))
}

#[unsafe(no_mangle)]
extern "C" fn replay_import(import: usize) -> isize {
    let import = callee(import);
    with_values(&import.params, |bits| {
        with(|player, memory| player.import(memory, &import, bits).map(encode))
    })
}

#[unsafe(no_mangle)]
extern "C" fn replay_returned(export: usize) {
    with_values(&callee(export).results, |bits| with(|it, memory| it.returned(memory, bits)));
}

/// The input describes the trap.
#[unsafe(no_mangle)]
extern "C" fn replay_trapped() {
    with(|player, _| player.trapped(host::input_text()));
}
