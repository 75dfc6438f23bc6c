//! The log of a component that has [the functions for one](cowrt_abi::observe::component).

use std::fs::File;
use std::sync::Arc;

use cowrt_abi::observe::{component, want};
use wasmtime::component::{Instance, Linker, TypedFunc};
use wasmtime::{Store, StoreContextMut};

use super::log::engine_frames;
use super::{Arguments, Log, Observe, ObserveError};
use crate::CowrtView;

pub(crate) fn add_to_linker<T: CowrtView>(linker: &mut Linker<T>) -> wasmtime::Result<()> {
    let take = |mut store: StoreContextMut<T>, (kind, origin, bytes): (u32, u32, Vec<u8>)| {
        let frames = engine_frames(&store, kind, origin);
        let ctx = store.data_mut().cowrt();
        let now = ctx.clock.peek();
        Ok((ctx.log.as_mut().map_or(Ok(now), |log| log.take(kind, now, frames, &bytes))?,))
    };
    linker.root().func_wrap(component::RECORD, take)
}

/// A component whose log has started.
pub(crate) struct Observed {
    export: TypedFunc<Arguments, (u32,)>,
    wants_snapshot: bool,
}

impl Observed {
    pub async fn start<T: CowrtView + Send>(
        store: &mut Store<T>,
        instance: Instance,
        (what, file): (Observe, Arc<File>),
    ) -> Result<Self, ObserveError> {
        let export = instance.get_typed_func(&mut *store, component::OBSERVE);
        let export = export.or(Err(ObserveError::NotLinked))?;
        store.data_mut().cowrt().log = Some(Box::new(Log::new(Box::new(file))?));
        match export.call_async(store, what.arguments()).await.map_err(ObserveError::Guest)? {
            (0,) => Err(ObserveError::NotLinked),
            _ => Ok(Self { export, wants_snapshot: what.snapshots }),
        }
    }

    /// Ends the log, with a last snapshot if one is wanted and it has none.
    pub async fn end<T: CowrtView + Send>(self, store: &mut Store<T>) -> Result<(), ObserveError> {
        let has_none = store.data_mut().cowrt().log.as_ref().is_some_and(|log| log.snapshots == 0);
        // These fail if the component has trapped or called `exit`, since nothing may enter it then.
        if self.wants_snapshot && has_none {
            _ = self.export.call_async(&mut *store, (want::SNAPSHOT_NOW, 0, 0, 0)).await;
        }
        _ = self.export.call_async(&mut *store, (0, 0, 0, 0)).await;
        let ctx = store.data_mut().cowrt();
        Ok(ctx.log.take().map_or(Ok(()), |log| log.end(ctx.clock.peek()))?)
    }
}
