//! The table of function pointers, in a module that has the runtime and exports that table.
//!
//! A call from the host needs a driver below it, and one from the guest must not have another. So the host is given a
//! second table with the same slots, and the module's code keeps the first:
//!
//! ```text
//! host ─► shared table ─► thunk ─► export wrapper ─► gateway ─► private table ─► function
//! guest ───────────────────────────────────────────► gateway ─► shared table ─► a function that the host has added
//! ```
//!
//! A *gateway* calls the function of one type in any slot. The guest's own calls take it only if the table can grow.

use std::collections::{BTreeMap, BTreeSet};

use cowrt_abi::host::export::CALL_PREFIX;
use wasm_encoder::{FuncType, TableType, ValType};

use super::{Added, Module};
use crate::symbols::Func;

pub struct SharedTable {
    /// The index that the input's table has.
    pub private: u32,
    /// The index of the one that is exported in its place.
    pub shared: u32,
    pub ty: TableType,
    /// What the host finds in it.
    pub slots: BTreeMap<u64, Func>,
    /// By the canonical type of the functions that each calls.
    pub gateways: BTreeMap<u32, Func>,
    /// The gateways that the slots need, each with its name as an export if its type has one.
    pub exports: Vec<(Func, Option<String>)>,
}

impl SharedTable {
    /// Whether the host can add functions to it.
    pub fn can_grow(&self) -> bool {
        self.ty.maximum != Some(self.ty.minimum)
    }

    /// Gives the module the second table, and its gateways.
    pub fn add_to(module: &mut Module, private: u32, ty: TableType) {
        let referenced = BTreeSet::from_iter(&module.referenced);
        let slots = module.slots.iter().filter(|it| it.0.0 == private);
        let slots = slots.map(|(&(_, slot), &func)| (slot, module.callee(Func::MAX, func)));
        let slots = BTreeMap::from_iter(slots.filter(|it| referenced.contains(&it.1)));
        let in_slots = BTreeSet::from_iter(slots.values().map(|&it| module.canonical_type(it)));
        let (shared, word) = (module.tables.len() as u32, module.tables[private as usize].0);
        module.tables.push(module.tables[private as usize]);
        let (gateways, exports) = Default::default();
        let mut table = Self { private, shared, ty, slots, gateways, exports };
        for called in BTreeSet::from_iter(module.canonical_types.clone()) {
            let signature = &module.types[called as usize];
            let (name, results) = (export_name(signature), signature.results().to_vec());
            let params = [&[word.ty()], signature.params()].concat();
            let ty = module.add_type(FuncType::new(params, results));
            let gateway = module.add_function(Added::Gateway(called), ty, "cowrt.gateway");
            table.gateways.insert(called, gateway);
            if in_slots.contains(&called) {
                module.entries.push(gateway);
                table.exports.push((gateway, name));
            }
        }
        module.shared_table = Some(table);
    }
}

fn export_name(signature: &FuncType) -> Option<String> {
    let letter = |ty: &ValType| match ty {
        ValType::I32 => Some('i'),
        ValType::I64 => Some('j'),
        ValType::F32 => Some('f'),
        ValType::F64 => Some('d'),
        _ => None,
    };
    let result = match signature.results() {
        [] => 'v',
        [only] => letter(only)?,
        _ => return None,
    };
    let params: String = signature.params().iter().map(letter).collect::<Option<_>>()?;
    Some(format!("{CALL_PREFIX}{result}{params}"))
}
