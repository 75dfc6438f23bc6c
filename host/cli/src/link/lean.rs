//! Whether a program can do with the [lean](cowrt_abi::image::LEAN) runtime.
//!
//! That build has every symbol of the whole one, but only those listed here work in it. So a new
//! function brings in the whole runtime until it is added.

use std::collections::HashSet;

use anyhow::Result;
use wildmatch::WildMatch;

use super::inputs::Inputs;
use crate::object;

const WORKING: &str = "__multi3 llvm_gc_root_chain cowrt_roots_save cowrt_roots_restore cowrt_errno \
    cowrt_alloc cowrt_alloc_noscan cowrt_alloc_aligned cowrt_collect cowrt_live_bytes cowrt_read_stats \
    cowrt_pin cowrt_unpin cowrt_poll cowrt_preempt_* cowrt_now cowrt_sleep cowrt_timer_* cowrt_alarm_* \
    cowrt_go cowrt_spawn cowrt_join cowrt_yield cowrt_current cowrt_exit cowrt_goroutine_count \
    cowrt_park cowrt_park_until cowrt_unpark cowrt_local_* cowrt_coro_* cowrt_chan_* cowrt_select \
    cowrt_mutex_* cowrt_rwlock_* cowrt_cond_* cowrt_semaphore_* cowrt_wait_group_* cowrt_once_* \
    cowrt_scope cowrt_defer cowrt_panic cowrt_recover cowrt_events cowrt_cancelled";

/// These give the host all of the runtime.
const EXPORTS_OF_ALL: [&str; 3] = ["export-all", "export-dynamic", "E"];

pub fn suffices(runtime: &[u8], inputs: &Inputs) -> Result<bool> {
    // The linker's arguments may name symbols too, as in `--export=malloc`.
    let in_args = inputs.args.iter().flat_map(|arg| arg.trim_start_matches('-').split('='));
    let needed = inputs.symbols().filter(|symbol| !symbol.is_defined).map(|it| it.name.as_str());
    let named: HashSet<_> = in_args.chain(needed).collect();
    let works = |name| WORKING.split(' ').any(|pattern| WildMatch::new(pattern).matches(name));
    let symbols = object::symbols(runtime)?;
    let mut used = symbols.iter().filter(|it| it.is_defined && named.contains(it.name.as_str()));
    Ok(used.all(|it| works(&it.name)) && !EXPORTS_OF_ALL.iter().any(|it| named.contains(it)))
}
