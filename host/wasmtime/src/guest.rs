//! What a store can do with its guest.

use std::time::Duration;

use wasmtime::{AsContextMut, Instance, Linker, Module, Store, StoreContextMut};

use crate::export::exit_status;
use crate::mailbox::Event;
use crate::recording::{self, hooks};
use crate::values::memory::{self, Access};
use crate::{CowrtView, Export, GuestError, Handle, Remote, State, Value};
use crate::{driver, entry, limits, port};

/// Makes `module` the guest of `store`, and runs its `_initialize`, if it has one, as
/// [`Export::call`] would. A store has one guest.
///
/// If the engine has epochs, this sets the store's epoch deadline and callback. The instance is for
/// its globals and tables: call its functions through [`Guest::export`].
pub fn instantiate<T: CowrtView>(
    store: &mut Store<T>,
    linker: &Linker<T>,
    module: &Module,
) -> Result<Instance, GuestError> {
    if store.data_mut().cowrt().instance.is_some() {
        return Err(GuestError::Usage("the store already has a guest"));
    }
    if module.imports().any(|import| import.module() == cowrt_abi::intrinsic::MODULE) {
        return Err(GuestError::Usage("the module needs the pass: run `cowrt instrument` on it"));
    }
    limits::install(store);
    let store = &mut store.as_context_mut();
    let has_polls = module.get_export(cowrt_abi::host::export::ATTACH).is_some();
    store.data_mut().cowrt().watch.check_enforceable(has_polls)?;
    let (instance, shown) = entry::enter(store, |it| recording::instantiate(it, linker, module))?;
    let memory = instance.get_memory(&mut *store, "memory");
    let ctx = store.data_mut().cowrt();
    (ctx.instance, ctx.memory) = (Some(instance), memory);
    // A guest that is half set up must not be called.
    initialize(store, instance).map_err(|error| store.data_mut().cowrt().end(error))?;
    Ok(shown)
}

fn initialize<T: CowrtView>(
    store: &mut StoreContextMut<T>,
    instance: Instance,
) -> Result<(), GuestError> {
    port::attach(store, instance)?;
    if instance.get_export(&mut *store, "_initialize").is_none() {
        return Ok(());
    }
    Export::<(), ()>::find(store, "_initialize")?.call(store, ())
}

/// The methods that a [`Store`] gains once its guest is [instantiated](instantiate). So do an
/// import's [`Caller`](wasmtime::Caller) and a [`Locked`](crate::Locked) store.
pub trait Guest: AsContextMut<Data: CowrtView> {
    /// Finds a function, and checks that it has these parameters and results.
    fn export<P: Value, R: Value>(&mut self, name: &str) -> Result<Export<P, R>, GuestError> {
        Export::find(&mut self.as_context_mut(), name)
    }

    /// Runs a command's `main`, as [`Export::call`] would, and gives its exit status.
    fn run_main(&mut self) -> Result<i32, GuestError> {
        exit_status(self.export::<(), ()>("_start")?.call(self.as_context_mut(), ()))
    }

    /// Runs goroutines for one [`slice`](crate::Options::slice) at most, and never waits. Unless the
    /// guest is [`Shared`](crate::Shared), they run only here and while a call is waited for.
    fn run_slice(&mut self) -> Result<State, GuestError> {
        driver::run_slice(&mut self.as_context_mut())
    }

    /// Runs goroutines, and blocks the thread while none can run, until `time` has passed or only a
    /// call could wake any.
    fn run_for(&mut self, time: Duration) -> Result<State, GuestError> {
        driver::run_for(&mut self.as_context_mut(), time)
    }

    /// Sends an event to the guest's `cowrt_events()`. Fails with [`GuestError::QueueFull`] if it
    /// has 1,024 still to receive.
    fn post(&mut self, kind: u32, value: u64) -> Result<(), GuestError> {
        let store = &mut self.as_context_mut();
        if store.data_mut().cowrt().port.is_none() {
            return Err(GuestError::NoScheduler("post an event"));
        }
        driver::post(store, Event { kind, value })?.then_some(()).ok_or(GuestError::QueueFull)
    }

    /// A way for other threads to send events, and to stop the guest.
    fn remote(&mut self) -> Remote {
        let mut store = self.as_context_mut();
        let engine = store.engine().clone();
        store.data_mut().cowrt().mailbox.remote(&engine)
    }

    /// The size of the guest's linear memory.
    fn memory_bytes(&mut self) -> usize {
        self.as_context_mut().memory().len()
    }

    /// Borrows bytes of the guest's memory, to read or write.
    fn bytes(&mut self, address: u32, length: usize) -> Result<&mut [u8], GuestError> {
        let mut store = self.as_context_mut();
        hooks::touch(&mut store, (address, length), false);
        let memory = store.data_mut().cowrt().memory;
        memory::range(memory.map_or(&mut [], |memory| memory.data_mut(store)), address, length)
    }

    /// Copies bytes to the guest's memory.
    fn write_bytes(&mut self, address: u32, bytes: &[u8]) -> Result<(), GuestError> {
        self.as_context_mut().write(address, bytes)
    }

    /// Copies the UTF-8 from `address` up to the first zero byte.
    fn read_string(&mut self, address: u32) -> Result<String, GuestError> {
        memory::string(&mut self.as_context_mut(), address)
    }

    /// Keeps an object alive. An address that an export returns is good only until the next call
    /// or slice, so it is safer to declare the result a [`Handle`].
    fn pin(&mut self, address: u32) -> Result<Handle, GuestError> {
        Access::pin(&mut self.as_context_mut(), address)
    }

    /// Copies bytes to new memory of the guest's, which many calls can use or fill.
    fn buffer(&mut self, bytes: &[u8]) -> Result<Handle, GuestError> {
        let store = &mut self.as_context_mut();
        driver::read_any_mail(store)?;
        let address = memory::copy_in(store, bytes, 0)?;
        Ok(memory::handle(store, address, true))
    }
}

impl<S: AsContextMut<Data: CowrtView>> Guest for S {}
