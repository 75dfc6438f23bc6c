//! One run of a command, from its bytes to its exit.

mod component;
mod error;
#[cfg(unix)]
mod output;
#[cfg(feature = "serve")]
mod serve;

use std::fs::File;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{io, panic, thread};

use cowrt_abi::intrinsic;
use wasmtime::{AsContextMut, WasmBacktraceDetails};
use wasmtime::{Cache, CacheConfig, Config, Engine, Linker, Module, ProfilingStrategy, Store};
use wasmtime_wasi::{FsPerms, I32Exit, WasiCtxBuilder};

pub use self::error::{Error, Trap};
#[cfg(feature = "serve")]
pub use self::serve::Notice;
use crate::raw::{Function, Signature, Slots};
use crate::recording::hooks::{self, End};
use crate::recording::{self, Playback};
use crate::{CowrtCtx, Fingerprint, Observe, Observing, Options, RecordingError, Replay, observe};

/// What to observe, and the file that gets it.
pub type LogFile = (Observe, Arc<File>);

/// The engine's stack. Only the pages that a guest touches cost anything.
const WASM_STACK_BYTES: usize = 8 << 20;

/// Room on the same thread for host calls below the deepest guest frame.
const HOST_STACK_BYTES: usize = 2 << 20;

/// How long an interrupted guest has to stop before it is taken to be waiting in the host.
const TIME_TO_STOP: Duration = Duration::from_secs(1);

/// What a command is given. It shares the process's standard streams.
///
/// It runs as on any WASI host: nothing attaches to it, and it does its own waiting.
///
/// ```no_run
/// let wasm = std::fs::read("app.wasm")?;
/// let command = cowrt_wasmtime::Command { args: vec!["app".into()], ..Default::default() };
/// let exit = command.run(&wasm)?;
/// println!("status {}, {} bytes of memory", exit.status, exit.memory_bytes);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Command {
    /// The arguments, starting with the program's name.
    pub args: Vec<String>,
    /// The whole environment.
    pub env: Vec<(String, String)>,
    /// The directories that the guest may read and write.
    pub dirs: Vec<Dir>,
    /// The size beyond which linear memory fails to grow.
    pub max_memory_bytes: Option<usize>,
    /// How long it may run, once it is compiled. With a limit, the engine checks an epoch in each
    /// loop and function, which slows the guest.
    pub timeout: Option<Duration>,
    /// Whether to write a map of the compiled code for Linux's `perf`.
    pub perfmap: bool,
    /// What the guest is to tell, and the file for that log. If snapshots are wanted and none is
    /// taken, it gets one of the end. A component must have been through `cowrt_cc::component::expose_log`.
    pub log: Option<LogFile>,
    /// Where to write a recording of the run.
    pub record: Option<PathBuf>,
    /// What the pass was given, if the module was instrumented only for this run. The recording and
    /// the log then hold the module, which a later pass would not make again.
    pub instrumented_from: Option<Fingerprint>,
}

/// A directory that is opened for the guest.
#[derive(Clone, Debug)]
pub struct Dir {
    /// Where it is on the host.
    pub host: PathBuf,
    /// What the guest calls it.
    pub guest: String,
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit {
    /// The guest's exit status.
    pub status: i32,
    /// The final size of linear memory.
    pub memory_bytes: usize,
}

impl Command {
    /// Compiles `wasm`, a module or a component, or finds it in Wasmtime's cache, and runs it to its end.
    ///
    /// The guest gets a thread of its own, so its depth does not depend on the caller's stack.
    pub fn run(&self, wasm: &[u8]) -> Result<Exit, Error> {
        if wasm.starts_with(component::PREAMBLE) {
            return self.run_component(wasm);
        }
        let module = self.compile(wasm)?;
        let mut ctx = self.context(true)?;
        if let Some(path) = &self.record {
            ctx.record_from(create_recording(path)?, wasm, self.instrumented_from)?;
        }
        self.launch(module, ctx, self.instrumented_from.map(|_| wasm))
    }

