//! A host and a guest that are both played by the test, with a vector for memory.

use std::io::{self, Cursor, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use cowrt_replay::Number::{F64, I32};
use cowrt_replay::{Callee, Player, Recorder, Recording, RecordingError, Step};

const MODULE: &[u8] = b"any bytes name a module";
const MEMORY_BYTES: usize = 1 << 16;

/// Where the host's copy of memory is divided. Its unannounced write lies across this.
const SPLIT: usize = 8192;

#[derive(Clone, Default)]
struct File(Arc<Mutex<Vec<u8>>>);

impl Write for File {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn export() -> Arc<Callee> {
    Arc::new(Callee::export("run".into(), vec![I32], vec![F64]))
}

fn import() -> Arc<Callee> {
    Arc::new(Callee::import("host.fill".into(), vec![I32], vec![I32]))
}

/// The host calls `run(7)`. That calls `fill(2048)`, which writes twice and gives 5, and returns a NaN.
/// Gives the recording, and memory as the host left it.
fn record() -> Result<(Vec<u8>, Vec<u8>), RecordingError> {
    let (file, before) = (File::default(), vec![0; MEMORY_BYTES]);
    let mut bytes = before.clone();
    let mut memory = &mut bytes[..];
    let mut recorder = Recorder::new(Box::new(file.clone()), MODULE, None, 0, || Duration::ZERO)?;
    recorder.enter(&mut memory, &export(), &[7])?;
    recorder.begin(&mut memory, &import(), &[2048])?;
    recorder.touch(&memory, 2048, 5, true);
    memory[2048..][..5].copy_from_slice(b"known");
    memory[SPLIT - 2..][..5].copy_from_slice(b"found");
    recorder.compare(&memory, 4096, &before[4096..SPLIT]);
    recorder.compare(&memory, SPLIT as u64, &before[SPLIT..]);
    recorder.finish(&memory, &import(), &[5])?;
    recorder.returned(&memory, &export(), &[f64::NAN.to_bits()])?;
    drop(recorder);
    let recording = file.0.lock().unwrap().clone();
    Ok((recording, bytes))
}

fn player(recording: Vec<u8>, wasm: &[u8]) -> Result<Player, RecordingError> {
    let recording = Recording::open(Cursor::new(recording))?;
    let outputs = [(); 2].map(|()| Box::new(io::sink()) as Box<dyn Write + Send>);
    let mut player = Player::new(recording, wasm, String::new(), outputs, || Duration::ZERO)?;
    player.add_export(3, export());
    Ok(player)
}

#[test]
fn the_player_repeats_the_hosts_calls_results_and_writes() -> Result<(), RecordingError> {
    let (recording, written) = record()?;
    assert!(recording.windows(5).any(|it| it == b"found"), "the write is one event");
    let (mut player, mut bytes) = (player(recording, MODULE)?, vec![0; MEMORY_BYTES]);
    let mut memory = &mut bytes[..];
    assert_eq!(player.step(&mut memory)?, Step::Call(3, vec![7]));
    assert_eq!(player.import(&mut memory, &import(), &[2048])?, Step::Return(vec![5]));
    player.returned(&memory, &[(-f64::NAN).to_bits()])?;
    assert_eq!(player.step(&mut memory)?, Step::Exit(0));
    assert!(bytes == written);
    Ok(())
}

#[test]
fn another_address_diverges_unless_the_replay_is_loose() -> Result<(), RecordingError> {
    let (recording, _) = record()?;
    let mut bytes = vec![0; MEMORY_BYTES];
    let mut memory = &mut bytes[..];

    let mut exact = player(recording.clone(), MODULE)?;
    exact.step(&mut memory)?;
    assert_eq!(
        exact.import(&mut memory, &import(), &[3072]).unwrap_err().to_string(),
        "the replay diverged at event 2\n  recorded: a call of host.fill(2048)\n  \
         replayed: a call of host.fill(3072)"
    );

    let mut loose = player(recording, b"another module")?;
    loose.step(&mut memory)?;
    assert_eq!(loose.import(&mut memory, &import(), &[3072])?, Step::Return(vec![5]));
    assert_eq!(&bytes[3072..][..5], b"known");
    Ok(())
}
