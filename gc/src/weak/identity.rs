//! Identity hashes. Objects have no header, so a hash is a record, which its object owns.

use super::records::{Record, Role};
use crate::{Error, Heap, Memory};

/// Added to an object's address for its key in the map. Links have 1, and finalizers 0.
pub(super) const KEY_OFFSET: usize = 2;

/// A permutation in which every bit depends on all, and 0 stays 0.
fn scatter(number: u32) -> u32 {
    const GOLDEN_RATIO: u32 = 0x9e37_79b9;
    let round = |bits: u32| (bits ^ bits >> 16).wrapping_mul(GOLDEN_RATIO);
    let bits = round(round(number));
    bits ^ bits >> 16
}

impl<M: Memory> Heap<M> {
    /// A number for the collected object that `address` is in, which depends only on how many objects
    /// were given one before. For any other address it depends on that.
    pub fn identity_hash(&mut self, address: usize) -> Result<u32, Error> {
        let owner = self.watch(address)?;
        if owner == 0 {
            return Ok(scatter(address as u32));
        }
        let known = self.records.by_address.get(owner + KEY_OFFSET);
        if let Some(record) = known.and_then(|id| self.records.get(id as u32)) {
            return Ok(record.extra as u32);
        }
        let count = self.records.identities.wrapping_add(1);
        let hash = scatter(count);
        let record = Record { role: Role::Identity, owner, key: 0, value: 0, extra: hash as usize };
        self.register(owner + KEY_OFFSET, record)?;
        self.records.identities = count;
        Ok(hash)
    }
}