    /// As [`Replay::run`], under this command's time limit and tools. All else that the guest is
    /// given comes from the recording.
    pub fn replay(&self, replay: Replay, wasm: &[u8]) -> Result<Exit, Error> {
        let held = replay.instrumented(wasm).map(<[u8]>::to_vec);
        let is_transient = held.is_some() || self.instrumented_from.is_some();
        let wasm = held.as_deref().unwrap_or(wasm);
        let (is_recorded, advice) = (replay.is_of(wasm), replay.how_to_get_module());
        let module = self.compile(wasm)?;
        if !is_recorded && module.imports().any(|import| import.module() == intrinsic::MODULE) {
            let cause = format!("the module needs the pass, and {advice}");
            return Err(RecordingError::Unrecordable(cause).into());
        }
        let player = replay.into_player(wasm)?;
        let max_memory_bytes = player.memory_limit().and_then(|limit| limit.try_into().ok());
        let mut ctx = CowrtCtx::new(Options { max_memory_bytes, ..Options::default() });
        ctx.player = Some(Box::new(Playback::new(player)));
        self.launch(module, ctx, is_transient.then_some(wasm))
    }

    fn compile(&self, wasm: &[u8]) -> Result<Module, Error> {
        Module::new(&self.engine(self.timeout.is_some()).map_err(Error::Engine)?, wasm)
            .map_err(Error::Compile)
    }

    /// `transient` is the module's bytes, if no file has them.
    fn launch(
        &self,
        module: Module,
        ctx: CowrtCtx,
        transient: Option<&[u8]>,
    ) -> Result<Exit, Error> {
        let mut store = Store::new(module.engine(), ctx);
        store.limiter(|ctx| &mut ctx.memory_limit);
        let log = self.log.clone();
        let logged_wasm = transient.filter(|_| log.is_some()).map(<[u8]>::to_vec);
        self.on_own_thread(store, move |store| Self::run_here(store, &module, log, logged_wasm))
    }

    /// Runs a guest under the time limit.
    fn on_own_thread<T: Send>(
        &self,
        mut store: Store<T>,
        run: impl FnOnce(Store<T>) -> Result<Exit, Error> + Send + 'static,
    ) -> Result<Exit, Error> {
        let engine = store.engine().clone();
        store.set_epoch_deadline(1);
        // By default one read or write may move only 128 MiB.
        store.set_hostcall_fuel(usize::MAX);

        // Nothing is sent: the channel closes when the guest ends.
        let (running, ended) = mpsc::channel::<()>();
        let guest = thread::Builder::new()
            .name("guest".into())
            .stack_size(WASM_STACK_BYTES + HOST_STACK_BYTES)
            .spawn(move || {
                let _running = running;
                run(store)
            })
            .map_err(|error| Error::Engine(error.into()))?;
        let outlasts = |time| ended.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
        if self.timeout.is_some_and(outlasts) {
            engine.increment_epoch();
            if outlasts(TIME_TO_STOP) {
                return Err(Error::Blocked);
            }
        }
        guest.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
    }

