//! Finds the *private* variables: static scalars whose address is never taken, so that every access
//! to one is a load or a store at a constant address.
//!
//! C lets code reach a variable only through its own address. The linker has put that address, or one
//! inside the variable, wherever the source names it: in a constant, in the offset of an access, in
//! data or in a global. The optimiser may also name it by an address outside, as for `array[i - 1]`, but
//! the [plan](Plan::variables) leaves such a variable out. A number that only happens to be equal makes a variable not private, which
//! is safe.

use std::collections::BTreeMap;

use crate::context::{Context, Functions};
use crate::ir::{Definitions, Inst};
use crate::plan::Plan;
use crate::word::{Access, access};

/// The access that an instruction makes to the runtime's memory, and its address if that is a constant.
pub fn direct_access(
    memory: u32,
    inst: &Inst,
    definitions: &Definitions,
) -> Option<(Access, Option<u64>)> {
    let access = inst.wasm().and_then(access).filter(|it| it.at.memory_index == memory)?;
    let base = definitions.integer(inst.args[0]).and_then(|base| u64::try_from(base).ok());
    Some((access, base.and_then(|base| base.checked_add(access.at.offset))))
}

/// Variables, from their addresses to their sizes.
#[derive(Default)]
pub struct Variables(pub BTreeMap<u64, u64>);

impl Variables {
    pub fn private(cx: &Context, functions: &Functions) -> Self {
        let scalars =
            (cx.module.plan.iter().flat_map(|plan| &plan.variables)).filter(|(address, bytes)| {
                bytes.is_power_of_two() && *bytes <= Plan::MOST_SCALAR_BYTES && address % bytes == 0
            });
        let mut variables =
            Variables(scalars.map(|&(address, bytes)| (address.into(), bytes.into())).collect());
        let (module, memory) = (&cx.module, cx.runtime().memory);
        module.global_constants.values().for_each(|&address| variables.remove(address));
        for window in module.segments.iter().flat_map(|segment| segment.data.windows(4)) {
            variables.remove(window.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)));
        }
        // The runtime names none of the program's variables, though it names the ends of its own.
        let own = (0..).zip(functions).filter(|it| !module.is_runtime(it.0));
        for function in own.filter_map(|it| it.1.as_ref()) {
            let definitions = Definitions::of(function);
            let mut escape = |value| {
                definitions.integer(value).into_iter().for_each(|it| variables.remove(it as u64))
            };
            function.blocks.iter().flat_map(|block| block.exit.uses()).for_each(&mut escape);
            let mut offsets = Vec::new();
            for inst in function.insts().filter(|inst| !matches!(inst.op, crate::ir::Op::Copy)) {
                let direct = direct_access(memory.index, inst, &definitions);
                let is_direct = matches!(direct, Some((_, Some(_))));
                inst.args[usize::from(is_direct)..].iter().copied().for_each(&mut escape);
                offsets.extend(direct.filter(|_| !is_direct).map(|(access, _)| access.at.offset));
            }
            offsets.into_iter().for_each(|offset| variables.remove(offset));
        }
        variables
    }

    /// The start of the variable that an address is in.
    pub fn holding(&self, address: u64) -> Option<u64> {
        let (&start, &bytes) = self.0.range(..=address).next_back()?;
        (address - start < bytes).then_some(start)
    }

    pub fn remove(&mut self, address: u64) {
        self.holding(address).map(|start| self.0.remove(&start));
    }
}