    fn run_here(
        mut store: Store<CowrtCtx>,
        module: &Module,
        log: Option<LogFile>,
        logged_wasm: Option<Vec<u8>>,
    ) -> Result<Exit, Error> {
        let is_replay = store.data().player.is_some();
        let mut linker = Linker::new(module.engine());
        match is_replay {
            true => recording::add_to_linker(&mut linker, module),
            false => crate::add_to_linker(&mut linker),
        }
        .map_err(Error::Engine)?;
        let instance = recording::instantiate(&mut store.as_context_mut(), &linker, module);
        store.data_mut().check_replay()?;
        let (instance, _) = instance.map_err(Error::Instantiate)?;
        let memory = instance.get_memory(&mut store, "memory");
        let ctx = store.data_mut();
        (ctx.instance, ctx.memory) = (Some(instance), memory);

        if let Some((what, file)) = log.clone() {
            store.start_log(what, file)?;
        }
        let ctx = store.data_mut();
        if let (Some(log), Some(wasm)) = (&mut ctx.log, logged_wasm) {
            log.add_module(ctx.clock.peek(), &wasm);
        }

        let store = &mut store.as_context_mut();
        let outcome = if is_replay {
            recording::drive(store, instance)
        } else {
            let start = Function::find(store, instance, "_start", &Signature::default());
            hooks::call(store, start.map_err(|_| Error::NotACommand)?, &mut Slots::new())
        };
        let logged = log.map_or(Ok(()), |(what, _)| observe::end_command(store, what));
        store.data_mut().check_replay()?;
        let memory_bytes = memory.map_or(0, |memory| memory.data_size(&*store));
        let status = outcome.map(|()| 0).or_else(|error| match error.downcast_ref() {
            Some(&I32Exit(status)) => Ok(status),
            None => {
                let trap = Trap::new(&error, memory_bytes);
                let is_own =
                    !matches!(error.downcast_ref(), None | Some(wasmtime::Trap::Interrupt));
                let how = if is_own { End::Trap(&trap.cause) } else { End::Stopped(&trap.cause) };
                // The trap matters more than a failure to record it.
                _ = store.data_mut().end_recording(how);
                Err(Error::Trap(trap))
            }
        })?;
        store.data_mut().end_recording(End::Exit(status))?;
        logged?;
        Ok(Exit { status, memory_bytes })
    }

    fn engine(&self, has_epochs: bool) -> wasmtime::Result<Engine> {
        let mut config = Config::new();
        config
            .wasm_branch_hinting(true)
            .epoch_interruption(has_epochs)
            .max_wasm_stack(WASM_STACK_BYTES)
            .async_stack_size(WASM_STACK_BYTES + HOST_STACK_BYTES)
            .wasm_backtrace_details(WasmBacktraceDetails::Enable)
            .wasm_backtrace_max_frames(NonZeroUsize::new(error::KEPT_FRAMES))
            // A user with nowhere to keep a cache can still run programs.
            .cache(Cache::new(CacheConfig::new()).ok());
        if self.log.as_ref().is_some_and(|(what, _)| what.cpu_period.is_some() || what.allocations)
        {
            // Looking up the line of each frame would make a sample ten times as dear.
            config.wasm_backtrace_details(WasmBacktraceDetails::Disable);
            config.wasm_backtrace_max_frames(observe::ENGINE_FRAMES);
        }
        if self.perfmap {
            config.profiler(ProfilingStrategy::PerfMap);
        }
        Engine::new(&config)
    }

    /// With `may_block`, WASI's calls block the guest's thread.
    fn context(&self, may_block: bool) -> Result<CowrtCtx, Error> {
        let mut wasi = WasiCtxBuilder::new();
        // Blocking makes a relative sleep one system call; Tokio's timers round up to 1 ms.
        wasi.allow_blocking_current_thread(may_block)
            .inherit_stdio()
            .args(&self.args)
            .envs(&self.env);
        for Dir { host, guest } in &self.dirs {
            wasi.preopened_dir(host, guest, FsPerms::ReadWrite)
                .map_err(|cause| Error::Dir { path: host.clone(), cause })?;
        }
        #[cfg(unix)]
        output::make_pollable(&mut wasi);
        let options = Options { max_memory_bytes: self.max_memory_bytes, ..Options::default() };
        Ok(CowrtCtx::with_wasi(options, &mut wasi))
    }
}

/// A recording holds all that the guest reads, so only its owner may read a new one.
fn create_recording(path: &Path) -> Result<File, RecordingError> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(true).open(path).map_err(|error| {
        RecordingError::Write(io::Error::new(error.kind(), format!("{}: {error}", path.display())))
    })
}
